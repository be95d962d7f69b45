"""Reads a tool's own configs and arguments, as far as we must know them.

A config that is broken reads as empty, since the tool itself will say what is wrong with it.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.model import Skipped, Verdict
from pytest_defence.text import decode, without_json_comments

Sections = Mapping[str, str]
"""A tool's config files, in its order, each with a pattern that it must hold to count."""
_WORD = re.compile(r"""[^\s,"'\[\]]+""")
_LIST_ITEM = re.compile(r'[^\n,"\[\]]+')
_LONGEST_NAME = 200


def text_of(path: Path | None) -> str:
    """Read a config, or return nothing if there is none."""
    return path.read_text("utf-8", "replace") if path and path.is_file() else ""


def unconfigured(
    batch: Batch, reason: str, names: Sections | Collection[str], manifest_key: str | None = None
) -> dict[str, Verdict]:
    """Skip the files that no config covers. Where the project has none, the tool cannot run.

    A config is a file or a directory with one of the ``names``, or a ``package.json`` that has
    ``manifest_key``.
    """

    def is_config(file: str) -> bool:
        name = file.rpartition("/")[2]
        if name == "package.json" and manifest_key:
            manifest = read_data(batch.root / file)
            return isinstance(manifest, dict) and manifest_key in manifest
        if isinstance(names, Mapping) and name in names:
            return bool(re.search(names[name], text_of(batch.root / file), re.MULTILINE))
        return any(f"/{config}/" in f"/{file}/" for config in names)

    has_config = any(map(is_config, batch.tree.files().files))
    return dict.fromkeys(batch.files, Skipped(reason, unavailable=not has_config))


def names_in(match: re.Match[str]) -> Iterator[str]:
    """Yield each file name that a match's last group may hold, or be a part of.

    A space may separate two names or lie within one, so every run of words is a candidate.
    """
    text, (start, end) = match.string, match.span(match.lastindex or 0)
    yield from _WORD.findall(text, start, end)
    # With no group, nothing says where the name begins.
    first = start if match.lastindex else text.rfind("\n", 0, start) + 1
    for item in _LIST_ITEM.finditer(text, first):
        if item.start() >= end:
            return
        words = [word.span() for word in _WORD.finditer(text, *item.span())]
        for (left, _), (_, right) in combinations(words, 2):
            if left < end and right > start and right - left <= _LONGEST_NAME:
                yield text[left:right]


def upwards(directory: Path) -> tuple[Path, ...]:
    """List a directory and those above it, as tools search them."""
    return directory, *directory.parents


def nearest_config(directory: Path, names: Sections | Sequence[str]) -> Path | None:
    """Find the first of these configs in a directory, or else in the nearest one above it."""
    sections = names if isinstance(names, Mapping) else dict.fromkeys(names, "")
    for place in upwards(directory):
        if config := config_in(place, sections):
            return config
    return None


def config_in(directory: Path, sections: Sections) -> Path | None:
    for name, pattern in sections.items():
        path = directory / name
        if path.is_file() and re.search(pattern, text_of(path), re.MULTILINE):
            return path
    return None


def by_config(batch: Batch, sections: Sections) -> Iterator[Batch]:
    """Split a batch by nearest config, for a tool that reads its config where it runs."""

    @cache
    def nearest(directory: Path) -> Path:
        if batch.cwd not in directory.parents:
            return batch.cwd
        return directory if config_in(directory, sections) else nearest(directory.parent)

    groups: dict[Path, list[str]] = {}
    for file in batch.files:
        groups.setdefault(nearest(Path(batch.path(file)).parent), []).append(file)
    return (replace(batch, files=tuple(files), cwd=cwd) for cwd, files in groups.items())


def settings_in(path: Path | None, tool: str) -> dict[str, Any]:
    """Return a tool's table in a TOML file. It is empty if the file is absent or broken."""
    if path is None:
        return {}
    data = read_data(path)
    if path.name == "pyproject.toml":
        for key in ("tool", tool):
            data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def args_without(batch: Batch, flags: Container[str], valued: Container[str]) -> list[str]:
    """Return the ``args`` without ``flags``, and without ``valued`` options and their values."""
    kept, words = [], iter(batch.settings.args)
    for word in words:
        name = word.partition("=")[0]
        if word in valued:
            next(words, None)
        elif name not in flags and name not in valued:
            kept.append(word)
    return kept


def option(args: Sequence[str], *names: str) -> str | None:
    """Return the last value that ``args`` give an option, as ``NAME VALUE`` or ``NAME=VALUE``."""
    return next(reversed(option_values(args, *names)), None)


def option_values(args: Sequence[str], *names: str) -> list[str]:
    """Return every value of an option that may be repeated."""
    values: list[str] = []
    for number, word in enumerate(args, 1):
        name, equals, attached = word.partition("=")
        if name in names:
            values += [attached] if equals else args[number : number + 1]
    return values


def without_options(batch: Batch, *names: str) -> Batch:
    """Return the batch without these options, given as ``NAME`` or ``NAME=VALUE``."""
    args = tuple(word for word in batch.settings.args if word.partition("=")[0] not in names)
    return replace(batch, settings=batch.settings._replace(args=args))


def read_ini(path: Path) -> dict[str, dict[str, str]]:
    """Read the sections of an INI file."""
    import configparser

    parser = configparser.ConfigParser(interpolation=None)
    with contextlib.suppress(OSError, ValueError, configparser.Error):
        parser.read(path, "utf-8")
        return {name: dict(section) for name, section in parser.items()}
    return {}


def read_data(path: Path) -> Any:
    """Parse a file of TOML, YAML, or JSON that may have comments. Return ``None`` on failure."""
    with contextlib.suppress(OSError, ValueError):
        return parse_data(decode(path.read_bytes(), "replace"), path.suffix)
    return None


def parse_data(text: str, suffix: str) -> Any:
    """Parse the text of a file with this suffix, as ``read_data`` does."""
    with contextlib.suppress(ValueError, RecursionError):
        plain = without_json_comments(text).lstrip()
        if plain.startswith("{"):
            with contextlib.suppress(ValueError):  # It may be YAML in flow style.
                return json.loads(plain)
            if suffix.startswith(".json"):
                return None
        import tomli
        import yaml

        with contextlib.suppress(yaml.YAMLError):
            if suffix == ".toml":
                return tomli.loads(text)
            return yaml.safe_load(text) or {}
    return None


def first_config(
    batch: Batch, sections: Sections, *, beyond_repository: bool = False
) -> tuple[Path, str] | None:
    """Find the config of a tool that searches up from where it runs, and return it with its text.

    It reads through the batch's tree, so it also serves while a run is planned.
    """
    home = Path(os.path.expanduser("~"))
    for directory in upwards(batch.cwd):
        for name, pattern in sections.items():
            text = text_in_tree(batch, directory / name)
            if re.search(pattern, text, re.MULTILINE):
                return directory / name, text
        is_top = not beyond_repository and batch.tree.exists(directory / ".git")
        if is_top or directory.parent == home:
            break
    return None


def settings_where_it_runs(
    batch: Batch, suffix: str, options: Sequence[str], keys: Sequence[str]
) -> dict[str, Any]:
    """Parse the config that one of ``options`` names, or else the one that ``first_config`` finds.

    ``suffix`` is its format. A parser is slow to load, so the result is empty unless the text
    mentions one of ``keys``.
    """
    if named := option(batch.settings.args, *options):
        text = text_in_tree(batch, batch.cwd / named)
    else:
        sections = dict.fromkeys(batch.adapter.config_files, r"\S")
        _, text = first_config(batch, sections) or (None, "")
    settings = parse_data(text, suffix) if any(key in text for key in keys) else None
    return settings if isinstance(settings, dict) else {}


def text_in_tree(batch: Batch, path: Path | str) -> str:
    """Read a config as the batch's tree has it, or return nothing if there is none."""
    with contextlib.suppress(OSError):
        if batch.tree.exists(path) and batch.tree.kind(path) == "file":
            return decode(batch.tree.read(path), "replace")
    return ""
