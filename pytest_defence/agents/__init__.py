"""Serves coding agents, through the ``hooks`` around their edits and an MCP ``server``."""
