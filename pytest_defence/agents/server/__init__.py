"""Implements the MCP server. Only ``app`` needs the ``mcp`` extra."""
