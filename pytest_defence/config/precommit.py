"""Reading ``.pre-commit-config.yaml``, and the manifests in which repositories define hooks."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pytest_defence.config.table import TYPE_KEYS, Table, read_text
from pytest_defence.errors import UsageError
from pytest_defence.text import tidy
from pytest_defence.tree import Tree

CONFIG_NAMES = (".pre-commit-config.yaml", ".pre-commit-config.yml")
_FROZEN = re.compile(r"""\brev:\s*["']?(\w{7,})["']?\s*#\s*(?:frozen:\s*)?(v?\d\S*)""")
_OLD_STAGES = {"commit": "pre-commit", "push": "pre-push", "merge-commit": "pre-merge-commit"}


class Hook(NamedTuple):
    repo: str
    rev: str
    """The tag that a frozen commit stands for, where a comment gives it."""
    id: str
    alias: str | None
    name: str | None
    language: str | None
    language_versions: Mapping[str, str]
    """The interpreter that it asks for, by the language that it may be in."""
    entry: str | None
    args: list[str]
    dependencies: list[str]
    files: list[str]
    exclude: list[str]
    """These two are as our config takes them."""
    types: dict[str, list[str]]
    stages: set[str]
    pass_filenames: bool | None
    always_run: bool
    written: Table
    """Its own keys."""
    origin: Table
    """Those of its repository."""

    @property
    def words(self) -> list[str]:
        """What it runs, if the config says. Raises ``ValueError`` for an unclosed quote."""
        return [*shlex.split(self.entry or ""), *self.args]

    @property
    def label(self) -> str:
        return self.alias or self.id

    @property
    def filters(self) -> dict[str, Any]:
        """Its choice of files, as keys of a validator."""
        return {
            "include": one_or_all(self.files),
            "exclude": one_or_all(self.exclude),
            **self.types,
        }


class Hooks(NamedTuple):
    hooks: list[Hook]
    exclude: list[str]
    """What no hook is given."""
    language_versions: Mapping[str, Any]


def one_or_all(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def read_hooks(path: Path, tree: Tree | None = None) -> Hooks:
    text = read_text(path, tree)
    if not isinstance(data := _parse(path, text), dict | None):
        raise UsageError(f"{path}: must be a mapping, with the key repos")
    table = Table(data or {}, path)
    tags = dict(_FROZEN.findall(text))
    repos = _rows(table, "repos")
    hooks = [_hook(each, repo, tags, table) for repo in repos for each in _rows(repo, "hooks")]
    wanted = _patterns(table, "files")
    others = ["re:", *(f"!{each}" for each in wanted)] if wanted else []
    versions = table.table("default_language_version").data
    return Hooks(hooks, [*others, *_patterns(table, "exclude")], versions)


def called(name: str, hooks: Sequence[Hook]) -> list[Hook]:
    """The hooks with this alias or id. ``NAME#2`` is the second of them."""
    found = [each for each in hooks if name == each.alias]
    found = found or [each for each in hooks if name == each.id and not each.alias]
    found = found or [each for each in hooks if name == each.id]
    if not found and (numbered := re.fullmatch(r"(.+)#([1-9]\d{0,3})", name)):
        return called(numbered[1], hooks)[int(numbered[2]) - 1 :][:1]
    return found


def name_of(hook: Hook, hooks: Sequence[Hook]) -> str:
    """What it alone is ``called``."""
    places = [each is hook for each in called(hook.label, hooks)]
    return (
        f"{hook.label}#{places.index(True) + 1}" if any(places) and len(places) > 1 else hook.label
    )


def as_defined(hook: Hook, manifests: Iterable[Path]) -> Hook:
    """The hook, with its repository's values for the keys that the config leaves out."""
    for path in manifests:
        for row in _rows(Table({"hooks": _parse(path, read_text(path))}, path), "hooks"):
            if row.string("id") == hook.id:
                merged = Table({**row.data, **hook.written.data}, path)
                return _hook(merged, hook.origin, {}, Table({}, path))
    return hook


def _parse(path: Path, text: str) -> object:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid YAML: {tidy(str(error))}") from None


def _rows(table: Table, key: str) -> Iterator[Table]:
    rows = table.data.get(key) or []
    if not isinstance(rows, list) or not all(isinstance(each, dict) for each in rows):
        table.fail(key, "must be a list of mappings")
    for number, row in enumerate(rows, 1):
        yield Table(row, table.source, f"{table.prefix}{key}[{number}].")


def _hook(table: Table, repo: Table, tags: dict[str, str], top: Table) -> Hook:
    def words(key: str) -> list[str]:
        values = table.data.get(key) or []
        if not isinstance(values, list):
            table.fail(key, f"must be a list, not {values!r}")
        return [str(each) for each in values]

    rev = str(repo.data.get("rev", ""))
    types = {key: [tag for tag in words(key) if tag != "file"] for key in TYPE_KEYS}
    versions = dict(top.table("default_language_version").data)
    if own := table.data.get("language_version"):
        versions = dict.fromkeys(("python", "node"), own)
    stages = words("stages") or top.strings("default_stages")
    return Hook(
        repo=repo.string("repo") or repo.fail("repo", "is required"),
        rev=tags.get(rev, rev),
        id=table.string("id") or table.fail("id", "is required"),
        alias=table.string("alias"),
        name=table.string("name"),
        language=table.string("language"),
        language_versions={language: str(each) for language, each in versions.items()},
        entry=table.string("entry"),
        args=words("args"),
        dependencies=words("additional_dependencies"),
        files=_patterns(table, "files"),
        exclude=_patterns(table, "exclude"),
        types={key: tags for key, tags in types.items() if key in table.data},
        stages={_OLD_STAGES.get(each, each) for each in stages},
        pass_filenames=table.flag("pass_filenames"),
        always_run=bool(table.flag("always_run")),
        written=table,
        origin=repo,
    )


def _patterns(table: Table, key: str) -> list[str]:
    """A regular expression or, as prek allows, globs from the top."""
    if isinstance(table.data.get(key), dict):
        return [f"/{each}" for each in table.table(key).strings("glob")]
    pattern = table.regex(key)
    if pattern is None or pattern.pattern in ("", "^$"):
        return []
    return [f"re:{pattern.pattern.rstrip() if pattern.flags & re.VERBOSE else pattern.pattern}"]
