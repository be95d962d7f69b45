"""Follows ``extends``, and merges a config with the bases that it builds on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from pytest_defence.config.reading import read_config
from pytest_defence.config.settings import Base, Config
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.config.trust import refuse_if_another_users_base
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import joinpath, normpath, relpath, slashed
from pytest_defence.tree import Tree

PACKAGE = "package:"
_FILE = "defence.toml"
_NOT_INHERITED = ("extends", "projects")
_SECTIONS = ("validators", "formatters")


def read_extended(table: Table, tree: Tree) -> Config:
    """Read a config that has ``extends``."""
    bases = _Search(table.source.parent, tree).bases_of(table, [])
    layers = [*map(_inherited, bases), table]
    config = read_config(_Merged(_merge([layer.data for layer in layers]), layers))
    return config._replace(bases=tuple(bases), table=table)


def origins(config: Config) -> dict[tuple[str, ...], list[str]]:
    """Map each key to the config that decides it, or to all of them if their values add up.

    A table such as a validator's has the config that first names it.
    """
    layers = [(base.name, _inherited(base)) for base in config.bases]
    if config.table:
        layers.append((config.table.source.name, config.table))
    found: dict[tuple[str, ...], list[str]] = {}
    for name, table in layers:
        for keys, value in _walk(table.data):
            if isinstance(value, dict):
                found.setdefault(keys, [name])
            elif not _adds_up(keys):
                found[keys] = [name]
            elif value:
                found.setdefault(keys, []).append(name)
    return {keys: names for keys, names in found.items() if keys != ("extends",)}


def _walk(
    data: Mapping[str, Any], above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in data.items():
        keys = (*above, name)
        if above or not isinstance(value, dict):
            yield keys, value
        if isinstance(value, dict):
            yield from _walk(value, keys)


class _Search:
    """Finds the bases of the project at ``root``."""

    def __init__(self, root: Path, tree: Tree) -> None:
        self._root, self._tree = root, tree
        self._found: dict[str, Base] = {}

    def bases_of(self, table: Table, trail: Sequence[Path], within: str = "") -> list[Base]:
        """Return the bases found so far, each once and after those that it builds on.

        ``trail`` holds the configs that led to this one, and ``within`` names its package.
        """
        trail = [*trail, table.source]
        for entry in table.strings("extends"):
            path = self._locate(entry, table)
            real = self._tree.resolve(path)
            if real in map(self._tree.resolve, trail):
                cycle = " -> ".join(relpath(step, self._root) for step in (*trail, path))
                table.fail("extends", f"these configs extend each other in a cycle: {cycle}")
            if real in self._found:
                continue
            refuse_if_another_users_base(path)
            package = entry if entry.startswith(PACKAGE) else within
            base = self._read(path, package, is_main=package == entry)
            self.bases_of(base.table, trail, package)
            self._found[real] = base
        return list(self._found.values())

    def _locate(self, entry: str, table: Table) -> Path:
        if entry.startswith(PACKAGE):
            from pytest_defence.config.packages import file_in_package

            name = entry.removeprefix(PACKAGE)
            return table.parsed("extends", lambda: file_in_package(name, _FILE, self._root))
        if "://" in entry or "\0" in entry or not entry.strip():
            table.fail("extends", f"{entry!r} is neither a path nor {PACKAGE}NAME")
        path = Path(normpath(table.source.parent / entry))
        if self._tree.for_settings(path).kind(path) == "directory":
            path /= _FILE
        if self._tree.for_settings(path).kind(path) != "file":
            problem = f"there is no file {slashed(path)}, which {entry!r} names"
            if entry.isidentifier():
                problem += f". For an installed package, write '{PACKAGE}{entry}'"
            table.fail("extends", problem)
        return path

    def _read(self, path: Path, package: str, *, is_main: bool) -> Base:
        table = parse_toml(path, read_text(path, self._tree.for_settings(path)))
        if path.name == "pyproject.toml":
            if "defence" not in table.table("tool").data:
                table.fail("tool.defence", "a config extends this file, which has no such table")
            table = table.table("tool").table("defence")
        # A name from the root leads to the version being checked, even in a sandbox.
        is_in_repository = path.is_relative_to(repository_root(self._root))
        if is_in_repository and "site-packages" not in path.parts:
            directory = relpath(path.parent, self._root)
        else:
            directory = slashed(path.parent)
        name = relpath(path, self._root)
        if package:
            name = package if is_main else f"{package} ({path.name})"
        return Base(name, directory, table, is_installed=bool(package))


def _inherited(base: Base) -> Table:
    """Return the settings that a base hands down, with its plugins named from the project."""
    table = base.table
    data = {key: value for key, value in table.data.items() if key not in _NOT_INHERITED}
    data["plugins"] = [
        normpath(joinpath(base.directory, plugin)) if plugin.endswith(".py") else plugin
        for plugin in table.strings("plugins")
    ]
    return Table(data, table.source, table.prefix)


def _merge(values: Sequence[Any], keys: tuple[str, ...] = ()) -> Any:
    """Merge what several configs have under the same ``keys``. The nearest config is last."""
    if all(isinstance(value, dict) for value in values):
        names = dict.fromkeys(name for value in values for name in value)
        return {
            name: _merge([value[name] for value in values if name in value], (*keys, name))
            for name in names
        }
    if not _adds_up(keys):
        return values[-1]
    total = []
    for value in values:
        total += value if isinstance(value, list) else [value]
    return total


def _adds_up(keys: tuple[str, ...]) -> bool:
    is_in_section = len(keys) == 3 and keys[0] in _SECTIONS
    return keys in (("exclude",), ("plugins",)) or (is_in_section and keys[2] == "exclude")


class _Merged(Table):
    """A merged table, whose errors name the file that set the key. Its paths are the project's."""

    def __init__(self, data: dict[str, Any], layers: Sequence[Table]) -> None:
        super().__init__(data, layers[-1].source, layers[-1].prefix)
        self._layers = layers

    def table(self, key: str) -> Table:
        layers = [layer.table(key) for layer in self._layers]
        return _Merged(self.data.get(key, {}), layers)

    def strings(self, key: str) -> tuple[str, ...]:
        for layer in self._layers:  # A list that adds up may have its mistake in any of them.
            layer.strings(key)
        return super().strings(key)

    def sets_itself(self, key: str) -> bool:
        return key in self._layers[-1].data

    def fail(self, key: str, problem: str) -> NoReturn:
        culprit = max(reversed(self._layers), key=lambda at: (key in at.data, bool(at.data)))
        culprit.fail(key, problem)
