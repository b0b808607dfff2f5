import sys

import smolagents
from book import read_page

kind, task = sys.argv[1:]
agent = getattr(smolagents, kind)(
    model=smolagents.OpenAIModel("gpt-4.1"),
    tools=[smolagents.tool(read_page)],
    max_steps=40,
    verbosity_level=smolagents.LogLevel.OFF,
)
print(agent.run(task))
