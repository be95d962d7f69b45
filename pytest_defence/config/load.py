"""Finding the config file, and with it the project root."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pytest_defence.config.reading import read_config
from pytest_defence.config.settings import Config
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.config.trust import refuse_if_above_repository
from pytest_defence.errors import UsageError
from pytest_defence.system.git import repository_root
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs, expand
from pytest_defence.tree.names import directories_of

CONFIG_NAMES = ("defence.toml", "pyproject.toml", ".supertool.json")
_OUR_TABLE = rb"(?m)^\W*tool\s*\.\W*defence\b"
_MENTION = re.compile("defen[cs]e")
_MISSPELLINGS = ("defense", "pytest-defence", "pytest_defence", "pytest-defense")
# A misspelled table is ours only if it has one of these keys, since another tool may own its name.
_DISTINCTIVE_KEYS = {"validators", "require", "suppressions"}


def load_config(start: Path, tree: Tree) -> Config:
    """Find the first config walking up from ``start``, or else give the defaults.

    A config above the repository is an error: the defaults would pass with fewer checks.
    """
    for directory in (start, *start.parents):
        if config := config_in(directory, tree):
            refuse_if_above_repository(config, start)
            return config
    return Config(repository_root(start))


def config_in(directory: Path, tree: Tree) -> Config | None:
    readers = (_read_defence_toml, _read_pyproject, _read_supertool)
    for name, read in zip(CONFIG_NAMES, readers, strict=True):
        path = directory / name
        if tree.for_settings(path).kind(path) == "file" and (config := read(path, tree)):
            return config
    return None


def is_config(name: str, tree: Tree) -> bool:
    """Tell whether a file with one of the ``CONFIG_NAMES`` configures us, even if it is broken."""
    with contextlib.suppress(OSError):
        if tree.kind(name) == "file":
            return not name.endswith("pyproject.toml") or has_our_table(tree.read(name))
    return False


def has_our_table(pyproject: bytes) -> bool:
    return bool(re.search(_OUR_TABLE, pyproject))


def _read_defence_toml(path: Path, tree: Tree) -> Config:
    return _read_table(parse_toml(path, read_text(path, tree.for_settings(path))), tree)


def _read_table(table: Table, tree: Tree) -> Config:
    if "extends" not in table.data:
        return read_config(table)
    from pytest_defence.config.bases import read_extended

    return read_extended(table, tree)


def _read_supertool(path: Path, tree: Tree) -> Config:
    from pytest_defence.config.supertool import read_supertool

    return read_supertool(path, tree.for_settings(path))


def _read_pyproject(path: Path, tree: Tree) -> Config | None:
    """Read ``[tool.defence]``, if the file has it.

    A broken ``pyproject.toml`` is a usage error only if it configures us. Otherwise it is a
    finding.
    """
    source = tree.for_settings(path)
    try:
        text = read_text(path, source)
        tool = parse_toml(path, text).table("tool") if _MENTION.search(text) else None
    except UsageError:
        with contextlib.suppress(OSError):
            if not has_our_table(source.read(path)):
                return None
        raise
    if tool is None:
        return None
    for name in _MISSPELLINGS:
        table = tool.data.get(name)
        if isinstance(table, dict) and table.keys() & _DISTINCTIVE_KEYS:
            tool.fail(name, "unknown table. Did you mean [tool.defence]?")
    return _read_table(tool.table("defence"), tree) if "defence" in tool.data else None


def listed_projects(
    config: Config, tree: Tree, files: Collection[str]
) -> Iterator[tuple[str, Config]]:
    """Yield the directory and config of each listed project. One with no config is left out."""
    patterns = [expanded for pattern in config.projects for expanded in expand(pattern)]
    anchored = [re.sub(r"^(!?)(?:\./)?", r"\1/", pattern) for pattern in patterns]
    globs = Globs(anchored, "gitignore")
    if not globs:
        return
    for name in sorted(directories_of(files)):
        is_listed = globs.decide(f"{name}/") and not config.exclude.matches(f"{name}/")
        if is_listed and (member := config_in(config.root / name, tree)):
            yield name, member
