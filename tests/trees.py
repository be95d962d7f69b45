"""Comparing a directory tree with its earlier self."""

import os
from pathlib import Path


def contents(root):
    """Every entry below ``root``: a link's target, a file's bytes, or None for a directory."""
    found = {}
    for directory, directories, files in os.walk(root):
        for path in (Path(directory, name) for name in directories + files):
            if path.is_symlink():
                found[path] = os.readlink(path)
            else:
                found[path] = path.read_bytes() if path.is_file() else None
    return found
