# Like LoopGuard: similar calls are one state, and a cycle of states is a loop.

# The counts stay the same however long a conversation gets.
adaptive: []

detectors:
  # Only makes the states.
  similar: {enabled: false, threshold: 0.75}
  # 1 to 5 states, 3 times.
  cycle: {signature: state, min_period: 1, max_period: 5, nudge_at: 3, stop_at: 4, patient: false}

  repeat: {enabled: false}
  no_progress: {enabled: false}
  same_error: {enabled: false}
  same_target: {enabled: false}
  wasted_turns: {enabled: false}
  stagnation: {enabled: false}
  degenerate_output: {enabled: false}
