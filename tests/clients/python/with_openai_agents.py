import sys

from agents import Agent, Runner, function_tool
from book import read_page

history_is, *tasks = sys.argv[1:]
agent = Agent(name="reader", model="gpt-4.1", tools=[function_tool(read_page)])
history = []
for task in tasks:
    result = Runner.run_sync(
        agent,
        [*history, {"role": "user", "content": task}],
        max_turns=40,
        auto_previous_response_id=history_is == "stored",
    )
    history = result.to_input_list()
    print(result.final_output)
