"""Finds the options in pytest's own config that keep pairs out of every sweep under pytest."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from pytest_defence.adapters.ignores import values_of
from pytest_defence.tree import Tree

FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
_KEYS = ("pytest.addopts", "tool?pytest.addopts", "tool.pytest.ini-options.addopts")
_WITH_VALUE = (
    "--defence-select",
    "--defence-skip",
    "--defence-since",
    "--defence-new-since",
    "--defence-shard",
    "--deselect",
)
_WITHOUT_VALUE = ("--defence-staged", "--defence-affected")


class Option(NamedTuple):
    file: str
    flag: str
    value: str = ""


def narrowing_options(tree: Tree) -> Iterator[Option]:
    for file in FILES:
        words = iter(_addopts(file, tree.text_if_any(file)))
        for word in words:
            flag, equals, value = word.partition("=")
            if flag in _WITH_VALUE:
                yield Option(file, flag, value if equals else next(words, ""))
            elif flag in _WITHOUT_VALUE:
                yield Option(file, flag)


def _addopts(file: str, text: str) -> Iterator[str]:
    if "--de" not in text:
        return
    for value in values_of(_KEYS, file, text):
        if isinstance(value, list):
            yield from map(str, value)
        else:
            with contextlib.suppress(ValueError):  # Then pytest will not start.
                yield from shlex.split(str(value))
