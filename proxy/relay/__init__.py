"""The path of a request, from the client's socket to the upstream and back.

Read the first three in order. No file here names a wire format.

handler      admits a request, picks its upstream, and always leaves an audit record
pipeline     the steps of a request that is judged
enforcer     applies the ladder to that request and its reply

exchange     what the steps share: the client, the upstream and the audit record
incoming     the request's path, headers and body, read within limits
sender       the program and the trace that the request's headers name
unknown_routes  whether a request that is only relayed asks a model for a reply
client       the client's end of the connection
access       who may use the provider keys that Loopfuse holds
tracking     connects the request to its conversation
ledger_view  the ledger entries that apply to the request, and how a new one is stored
actions      describes a nudge or a stop for the audit log
nudging      asks the upstream, with nudges in a place that the model accepts
placements   chooses that place, and remembers what each model has accepted
rejections   finds an error inside a 200
counting     puts earlier nudges into a request that counts tokens
billing      counts what each upstream call costs
estimates    estimates usage that the upstream did not report
pace         slows down a poll
rescue       asks the model again with a changed request, as `rescue_plan` says
rescue_ledger  counts a loop's tries, and keeps the laps that later requests leave out
summary      asks a stopped model what it got done
extra_calls  makes the upstream calls for a rescue or a summary
stops        sends a stop, in the form that the client understands
stop_styles  chooses that form, from the policy and the request
replies      delivers a reply that is not streamed, or not judged
streams      delivers a streamed reply, event by event
monitor      reads a copy of those events
compression  decodes compressed bodies, within a limit on size
fail_open    lets a request through when judging it raises
"""
