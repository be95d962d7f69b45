"""Reads what the catalogue knows of hooks: each tool's ``[pre_commit]``, and the other hooks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pytest_defence.catalogue
from pytest_defence.adapters.base import Adapter, parse_version
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.precommit import Hook
from pytest_defence.config.table import TYPE_KEYS, Table, parse_toml, read_text

Manifest = dict[str, Any]

_KEYS = (
    *("hooks", "repos", "manifests", "commands", "keys", "notes"),
    *("drop_args", "drop_options", "switches", "inexact_args", "keeps_paths"),
    *("fixes_with", "fixes_unless", "fixes_if"),
    *("isolated", "reads_python", "needs_project", "needs_project_unless"),
)
_MANIFEST_KEYS = (
    *("hooks", "repos", "since", "before", "package", "version", "dropped"),
    *("language", "entry", "entry_args", "args", "additional_dependencies", "env", "stages"),
    *("files", "exclude", *TYPE_KEYS, "pass_filenames", "always_run", "require_serial"),
)


@cache
def catalogue() -> list[Adapter]:
    return [bundled(name) for name in BUNDLED]


@cache
def other_hooks() -> Table:
    """Return what we know of the hooks that no bundled tool replaces."""
    path = Path(pytest_defence.catalogue.__file__).with_name("other-hooks.toml")
    return parse_toml(path, read_text(path))


def hook_table(adapter: Adapter) -> Table:
    """Return a tool's ``[pre_commit]`` table. docs/recipes.md says what its keys mean."""
    table = adapter.definition.table("pre_commit")
    table.allow(_KEYS)
    return table


def find(hook: Hook) -> tuple[Adapter | None, Manifest | None]:
    """Return the tool that a remote hook runs, and its manifest at the pinned revision.

    The repository counts as well as the id. Another may use that id for something else.
    """
    for adapter in catalogue():
        table = hook_table(adapter)
        repos = table.strings("repos") or [adapter.name]
        if rows := _rows_for(hook, table, adapter.hooks, repos):
            return adapter, _merged(rows)
    rows = _rows_for(hook, other_hooks(), (), ())
    return None, _merged(rows) if rows else None


def _rows_for(hook: Hook, table: Table, ids: Sequence[str], repos: Sequence[str]) -> list[Table]:
    """Return the manifest rows that apply to a hook. ``ids`` and ``repos`` are their defaults."""
    address = "/" + hook.repo.lower().replace(":", "/").rstrip("/").removesuffix(".git")
    version = parse_version(hook.rev) if re.match(r"v?\d+\.", hook.rev) else None
    rows: list[Table] = []
    for row in table.rows("manifests"):
        row.allow(_MANIFEST_KEYS)
        endings = tuple(f"/{repo}" for repo in row.strings("repos") or repos)
        is_from_repo = not endings or address.endswith(endings)
        if hook.id not in (row.strings("hooks") or ids) or not is_from_repo:
            continue
        since, before = (parse_version(row.string(key) or "") for key in ("since", "before"))
        if version is None:  # It gets the hook's usual row, and none for certain versions.
            applies = not (before or (since and rows))
        else:
            applies = (not since or version >= since) and (not before or version < before)
        if applies:
            rows.append(row)
    return rows


def _merged(rows: Iterable[Table]) -> Manifest:
    return {key: value for row in rows for key, value in row.data.items()}


def first_match(patterns: Iterable[str], words: Sequence[str]) -> str | None:
    """Return the first word that one of the patterns matches in full."""
    regex = "|".join(patterns)
    return next((word for word in words if regex and re.fullmatch(regex, word)), None)
