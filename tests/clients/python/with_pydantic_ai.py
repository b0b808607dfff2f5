import sys

from book import read_page
from pydantic_ai import Agent

provider, task = sys.argv[1:]
print(Agent(f"{provider}:gpt-4.1", tools=[read_page]).run_sync(task).output)
