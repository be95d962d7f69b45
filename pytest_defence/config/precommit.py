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
    """The version of the interpreter that the hook asks for, by language."""
    entry: str | None
    args: list[str]
    dependencies: list[str]
    files: list[str]
    exclude: list[str]
    """``files`` and ``exclude`` are patterns in the syntax of our own config."""
    types: dict[str, list[str]]
    stages: set[str]
    pass_filenames: bool | None
    always_run: bool
    written: Table
    """The hook's keys, as the config has them."""
    origin: Table
    """The keys of the hook's repository."""

    @property
    def words(self) -> list[str]:
        """The hook's entry and arguments. Raises ``ValueError`` for an unclosed quote."""
        return [*shlex.split(self.entry or ""), *self.args]

    @property
    def label(self) -> str:
        return self.alias or self.id

    @property
    def filters(self) -> dict[str, Any]:
        """The hook's choice of files, as the keys of a validator."""
        return {
            "include": one_or_all(self.files),
            "exclude": one_or_all(self.exclude),
            **self.types,
        }


class Hooks(NamedTuple):
    hooks: list[Hook]
    exclude: list[str]
    """Patterns for the files that no hook is given."""
    language_versions: Mapping[str, Any]


def one_or_all(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def read_hooks(path: Path, tree: Tree | None = None) -> Hooks:
    text = read_text(path, tree)
    data = _parse(path, text)
    if not isinstance(data, dict | None):
        raise UsageError(f"{path}: must be a mapping, with the key repos")
    table = Table(data or {}, path)
    tags = dict(_FROZEN.findall(text))
    repos = _rows(table, "repos")
    hooks = [_hook(row, repo, tags, table) for repo in repos for row in _rows(repo, "hooks")]
    included = _patterns(table, "files")
    # An empty regular expression excludes every file, and each negation takes some back.
    others = ["re:", *(f"!{pattern}" for pattern in included)] if included else []
    versions = table.table("default_language_version").data
    return Hooks(hooks, [*others, *_patterns(table, "exclude")], versions)


def called(name: str, hooks: Sequence[Hook]) -> list[Hook]:
    """Return the hooks with this alias or id. ``NAME#2`` selects the second of them."""
    found = [hook for hook in hooks if name == hook.alias]
    found = found or [hook for hook in hooks if name == hook.id and not hook.alias]
    found = found or [hook for hook in hooks if name == hook.id]
    if not found and (numbered := re.fullmatch(r"(.+)#([1-9]\d{0,3})", name)):
        number = int(numbered[2])
        return called(numbered[1], hooks)[number - 1 : number]
    return found


def name_of(hook: Hook, hooks: Sequence[Hook]) -> str:
    """Return the name for which ``called`` finds only this hook."""
    namesakes = called(hook.label, hooks)
    for number, namesake in enumerate(namesakes, 1):
        if namesake is hook and len(namesakes) > 1:
            return f"{hook.label}#{number}"
    return hook.label


def with_manifest_defaults(hook: Hook, manifests: Iterable[Path]) -> Hook:
    """Return the hook, with its repository's values for the keys that the config leaves out."""
    for path in manifests:
        manifest = Table({"hooks": _parse(path, read_text(path))}, path)
        for row in _rows(manifest, "hooks"):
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
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        table.fail(key, "must be a list of mappings")
    for number, row in enumerate(rows, 1):
        yield Table(row, table.source, f"{table.prefix}{key}[{number}].")


def _hook(table: Table, repo: Table, tags: dict[str, str], top: Table) -> Hook:
    def words(key: str) -> list[str]:
        values = table.data.get(key) or []
        if not isinstance(values, list):
            table.fail(key, f"must be a list, not {values!r}")
        return [str(value) for value in values]

    rev = str(repo.data.get("rev", ""))
    types = {key: [tag for tag in words(key) if tag != "file"] for key in TYPE_KEYS}
    versions = dict(top.table("default_language_version").data)
    if requested := table.data.get("language_version"):
        versions = dict.fromkeys(("python", "node"), requested)
    stages = words("stages") or top.strings("default_stages")
    return Hook(
        repo=repo.string("repo") or repo.fail("repo", "is required"),
        rev=tags.get(rev, rev),
        id=table.string("id") or table.fail("id", "is required"),
        alias=table.string("alias"),
        name=table.string("name"),
        language=table.string("language"),
        language_versions={language: str(version) for language, version in versions.items()},
        entry=table.string("entry"),
        args=words("args"),
        dependencies=words("additional_dependencies"),
        files=_patterns(table, "files"),
        exclude=_patterns(table, "exclude"),
        types={key: tags for key, tags in types.items() if key in table.data},
        stages={_OLD_STAGES.get(stage, stage) for stage in stages},
        pass_filenames=table.flag("pass_filenames"),
        always_run=bool(table.flag("always_run")),
        written=table,
        origin=repo,
    )


def _patterns(table: Table, key: str) -> list[str]:
    """Read a regular expression or, as prek allows, globs that start at the root."""
    if isinstance(table.data.get(key), dict):
        return [f"/{glob}" for glob in table.table(key).strings("glob")]
    pattern = table.regex(key)
    if pattern is None or pattern.pattern in ("", "^$"):
        return []
    regex = pattern.pattern.rstrip() if pattern.flags & re.VERBOSE else pattern.pattern
    return [f"re:{regex}"]
