# Merged over default.yaml. It stops sooner and on weaker evidence, and so stops more good runs.

detectors:
  repeat: {stop_at: 5}
  no_progress: {stop_at: 5}
