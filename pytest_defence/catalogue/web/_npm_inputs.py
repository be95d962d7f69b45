"""Find what the configs and sources of a JavaScript project load, as far as their text tells."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from pytest_defence.adapters.configs import read_data, upwards
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.system.paths import normpath

LOCK_FILES = (
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"),
    *("bun.lock", "bun.lockb"),
)
SCRIPTS = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts")
_ENDINGS = (*SCRIPTS, ".jsx", ".tsx", ".d.ts", ".json")
_IMPORT = re.compile(r"""\b(?:from|import|require|resolve|reference path=)[\s(]*["']([^"'\n]+)""")
_LOADING_KEYS = {
    *("extends", "plugins", "pluginSearchDirs", "processor", "processors", "customSyntax"),
    "referenceFiles",
}


def loaded_by(config: Path, key: str, built_in: Container[str] = ()) -> Iterator[Input]:
    """Yield what a linter's config loads. ``key`` is the linter's key in ``package.json``.

    A program or a package can read anything, so either is ``UNKNOWN``.
    """
    if config.suffix in SCRIPTS:
        yield UNKNOWN
        names: Iterable[str] = imports(config)
    elif (data := read_data(config)) is None:
        yield UNKNOWN
        return
    else:
        in_manifest = config.stem == "package" and isinstance(data, dict)
        names = _names_to_load(data.get(key) if in_manifest else data)
    for name in names:
        if os.path.isfile(config.parent / name):
            yield config.parent / name
        elif name not in built_in:
            yield UNKNOWN
            yield from resolve_import(config.parent, name)


def _names_to_load(value: object, loading: bool = True) -> Iterator[str]:
    """Yield the files and packages that a config names. It may itself be just a name."""
    if isinstance(value, dict):
        for key, child in value.items():
            is_module = key == "parser" and "/" in str(child)  # Prettier's own are plain words.
            yield from _names_to_load(child, key in _LOADING_KEYS or is_module)
    elif isinstance(value, list):
        yield from (name for child in value for name in _names_to_load(child, loading))
    elif loading and isinstance(value, str):
        yield value


def imports(script: Path) -> list[str]:
    try:
        return list(dict.fromkeys(_IMPORT.findall(script.read_text("utf-8", "replace"))))
    except OSError:
        return []


def resolve_import(directory: Path, name: str) -> list[Path]:
    """Return the files that a relative import could mean, or the members that a name does."""
    if not name.startswith("."):
        return list(members(directory, [name]))
    path = normpath(directory / name)
    stem = re.sub(r"\.[cm]?jsx?$", "", path)  # TypeScript imports a source by its output's name.
    files = (f"{base}{ending}" for base in (stem, f"{path}/index") for ending in _ENDINGS)
    return [Path(file) for file in (path, *files) if not os.path.isdir(file)]


def members(directory: Path, names: Iterable[str]) -> set[Path]:
    """Return the named packages that are workspace members, and the members that they need."""
    found: set[Path] = set()
    waiting = [(directory, name) for name in names]
    while waiting:
        start, name = waiting.pop()
        member = member_named(start, name)
        if member and member not in found:
            found.add(member)
            waiting += [(member, needed) for needed in dependencies(member, ("devDependencies",))]
    return found


def member_named(directory: Path, name: str) -> Path | None:
    """Return the directory of the workspace member that an import names, if any."""
    path = installed(directory, package_name(name))
    return path if path and "node_modules" not in path.parts else None


def package_name(specifier: str) -> str:
    """Return the package that an import names: ``@scope/name`` for ``@scope/name/file``."""
    length = 2 if specifier.startswith("@") else 1
    return "/".join(specifier.split("/")[:length])


def dependencies(package: Path, without: Container[str] = ()) -> list[str]:
    manifest = read_data(package / "package.json")
    if not isinstance(manifest, dict):
        return []
    names: list[str] = []
    for key, table in manifest.items():
        if (
            str(key).lower().endswith("dependencies")
            and key not in without
            and isinstance(table, dict)
        ):
            names += table
    return names


def installed(directory: Path, name: str) -> Path | None:
    """Return the real path of a package, or a file of one, as code in ``directory`` finds it."""
    paths = (parent / "node_modules" / name for parent in upwards(directory))
    return next((path.resolve() for path in paths if os.path.exists(path)), None)


def strings(value: object) -> Iterator[str]:
    """Yield every string in a JSON value, other than keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
