"""Finds where a request stands in its conversation, without help from the client.

keys      hashes that name a message
history   the judge's state after some message, with our own ledger entries up to there
memo      this worker's recent histories
names     conversation ids, and forks
links     what leads back to a history that a request doesn't carry
resume    the best known history to go on from: by prefix, by link or by checkpoint
follower  folds what is new, and reads the ledger when it must
splices   where stored nudges go in a request
"""
