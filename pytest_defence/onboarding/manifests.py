"""Reads what a bundled tool's file says of its pre-commit hooks, under ``[pre_commit]``."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pytest_defence.adapters.base import Adapter, parse_version
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.precommit import Hook
from pytest_defence.config.table import Table

_KEYS = (
    *("hooks", "manifests", "commands", "repo", "namesakes"),
    *("drop_args", "drop_options", "whole_project", "keeps_paths", "match"),
    *("wheels", "language", "isolated", "reads_python", "needs_project", "needs_project_unless"),
)
_MANIFEST_KEYS = ("hooks", "since", "before", "args", "entry_args", "files", "types_or", "env")


@cache
def catalogue() -> list[Adapter]:
    return [bundled(name) for name in BUNDLED]


def hook_table(adapter: Adapter) -> Table:
    """Return a tool's ``[pre_commit]`` table. docs/recipes.md says what its keys mean."""
    table = adapter.definition.table("pre_commit")
    table.allow(_KEYS)
    return table


def manifest_of(adapter: Adapter, hook: Hook) -> dict[str, Any]:
    """Merge what a hook's own repository says of it, at the revision that the config pins."""
    return {key: value for entry in _entries(adapter, hook) for key, value in entry.data.items()}


def args_of(adapter: Adapter, hook: Hook) -> list[str]:
    """Return a hook's arguments. Those in the config, even if none, replace the manifest's."""
    manifest = manifest_of(adapter, hook)
    args = hook.args if "args" in hook.written.data else manifest.get("args", [])
    return [*manifest.get("entry_args", []), *args]


def filters_of(adapter: Adapter, hook: Hook) -> dict[str, object]:
    """Return the manifest's choice of files, as far as the config leaves it in force."""
    manifest = manifest_of(adapter, hook)
    keys: dict[str, object] = {}
    if "files" not in hook.written.data:
        keys["include"] = manifest.get("files")
    if hook.types.keys() <= {"exclude_types"}:
        keys["types_or"] = manifest.get("types_or")
    return keys


def is_tool_repository(adapter: Adapter, repo: str) -> bool:
    """Tell whether a repository is the tool's own.

    Another may use the same hook id for something else, and its tags are not the tool's versions.
    """
    table = hook_table(adapter)
    if repo.endswith(table.strings("namesakes")):
        return False
    if pattern := table.regex("repo"):
        return bool(pattern.search(repo))
    slug = _letters("".join(repo.split("/")[-2:]))
    return any(_letters(name) in slug for name in (adapter.name, adapter.tool) if name)


def _entries(adapter: Adapter, hook: Hook) -> Iterator[Table]:
    """Yield the manifest entries that apply to a hook at its pinned revision."""
    if hook.repo == "local":
        return
    version = parse_version(hook.rev)
    for entry in hook_table(adapter).rows("manifests"):
        entry.allow(_MANIFEST_KEYS)
        if hook.id not in (entry.strings("hooks") or adapter.hooks):
            continue
        since, before = (parse_version(entry.string(key) or "") for key in ("since", "before"))
        if since and not (version and version >= since):
            continue
        if before and not (version and version < before):
            continue
        yield entry


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", text)
