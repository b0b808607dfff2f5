"""The server and the command. docs/architecture.md lists the folders and follows a request.

server          runs the application on uvicorn
http1           uvicorn's HTTP protocol, with a fix for Java's client and a count of connections
app             sends providers' routes to the relay, and the rest to FastAPI
services        what one worker keeps for as long as it runs
large_requests  keeps one large request from stalling the others
errors          the errors that users see
logs            plain or JSON lines on standard error
metrics         Prometheus metrics, summed over all workers
unprotected     names the traffic that can't be protected
budgets         caps what a team spends in a day
alerts          what a webhook says about a nudge, a stop or a budget
webhooks        delivers those alerts to the operator's endpoints
packaged        finds the folders that ship with Loopfuse
"""
