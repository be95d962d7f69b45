"""Tools that are not tied to one language."""
