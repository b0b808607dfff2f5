import sys

from anthropic import Anthropic, beta_tool
from book import read_page

history_is, task = sys.argv[1:]
runner = Anthropic().beta.messages.tool_runner(
    model="claude-scripted",
    max_tokens=1000,
    messages=[{"role": "user", "content": task}],
    tools=[beta_tool(read_page)],
    max_iterations=40,
    **({} if history_is == "stored" else {"thread": False, "stream": True}),
)
message = runner.until_done()
print(f"stop_reason={message.stop_reason} {message.content[-1].text}")
