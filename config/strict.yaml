# Merged over default.yaml. It stops sooner and on weaker evidence, so it stops more good runs.
# Above all, it stops an agent whose check comes out the same after four different edits.

detectors:
  repeat: {stop_at: 5}
  no_progress: {stop_at: 5}
  same_error: {stop_at: 7}
  similar: {stop_at: 6}
  same_target: {nudge_at: 3, stop_at: 4, adaptive: false, window: 32}
  wasted_turns: {nudge_at: 3, stop_at: 5, adaptive: false}
