# The policy of every request that names no team, and the base that teams extend.

# enforce | shadow (record what would have happened, change nothing) | off
mode: enforce

nudge:
  # auto | system | user | tool_result
  placement: auto
  # `auto` is a system message, except for these models. The first pattern that matches wins.
  # They reject, drop or misplace a system message that comes late in a conversation.
  by_model:
    "*claude*": user
    "*gemini*": user
    "*gemma*": user
    "*gpt-oss*": user
    "*qwen3-vl*": user
    "*qwen3.5*": tool_result
    "*qwen3.6*": tool_result
    "*deepseek*": user
    "*mistral*": tool_result
    "*mixtral*": tool_result
    "*ministral*": tool_result
    "*magistral*": tool_result
    "*codestral*": tool_result
    "*devstral*": tool_result

stop:
  # auto | finish_reason | plain | error
  style: auto
  # `auto` ends a chat completion with `loop_detected`, and other formats in their ordinary way,
  # except for these user agents, which raise or spin on an ending that they don't know.
  by_client:
    "*pydantic-ai/1.*": plain
    "*pydantic-ai/0.*": plain
    "*opencode/*": plain

usage:
  # Ask for usage on streams whose client didn't, and hide the answer from that client.
  request: false

audit:
  # full | redacted (secrets masked) | none
  content: redacted
  keep_days: 30
