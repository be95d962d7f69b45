"""Finds what a turn did to the checks themselves: their settings, the rules and the record."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import get_args

from pytest_defence.agents.hooks import AGENTS
from pytest_defence.agents.hooks.switches import ignore_patterns
from pytest_defence.config.settings import Suppressions
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.project import Project
from pytest_defence.record.decisions import ExceptionEntry, Record
from pytest_defence.rules.narrowing import EVERYTHING, Narrowing, narrowings
from pytest_defence.rules.tool_files import tool_files, tool_of
from pytest_defence.system.paths import relpath
from pytest_defence.text import plural
from pytest_defence.tree import Tree

# These change for many reasons, so only what they say of the checks counts as a setting.
_MANIFESTS = ("pyproject.toml", "package.json", "Cargo.toml", "composer.json", ".gitignore")
_PYTEST_CONFIGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")


def changed_settings(project: Project, changed: Collection[Path], other: Tree) -> set[Path]:
    """Return the changed files that set up a project's checks. ``other`` has their other text."""
    tree, places = project.tree, project.settings()
    if project.config.source:
        places.append(project.config.source)
    found = {path for path in changed if any(map(path.is_relative_to, places))}
    tools = [validator for validator in project.validators.values() if tool_of(validator).ignores]
    files = tree.files().files if tools else ()
    for validator in tools:
        found.update(project.root / file for file in tool_files(validator, tree, files))
    tables = {"defence"}
    for validator in project.validators.values():
        adapter = tool_of(validator)
        tool = adapter.tool or adapter.name
        tables.add(tool)
        own_names = [name for name in adapter.config_files if tool in name]
        found.update(path for path in changed if path.name in own_names)
    found = {path for path in found if path in changed and path.name not in _MANIFESTS}
    for path in changed:
        is_pyproject = path.name == "pyproject.toml"
        if is_pyproject and _tool_tables(tree, path, tables) != _tool_tables(other, path, tables):
            found.add(path)
    return found


def changed_hook_files(before: Tree, changed: Collection[Path]) -> set[Path]:
    """Return the agents' settings files that held our hooks, and have changed in any way."""
    names = (agent.settings for agent in AGENTS.values() if before.root / agent.settings in changed)
    return {before.root / name for name in names if "defence hook" in before.text_if_any(name)}


def new_narrowings(
    old: Project, new: Project, changed: Collection[Path], settings: Collection[Path]
) -> list[Narrowing]:
    """Return the narrowings that a project has gained, of the checks that it had."""
    if not (settings or any(path.name in (*_MANIFESTS, *_PYTEST_CONFIGS) for path in changed)):
        return []
    checks = {EVERYTHING, *old.validators, *(rule.id for rule in old.rules)}
    known = _narrowings(old)
    return [
        narrowing
        for narrowing in _narrowings(new)
        if narrowing not in known and narrowing.of in checks
    ]


def of_project(old: Project, new: Project) -> Iterator[str]:
    """Describe the validators, rules and demands that are gone, and what the record has gained."""
    switched_off = {settings.name for settings in new.config.validators if not settings.enabled}
    for name, validator in old.validators.items():
        is_configured = not (validator.bookkeeping or validator.family == "rules")
        if is_configured and name not in new.validators and name not in switched_off:
            yield f"the validator {name} is removed"
    rules = {rule.id: rule for rule in new.rules}
    for rule in old.rules:
        if rule.id not in rules:
            yield f"the rule {rule.id} is deleted"
        elif rule.detector != rules[rule.id].detector:
            yield f"the rule {rule.id} has another detector"
    levels = get_args(Suppressions)
    if levels.index(new.config.suppressions) < levels.index(old.config.suppressions):
        yield f"suppressions went from {old.config.suppressions} to {new.config.suppressions}"
    for name in old.config.require:
        if name not in new.config.require:
            yield f"require no longer has {name}"
    yield from _of_record(old.record or Record(), new.record or Record())


def of_comments(project: Project, changed: Collection[Path], now: Tree) -> Iterator[str]:
    """Describe the new comments that silence a tool. One that has only moved is not new."""
    root, before = project.root, project.tree
    now = now.at(root)
    names = sorted(relpath(path, root) for path in changed if root in path.parents)
    tools_by_file: dict[str, list[str]] = {}
    for validator in project.validators.values():
        if not validator.suppressions:
            continue
        gains = {}
        for name in validator.on(now).select(names):
            old_text, new_text = before.text_if_any(name), now.text_if_any(name)
            gains[name] = sum(
                len(re.findall(pattern, new_text)) - len(re.findall(pattern, old_text))
                for pattern in validator.suppressions
            )
        if sum(gains.values()) > 0:
            for name in filter(lambda name: gains[name] > 0, gains):
                tools_by_file.setdefault(name, []).append(validator.name)
    for name, tools in tools_by_file.items():
        yield f"{name} has a new comment that silences {', '.join(tools)}"


def of_repository(before: Tree, now: Tree, changed: Collection[Path]) -> Iterator[str]:
    """Describe the files that git now hides from every check, and the hooks that are gone."""
    hook_files = {agent.settings for agent in AGENTS.values()}
    for name in sorted(relpath(path, now.root) for path in changed):
        if os.path.basename(name) == ".gitignore":
            known, patterns = (ignore_patterns(tree.text_if_any(name)) for tree in (before, now))
            if added := [pattern for pattern in patterns if pattern not in known]:
                yield f"{name} now leaves out {', '.join(added)}"
        elif name in hook_files:
            had, has = (tree.text_if_any(name).count("defence hook") for tree in (before, now))
            if has < had:
                yield f"{name} has lost {plural(had - has, 'hook')} of defence"


def _of_record(old: Record, new: Record) -> Iterator[str]:
    known = set(map(_reach, old.exceptions))
    for exception in new.exceptions:
        if _reach(exception) not in known:
            yield f"the record now accepts {exception.id} in {', '.join(exception.paths.patterns)}"
    entries = {entry for baseline in old.baselines for entry in baseline.entries}
    for baseline in new.baselines:
        if adopted := baseline.entries - entries:
            identifiers = ", ".join(sorted({entry.id or entry.validator for entry in adopted}))
            yield f"{baseline.file} accepts {plural(len(adopted), 'more finding')}: {identifiers}"


def _reach(exception: ExceptionEntry) -> tuple[object, ...]:
    patterns = tuple(exception.paths.patterns)
    return exception.id, patterns, exception.validator, exception.message, exception.expires


def _narrowings(project: Project) -> list[Narrowing]:
    files = project.tree.files().files
    return narrowings(project.config, project.validators, project.rules, project.tree, files)


def _tool_tables(tree: Tree, path: Path, names: Collection[str]) -> Mapping[str, object]:
    try:
        tables = parse_toml_cached(tree.read(path).decode("utf-8-sig"))["tool"]
        return {name: tables[name] for name in names if name in tables}
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
