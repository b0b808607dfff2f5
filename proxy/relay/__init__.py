"""The path of a request, from the client's socket to the upstream and back.

handler      admits a request, picks its upstream, and always leaves an audit record
judged       the steps of a request that is judged
exchange     what those steps share, and the audit record
incoming     path, headers and body of a request, within limits
client       the client's end of the connection
access       who may spend the provider keys that we hold
referee      the ladder, applied to one request and its reply
precedents   which ledger entries bear on it, and how a new one is filed
actions      a nudge or a stop, as the audit log has it
nudging      asks the upstream, with nudges where that model takes them
stops        sends a stop, in the form that its client understands
replies      hands a reply on: unread, or whole
streams      hands a reply on, event by event
watch        reads a copy of those events
compression  bounded decoding of the copies that we read
"""
