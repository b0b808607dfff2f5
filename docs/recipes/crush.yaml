# Like Crush: equal calls and results in a window, and short cycles over tool and target.

# The counts stay the same however long a conversation gets.
adaptive: []

detectors:
  # A nudge at 3 in 10 steps, and a stop at more than 5.
  repeat: {signature: call_and_result, window: 10, nudge_at: 3, stop_at: 6, patient: false}
  cycle:
    {signature: target, min_period: 2, max_period: 3, nudge_at: 3, stop_at: null, patient: false}

  no_progress: {enabled: false}
  similar: {enabled: false}
  same_error: {enabled: false}
  same_target: {enabled: false}
  wasted_turns: {enabled: false}
  stagnation: {enabled: false}
  degenerate_output: {enabled: false}

# It compares results as they are.
masks: {uuids: false, timestamps: false, hashes: false, durations: false, receipts: false, keys: []}
