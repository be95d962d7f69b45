"""Translating ``.supertool.json`` into our own keys, which are then checked like any config."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_defence.config.reading import read_config
from pytest_defence.config.settings import PARSERS, Config, Formatter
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
    """Read the validators, formatters and advice. Other blocks are not ours, and are ignored."""
    table = _parse(path, tree)
    table.flag("validator_cache")  # Checked here, so that an error names the key as it is written.
    table.number("validator_cache_ttl_hours", 0, zero=True)
    table.strings("validator_fingerprint_paths")
    data = {our_key: table.data[key] for key, our_key in _TOP_LEVEL.items() if key in table.data}
    validators: dict[str, Entry] = {}
    for name, entry in _entries(table, "validators").items():
        validators.update(_validators(name, entry, table))
    data["validators"] = _without_overlap(validators)
    data["advice"] = {name: entry.data for name, entry in _entries(table, "advice").items()}
    data["formatters"] = {
        name: {key: value for key, value in entry.data.items() if key in Formatter._fields}
        for name, entry in _entries(table, "formatters").items()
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
    """Return a block's entries, without the keys such as ``_comment`` that serve as comments."""
    outer = table.table(block)
    entries = {
        name: outer.table(name)
        for name, value in outer.data.items()
        if isinstance(value, dict) or not _is_comment(name)
    }
    for entry in entries.values():
        entry.data = {key: value for key, value in entry.data.items() if not _is_comment(key)}
    return entries


def _is_comment(key: str) -> bool:
    return key.startswith(("_", "$", "//")) or key == "comment"


def _validators(name: str, table: Table, top: Table) -> Iterator[tuple[str, Entry]]:
    """Translate one entry into our validators. A language server's entry may become several."""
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
        is_for_tool = tool in f"{name} {server.data.get('cmd')}" and "cmd" in server.data
        if is_for_tool and f"MCP_{tool.upper()}_BIN" not in entry["env"]:
            return _served_by(entry, server.strings("cmd"), server)
    return entry


def _served_by(entry: Entry, command: tuple[str, ...], server: Table) -> Entry:
    words = shlex.split(command[0]) if len(command) == 1 else list(command)
    served = entry | {"server": words, "env": server.variables("env") | entry["env"]}
    if "idle_timeout" in server.data:
        return {"idle_timeout": server.data["idle_timeout"], **served}
    return served


def _language_servers(
    name: str, entry: Entry, table: Table, top: Table
) -> Iterator[tuple[str, Entry]]:
    """Yield a validator for each language server that covers some of the entry's files."""
    wanted = table.globs("match", "fnmatch") or Globs("*")
    found = []
    for server in _entries(top, "mcp").values():
        for command, globs in _servers_behind(server):
            # Each of the server's globs is tested through one file name that it matches.
            shared = [glob for glob in globs.expanded if wanted.matches(glob.replace("*", "a"))]
            if shared:
                found.append(_served_by(entry, command, server) | {"match": shared})
            elif not globs:
                found.append(_served_by(entry, command, server))
    if not found:
        found.append(entry | {"options": {"needs_server": False}})
    yield name, found[0]
    for number, validator in enumerate(found[1:], 2):
        yield f"{name}-{number}", validator


def _servers_behind(server: Table) -> Iterator[tuple[tuple[str, ...], Globs]]:
    """Yield the language servers of an ``mcp`` entry: the entry itself, or those behind cclsp."""
    server.command("cmd")  # Raises if the command is not valid.
    line = " ".join(server.strings("cmd"))
    if "cclsp" in line:
        yield from _cclsp_servers(server)
    elif re.search(r"lsp|lang(uage)?-?server|gopls|clangd|intelephense|rust-analyzer", line):
        yield server.strings("cmd"), server.globs("match", "fnmatch")


def _cclsp_servers(server: Table) -> Iterator[tuple[tuple[str, ...], Globs]]:
    """Yield the command and the files of each language server in cclsp's own config."""
    configured = server.variables("env").get("CCLSP_CONFIG_PATH") or "cclsp.json"
    paths = (server.source.parent / name for name in (configured, ".claude/cclsp.json"))
    path = next(filter(Path.is_file, paths), None)
    rows = _parse(path).data.get("servers") if path else None
    if not isinstance(rows, list):
        return
    for row in rows:
        bridged = Table(row if isinstance(row, dict) else {}, server.source, "cclsp.")
        if command := bridged.strings("command"):
            yield command, Globs(f"*.{extension}" for extension in bridged.strings("extensions"))


def _without_overlap(validators: dict[str, Entry]) -> dict[str, Entry]:
    """Keep a default parser off the files that the same parser checks under another name."""
    for parser in PARSERS:
        if parser in validators:
            continue
        taken = []
        for entry in validators.values():
            if entry.get("adapter") == parser and not entry.get("opt_in"):
                globs = entry.get("match", "*")
                taken += globs if isinstance(globs, list) else [globs]
        if taken:
            validators[parser] = {"exclude": taken}
    return validators
