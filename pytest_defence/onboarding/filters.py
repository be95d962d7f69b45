"""Turns a hook's choice of files into the keys of a validator, and lists what those keys take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pytest_defence.adapters.base import Adapter
from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.precommit import Hook, one_or_all
from pytest_defence.config.settings import Settings
from pytest_defence.engine.validators import Validator, build_validators
from pytest_defence.onboarding.draft import Draft, Section
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs, literal

Keys = dict[str, Any]


def given_by_runner(hook: Hook, tool: Adapter | None = None) -> Keys:
    """Return the keys that take the files which a hook is given, now and as the project grows.

    Without ``file`` among the types, they would take a link, or a script that is not executable.
    """
    types = hook.exact_types
    if len(types["types_or"]) == 1 or not set(types["types_or"]).isdisjoint(types["types"]):
        lone = types["types_or"] if len(types["types_or"]) == 1 else []
        types |= {"types": list(dict.fromkeys([*types["types"], *lone])), "types_or": []}
    is_implied = not hook.files and (tool is None or tool.match == "*")
    match = None if is_implied else one_or_all(hook.files or ["*"])
    return {"match": match, "exclude": one_or_all(hook.exclude), **types}


def with_paths(hook: Hook, paths: Sequence[str]) -> Hook:
    """Return a hook whose filter also takes in the paths among its arguments."""
    globs = _globs(hook, paths)
    files = [*hook.files, *globs] if hook.files else []
    exclude = [*hook.exclude, *(f"!{glob}" for glob in globs)] if hook.exclude else []
    return hook._replace(files=files, exclude=exclude)


def found_by_tool(hook: Hook, paths: Sequence[str]) -> Keys:
    """Return the keys for a tool that finds its own files, in these paths or else everywhere."""
    if not paths or "." in paths:
        return {}
    return {"include": one_or_all(_globs(hook, paths))}


def _globs(hook: Hook, paths: Sequence[str]) -> list[str]:
    return [f"/{literal(normpath(joinpath(hook.origin.directory, path)))}" for path in paths]


def walked(adapter: Adapter, hook: Hook, keys: Keys, tree: Tree, files: Sequence[str]) -> list[str]:
    """Return the files that a hook's tool finds by itself, given the keys of ``found_by_tool``."""
    include = Globs(keys.get("include") or ())
    settings = Settings(adapter.name, include=include, cwd=hook.origin.directory or ".")
    return _without_aliases(Validator(tree, settings, adapter).select(files), tree)


def taken(keys: Keys, tree: Tree, files: Sequence[str]) -> list[str]:
    """Return the files that a validator with these keys takes, or raise ``UsageError``."""
    config = Draft(tree, validators={"hook": Section(keys)}).load()
    validator = build_validators(config, tree)["hook"]
    chosen = validator.select(files)
    if isinstance(validator.adapter, Hygiene):
        return validator.adapter.examined(chosen, tree)
    if validator.settings.types.wants_links:
        return chosen
    return _without_aliases(chosen, tree)


def _without_aliases(files: Sequence[str], tree: Tree) -> list[str]:
    """Leave out the links to directories and to others of the files, as a run does."""
    targets = {file: tree.real_name(file) for file in files}
    return [
        file
        for file, target in targets.items()
        if target == file or not (target in targets or tree.kind(file) == "directory")
    ]
