"""The database. The audit log records what happened, and the ledger what later requests need.

Writing the audit log:
records          what the proxy hands to the store
audit            queues records and writes them in batches
content          cuts, masks or removes a record's texts
secrets          finds credentials; `secret_values` reads the value that follows a secret's name
rows             turns records into rows
rescues          decides whether a rescue held
spool            holds records in a local file while the database is down
retention        deletes expired rows, also those of the ledger
keep_days        how long each team, or each of its models, keeps its audit rows

Reading the audit log:
queries          lists and totals, for the commands and the console
tool_filter      what their filter by tool matches
coverage         how much of each client's traffic was judged, and why the rest was not
timeline         puts a conversation's messages back in order; `events` flattens them to a list
marks            what people said of a stop; the console and `loopfuse mark` add to them
what_if          judges a stored conversation again under another policy

The ledger:
ledger           nudges, stops, checkpoints and spending, in memory and in the database
ledger_rows      its SQL statements
ledger_precheck  a quick check that SQLite has no row for some keys

Used by both:
tables           the schema
database         connections and migrations
stalls           ends Postgres connections that never answer
bulk             inserts many rows with one statement
compression      compresses checkpoints, and the messages of records that wait
db_threads       runs database calls outside the event loop
"""
