"""The database: what happened (the audit log) and what we did about it (the ledger).

Writing the audit log: `records` come to `audit`, which passes them through `content` (and
`secrets`), then to `rows`, or to `spool` while the database is away. `retention` deletes them.
Reading it: `queries`, `timeline` and `events`, and `what_if` to judge it again.
The ledger: `ledger`, `ledger_rows` and `glance`.
Under both: `tables`, `database`, `bulk`, and `lane`, whose threads do all the waiting.
"""
