"""The options in pytest's own config that keep pairs out of every sweep that pytest starts."""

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
    *(f"--defence-{each}" for each in ("select", "skip", "since", "shard")),
    "--deselect",
)
_ALONE = ("--defence-staged", "--defence-affected")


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
            elif flag in _ALONE:
                yield Option(file, flag)


def _addopts(file: str, text: str) -> Iterator[str]:
    for value in values_of(_KEYS, file, text) if "--de" in text else ():
        with contextlib.suppress(ValueError):  # pytest will not start.
            yield from map(str, value) if isinstance(value, list) else shlex.split(str(value))
