"""Reads the ``files`` globs of a config that is a program, without running it.

A file too many costs only a skip, since the tool is then asked about it.
"""

from __future__ import annotations

import re

_STRING = r""""[^"\n]*"|'[^'\n]*'|`[^`$]*`"""
_FILES = re.compile(
    rf"""\bfiles["']?\s*:\s*((?:\[(?:{_STRING}|[\s,])*\]|{_STRING})(?=\s*[,}}]))?"""
    r"|[{,]\s*files\s*[,}]"
)


def written_out(code: str) -> list[str]:
    """Return the globs of each ``files`` that is a string or a list of strings."""
    return [glob for value in _FILES.findall(code) for glob in _strings(value)]


def computed(code: str) -> list[str]:
    """Return globs for what a computed ``files`` may name, from every string in the config."""
    # An extended glob, such as `*.@(a|b)`, is read in the same way.
    if all(value and "(" not in value for value in _FILES.findall(code)):
        return []
    strings = [*_strings(code), *re.findall(r"`([^`]*)`", code)]
    words = {word for string in strings for word in re.findall(r"\w[\w-]*", string)}
    names = {string.rpartition("/")[2] for string in strings}
    whole_names = (f"re:(^|/){re.escape(name)}$" for name in sorted(names) if name)
    return [*(f"*.{word}" for word in sorted(words)), *whole_names]


def _strings(code: str) -> list[str]:
    return [string[1:-1] for string in re.findall(_STRING, code)]
