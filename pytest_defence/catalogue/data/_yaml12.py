"""A second opinion on YAML, for a process of its own: a file can crash this parser."""

from __future__ import annotations

import json
import sys

import yaml12

from pytest_defence.system.spawning import children


def main() -> None:
    """Read a JSON list of texts, and print one that says which are valid YAML 1.2."""
    # It expands aliases, and a bomb must end this process, not the machine.
    children.limit_memory(2**30)
    print(json.dumps([_is_valid(text) for text in json.load(sys.stdin)]))


def _is_valid(text: str) -> bool:
    # This parser reads a null as the end of the file, and lets other controls by.
    if any(chr(code) in text for code in range(32) if chr(code) not in "\t\n\r"):
        return False
    try:
        yaml12.parse_yaml(text, multi=True)
    except ValueError:
        return False
    return True
