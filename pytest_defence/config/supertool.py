"""``.supertool.json``, translated into our own keys and then checked like any other config."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_defence.config.settings import PARSERS, Config, Formatter, read_config
from pytest_defence.config.table import Table, read_text
from pytest_defence.errors import UsageError
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs

_BUNDLED = r"\{supertool_dir\}/validators/([^/]+?)(?:-yaml|-tsx)?/"
_TOP_LEVEL = {
    "validator_cache": "cache",
    "validator_cache_ttl_hours": "cache_ttl_hours",
    "validator_fingerprint_paths": "fingerprint_paths",
}
_RENAMED = {"mcp_autospawn": "autospawn", "description": "summary"}

Entry = dict[str, Any]


def read_supertool(path: Path, tree: Tree) -> Config:
    """Blocks other than the validators, formatters and advice are not ours, and are ignored."""
    table = _parse(path, tree)
    table.flag("validator_cache")  # Checked here, so that an error names the key as it is written.
    table.number("validator_cache_ttl_hours", 0, zero=True)
    table.strings("validator_fingerprint_paths")
    data = {ours: table.data[key] for key, ours in _TOP_LEVEL.items() if key in table.data}
    validators = {
        name: entry
        for written, each in _entries(table, "validators").items()
        for name, entry in _validators(written, each, table)
    }
    data["validators"] = _without_overlap(validators)
    data["advice"] = {name: each.data for name, each in _entries(table, "advice").items()}
    data["formatters"] = {
        name: {key: value for key, value in each.data.items() if key in Formatter._fields}
        for name, each in _entries(table, "formatters").items()
    }
    return read_config(Table(data, path), "fnmatch")


def _parse(path: Path, tree: Tree | None = None) -> Table:
    try:
        data = json.loads(read_text(path, tree))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(data, dict):
        raise UsageError(f"{path}: must hold a JSON object")
    return Table(data, path)


def _entries(table: Table, block: str) -> dict[str, Table]:
    """A block's entries. JSON has no comments, so people write keys such as ``_comment``."""
    outer = table.table(block)
    names = [n for n, value in outer.data.items() if isinstance(value, dict) or not _is_comment(n)]
    entries = {name: outer.table(name) for name in names}
    for entry in entries.values():
        entry.data = {key: value for key, value in entry.data.items() if not _is_comment(key)}
    return entries


def _is_comment(key: str) -> bool:
    return key.startswith(("_", "$", "//")) or key == "comment"


def _validators(name: str, table: Table, top: Table) -> Iterator[tuple[str, Entry]]:
    entry: Entry = {"rollback_on_fail": False}
    entry |= {_RENAMED.get(key, key): value for key, value in table.data.items()}
    command = table.command("cmd")
    bundled = command and re.search(_BUNDLED, " ".join(command.words))
    if command and bundled:
        del entry["cmd"]
        entry |= {"adapter": bundled[1], "env": table.variables("env") | dict(command.env)}
    elif command:
        entry.setdefault("cache", True)
    for key in ("cmd", "resolve"):
        if "{supertool_dir}" in str(entry.get(key)):
            table.fail(key, "{supertool_dir} can only name a bundled validator here")
    adapter = str(entry.get("adapter"))
    if "server" in entry or not (adapter == "lsp-diag" or adapter.endswith("-mcp")):
        yield name, entry
    elif adapter == "lsp-diag":
        yield from _language_servers(name, entry, table, top)
    else:
        yield name, _with_mcp_server(entry, adapter.removesuffix("-mcp"), top)


def _with_mcp_server(entry: Entry, tool: str, top: Table) -> Entry:
    """Take the server from the ``mcp`` block, unless the entry's own variable names one."""
    for name, server in _entries(top, "mcp").items():
        named = tool in f"{name} {server.data.get('cmd')}" and "cmd" in server.data
        if named and f"MCP_{tool.upper()}_BIN" not in entry["env"]:
            return _served_by(entry, server.strings("cmd"), server)
    return entry


def _served_by(entry: Entry, command: tuple[str, ...], server: Table) -> Entry:
    words = shlex.split(command[0]) if len(command) == 1 else list(command)
    idle = {key: server.data[key] for key in ("idle_timeout",) if key in server.data}
    return idle | entry | {"server": words, "env": server.variables("env") | entry["env"]}


def _language_servers(
    name: str, entry: Entry, table: Table, top: Table
) -> Iterator[tuple[str, Entry]]:
    """One validator for each language server that covers some of the entry's files."""
    wanted = table.globs("match", "fnmatch") or Globs("*")
    found = []
    for server in _entries(top, "mcp").values():
        for command, globs in _behind(server):
            if shared := [
                glob for glob in globs.expanded if wanted.matches(glob.replace("*", "a"))
            ]:
                found.append(_served_by(entry, command, server) | {"match": shared})
            elif not globs:
                found.append(_served_by(entry, command, server))
    if not found:
        found.append(entry | {"options": {"needs_server": False}})
    yield from ((f"{name}-{n}" if n > 1 else name, each) for n, each in enumerate(found, 1))


def _behind(server: Table) -> Iterator[tuple[tuple[str, ...], Globs]]:
    """The language servers that an ``mcp`` entry stands for: itself, or those behind cclsp."""
    server.command("cmd")
    line = " ".join(server.strings("cmd"))
    if "cclsp" in line:
        chosen = server.variables("env").get("CCLSP_CONFIG_PATH")
        paths = (
            server.source.parent / each for each in (chosen or "cclsp.json", ".claude/cclsp.json")
        )
        path = next((each for each in paths if each.is_file()), None)
        listed = _parse(path).data.get("servers") if path else None
        for each in listed if path and isinstance(listed, list) else ():
            bridged = Table(each if isinstance(each, dict) else {}, server.source, "cclsp.")
            if command := bridged.strings("command"):
                yield (
                    command,
                    Globs([f"*.{extension}" for extension in bridged.strings("extensions")]),
                )
    elif re.search(r"lsp|lang(uage)?-?server|gopls|clangd|intelephense|rust-analyzer", line):
        yield server.strings("cmd"), server.globs("match", "fnmatch")


def _without_overlap(validators: dict[str, Entry]) -> dict[str, Entry]:
    """Keep a default parser off the files that the same parser checks under another name."""
    for parser in (name for name in PARSERS if name not in validators):
        twins = [each for each in validators.values() if each.get("adapter") == parser]
        globs = [each.get("match", "*") for each in twins if not each.get("opt_in")]
        if taken := [g for each in globs for g in (each if isinstance(each, list) else [each])]:
            validators[parser] = {"exclude": taken}
    return validators
