"""Project rules, the record of accepted findings, and the documentation behind both.

This module is all that a project without them imports.
"""

from __future__ import annotations

import os

from pytest_defence.config.settings import Config

RULES_DIRECTORY = "defence-rules"
RECORD_FILE = "defence-record.toml"
REGION_START = "<!-- defence:begin -->"


def is_wanted(config: Config) -> bool:
    return (
        config.suppressions == "forbid"
        or os.path.lexists(config.root / RULES_DIRECTORY)
        or os.path.lexists(config.root / RECORD_FILE)
        or has_region(config)
    )


def has_region(config: Config) -> bool:
    """Whether ``defence context`` has written to the context file."""
    path = config.root / config.context_file
    readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return readable and REGION_START.encode() in map(bytes.rstrip, path.read_bytes().split(b"\n"))
