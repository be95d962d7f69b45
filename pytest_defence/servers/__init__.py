"""Servers that stay running between checks, and never answer about stale text.

An adapter asks through ``client``. A ``keeper`` owns the server: in this process for one sweep,
or in a ``daemon`` for many. It speaks to the server through ``lsp`` or ``tool_calls``.
"""
