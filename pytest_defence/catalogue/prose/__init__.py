"""Spellers, and tools for Markdown and reStructuredText."""
