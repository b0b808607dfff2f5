# Like DeepEval's loop metric: it scores a run and stops nothing.

# The counts stay the same however long a conversation gets.
adaptive: []

detectors:
  # 3 calls with 90% of their arguments equal.
  similar:
    {equal_arguments: 0.9, threshold: 1.0, compare_results: false, window: 64, nudge_at: 3,
     stop_at: null, patient: false}
  # Reasoning with an n-gram overlap of 0.85 in 3 turns, or 5 turns of planning only.
  stagnation:
    {threshold: 0.85, nudge_at: 3, turns_without_action: 5, stop_at: null, patient: false}

  repeat: {enabled: false}
  no_progress: {enabled: false}
  cycle: {enabled: false}
  same_error: {enabled: false}
  same_target: {enabled: false}
  wasted_turns: {enabled: false}
  degenerate_output: {enabled: false}
