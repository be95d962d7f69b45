"""One run of ``defence update``."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from pytest_defence.adapters.indexes import package_name
from pytest_defence.adapters.registries import split_entry
from pytest_defence.errors import UsageError, suggest
from pytest_defence.updating.jobs import Use, uses_in
from pytest_defence.updating.locks import new_locks
from pytest_defence.updating.moves import find_targets, moves_to, pins_of
from pytest_defence.updating.pins import ConfigFile, Pin
from pytest_defence.updating.saving import Draft
from pytest_defence.workspace import Workspace


class Update:
    """The update of the named packages and validators, or of all if none is named."""

    def __init__(self, workspace: Workspace, names: Sequence[str], cutoff: datetime | None) -> None:
        self._workspace, self._cutoff = workspace, cutoff
        self._draft = Draft(workspace)
        self._configs = []
        for prefix, project in workspace.projects.items():
            source = project.config.source
            if source and source.suffix == ".toml":
                name = prefix + source.name
                self._configs.append(ConfigFile(name, self._draft.read(name)))
        self.uses = list(uses_in(workspace))
        self._packages = _chosen_packages(self.uses, names)
        written = {pin for config in self._configs for pin in config.pins()}
        self._movable = {pin for pin in written if pin.package in self._packages}
        used = {pin for use in self.uses for pin in pins_of(use.wanted)}
        self.inherited = sorted(pin for pin in used - written if pin.package in self._packages)
        """The pins that are not this workspace's to edit."""

    def find_moves(self) -> dict[Pin, str]:
        targets = find_targets(self._workspace, self.uses, self._movable, self._cutoff)
        return moves_to(targets, self._movable)

    def save(self, moves: Mapping[Pin, str], say: Callable[[str], object]) -> list[str]:
        """Move the pins, lock and install the result, and only then write it. Return the files."""
        draft = self._draft
        edited = [config for config in self._configs if not config.pins().isdisjoint(moves)]
        draft.put({config.name: config.moved(moves) for config in edited})
        draft.put(new_locks(draft.workspace(), say, self._is_chosen, self._cutoff))
        draft.install()
        return draft.save(say)

    def changed_in(self, updated: Workspace) -> set[tuple[str, str]]:
        """Return the project's prefix and the name of each validator that has other packages."""
        before = {use.name: use.wanted for use in self.uses}
        return {
            (use.prefix, use.validator.name)
            for use in uses_in(updated)
            if use.wanted != before.get(use.name)
        }

    def _is_chosen(self, use: Use) -> bool:
        return not self._packages.isdisjoint(map(_package_of, use.wanted.packages))


def _chosen_packages(uses: Sequence[Use], names: Sequence[str]) -> set[str]:
    """Return the packages that some names stand for. A package's name wins over a validator's."""
    by_validator: dict[str, set[str]] = {}
    by_package: dict[str, set[str]] = {}
    for use in uses:
        for package in map(_package_of, use.wanted.packages):
            for name in (use.name, use.validator.name):
                by_validator.setdefault(name, set()).add(package)
            for name in (package, split_entry(package)[1]):
                by_package.setdefault(name, set()).add(package)
    known = by_validator | by_package
    chosen: set[str] = set()
    for name in names or by_package:
        packages = known.get(name) or by_package.get(re.sub(r"[-_.]+", "-", name).lower())
        if not packages:
            advice = suggest(name, known)
            raise UsageError(
                f"no package, or validator with packages, is called {name!r}. {advice}"
            )
        chosen |= packages
    return chosen


def _package_of(entry: str) -> str:
    """Return an entry of ``packages`` without its version, extras or address."""
    registry, requirement = split_entry(entry)
    if registry == "pypi":
        return package_name(requirement.partition("@")[0])
    name = re.match(r"@?[\w./-]*", requirement)
    return f"{registry}:{name[0] if name else ''}"
