"""Reads what a Python package declares: its Python version and its dependencies."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import upwards
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.system.paths import normpath

Version = tuple[int, ...]

DECLARATIONS = ("pyproject.toml", "setup.cfg", ".python-version")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml", "requirements.txt")
_LOCK_GLOBS = ("*requirements*.txt", "requirements/*.txt", "constraints*.txt", "pylock.*.toml")
_LOWER_BOUND = re.compile(r"(?:^|[,|])(?:>=?|~=?|===?|\^)?3\.(\d+)")
_SCRIPT_METADATA = r"""(?m)^# /// script\s(?:\s*#.*\n)*?# requires-python *=(.*)"""


def declared_in(config: Path) -> Version:
    """Return the oldest Python that one of the ``DECLARATIONS`` allows, or ``()``."""
    if config.name == "pyproject.toml":
        data = _load(config)
        poetry = _table(data, "tool", "poetry", "dependencies").get("python")
        return _oldest(str(_table(data, "project").get("requires-python", poetry)))
    try:
        text = config.read_text("utf-8", "replace")
    except OSError:
        return ()
    if config.name == "setup.cfg":
        found = re.search(r"(?m)^python_requires\s*[=:]\s*(.*)", text)
        return _oldest(found[1]) if found else ()
    found = re.search(r"(?m)^[^#\d\n]*3\.(\d+)", text)
    return (3, int(found[1])) if found else ()


def declared_by_script(source: str) -> Version:
    found = re.search(_SCRIPT_METADATA, source)
    return _oldest(found[1]) if found else ()


def _oldest(specifier: str) -> Version:
    minors = _LOWER_BOUND.findall(re.sub(r"""[\s"']""", "", specifier))
    return min(((3, int(minor)) for minor in minors), default=())


def dependencies(batch: Batch) -> Iterator[Path]:
    """Yield the files that say what a package installs, and the local packages that it uses."""
    above = upwards(batch.cwd)[: len(batch.packages)]
    for directory in above:
        yield from (directory / name for name in (*DECLARATIONS, *_LOCKS))
        yield from (path for pattern in _LOCK_GLOBS for path in sorted(directory.glob(pattern)))
    members = next(filter(None, map(_members, above)), {})
    used = [next((place for place in above if (place / "pyproject.toml").exists()), batch.cwd)]
    for package in used:
        used += set(_local_dependencies(package, members)).difference(used)
    yield from used[1:]


def _members(root: Path) -> dict[str, Path]:
    """Return, by name, the packages of the uv workspace at a directory."""
    globs = _table(_load(root / "pyproject.toml"), "tool", "uv", "workspace").get("members", ())
    found = [path.parent for glob in globs for path in root.glob(f"{glob}/pyproject.toml")]
    if not found:
        return {}
    return {
        _normalised_name(
            str(_table(_load(package / "pyproject.toml"), "project").get("name"))
        ): package
        for package in (root, *found)
    }


def _local_dependencies(package: Path, members: dict[str, Path]) -> Iterator[Path]:
    data = _load(package / "pyproject.toml")
    uv = _table(data, "tool", "uv")
    groups = (
        _table(data, "project").get("dependencies", ()),
        uv.get("dev-dependencies", ()),
        *_table(data, "project", "optional-dependencies").values(),
        *_table(data, "dependency-groups").values(),
    )
    names = {
        _normalised_name(entry) for group in groups for entry in group if isinstance(entry, str)
    }
    yield from (members[name] for name in names.intersection(members))
    sources = (_table(uv, "sources"), _table(data, "tool", "poetry", "dependencies"))
    for source in (entry for table in sources for entry in table.values()):
        if isinstance(source, dict) and "path" in source:
            yield Path(normpath(package / source["path"]))


def _normalised_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def _load(path: Path) -> dict[str, Any]:
    """Read a TOML file. A broken one is empty here, since other validators report it."""
    try:
        return parse_toml_cached(path.read_text("utf-8"))
    except (OSError, ValueError, RecursionError):
        return {}


def _table(data: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
