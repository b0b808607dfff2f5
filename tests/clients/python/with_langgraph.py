import sys

from book import read_page
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

agent = create_agent(ChatOpenAI(model="gpt-4.1"), tools=[read_page])
state = agent.invoke({"messages": [("user", sys.argv[1])]}, {"recursion_limit": 80})
last = state["messages"][-1]
print(f"finish_reason={last.response_metadata['finish_reason']} {last.text}")
