"""What the configs and sources of a JavaScript project load, as far as their text tells."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from pytest_defence.adapters.configs import read_data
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


def brought_in(config: Path, key: str, built_in: Container[str] = ()) -> Iterator[Input]:
    """What a linter's config loads. ``key`` is the linter's own in a package's manifest.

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
        names = _loaded(data.get(key) if in_manifest else data)
    for name in names:
        if os.path.isfile(config.parent / name):
            yield config.parent / name
        elif name not in built_in:
            yield UNKNOWN
            yield from leads_to(config.parent, name)


def _loaded(value: object, loading: bool = True) -> Iterator[str]:
    """The files and packages that a config names. It may itself be no more than a name."""
    if isinstance(value, dict):
        for key, each in value.items():
            is_module = key == "parser" and "/" in str(each)  # Prettier's own are plain words.
            yield from _loaded(each, key in _LOADING_KEYS or is_module)
    elif isinstance(value, list):
        yield from (name for each in value for name in _loaded(each, loading))
    elif loading and isinstance(value, str):
        yield value


def imports(script: Path) -> list[str]:
    try:
        return list(dict.fromkeys(_IMPORT.findall(script.read_text("utf-8", "replace"))))
    except OSError:
        return []


def leads_to(directory: Path, name: str) -> list[Path]:
    """The files that a relative import could mean, or the workspace member that a name does."""
    if not name.startswith("."):
        return list(members(directory, [name]))
    path = normpath(directory / name)
    stem = re.sub(r"\.[cm]?jsx?$", "", path)  # TypeScript imports a source by its output's name.
    files = (f"{each}{ending}" for each in (stem, f"{path}/index") for ending in _ENDINGS)
    return [Path(each) for each in (path, *files) if not os.path.isdir(each)]


def members(directory: Path, names: Iterable[str]) -> set[Path]:
    """Those of the packages that are a workspace's own, with those that they depend on."""
    found: set[Path] = set()
    waiting = [(directory, name) for name in names]
    while waiting:
        start, name = waiting.pop()
        if (place := member_named(start, name)) and place not in found:
            found.add(place)
            waiting += [(place, each) for each in dependencies(place, ("devDependencies",))]
    return found


def member_named(directory: Path, name: str) -> Path | None:
    """The workspace's own package that an import names, if it names one."""
    place = installed(directory, "/".join(name.split("/")[: 2 if name.startswith("@") else 1]))
    return place if place and "node_modules" not in place.parts else None


def dependencies(package: Path, but: Container[str] = ()) -> list[str]:
    manifest = read_data(package / "package.json")
    return [
        name
        for key, names in (manifest.items() if isinstance(manifest, dict) else ())
        if str(key).lower().endswith("dependencies") and key not in but and isinstance(names, dict)
        for name in names
    ]


def installed(directory: Path, name: str) -> Path | None:
    """Where a package, or a file of one, really is for code in ``directory``."""
    places = (each / "node_modules" / name for each in (directory, *directory.parents))
    return next((each.resolve() for each in places if os.path.exists(each)), None)


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
