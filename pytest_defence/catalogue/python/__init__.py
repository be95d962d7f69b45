"""Python's linters, formatters, type checkers and packaging tools."""
