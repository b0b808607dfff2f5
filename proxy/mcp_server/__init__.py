"""The MCP server, with which an agent checks itself.

server   the tools and resources
session  the calls that the agent logs, and what its reset may clear
remote   what a running proxy has recorded of it
"""
