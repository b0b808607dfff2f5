"""Translates tool calls for a model that reads and writes them as `<tool_call>` text."""

import json
import re
from contextlib import suppress

INSTRUCTIONS = """\
You are an agent with tools. Choose the tool that best fits the user's request, and call it like so:
<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>
Once a tool has succeeded, make no more calls and answer the user in one plain sentence.
You have access to the following tools:
"""
# A reply ends here, so that a model which lists every tool gets no credit for the right one.
SECOND_CALL = ', {"name"'
_OPENING = re.compile(r"<tool_call>[\s\[]*")


def as_text(request):
    """The request's messages, with its tools, calls and results written as text."""
    messages = [_message(message) for message in request["messages"]]
    if not request.get("tools") or request.get("tool_choice") == "none":
        return messages
    tools = "\n".join(_tool(**tool["function"]) for tool in request["tools"])
    if request.get("tool_choice") == "required":  # llama.cpp's server continues this reply
        messages.append({"role": "assistant", "content": '<tool_call>[{"name": "'})
    return [{"role": "system", "content": f"{INSTRUCTIONS}<tools>\n{tools}\n</tools>"}, *messages]


def call_in(text):
    """The name and the JSON arguments of a reply's first call. A malformed call is only text."""
    if opening := _OPENING.search(text):
        with suppress(ValueError, KeyError, TypeError):
            call, _ = json.JSONDecoder().raw_decode(text, opening.end())
            return call["name"], json.dumps(call.get("arguments", {}))
    return None


def _tool(name, description, parameters):
    tool = {"name": name, "description": description, "parameters": parameters["properties"]}
    return json.dumps(tool)


def _message(message):
    if message["role"] == "tool":
        return message
    text = message.get("content") or ""
    if functions := [call["function"] for call in message.get("tool_calls", [])]:
        calls = [{"name": f["name"], "arguments": json.loads(f["arguments"])} for f in functions]
        text += f"<tool_call>{json.dumps(calls)}</tool_call>"
    return {"role": message["role"], "content": text}
