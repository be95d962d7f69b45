"""Servers that stay running between checks, and never answer about stale text.

An adapter asks through ``client``. A ``supervisor`` owns the server: in this process for one
sweep, or in a ``daemon`` for many. It speaks ``lsp``, or MCP's ``tool_calls``, and tells the server
what ``watch`` has seen change.
"""
