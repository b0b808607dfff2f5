"""A thread that opens with a saved history, in which one call has failed twelve times."""

import sys

from anthropic import Anthropic, beta_tool
from book import read_page

task, follow_up = sys.argv[1:]
history = [{"role": "user", "content": task}]
for lap in range(12):
    call = {"type": "tool_use", "id": f"toolu_{lap}", "name": "read_page", "input": {"page": 0}}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": read_page(0)}
    history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]

thread = Anthropic().beta.messages.thread(
    model="claude-scripted", max_tokens=1000, tools=[beta_tool(read_page)]
)
print(thread.send(*history).content[-1].text)
print(thread.send({"role": "user", "content": follow_up}).content[-1].text)
