# Like Anti-Loop Guard: masked repeats, with less patience the longer a conversation gets.

# Warn at 5 and block at 8 become 8 and 12, then 5 and 8, then 4 and 6.
adaptive:
  - {from_calls: 0, factor: 1.5}
  - {from_calls: 50, factor: 1.0}
  - {from_calls: 200, factor: 0.7}

# Two paths that differ only in a UUID, a timestamp or a hash are one fingerprint.
masks: {arguments: true}

detectors:
  repeat: {signature: call, window: null, nudge_at: 5, stop_at: 8, patient: false}
  # Calls that are alike only warn.
  similar: {threshold: 0.8, compare_results: false, nudge_at: 5, stop_at: null, patient: false}
  # The third lap of a cycle is stopped.
  cycle:
    {signature: call, min_period: 2, max_period: 6, nudge_at: 2, stop_at: 3, patient: false,
     adaptive: false}

  no_progress: {enabled: false}
  same_error: {enabled: false}
  same_target: {enabled: false}
  wasted_turns: {enabled: false}
  stagnation: {enabled: false}
