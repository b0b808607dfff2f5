"""What Loopfuse costs, beside LiteLLM's Python proxy, Portkey and nginx. Linux only.

    python -m tests.bench.overhead RUNS_FOLDER

peers       installs the other gateways under .peers/
gateways    starts each one, and reads its CPU and memory
mock        the one upstream that they all call
workloads   conversations made of real turns
measures    drives one gateway through each workload
report      medians, ratios and targets
"""
