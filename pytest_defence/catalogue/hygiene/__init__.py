"""The small checks of whitespace, names and secrets, which run in process."""
