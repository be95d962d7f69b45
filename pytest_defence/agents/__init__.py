"""What coding agents talk to: the ``hook`` around their edits, and the MCP ``server``."""
