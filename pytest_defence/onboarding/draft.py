"""A config that is being put together, and its text."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_defence.config.settings import Config, read_config
from pytest_defence.config.table import parse_toml
from pytest_defence.engine.request import Request
from pytest_defence.model import Result
from pytest_defence.text import flatten
from pytest_defence.tree import Tree
from pytest_defence.workspace import Workspace

_WIDTH = 80
_HEADER = """\
# pytest-defence: run `pytest --defence`, or `defence check` for the validators alone.
# Python, JSON, YAML, TOML, INI and XML are always parsed. Naming a tool turns it on.
"""


@dataclass
class Section:
    """Some keys, with a comment above them."""

    keys: dict[str, Any] = field(default_factory=dict)
    comment: str = ""
    is_on: bool = True
    """Else it is written as a comment, for the user to turn on."""


@dataclass
class Draft:
    tree: Tree
    settings: list[Section] = field(default_factory=list)
    validators: dict[str, Section] = field(default_factory=dict)

    def free_name(self, *wishes: str) -> str:
        """The first of these that can be a new validator's name, numbered if all are taken."""
        names = [
            re.sub(r"[^\w.+-]+", "-", each, flags=re.A).strip("-.+") or "hook" for each in wishes
        ]
        numbered = (f"{names[-1]}-{number}" for number in itertools.count(2))
        return next(n for n in itertools.chain(names, numbered) if n not in self.validators)

    @property
    def text(self) -> str:
        tables = (
            _block(each, f"validators.{_key(name)}") for name, each in self.validators.items()
        )
        return "\n".join([_HEADER, *map(_block, self.settings), *tables])

    def load(self) -> Config:
        return read_config(parse_toml(self.tree.root / "defence.toml", self.text))

    def failing(self, names: Sequence[str], files: Collection[str]) -> list[Result]:
        """Run these validators as they now stand."""
        results = results_of(Workspace.of([self.load()], self.tree), names, files)
        return [each for each in results if each.verdict.status in ("finding", "no_verdict")]


def results_of(workspace: Workspace, names: Sequence[str], files: Collection[str]) -> list[Result]:
    plan = workspace.plan(workspace.tree, Request(workspace.root, select=tuple(names)))
    wanted = set(files)
    return workspace.run(plan.only(pair for pair in plan.pairs if pair.path in wanted)).results


def _block(section: Section, title: str | None = None) -> str:
    text = "".join(f"{line}\n" for line in _lines(section.keys, title))
    comment = f"# {flatten(section.comment)}\n" if section.comment else ""
    return comment + (text if section.is_on else re.sub(r"(?m)^(?=.)", "# ", text))


def _lines(keys: Mapping[str, Any], title: str | None) -> Iterator[str]:
    yield from [f"[{title}]"] if title else ()
    for key, value in _flat(keys):
        line = f"{key} = {_value(value)}"
        if isinstance(value, list) and len(value) > 1 and len(line) > _WIDTH:
            line = "\n".join([f"{key} = [", *(f"  {_value(each)}," for each in value), "]"])
        yield line


def _flat(keys: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{above}{_key(key)}.")
        elif value is not None and value != []:
            yield above + _key(key), value


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.A) else _basic(name)


def _value(value: Any) -> str:
    """Patterns go in literal strings, so that they read as they did."""
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if (
        isinstance(value, str)
        and re.search(r'[\\"\n]', value)
        and value.replace("\n", "").isprintable()
    ):
        if not re.search("['\n]", value):
            return f"'{value}'"
        if "'''" not in value and not value.startswith("\n"):
            return f"'''{value}'''"
    return _basic(value)


def _basic(value: object) -> str:
    written = json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    return written.encode(errors="replace").decode()  # In a glob, `?` stands for an odd byte.
