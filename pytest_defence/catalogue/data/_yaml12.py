"""A second opinion on YAML, for a process of its own: a file can crash this parser."""

from __future__ import annotations

import json
import re
import sys

import yaml12

from pytest_defence.system.spawning import children

_KEY_END = re.compile(
    r"""
    (?<![^\s,\[{]) (?: [*&!][^\s,\[\]{}"']* | [-?](?=\s) )    # No mark may change these.
    | (?P<end>
        (?<=[^\s\\"'\[\]{},:]) (?=["'][ \t]*:)                # A quoted key.
        | (?<=[^\s\\"'\]},\[{]) (?=[ \t]*:(?:\s|\Z))          # A plain key.
    )
    """,
    re.VERBOSE,
)
_MARK = re.compile("\ue000([0-9]+)\ue001")


def main() -> None:
    """Read a JSON list of texts, and print one that has the validity and the keys of each."""
    # It expands aliases, and a bomb must end this process, not the machine.
    children.limit_memory(2**30)
    print(json.dumps([_reply(text) for text in json.load(sys.stdin)]))


def _reply(text: str) -> dict[str, object]:
    return {"valid": True, "mappings": _mappings(text)} if _is_valid(text) else {"valid": False}


def _is_valid(text: str) -> bool:
    # This parser reads a null as the end of the file, and lets other controls by.
    if any(chr(code) in text for code in range(32) if chr(code) not in "\t\n\r"):
        return False
    try:
        yaml12.parse_yaml(text, multi=True)
    except ValueError:
        return False
    return True


def _mappings(text: str) -> list[list[tuple[int, str]]] | None:
    """Return the keys of each mapping, with the offsets of their ends, if they can be told.

    The parser keeps one of two equal keys. So whatever may be a key is first marked with its
    offset, which does no harm to a string or a comment.
    """
    pieces, start = [], 0
    for end in _key_ends(text):
        pieces += [text[start:end], f"\ue000{end}\ue001"]
        start = end
    try:
        nodes: list[object] = [yaml12.parse_yaml("".join(pieces) + text[start:], multi=True)]
    except ValueError:
        return None
    mappings = set()  # An alias repeats its mapping.
    while nodes:
        node = nodes.pop()
        if isinstance(node, yaml12.Yaml):
            nodes.append(node.value)
        elif isinstance(node, list):
            nodes += node
        elif isinstance(node, dict):
            nodes += node.values()
            keys = (key for key in node if isinstance(key, str) and key.endswith("\ue001"))
            mappings.add(tuple((int(_MARK.findall(key)[-1]), _MARK.sub("", key)) for key in keys))
    return [list(keys) for keys in sorted(mappings)]


def _key_ends(text: str) -> list[int]:
    ends = []
    token_end = -1
    for found in _KEY_END.finditer(text):
        if found["end"] is None:
            token_end = found.end()
        elif found.start() != token_end:
            ends.append(found.start())
    return ends
