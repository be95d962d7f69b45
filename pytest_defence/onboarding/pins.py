"""Works out the ``packages`` that give a validator the same tool that its hook ran."""

from __future__ import annotations

import contextlib
import re
import sys
from collections import Counter
from collections.abc import Sequence

from pytest_defence.adapters.base import Adapter, Batch, parse_version
from pytest_defence.adapters.lockfiles import locked_version
from pytest_defence.adapters.registries import registry_of
from pytest_defence.adapters.toolbox import PYTHON_VARIABLE
from pytest_defence.catalogue import bundled
from pytest_defence.config.precommit import Hook
from pytest_defence.config.settings import NPM, PARSERS, Settings, at_version
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.onboarding.draft import Draft
from pytest_defence.onboarding.manifests import Manifest, hook_table
from pytest_defence.system.paths import joinpath
from pytest_defence.tree import Tree

_LANGUAGES = {"pypi": "python", "npm": "node", "conda": None}
_PIN = re.compile(r"(.+?)(?:==|[@=])(\d[\w.+!-]*)")
_VERSION = r"(\d+(?:\.\d+)+(?:-?(?:a|b|rc|alpha\.|beta\.|\.post|\.dev)\d+)?)"


def version_of(hook: Hook, manifest: Manifest) -> str | None:
    """Return the version of the tool that a hook's ``rev`` stands for, if it names one."""
    if manifest.get("language") == "system":
        return None
    tagged = re.fullmatch(f"v?{manifest.get('version', _VERSION)}", hook.rev)
    return tagged[1] if tagged else None


def dependencies(hook: Hook, language: str | None) -> list[str]:
    """List a hook's ``additional_dependencies`` as ``packages``, without its own extras.

    Raises ``ValueError`` if they cannot be installed as the hook's runner would install them.
    """
    entries = [entry.strip() for entry in hook.dependencies]
    prefix = {"python": "", "node": NPM}.get(language or "")
    if prefix is None and entries:
        raise ValueError("only its runner can install its additional_dependencies")
    for entry in entries:
        if option := re.match(r"--[\w-]*|-\w?", entry):  # Its value may hold a password.
            raise ValueError(f"its additional_dependencies give the installer {option[0]}")
    return [f"{prefix}{entry}" for entry in entries if entry and not entry.startswith(".")]


def pinned(adapter: Adapter, hook: Hook, manifest: Manifest, tree: Tree) -> tuple[list[str], str]:
    """Return the packages that pin a hook's tool, and a note for the user."""
    if hook.repo == "local":
        return dependencies(hook, hook.language), ""
    table = hook_table(adapter)
    flag = table.string("needs_project_unless")
    if table.flag("needs_project") or (flag and flag not in hook.args):
        return [], "it is not pinned, as it needs the project's environment"
    if not adapter.tool or hook.language == "system":
        return [], ""
    packages, note = with_its_program(hook, adapter, manifest)
    version = version_of(hook, manifest)
    stands_alone = len(packages) == 1 and not ("package" in manifest or table.flag("isolated"))
    if version and stands_alone and (holder := _holder(adapter, version, tree)):
        return [], f"{holder} has {version} already"
    return packages, note


def with_its_program(
    hook: Hook, adapter: Adapter | None, manifest: Manifest
) -> tuple[list[str], str]:
    """Return the packages that a remote hook's runner would install, and a note for the user."""
    own = adapter.packages if adapter else ()
    package = manifest.get("package") or next(iter(own), None)
    registry = registry_of([package or ""])
    if not package or registry not in _LANGUAGES:
        raise ValueError("only its runner can install it")
    extra = dependencies(hook, manifest.get("language") or _LANGUAGES[registry])
    if registry == "conda":  # These are the programs that the tool calls.
        extra += own[1:]
    name = re.split(r"\[|\b@", package)[0]
    if any(re.match(rf"(?i){re.escape(name)}(?![\w.-])[^=@]*(?:==|@)", entry) for entry in extra):
        return extra, ""
    if package.startswith(f"{name}@"):
        return [package, *extra], f"{hook.rev} runs {package}"
    if version := version_of(hook, manifest):
        return [at_version(package, version), *extra], ""
    return [package, *extra], f"{hook.rev[:12]} names no version, so the newest is used"


def is_at_hand(adapter: Adapter, tree: Tree) -> bool:
    """Tell whether a tool is in the project's environment, or can be had from its lock file."""
    batch = Validator(tree, Settings(adapter.name), adapter).batch()
    return _is_in_project(batch) or batch.toolbox.is_locked


def share_pins(draft: Draft) -> None:
    """Move each version that several validators have in common to the config's ``pins``."""
    lists = [section.keys.get("packages") or [] for section in draft.validators.values()]
    counts = Counter(entry for packages in lists for entry in set(packages))
    for entry in sorted(counts, key=lambda entry: (-counts[entry], entry)):
        pin = _PIN.fullmatch(entry)
        # A bare name elsewhere would take the pin too.
        if counts[entry] < 2 or not pin or pin[1] in counts or pin[1] in draft.pins:
            continue
        if at_version(pin[1], pin[2]) == entry:
            draft.pins[pin[1]] = pin[2]
            for packages in lists:
                packages[:] = [pin[1] if package == entry else package for package in packages]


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


def _holder(adapter: Adapter, version: str, tree: Tree) -> str | None:
    """Name the project's environment or lock file, if it gives the tool at this version."""
    batch = Validator(tree, Settings(adapter.name), adapter).batch()
    with contextlib.suppress(NotInstalled, ToolFault):
        installed = batch.version()
        if installed and installed != parse_version(version):
            return None  # That copy would run, whatever the lock file says.
        if installed and _is_in_project(batch):
            return "the environment"
    locked = locked_version(tree.root, registry_of(adapter.packages), adapter.packages[0])
    return locked[0] if locked and locked[1] == version else None


def _is_in_project(batch: Batch) -> bool:
    try:
        return batch.which().startswith((joinpath(batch.root, ""), joinpath(sys.prefix, "")))
    except NotInstalled:
        return False
