"""Tools for the languages that have no folder of their own."""
