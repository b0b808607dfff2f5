# Like loopstop: three literal counts, and nothing else.

# The counts stay the same however long a conversation gets.
adaptive: []

detectors:
  # 3 identical calls in a row, whatever they return.
  repeat: {signature: call, window: null, nudge_at: 3, stop_at: 4, patient: false}
  # The latest calls are a cycle of up to 8, twice.
  cycle: {signature: call, min_period: 2, max_period: 8, nudge_at: 2, stop_at: 3, patient: false}
  # The same call and result 3 times, adjacent or not.
  no_progress: {window: 512, nudge_at: 3, stop_at: 4, patient: false}

  similar: {enabled: false}
  same_error: {enabled: false}
  same_target: {enabled: false}
  wasted_turns: {enabled: false}
  stagnation: {enabled: false}
  degenerate_output: {enabled: false}

# It compares results as they are.
masks: {uuids: false, timestamps: false, hashes: false, durations: false, receipts: false, keys: []}
