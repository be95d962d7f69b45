"""Holds a config that is being assembled, and writes it as TOML."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_defence.config.reading import read_config
from pytest_defence.config.settings import Config
from pytest_defence.config.table import parse_toml
from pytest_defence.engine.request import Request
from pytest_defence.model import Result
from pytest_defence.text import flatten
from pytest_defence.tree import Tree
from pytest_defence.workspace import Workspace

_WIDTH = 100
_HEADER = "# For `defence check`. Python, JSON, YAML, TOML, INI and XML are always parsed.\n"


@dataclass
class Section:
    """A group of keys, with a comment above them."""

    keys: dict[str, Any] = field(default_factory=dict)
    comment: str = ""
    is_on: bool = True
    """If false, the keys are commented out, for the user to turn on."""
    is_implied: bool = False
    """It is on without a table, so it is written only once it has keys."""


@dataclass
class Draft:
    tree: Tree
    settings: list[Section] = field(default_factory=list)
    validators: dict[str, Section] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)

    def free_name(self, *candidates: str) -> str:
        """Return the first name that no validator has, or else the last one with a number."""
        names = [
            re.sub(r"[^\w.+-]+", "-", name, flags=re.A).strip("-.+") or "hook"
            for name in candidates
        ]
        numbered = (f"{names[-1]}-{number}" for number in itertools.count(2))
        return next(
            name for name in itertools.chain(names, numbered) if name not in self.validators
        )

    @property
    def text(self) -> str:
        parts = [_HEADER, *map(_render_section, self.settings)]
        if self.pins:
            parts.append(_render_section(Section(self.pins), "pins"))
        for name, section in self.validators.items():
            if section.is_implied and not any(section.keys.values()):
                continue
            text = _render_section(section, f"validators.{_key(name)}")
            if section.is_on or section.comment:
                parts.append(text)
            else:  # It shares the comment of the one above.
                parts[-1] += text
        return "\n".join(parts)

    def load(self) -> Config:
        return read_config(parse_toml(self.tree.root / "defence.toml", self.text))

    def failing(self, names: Sequence[str], files: Collection[str]) -> list[Result]:
        """Run the named validators as the draft has them, and return the results that fail."""
        results = results_of(Workspace.of([self.load()], self.tree), names, files)
        return [result for result in results if result.verdict.status in ("finding", "no_verdict")]


def results_of(workspace: Workspace, names: Sequence[str], files: Collection[str]) -> list[Result]:
    plan = workspace.plan(workspace.tree, Request(workspace.root, select=tuple(names)))
    wanted = set(files)
    pairs = (pair for pair in plan.pairs if pair.path in wanted and pair.validator != "listing")
    return workspace.run(plan.only(pairs)).results


def _render_section(section: Section, title: str | None = None) -> str:
    text = "".join(f"{line}\n" for line in _lines(section.keys, title))
    comment = f"# {flatten(section.comment)}\n" if section.comment else ""
    if not section.is_on:
        text = re.sub(r"(?m)^(?=.)", "# ", text)
    return comment + text


def _lines(keys: Mapping[str, Any], title: str | None) -> Iterator[str]:
    if title:
        yield f"[{title}]"
    for key, value in _dotted_keys(keys):
        line = f"{key} = {_value(value)}"
        if isinstance(value, list) and len(value) > 1 and len(line) > _WIDTH:
            line = "\n".join([f"{key} = [", *_filled(value), "]"])
        yield line


def _filled(values: Sequence[Any]) -> list[str]:
    """Lay out the items of a list on as few lines as hold them."""
    lines: list[str] = []
    for item in map(_value, values):
        if lines and len(lines[-1]) + len(item) + 2 <= _WIDTH:
            lines[-1] += f" {item},"
        else:
            lines.append(f"  {item},")
    return lines


def _dotted_keys(keys: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from _dotted_keys(value, f"{prefix}{_key(key)}.")
        elif value is not None and value != []:
            yield prefix + _key(key), value


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.A) else _basic_value(name)


def _value(value: Any) -> str:
    """Write a value as TOML. Patterns go in literal strings, so that they gain no escapes."""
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
    return _basic_value(value)


def _basic_value(value: object) -> str:
    written = json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    return written.encode(errors="replace").decode()  # In a glob, `?` stands for an odd byte.
