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
    "*smollm3*": user
    "*mistral*": tool_result
    "*mixtral*": tool_result
    "*ministral*": tool_result
    "*magistral*": tool_result
    "*codestral*": tool_result
    "*devstral*": tool_result
    # After a late system message, this one drops its task and chats.
    "*smollm2*": user

# Slows down a poll that has been nudged. Each delay is twice the last, up to the longest.
pace:
  enabled: true
  first_seconds: 2
  longest_seconds: 15

# Before a stop, asks the model again with a changed copy of the request.
rescue:
  # fold (leave out the loop's laps) | hold_tool (take the tool at fault away for one request)
  steps: [fold, hold_tool]
  # Another model to ask on the last try.
  model: null
  # Extra upstream calls for each loop.
  tries: 2

stop:
  # auto | finish_reason | plain | error
  style: auto
  # `auto` ends a chat completion with `loop_detected`, and other formats in their ordinary way,
  # except for these user agents, which raise or spin on an ending that they don't know.
  by_client:
    "*pydantic-ai/1.*": plain
    "*pydantic-ai/0.*": plain
    "*opencode/*": plain
  # Spend one more call to end the stop's text with what the model got done and what blocks it.
  summary: false

# The most that a team may spend in a UTC day, over all its conversations. null: no cap.
budget:
  dollars_per_day: null
  tokens_per_day: null

usage:
  # Ask for usage on streams whose client didn't, and hide the answer from that client.
  request: false

audit:
  # full | redacted (secrets masked) | none
  content: redacted
  keep_days: 30

# By tool name or pattern: exempt, waits, ignore_args, detectors. Every entry that matches applies.
tools: {}

# Each detector nudges at `nudge_at` and stops at `stop_at` (null: never). With `patient: false`
# it counts literally, and with `adaptive: false` the length of the conversation doesn't matter.
detectors:
  # The same call again. Counts turns.
  repeat:
    enabled: true
    nudge_at: 3
    stop_at: 6
    patient: true
    adaptive: true
    # call_and_result | call | state | target | tool
    signature: call_and_result
    # Count within this many turns; null: in a row.
    window: null

  # The same call getting the same result, adjacent or not. Counts turns.
  no_progress:
    enabled: true
    nudge_at: 3
    stop_at: 6
    patient: true
    adaptive: true
    window: 64

  # A sequence of turns that repeats, such as A B C A B C. Counts laps: A B C is one.
  cycle:
    enabled: true
    nudge_at: 3
    stop_at: 4
    patient: true
    adaptive: true
    signature: call_and_result
    min_period: 2
    max_period: 32

  # Reworded calls that bring nothing new. Counts turns.
  similar:
    enabled: true
    nudge_at: 4
    stop_at: 8
    patient: true
    adaptive: true
    window: 16
    threshold: 0.6
    equal_arguments: null
    compare_results: true
    # null (TF-IDF), model2vec, or the name of a plug-in
    embeddings: null

  # The same failure, although the arguments or the tool change. Counts turns.
  same_error:
    enabled: true
    nudge_at: 3
    stop_at: 14
    patient: true
    adaptive: true
    window: 16

  # One file edited again and again while its check keeps failing. Counts edits.
  same_target:
    enabled: true
    nudge_at: 4
    stop_at: 25
    patient: true
    adaptive: true
    window: 64
    arguments: [path, file_path, filepath, file, filename, file_name, target_file, target,
                notebook_path, absolute_path, url, uri]

  # Many rejected edits, known errors and repeated reads close together. A second read counts half.
  wasted_turns:
    enabled: true
    nudge_at: 4
    # A lower count would save more, but leave too little margin above what good runs reach.
    stop_at: 8
    patient: true
    adaptive: true
    window: 48

  # Repeated reasoning, plans with no action, or endless thanks. Counts turns.
  stagnation:
    enabled: true
    nudge_at: 5
    stop_at: null
    patient: true
    adaptive: true
    threshold: 0.85
    embeddings: null
    turns_without_action: 5

  # One reply that repeats a passage or a call without end. Counts repeats within the reply.
  degenerate_output:
    enabled: true
    nudge_at: 8
    stop_at: 20
    # Text is cut off only once the repeats fill this many characters.
    min_characters: 2048
    # The same limit for tables, code and other data.
    min_data_characters: 16384

  # A risk level by tool calls. It nudges only from the level that `nudge_from` names.
  context_budget:
    warning_at: 100
    danger_at: 300
    critical_at: 500
    nudge_from: null

  # Installed detectors to switch on, by name: {NAME: {nudge_at: 3, stop_at: null, options: {}}}
  plugins: {}

# Noise that doesn't make a result new.
masks:
  uuids: true
  timestamps: true
  hashes: true
  durations: true
  receipts: true
  harness: true
  keys: [request_id, req_id, session_id, trace_id, trace, traceparent, span_id, correlation_id,
         chunk_id, call_id, idempotency_key, nonce, etag, pid, timestamp, ts, attempt, retry_count,
         retry_after*, uptime*, elapsed*, took*, duration*, latency*, wall_time*, "*_ms"]
  # Your own, in RE2 syntax. These apply to arguments too.
  patterns: []
  # Off, because a new id in a call is usually a new target.
  arguments: false

patience:
  # A repeated success gets this many times the thresholds of a repeated error.
  success: 1.15
  # The factor if results only say "done". Such a call, like a key press, may work each time.
  acknowledged: 1.6
  # A loop that sleeps, backs off or is told to retry gets these thresholds, counted in polls.
  waiting: {nudge_at: 8, stop_at: 60}
  # A clock in a prompt or result that has moved this far shows a schedule or a wait.
  schedule_seconds: 60
  # Multiplies `stop_at` where a loop may be a poll, a key press or a retry, but nothing shows a wait.
  unsure: 2.5

# Multiplies thresholds by the conversation's length. A late turn costs far more than an early one.
adaptive:
  - {from_calls: 20, factor: 0.7}

rules: []
