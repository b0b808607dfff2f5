"""Keeps the benchmark runnable and its verdicts right. Nothing here is timed."""

import json
import random
import shutil
import subprocess
import sys

import pytest

from tests.bench.overhead.peers import ROOT
from tests.bench.overhead.report import report
from tests.harness.postgres import find_binaries, not_installed

POSTGRES_IN_NAMESPACE = """
import socket
from tests.bench.overhead.__main__ import keep_to_loopback
from tests.harness.postgres import Postgres, find_binaries

keep_to_loopback()
Postgres(find_binaries()).close()
print(*(name for _, name in socket.if_nameindex()))
"""


def test_targets_are_judged_on_ratios_and_latency_is_what_is_added():
    lines = report(
        {
            "direct": {"agent_latency": 1},
            "loopfuse": {"agent_cpu": 2, "agent_latency": 2, "soak_mb": [100] * 9 + [110]}
            | {"soak_requests": 100, "small_cpu": 1},
            "litellm": {"agent_cpu": 28, "agent_latency": 26, "small_cpu": 25},
        }
    ).splitlines()
    assert lines[3].split() == ["added", "latency,", "agent,", "ms", "1.00", "25.00"]
    assert [" ".join(line.split()[:8]) for line in lines[-3:]] == [
        "MISSED CPU per agent request, to litellm's 1/14.0",
        "met CPU per small request, to litellm's 1/25.0",
        "MISSED 100 requests, 10 conversations 100 100 100",
    ]


@pytest.mark.slow
def test_it_runs(tmp_path):
    noise, messages = random.Random(0), []
    for number in range(300):
        function = {"name": "read", "arguments": json.dumps({"path": f"file{number}"})}
        result = noise.randbytes(noise.choice([100, 2000])).hex(" ", 2)
        messages.append({"role": "assistant", "content": result[:40], "tool_calls": [{}]})
        messages[-1]["tool_calls"][0]["function"] = function
        messages.append({"role": "tool", "content": result})
    (tmp_path / "runs.jsonl").write_text(json.dumps({"messages": messages}))
    command = [sys.executable, "-m", "tests.bench.overhead", tmp_path, "--only", "loopfuse"]
    command += ["--rows", "agent", "kinds", "burst", "fleet", "crowd", "--scale", "0.02"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "CPU, agent request, ms" in done.stdout
    assert "CPU, warm, Gemini" in done.stdout
    assert "20 new histories" in done.stdout
    assert "20 whole" in done.stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("unshare"), reason="unshare is not installed")
def test_postgres_starts_in_the_namespace_that_has_only_loopback():
    if not find_binaries():
        not_installed("Postgres")
    command = [sys.executable, "-c", POSTGRES_IN_NAMESPACE]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if "needs a network namespace" in done.stderr:
        pytest.skip("this user may not make a network namespace")
    assert done.stdout == "lo\n", done.stderr
