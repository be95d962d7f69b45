"""Reads the configs of pre-commit and prek, and the manifests that define hooks."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pytest_defence.config.table import TYPE_KEYS, Table, parse_toml, read_text
from pytest_defence.errors import UsageError
from pytest_defence.system.paths import joinpath
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs, expand, literal
from pytest_defence.tree.types import Types

CONFIG_NAMES = ("prek.toml", ".pre-commit-config.yaml", ".pre-commit-config.yml")
"""In the order in which prek looks for them."""
NO_FILE = "re:^$"
_FROZEN = re.compile(r"""\brev\s*[:=]\s*["']?(\w{7,})["']?,?\s*#\s*(?:frozen:\s*)?(v?\d\S*)""")
_OLD_STAGES = {"commit": "pre-commit", "push": "pre-push", "merge-commit": "pre-merge-commit"}
_GLOB_TOKEN = re.compile(r"(?:^|(?<=/))\*\*/|\*+|\?|\[[!^]?.[^\]]*\]|\\?.", re.S)
_REGEX_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\^", re.S)


class Origin(NamedTuple):
    """Where a hook is listed."""

    config: Table
    repo: Table
    rev: str
    """The tag that a frozen commit stands for, where a comment gives it."""
    directory: str
    """The config's directory, from the root, if it is a nested one."""


class Hook(NamedTuple):
    repo: str
    rev: str
    id: str
    alias: str | None
    name: str | None
    language: str | None
    language_versions: Mapping[str, str]
    """The version of the interpreter that the hook asks for, by language."""
    entry: str | None
    args: list[str]
    dependencies: list[str]
    env: dict[str, str]
    files: list[str]
    exclude: list[str]
    """``files`` and ``exclude`` are patterns from the root, in the syntax of our own config."""
    types: dict[str, list[str]]
    stages: set[str]
    takes_files: bool
    always_run: bool
    written: Table
    """The hook's keys, as the config has them."""
    origin: Origin

    @property
    def words(self) -> list[str]:
        """The hook's entry and arguments. Raises ``ValueError`` for an unclosed quote."""
        return [*shlex.split(self.entry or ""), *self.args]

    @property
    def label(self) -> str:
        return self.alias or self.id

    @property
    def ignores_files(self) -> bool:
        """Whether it runs whatever has changed, and is given no names."""
        return self.always_run and (not self.takes_files or self.files == [NO_FILE])

    @property
    def exact_types(self) -> dict[str, list[str]]:
        """Its types, with the ``file`` or ``symlink`` that has them told as its runner would."""
        types = {key: list(self.types.get(key, ())) for key in TYPE_KEYS}
        if "types" not in self.types:
            types["types"] = ["file"]
        wanted = types["types"] + types["types_or"]
        if not wanted:
            types["types_or"] = ["file", "symlink"]
        elif {"file", "symlink", "directory"}.isdisjoint(wanted):
            types["types"].insert(0, "file")
        return types

    def select(self, files: Sequence[str], tree: Tree) -> list[str]:
        """Return the files that the hook's runner would give it, or that would make it run."""
        exclude = Globs(self.exclude, "exclude")
        named = [
            file for file in Globs(self.files or "*").filter(files) if not exclude.matches(file)
        ]
        return Types(*map(frozenset, self.exact_types.values())).filter(named, tree)

    def with_manifest(self, manifest: Mapping[str, Any]) -> Hook:
        """Return the hook, with its repository's values for the keys that the config leaves out."""
        merged = {**manifest, **self.written.data}
        merged["env"] = {**manifest.get("env", {}), **self.env}
        table = Table(merged, self.written.source, self.written.prefix)
        return _hook(table, self.origin)._replace(written=self.written)


class Hooks(NamedTuple):
    hooks: list[Hook]
    exclude: list[str]
    """Patterns for the files that no hook is given."""
    language_versions: Mapping[str, Any]
    is_orphan: bool
    """Whether the hooks of the configs above it leave its directory alone."""


def one_or_all(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values


def config_name(tree: Tree, directory: str = "") -> str | None:
    """Return the config that a runner would read in a directory."""
    return next(filter(tree.exists, (joinpath(directory, name) for name in CONFIG_NAMES)), None)


def read_hooks(name: str, tree: Tree) -> Hooks:
    """Read a config. The hooks of a nested one have its own ``exclude`` among theirs."""
    path, directory = tree.root / name, name.rpartition("/")[0]
    text = read_text(path, tree.for_settings(name))
    data = parse_toml(path, text).data if name.endswith(".toml") else _parse(path, text)
    if not isinstance(data, dict | None):
        raise UsageError(f"{path}: must be a mapping, with the key repos")
    table = Table(data or {}, path)
    tags = dict(_FROZEN.findall(text))
    hooks: list[Hook] = []
    for repo in _rows(table, "repos"):
        rev = str(repo.data.get("rev", ""))
        origin = Origin(table, repo, tags.get(rev, rev), directory)
        hooks += (_hook(row, origin) for row in _rows(repo, "hooks"))
    versions = table.table("default_language_version").data
    return Hooks(hooks, _left_out(table, directory), versions, bool(table.flag("orphan")))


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
        if namesake.written is hook.written and len(namesakes) > 1:
            return f"{hook.label}#{number}"
    return hook.label


def manifest_in(paths: Iterable[Path], hook_id: str) -> Mapping[str, Any] | None:
    """Return the first definition of a hook in these manifests."""
    for path in paths:
        for row in _rows(Table({"hooks": _parse(path, read_text(path))}, path), "hooks"):
            if row.string("id") == hook_id:
                return row.data
    return None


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


def _hook(table: Table, origin: Origin) -> Hook:
    def words(key: str) -> list[str]:
        values = table.data.get(key) or []
        if not isinstance(values, list):
            table.fail(key, f"must be a list, not {values!r}")
        return [str(value) for value in values]

    config, repo, rev, directory = origin
    versions = dict(config.table("default_language_version").data)
    if requested := table.data.get("language_version"):
        versions = dict.fromkeys(("python", "node"), requested)
    stages = words("stages") or config.strings("default_stages")
    files, exclude = _included(table, directory), _excluded(table, directory)
    if directory:
        files = files or [f"/{literal(directory)}/"]
        exclude = [*_left_out(config, directory), *exclude]
    # prek also takes a number, which is the most names for one run.
    is_counted = type(table.data.get("pass_filenames")) is int
    return Hook(
        repo=repo.string("repo") or repo.fail("repo", "is required"),
        rev=rev,
        id=table.string("id") or table.fail("id", "is required"),
        alias=table.string("alias"),
        name=table.string("name"),
        language=table.string("language"),
        language_versions={language: str(version) for language, version in versions.items()},
        entry=table.string("entry"),
        args=words("args"),
        dependencies=words("additional_dependencies"),
        env=config.variables("default_env") | table.variables("env"),
        files=files,
        exclude=exclude,
        types={key: words(key) for key in TYPE_KEYS if key in table.data},
        stages={_OLD_STAGES.get(stage, stage) for stage in stages},
        takes_files=is_counted or table.flag("pass_filenames") is not False,
        always_run=bool(table.flag("always_run")),
        written=table,
        origin=origin,
    )


def _left_out(config: Table, directory: str) -> list[str]:
    """Return patterns for the files that a config's own ``files`` and ``exclude`` leave out."""
    included = _included(config, directory)
    # An empty regular expression excludes every file, and each negation takes some back.
    others = ["re:", *(f"!{pattern}" for pattern in included)] if included else []
    return [*others, *_excluded(config, directory)]


def _included(table: Table, directory: str) -> list[str]:
    regexes = _regexes(table, "files")
    return [] if "" in regexes else [f"re:{_below(directory, regex)}" for regex in regexes]


def _excluded(table: Table, directory: str) -> list[str]:
    return [
        f"re:{_below(directory, regex)}" for regex in _regexes(table, "exclude") if regex != "^$"
    ]


def _regexes(table: Table, key: str) -> list[str]:
    """Read a regular expression or, as prek allows, a table of globs."""
    if isinstance(table.data.get(key), dict):
        inner = table.table(key)
        if "regex" in inner.data:
            return _regexes(inner, "regex")
        globs = inner.parsed("glob", lambda: list(map(expand, inner.strings("glob"))))
        regexes = [f"^{_GLOB_TOKEN.sub(_translate, glob)}$" for group in globs for glob in group]
        inner.parsed("glob", lambda: list(map(re.compile, regexes)))
        return regexes or ["^$"]
    pattern = table.regex(key)
    if pattern is None:
        return []
    return [pattern.pattern.rstrip("\n") if pattern.flags & re.VERBOSE else pattern.pattern]


def _translate(token: re.Match[str]) -> str:
    """Translate one token of prek's globs, in which ``*`` and ``?`` match a slash too."""
    text = token[0]
    if text.startswith("*"):
        return "(?:.*/)?" if text == "**/" else ".*"
    if text == "?":
        return "."
    if text.startswith("[") and len(text) > 1:
        return re.sub(r"^\[!", "[^", text)
    return re.escape(text[-1])


def _below(directory: str, regex: str) -> str:
    """Rewrite a regular expression for a directory's own names, to suit names from the root."""
    if not directory:
        return regex
    start = f"^{re.escape(directory)}/"
    if re.fullmatch(r"\^[^|^]*", regex):
        return start + regex[1:]
    body = re.sub(r"\A(?:\(\?[a-zA-Z]+\))*", "", regex)
    flags = regex.removesuffix(body)
    body = _REGEX_TOKEN.sub(
        lambda token: f"(?<={start})" if token[0] in ("^", r"\A") else token[0], body
    )
    end = "\n" if "x" in flags else ""  # Its last line may be a comment.
    return f"{flags}{start}.*?(?:{body}{end})"
