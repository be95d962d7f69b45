"""The settings that only guarded edits use: formatters and advice."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from pytest_defence.config.commands import Command
from pytest_defence.config.table import Table
from pytest_defence.tree.globs import Dialect, Globs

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
