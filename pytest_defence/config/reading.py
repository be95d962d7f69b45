"""Reads a config's tables into ``settings``, and refuses the values that make no sense."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pytest_defence.config.commands import Command
from pytest_defence.config.settings import (
    HOOK_TIMEOUT,
    NPM,
    OPERATIONS,
    SPELLINGS,
    VALIDATOR_NAME,
    Advice,
    Arguments,
    Config,
    Formatter,
    Hours,
    Operations,
    Options,
    Regex,
    Settings,
    Stage,
    Stages,
    Strings,
    Texts,
    Variables,
    at_version,
    kinds_of,
)
from pytest_defence.config.table import Table
from pytest_defence.errors import suggest
from pytest_defence.system.paths import normpath
from pytest_defence.tree.globs import Dialect, Globs, expand
from pytest_defence.tree.types import Types

_CONDA_ENTRY = r"conda: *\w[\w.-]*(?: *[=<>!~][\w.*+!=<>~,| ]+)?"
_PATTERN_GROUPS = ("file", "line", "col", "severity", "code", "msg")
_CONFLICTING_KEYS = {"forbid": ("hook", "args"), "hook": ("args",)}


def read_config(table: Table, dialect: Dialect | None = None) -> Config:
    """Check and convert the top-level table. ``dialect`` overrides the meaning of its globs."""
    values = _without_empty(_values(Config, table, dialect), "context_file")
    config = Config(table.source.parent, table.source, **values)
    if any(glob.startswith("/") or ".." in glob.split("/") for glob in config.projects):
        table.fail("projects", "each must be a directory below this file")
    _check_braces(table, "projects")
    _check_braces(table, "fingerprint_paths")
    return _with_shared_pins(config, table.table("pins"))


def _with_shared_pins(config: Config, table: Table) -> Config:
    """Give each bare name in the validators' ``packages`` its version from ``pins``."""
    if not config.pins:
        return config
    named = {entry for settings in config.validators for entry in settings.packages}
    for package, version in config.pins.items():
        if package not in named and table.sets_itself(package):
            table.fail(package, "no validator has this name, without a version, in its packages")
        if not re.fullmatch(r"\d[\w.+!*-]*", version):
            table.fail(package, f'must be a version, such as "1.2.3", not {version!r}')
    pinned = {package: at_version(package, version) for package, version in config.pins.items()}
    validators = tuple(
        settings._replace(packages=tuple(pinned.get(entry, entry) for entry in settings.packages))
        for settings in config.validators
    )
    return config._replace(validators=validators)


def read_formatter(name: str, table: Table, dialect: Dialect | None) -> Formatter:
    values = _without_empty(_values(Formatter, table, dialect), "match", "cwd")
    command = values.get("cmd")
    if command is None or not (command.per_file or command.takes_many):
        table.fail("cmd", "is required, with {file} or {files}")
    formatter = Formatter(name, **values)
    if formatter.enabled:
        _check_cwd(formatter.cwd, table)
    return formatter


def read_advice(name: str, table: Table, dialect: Dialect | None) -> Advice:
    return Advice(name, **_without_empty(_values(Advice, table, dialect), "match"))


def read_settings(name: str, table: Table, dialect: Dialect | None = None) -> Settings:
    """Check and convert one validator's table."""
    if not VALIDATOR_NAME.fullmatch(name):
        table.fail("", "a validator's name may hold only letters, digits and _ . + -")
    values = _values(Settings, table, dialect)
    values["cwd"] = _cwd(table)
    if "hook" in values:
        values.setdefault("timeout", HOOK_TIMEOUT)
    settings = Settings(name, **values)
    table.parsed("warm_unsafe", lambda: list(map(re.compile, settings.warm_unsafe)))
    table.parsed("suppressions", lambda: list(map(re.compile, settings.suppressions or ())))
    _check_braces(table, "fingerprint_paths")
    if settings.enabled:
        _check_cwd(settings.cwd, table)
    if settings.resolve and settings.resolve.takes_many:
        table.fail("resolve", "is run for one file at a time, so it takes {file}")
    fix = settings.fix
    if fix and not (fix.per_file or fix.takes_many or settings.scope == "program"):
        table.fail("fix", 'needs {file} or {files}, or scope = "program" if it finds its own files')
    if not all(settings.bad):
        table.fail("bad", "must be text that the tool objects to, so it cannot be empty")
    _check_packages(settings, table)
    _check_kind(settings, table)
    _check_command(settings, table)
    _check_pattern(settings, table)
    return settings


def _values(section: type, table: Table, dialect: Dialect | None) -> dict[str, Any]:
    """Read the fields that ``table`` sets. JSON's ``null`` leaves a field unset."""
    keys = _keys(section)
    table.allow(keys)
    values: dict[str, Any] = {}
    for key in table.data:
        name, kind = keys[key]
        if (value := _value(kind, table, key, dialect)) is not None:
            values[name] = values.get(name) or value  # Either spelling may turn a flag on.
    return values


@cache
def _keys(section: type) -> dict[str, tuple[str, Any]]:
    """Map each key to the field that it sets, and that field's type."""
    kinds = kinds_of(section).items()
    return {key: (name, kind) for name, kind in kinds for key in SPELLINGS.get(name, [name])}


def _value(kind: Any, table: Table, key: str, dialect: Dialect | None) -> object:
    if kind is Globs:
        default: Dialect = "exclude" if key == "exclude" else "match"
        return table.globs(key, dialect or default)
    if get_origin(kind) is Literal:
        return table.choice(key, get_args(kind))
    if read := _SECTIONS.get(kind):
        return tuple(read(name, section, dialect) for name, section in table.tables(key).items())
    return _READERS[kind](table, key)


def _without_empty(values: dict[str, Any], *names: str) -> dict[str, Any]:
    """Drop the named fields if they are empty, so that they take their defaults."""
    return {name: value for name, value in values.items() if value or name not in names}


def _arguments(table: Table, key: str) -> Strings:
    words = table.strings(key)
    if isinstance(table.data[key], str):
        return tuple(table.parsed(key, lambda: shlex.split(words[0])))
    return words


def _texts(table: Table, key: str) -> Texts:
    texts = table.table(key)
    return {name: texts.string(name) or "" for name in texts.data}


_SECTIONS: dict[object, Callable[[str, Table, Dialect | None], object]] = {
    tuple[Settings, ...]: read_settings,
    tuple[Formatter, ...]: read_formatter,
    tuple[Advice, ...]: read_advice,
}
_READERS: dict[object, Callable[[Table, str], object]] = {
    str: Table.string,
    bool: Table.flag,
    int: lambda table, key: int(table.number(key, 0)),
    float: lambda table, key: table.number(key, 0),
    Hours: lambda table, key: table.number(key, 0, zero=True),
    Strings: Table.strings,
    Arguments: _arguments,
    Operations: lambda table, key: table.choices(key, OPERATIONS),
    Stages: lambda table, key: table.choices(key, get_args(Stage)),
    Regex: Table.regex,
    Command: Table.command,
    Types: lambda table, key: table.types(),
    Variables: Table.variables,
    Texts: _texts,
    Options: lambda table, key: table.table(key).data,
}


def _cwd(table: Table) -> str:
    """Read ``cwd``, spelled as the project's file names are, for the default ``match`` to work."""
    written = normpath(table.string("cwd") or ".")
    if written == "." or not os.path.isdir(table.source.parent / written):
        return written
    root = table.source.parent.resolve()
    real = (root / written).resolve()
    if real.is_relative_to(root):
        return real.relative_to(root).as_posix()
    if "match" not in table.data:
        table.fail("cwd", f"{written!r} is outside the project, so this validator needs a match")
    return written


def _check_cwd(cwd: str, table: Table) -> None:
    # ``Path.is_dir`` would raise for a name that is too long.
    if cwd != "." and not os.path.isdir(table.source.parent / cwd):
        table.fail("cwd", f"{cwd!r} is not a directory")


def _check_braces(table: Table, key: str) -> None:
    """Refuse now the globs that could not be expanded later, when their key is not known."""
    table.parsed(key, lambda: list(map(expand, table.strings(key))))


def _check_packages(settings: Settings, table: Table) -> None:
    for entry in settings.packages:
        name = entry.strip().removeprefix(NPM).strip()
        if not name:
            table.fail("packages", f"{entry!r} names no package")
        if name.startswith("-"):
            table.fail("packages", f"{entry!r} is an option for the installer, not a package")
        if name.startswith("."):
            table.fail("packages", f"{entry!r} is a relative path, but projects share environments")
        if name.startswith("conda:") and not re.fullmatch(_CONDA_ENTRY, name):
            table.fail("packages", f"{entry!r} is not conda:NAME=VERSION, a package of conda-forge")


def _check_kind(settings: Settings, table: Table) -> None:
    """Refuse the keys that make no sense together with ``forbid`` or ``hook``."""
    kind = next((key for key in _CONFLICTING_KEYS if key in table.data), None)
    if kind is None:
        return
    if not table.data[kind]:
        table.fail(kind, "cannot be empty")
    table.regex("forbid")
    for key in ("cmd", "adapter", "dialect", "checks", "options", *_CONFLICTING_KEYS[kind]):
        if key in table.data:
            table.fail(key, f"cannot be used together with {kind}")


def _check_command(settings: Settings, table: Table) -> None:
    if settings.cmd is None:
        if "output" in table.data:
            table.fail("output", "says how to read a cmd, and this validator has none")
        return
    for key in ("dialect", "checks", "options"):
        if key in table.data:
            table.fail(key, "is for a bundled validator, not for a cmd")
    if settings.adapter:
        table.fail("cmd", "a validator has a cmd or an adapter, not both")
    if not (settings.cmd.per_file or settings.cmd.takes_many or settings.scope == "program"):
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
        if group not in _PATTERN_GROUPS:
            table.fail("pattern", f"unknown group {group!r}. {suggest(group, _PATTERN_GROUPS)}")
    if "msg" not in groups:
        table.fail("pattern", "needs a (?P<msg>...) group")
    if "file" not in groups and settings.cmd and not settings.cmd.per_file:
        table.fail("pattern", "needs a (?P<file>...) group, since one run covers many files")
