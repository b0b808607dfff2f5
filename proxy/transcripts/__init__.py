"""Recorded runs, from a user's file to a verdict.

files      bytes to text: compression and encodings
values     text to JSON values, with line numbers
runs       values to runs
shapes     a run's items to messages, by way of the dialects, `langchain` or `detectors.bare`
scanner    runs to verdicts
thresholds what the flags of `loopfuse scan` do to a policy
"""

from proxy.transcripts.runs import messages_of

__all__ = ["messages_of"]
