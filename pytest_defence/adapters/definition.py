"""The one schema for a tool: the keys of its TOML file are the attributes of its ``Adapter``.

A recipe adds how to run the tool and read its output. A bundled tool that needs code has that in a
class. See docs/recipes.md.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import get_args

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.registries import INSTALLERS, registry_of
from pytest_defence.config.settings import Role, Scope
from pytest_defence.config.table import TYPE_KEYS, Table
from pytest_defence.errors import suggest

_TEXTS = (
    *("summary", "clean_means", "notes", "url", "rule_url", "codes"),
    *("tool", "tool_variable", "install", "oldest"),
)
_FLAGS = (
    *("parallel", "syntax", "rolls_back", "formatter", "guesses", "finds_secrets"),
    *("cacheable", "self_contained"),
)
_LISTS = (
    *("shebangs", "dialects", "packages", "version_args", "detect", "markers", "secret_codes"),
    *("config_files", "landmarks", "env_prefixes", "libraries", "baselines", "ignores"),
    "pyproject_tables",
)
_PATTERNS = ("suppressions", "parse_errors", "writes_if")
_OTHERS = ("match", "role", "scope", "batch_size", "writes_files", "hooks", *TYPE_KEYS)
_TABLES = ("pre_commit", "init", "examples")
_EXAMPLES = (
    *("filename", "good", "bad", "line", "col", "code", "fixed", "broken", "comment"),
    *("findings", "support", "ignored", "broken_config", "relaxed", "settings", "enable"),
    *("harmless", "breaks_good", "bad_marker"),
)


def declare(adapter: Adapter, table: Table, other_keys: Collection[str] = ()) -> None:
    """Set the adapter's attributes from a tool's file. A mistake in it raises ``UsageError``."""
    table.allow({*_TEXTS, *_FLAGS, *_LISTS, *_PATTERNS, *_OTHERS, *_TABLES, *other_keys})
    adapter.name, adapter.definition = table.source.stem, table
    getters = ((_TEXTS, table.string), (_FLAGS, table.flag), (_LISTS + _PATTERNS, table.strings))
    for keys, get in getters:
        for key in keys:
            if key in table.data:
                setattr(adapter, key, get(key))
    _declare_files(adapter, table)
    _check_packages(adapter, table)
    adapter.role = table.choice("role", get_args(Role)) or adapter.role
    adapter.writes_files = bool(table.flag("writes_files"))
    adapter.hooks = table.strings("hooks") + table.table("pre_commit").strings("hooks")
    examples = table.table("examples")
    examples.allow(_EXAMPLES)
    adapter.bad, adapter.example = examples.strings("bad"), examples.string("filename")


def check_patterns(adapter: Adapter) -> None:
    """Refuse now the patterns of a tool's file that could not be compiled when they are needed."""
    from pytest_defence.adapters.ignores import Route

    for key in _PATTERNS:
        patterns(adapter.definition, key)
    adapter.definition.parsed("ignores", lambda: list(map(Route.parse, adapter.ignores)))


def patterns(table: Table, key: str) -> list[re.Pattern[str]]:
    """Compile a list of regular expressions, in which ``^`` and ``$`` match at each line."""
    return table.parsed(key, lambda: [re.compile(text, re.M) for text in table.strings(key)])


def _declare_files(adapter: Adapter, table: Table) -> None:
    if table.globs("match", "match"):
        adapter.match = table.data["match"]
    elif not hasattr(adapter, "match"):
        table.fail("match", "is required: the globs for the files that the tool checks")
    adapter.types = table.types()
    adapter.scope = table.choice("scope", get_args(Scope)) or adapter.scope
    adapter.batch_size = int(table.number("batch_size", 0, zero=True)) or adapter.batch_size


def _check_packages(adapter: Adapter, table: Table) -> None:
    if adapter.self_contained and not adapter.packages:
        table.fail("self_contained", "is about its packages, and it has none")
    if (registry := registry_of(adapter.packages)) not in INSTALLERS:
        table.fail("packages", f"unknown registry. {suggest(registry, INSTALLERS)}")
