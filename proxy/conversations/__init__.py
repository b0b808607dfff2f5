"""Finds where a request stands in its conversation, without help from the client.

keys            the hashes that identify a message
snapshot        the judge's state and the ledger's entries, as they stood after some message
snapshot_cache  this worker's recent snapshots
names           who is calling, what the conversation is called, and when it forks
links           how a reply leads back to a snapshot when the request lacks earlier messages
resume          finds the best snapshot to start from, in the cache or in a stored checkpoint
tracker         adds a request's new messages to that snapshot, and saves the result
meter           what a run has spent, summed along its own messages
splices         where earlier nudges and rescues are put back into a request
laps            which turns of a loop a rescue leaves out
broken_tools    which tools a rescue holds
packed/         reads a history that is packed into one user message
"""
