"""The settings of a project, its validators, formatters and advice, each read from a table."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from pytest_defence.config.commands import Command
from pytest_defence.config.table import TYPE_KEYS, Table
from pytest_defence.errors import suggest
from pytest_defence.tree.globs import Dialect, Globs
from pytest_defence.tree.types import Types

Output = Literal["adapter", "exit-code", "regex", "sarif", "rewrite"]
Role = Literal["defence", "check", "runner"]
Scope = Literal["file", "program"]
Suppressions = Literal["allow", "forbid", "strict"]
Tier = Literal["fast", "slow"]

PARSERS = ("py-syntax", "jsonlint", "yaml-check", "tomllint", "inilint", "xml-check")
"""On in every project that does not turn them off."""
NPM = "npm:"
"""Comes before a Node package in ``packages``."""
RECIPES_DIRECTORY = "defence-recipes"
RULES_DIRECTORY = "defence-rules"
RECORD_FILE = "defence-record.toml"
REGION_START = "<!-- defence:begin -->"
"""Marks the part of ``context_file`` that we write."""

_IDLE_TIMEOUT = 600.0
_GROUPS = ("file", "line", "col", "severity", "code", "msg")
_UNUSED_BY = {"forbid": ("hook", "args"), "hook": ("args",)}
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
When = Literal["always", "new-file", "existing-file"]

OPERATIONS = ("edit", "replace", "replace_lines", "paste", "append", "vim", "guard")
DEFAULT_TIMEOUT = 60.0


class Formatter(NamedTuple):
    """One ``[formatters.NAME]`` table."""

    name: str
    cmd: Command
    match: Globs
    exclude: Globs
    hooks_into: tuple[str, ...]
    timeout: float
    cwd: str
    env: Mapping[str, str]
    enabled: bool


class Advice(NamedTuple):
    """One ``[advice.NAME]`` table."""

    name: str
    message: str
    match: Globs
    hooks_into: tuple[str, ...]
    when: When
    contains: re.Pattern[str] | None
    resolve: Command | None
    resolve_from_validator: bool


def read_hooks_into(table: Table) -> tuple[str, ...]:
    return table.choices("hooks_into", OPERATIONS) if "hooks_into" in table.data else OPERATIONS


def read_formatter(name: str, table: Table, dialect: Dialect | None) -> Formatter:
    table.allow(Formatter._fields[1:])
    command = table.command("cmd")
    if command is None or not (command.per_file or command.takes_many):
        table.fail("cmd", "is required, with {file} or {files}")
    return Formatter(
        name=name,
        cmd=command,
        match=table.globs("match", dialect or "match") or Globs("*"),
        exclude=table.globs("exclude", dialect or "exclude"),
        hooks_into=read_hooks_into(table),
        timeout=table.number("timeout", DEFAULT_TIMEOUT),
        cwd=table.string("cwd") or ".",
        env=table.variables("env"),
        enabled=table.flag("enabled") is not False,
    )


def read_advice(name: str, table: Table, dialect: Dialect | None) -> Advice:
    borrowing = ("resolve_from_validator", "resolveFromValidator")
    table.allow({*Advice._fields[1:], *borrowing})
    return Advice(
        name=name,
        message=table.string("message") or "",
        match=table.globs("match", dialect or "match") or Globs("*"),
        hooks_into=read_hooks_into(table),
        when=table.choice("when", get_args(When)) or "always",
        contains=table.regex("contains"),
        resolve=table.command("resolve"),
        resolve_from_validator=any(map(table.flag, borrowing)),
    )


@dataclass(frozen=True, eq=False)
class Settings:
    """One ``[validators.NAME]`` table. Where a value is ``None``, the adapter decides."""

    name: str
    adapter: str | None = None
    cmd: Command | None = None
    forbid: str | None = None
    hook: str | None = None
    output: Output = "adapter"
    pattern: re.Pattern[str] | None = None
    bad: tuple[str, ...] = ()
    fix: Command | None = None
    packages: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    cwd: str = "."
    env: Mapping[str, str] = field(default_factory=dict)
    match: Globs | None = None
    include: Globs = field(default_factory=Globs)
    exclude: Globs = field(default_factory=Globs)
    types: Types = field(default_factory=Types)
    dialect: str | None = None
    checks: tuple[str, ...] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    enabled: bool = True
    timeout: float = DEFAULT_TIMEOUT
    scope: Scope | None = None
    syntax: bool | None = None
    opt_in: bool = False
    resolve: Command | None = None
    cache: bool | None = None
    fingerprint_paths: tuple[str, ...] = ()
    docs: str | None = None
    summary: str | None = None
    role: Role | None = None
    identifiers: Mapping[str, str] = field(default_factory=dict)
    """The documentation of each identifier that it can print."""
    suppressions: tuple[str, ...] | None = None
    """Regular expressions for the comments that silence it. Empty says that there are none."""
    hooks_into: tuple[str, ...] = OPERATIONS
    rollback_on_fail: bool | None = None
    tolerate: tuple[str, ...] = ()
    tier: Tier = "fast"
    server: Command | None = None
    warm_unsafe: tuple[str, ...] = ()
    """Regular expressions. A file whose text matches one is declined."""
    autospawn: bool = False
    idle_timeout: float = _IDLE_TIMEOUT
    engine_glitches: tuple[str, ...] | None = None

    @property
    def is_own(self) -> bool:
        """Whether the table itself says what to run, so that it names no adapter."""
        return bool(self.cmd or self.forbid or self.hook)


@dataclass(frozen=True, eq=False, repr=False)
class Config:
    """A project's settings."""

    root: Path
    source: Path | None = None
    """The file that they came from."""
    validators: tuple[Settings, ...] = ()
    formatters: tuple[Formatter, ...] = ()
    advice: tuple[Advice, ...] = ()
    plugins: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    exclude: Globs = field(default_factory=Globs)
    require: tuple[str, ...] = ()
    cache: bool = True
    cache_ttl_hours: float | None = None
    fingerprint_paths: tuple[str, ...] = ()
    max_file_bytes: int = 64 * 2**20
    suppressions: Suppressions = "allow"
    context_file: str = "AGENTS.md"


def read_config(table: Table, dialect: Dialect | None = None) -> Config:
    """Check and convert the top-level table. ``dialect`` overrides the meaning of its globs."""
    table.allow({each.name for each in fields(Config)} - {"root", "source"})
    default = Config(table.source.parent)
    validators = table.tables("validators")
    if any(each.startswith("/") or ".." in each.split("/") for each in table.strings("projects")):
        table.fail("projects", "each must be a directory below this file")
    return Config(
        root=default.root,
        source=table.source,
        validators=tuple(read_settings(name, each, dialect) for name, each in validators.items()),
        formatters=tuple(
            read_formatter(*each, dialect) for each in table.tables("formatters").items()
        ),
        advice=tuple(read_advice(*each, dialect) for each in table.tables("advice").items()),
        plugins=table.strings("plugins"),
        projects=table.strings("projects"),
        exclude=table.globs("exclude", dialect or "exclude"),
        require=table.strings("require"),
        cache=table.flag("cache") is not False,
        cache_ttl_hours=table.number("cache_ttl_hours", 0, zero=True)
        if "cache_ttl_hours" in table.data
        else None,
        fingerprint_paths=table.strings("fingerprint_paths"),
        max_file_bytes=int(table.number("max_file_bytes", default.max_file_bytes)),
        suppressions=table.choice("suppressions", get_args(Suppressions)) or "allow",
        context_file=table.string("context_file") or default.context_file,
    )


def read_settings(name: str, table: Table, dialect: Dialect | None = None) -> Settings:
    """Check and convert one validator's table."""
    if not _NAME.fullmatch(name):
        table.fail("", "a validator's name may hold only letters, digits and _ . + -")
    table.allow({*TYPE_KEYS, *(each.name for each in fields(Settings))} - {"name"})
    glitches = table.strings("engine_glitches") if "engine_glitches" in table.data else None
    identifiers = table.table("identifiers")
    settings = Settings(
        name=name,
        adapter=table.string("adapter"),
        cmd=table.command("cmd"),
        forbid=table.string("forbid"),
        hook=table.string("hook"),
        output=table.choice("output", get_args(Output)) or "adapter",
        pattern=table.regex("pattern"),
        bad=table.strings("bad"),
        fix=table.command("fix"),
        packages=_packages(table),
        args=_args(table),
        cwd=_cwd(table),
        env=table.variables("env"),
        match=table.globs("match", dialect or "match") if "match" in table.data else None,
        include=table.globs("include", dialect or "match"),
        exclude=table.globs("exclude", dialect or "exclude"),
        types=table.types(),
        dialect=table.string("dialect"),
        checks=table.strings("checks") if "checks" in table.data else None,
        options=table.table("options").data,
        enabled=table.flag("enabled") is not False,
        timeout=table.number("timeout", DEFAULT_TIMEOUT),
        scope=table.choice("scope", get_args(Scope)),
        syntax=table.flag("syntax"),
        opt_in=bool(table.flag("opt_in")),
        resolve=table.command("resolve"),
        cache=table.flag("cache"),
        fingerprint_paths=table.strings("fingerprint_paths"),
        docs=table.string("docs"),
        summary=table.string("summary"),
        role=table.choice("role", get_args(Role)),
        identifiers={key: identifiers.string(key) or "" for key in identifiers.data},
        suppressions=table.strings("suppressions") if "suppressions" in table.data else None,
        hooks_into=read_hooks_into(table),
        rollback_on_fail=table.flag("rollback_on_fail"),
        tolerate=table.strings("tolerate"),
        tier=table.choice("tier", get_args(Tier)) or "fast",
        server=table.command("server"),
        warm_unsafe=table.strings("warm_unsafe"),
        autospawn=bool(table.flag("autospawn")),
        idle_timeout=table.number("idle_timeout", _IDLE_TIMEOUT),
        engine_glitches=glitches,
    )
    table.parsed("warm_unsafe", lambda: [re.compile(each) for each in settings.warm_unsafe])
    table.parsed("suppressions", lambda: [re.compile(each) for each in settings.suppressions or ()])
    if (
        settings.enabled
        and settings.cwd != "."
        and not (table.source.parent / settings.cwd).is_dir()
    ):
        table.fail("cwd", f"{settings.cwd!r} is not a directory")
    if settings.resolve and settings.resolve.takes_many:
        table.fail("resolve", "is run for one file at a time, so it takes {file}")
    if (fix := settings.fix) and not (
        fix.per_file or fix.takes_many or settings.scope == "program"
    ):
        table.fail("fix", 'needs {file} or {files}, or scope = "program" if it finds its own files')
    if not all(settings.bad):
        table.fail("bad", "must be text that the tool objects to, so it cannot be empty")
    _check_kind(settings, table)
    _check_command(settings, table)
    _check_pattern(settings, table)
    return settings


def _cwd(table: Table) -> str:
    """Spelled as the project's files are, since the default ``match`` takes those below it."""
    written = os.path.normpath(table.string("cwd") or ".")
    if written == "." or not os.path.isdir(table.source.parent / written):
        return written
    root = table.source.parent.resolve()
    real = (root / written).resolve()
    if real.is_relative_to(root):
        return real.relative_to(root).as_posix()
    if "match" not in table.data:
        table.fail("cwd", f"{written!r} is outside the project, so this validator needs a match")
    return written


def _packages(table: Table) -> tuple[str, ...]:
    packages = table.strings("packages")
    for each in packages:
        name = each.strip().removeprefix(NPM).strip()
        if not name:
            table.fail("packages", f"{each!r} names no package")
        if name.startswith("-"):
            table.fail("packages", f"{each!r} is an option for the installer, not a package")
        if name.startswith("."):
            table.fail("packages", f"{each!r} is a relative path, but projects share environments")
    return packages


def _args(table: Table) -> tuple[str, ...]:
    args = table.strings("args")
    if isinstance(table.data.get("args"), str):
        return tuple(table.parsed("args", lambda: shlex.split(args[0])))
    return args


def _check_kind(settings: Settings, table: Table) -> None:
    kind = next((key for key in _UNUSED_BY if key in table.data), None)
    if kind is None:
        return
    if not table.data[kind]:
        table.fail(kind, "cannot be empty")
    table.regex("forbid")
    for key in ("cmd", "adapter", "dialect", "checks", "options", *_UNUSED_BY[kind]):
        if key in table.data:
            table.fail(key, f"cannot be used together with {kind}")


def _check_command(settings: Settings, table: Table) -> None:
    if settings.cmd is None:
        if "output" in table.data:
            table.fail("output", "says how to read a cmd, and this validator has none")
    elif key := next((k for k in ("dialect", "checks", "options") if k in table.data), None):
        table.fail(key, "is for a bundled validator, not for a cmd")
    elif settings.adapter:
        table.fail("cmd", "a validator has a cmd or an adapter, not both")
    elif not (settings.cmd.per_file or settings.cmd.takes_many or settings.scope == "program"):
        table.fail("cmd", 'needs {file} or {files}, or scope = "program" if it finds its own files')


def _check_pattern(settings: Settings, table: Table) -> None:
    if settings.pattern is None:
        if settings.output == "regex":
            table.fail("pattern", 'is required when output = "regex"')
        return
    if settings.output != "regex":
        table.fail("pattern", 'is used only when output = "regex"')
    groups = settings.pattern.groupindex
    for group in groups:
        if group not in _GROUPS:
            table.fail("pattern", f"unknown group {group!r}. {suggest(group, _GROUPS)}")
    if "msg" not in groups:
        table.fail("pattern", "needs a (?P<msg>...) group")
    if "file" not in groups and settings.cmd and not settings.cmd.per_file:
        table.fail("pattern", "needs a (?P<file>...) group, since one run covers many files")
