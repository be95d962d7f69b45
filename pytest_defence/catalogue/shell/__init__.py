"""Tools for shell scripts."""
