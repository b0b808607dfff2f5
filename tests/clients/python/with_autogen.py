import asyncio
import sys

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from book import read_page


async def main(kind, task):
    model = OpenAIChatCompletionClient(model="gpt-4.1")
    if kind == "agent":
        runner = AssistantAgent("reader", model, tools=[read_page], max_tool_iterations=40)
    else:
        reader = AssistantAgent("reader", model, tools=[read_page])
        until_read = TextMentionTermination("I have read it all")
        runner = RoundRobinGroupChat([reader], termination_condition=until_read, max_turns=40)
    print((await runner.run(task=task)).messages[-1].to_text())


asyncio.run(main(*sys.argv[1:]))
