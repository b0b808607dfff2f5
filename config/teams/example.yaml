# A team's policy. The file's name is the team's, and its agents use
#   OPENAI_BASE_URL=http://127.0.0.1:7070/t/example/v1
# Anything in default.yaml can be overridden here. A save takes effect within two seconds.

# default | strict
extends: default

# Start in shadow, look at what would have been stopped, then switch to enforce.
mode: shadow

# tools:
#   "job_*": {exempt: true}
#   web_search: {ignore_args: [request_id]}

# models:
#   "*-mini": {mode: enforce}

# audit: {content: none, keep_days: 7}
