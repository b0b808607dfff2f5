"""The cast of `loopfuse demo`: a scripted model, and an agent that knows nothing of Loopfuse."""
