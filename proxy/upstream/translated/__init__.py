"""The way through litellm, for a provider that doesn't speak the client's format.

provider    the `Upstream` that the proxy sees
arguments   what of a client's request litellm may be given
library     imports litellm and sets it up; the only file that touches it
replies     what litellm returns, as the bytes that the client expects
failures    what litellm raises, as an error that is safe to show
sideline    the thread that all of this runs on
"""
