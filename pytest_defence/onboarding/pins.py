"""Works out the ``packages`` that give a validator the same tool that its hook ran."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Sequence

from pytest_defence.adapters.base import Adapter, parse_version
from pytest_defence.adapters.environments import PYTHON_VARIABLE
from pytest_defence.adapters.lockfiles import locked_version
from pytest_defence.adapters.registries import registry_of
from pytest_defence.catalogue import bundled
from pytest_defence.config.precommit import Hook
from pytest_defence.config.settings import NPM, PARSERS, Settings, at_version
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.onboarding.manifests import hook_table
from pytest_defence.system.paths import joinpath
from pytest_defence.tree import Tree

_VERSION = re.compile(r"v?(\d+(?:\.\d+)+(?:-?(?:a|b|rc|alpha\.|beta\.|\.post)\d+)?)")


def version_of(hook: Hook) -> str | None:
    tagged = _VERSION.fullmatch(hook.rev)
    return tagged[1] if tagged else None


def dependencies(hook: Hook, language: str | None = None) -> list[str]:
    """List a hook's ``additional_dependencies`` as ``packages``, without its own extras.

    Raises ``ValueError`` if one is an option for the installer, which may name a private index.
    """
    prefix = {"python": "", "node": NPM}.get(language or hook.language or "")
    if prefix is None:
        return []
    entries = [entry.strip() for entry in hook.dependencies]
    for entry in entries:
        if option := re.match(r"--[\w-]*|-\w?", entry):  # Its value may hold a password.
            raise ValueError(f"its additional_dependencies give the installer {option[0]}")
    return [prefix + entry for entry in entries if entry and not entry.startswith(".")]


def pinned(adapter: Adapter, hook: Hook, tree: Tree) -> tuple[list[str], str]:
    """Return the packages that pin a hook's tool, and a note for the user."""
    if hook.repo == "local":
        return dependencies(hook), ""
    table, registry = hook_table(adapter), registry_of(adapter.packages)
    flag = table.string("needs_project_unless")
    if table.flag("needs_project") or (flag and flag not in hook.args):
        return [], "it is not pinned, as it needs the project's environment"
    repo_name = hook.repo.rstrip("/").removesuffix(".git").split("/")[-1]
    wheel = table.table("wheels").string(repo_name)
    if not (wheel or (adapter.packages and registry in ("pypi", "npm"))):
        note = "it is not pinned, as it is neither on PyPI nor on npm" if adapter.tool else ""
        return [], note
    package, version = wheel or adapter.packages[0], version_of(hook)
    language = table.string("language") or ("node" if NPM in package else "python")
    extra = dependencies(hook, language)
    bare = re.escape(package.partition("[")[0])
    if any(re.match(rf"(?i){bare}(?![\w.-])[^=@]*(?:==|@)", entry) for entry in extra):
        return extra, ""
    if version is None:
        return [package, *extra], f"{hook.rev[:12]} names no version, so the newest is used"
    stands_alone = not (wheel or extra or table.flag("isolated"))
    if stands_alone and (holder := _holder(adapter, version, tree)):
        return [], f"{holder} has {version} already{_version_warning(adapter, version, tree)}"
    return [at_version(package, version), *extra], ""


def interpreter(
    hook: Hook, packages: Sequence[str], tree: Tree, adapter: Adapter | None = None
) -> tuple[dict[str, str], str]:
    """Return the ``env`` for a hook's ``language_version``, or else a note on why there is none."""
    is_from_npm = adapter is not None and registry_of(adapter.packages) == "npm"
    if adapter and not (is_from_npm or hook_table(adapter).flag("reads_python")):
        return {}, ""
    language = hook.language or ("node" if is_from_npm else "python")
    requested = hook.language_versions.get(language, "default")
    if language not in ("python", "node") or requested in (
        "default",
        "system",
        "python",
        "python3",
    ):
        return {}, ""
    note = f"its language_version, {requested}, is not imported"
    minor = re.fullmatch(r"(?:python)?(3\.\d+)(?:\.\d+)?", requested)
    if not (minor and language == "python" and packages):
        return {}, note
    name = f"python{minor[1]}"
    try:
        batch = Validator(tree, Settings("python"), bundled(PARSERS[0])).batch()
        batch.run("-V", tool=name, ok=(0,))  # A version manager has stubs for those that it lacks.
    except (NotInstalled, ToolFault):
        return {}, f"{note}, as {name} is not installed"
    return {PYTHON_VARIABLE: name}, ""


def _version_warning(adapter: Adapter, version: str, tree: Tree) -> str:
    """Return a warning if the copy that would run is not the version that the lock file pins."""
    with contextlib.suppress(NotInstalled, ToolFault):
        found = Validator(tree, Settings(adapter.name), adapter).batch().version()
        if found and found != parse_version(version):
            return f", but {'.'.join(map(str, found))} is installed, and runs until that one is"
    return ""


def _holder(adapter: Adapter, version: str, tree: Tree) -> str | None:
    """Name the project's environment or lock file, if it has the tool at this version."""
    batch = Validator(tree, Settings(adapter.name), adapter).batch()
    with contextlib.suppress(NotInstalled, ToolFault):
        project_directories = (joinpath(tree.root, ""), joinpath(sys.prefix, ""))
        is_in_project = batch.which().startswith(project_directories)
        if is_in_project and batch.version() == parse_version(version):
            return "the environment"
    locked = locked_version(tree.root, registry_of(adapter.packages), adapter.packages[0])
    return locked[0] if locked and locked[1] == version else None
