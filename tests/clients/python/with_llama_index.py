import asyncio
import sys

from book import read_page
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI


async def main():
    agent = FunctionAgent(llm=OpenAI(model="gpt-4.1"), tools=[read_page])
    print(await agent.run(sys.argv[1], max_iterations=40))


asyncio.run(main())
