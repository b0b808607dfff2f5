"""Whatever answers a request: a server that speaks the client's format, or a provider via litellm.

protocol      what the rest of the proxy sees: an `Upstream` sends, an `Answer` is read
routes        which upstream gets a request; `route_file` is upstreams.yaml
relay         the byte relay, with its `address` and its `headers`
connections   its pool: the `dialer` opens a `wire`, on which an `answer` arrives
credentials   whose key goes upstream, and what a key of ours may be used for
translated/   the way through litellm, imported only when a route needs it
prices        dollars from usage
"""
