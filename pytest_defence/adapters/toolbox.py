"""Finding a validator's programs, as someone who stood in the file's own package would."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from pytest_defence.adapters.environments import PYTHON_VARIABLE, Environment, PackageSet
from pytest_defence.adapters.registries import install_command, registry_of
from pytest_defence.config.settings import Settings
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.system import programs
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import abspath, slashed
from pytest_defence.tree import Tree

TOOL_DIRECTORIES = (
    f".venv/{programs.SCRIPTS}",
    f"venv/{programs.SCRIPTS}",
    "node_modules/.bin",
    "vendor/bin",
)
"""Where a package keeps the tools that it has installed."""


class Declared(Protocol):
    """What an ``Adapter`` says of its tool."""

    name: str
    tool: str | None
    tool_variable: str | None
    packages: Sequence[str]
    self_contained: bool
    install: str | None


class Toolbox:
    """The programs, variables and pinned packages that a validator has when it runs in ``cwd``."""

    def __init__(self, adapter: Declared, settings: Settings, tree: Tree, cwd: Path) -> None:
        self.adapter, self.settings, self.tree, self.cwd = adapter, settings, tree, cwd

    def getenv(self, name: str) -> str | None:
        return self.settings.env.get(name, os.environ.get(name)) or None

    def which(self, tool: str | None) -> str:
        if environment := self.environment:
            name = self.pinned_python(tool or self.adapter.tool or "")
            if name == environment.python:
                return name
            if not programs.is_path(name) and (
                found := programs.find(name, environment.search_path)
            ):
                return found
        return self._unpinned(tool)

    @cached_property
    def package_set(self) -> PackageSet | None:
        """What the validator's ``packages`` ask ``defence sync`` for."""
        if not (packages := self.settings.packages or self._locked_packages()):
            return None
        chosen = self.getenv(PYTHON_VARIABLE)
        python = self._unpinned(chosen) if chosen else sys.executable
        return PackageSet.of(packages, python, self.tree.home)

    @cached_property
    def environment(self) -> Environment | None:
        """Where the validator's ``packages`` are. Raises ``NotInstalled`` until they are synced."""
        if not (wanted := self.package_set):
            return None
        if found := wanted.find():
            return found
        name = self.settings.name
        raise NotInstalled(f"{name} is not installed ({wanted}). Install it: defence sync")

    def pinned_python(self, word: str) -> str:
        """A command's word, in which ``{python}`` became our interpreter, with the right one."""
        settings = self.settings
        commands = filter(None, (settings.cmd, settings.fix, settings.resolve, settings.server))
        asked = ("{python}" in each for command in commands for each in command.words)
        if self.environment and sys.executable in word and any(asked):
            return word.replace(sys.executable, self.environment.python)
        return word

    def _locked_packages(self) -> list[str]:
        """A tool that is installed nowhere may yet be pinned, by the project's own lock file."""
        adapter = self.adapter
        if not adapter.self_contained or "PATH" in self.settings.env:
            return []
        with contextlib.suppress(NotInstalled):
            self._unpinned(None)
            return []
        from pytest_defence.adapters.lockfiles import at_version, locked_version

        locked = locked_version(self.tree.home, registry_of(adapter.packages), adapter.packages[0])
        return [at_version(adapter.packages[0], locked[1])] if locked else []

    def _unpinned(self, tool: str | None) -> str:
        own = tool is None or tool == self.adapter.tool
        if own:
            variable = self.adapter.tool_variable
            tool = (variable and self.getenv(variable)) or self.adapter.tool
        if not tool:
            raise ToolFault(f"the adapter {self.adapter.name} declares no tool")
        if programs.is_path(tool):
            tops = (self.tree.root, self.tree.home)  # A sandbox leaves out build directories.
            paths = (top / self.settings.cwd / os.path.expanduser(tool) for top in tops)
            found = next(filter(None, (programs.program_at(slashed(each)) for each in paths)), None)
        else:
            found = programs.find(tool, self._search_path)
        if found is None:
            hint = own and (self.adapter.install or install_command(self.adapter.packages))
            raise NotInstalled(
                f"{tool} is not installed" + (f". Install it: {hint}" if hint else "")
            )
        return abspath(found)

    @cached_property
    def packages(self) -> list[Path]:
        here = Path(self.tree.at_home(slashed(self.cwd)))
        highest = repository_root(self.tree.top)
        return [each for each in (here, *here.parents) if each.is_relative_to(highest)]

    @cached_property
    def _search_path(self) -> str:
        """A package's own tools come first. At the top, those beside our interpreter do."""
        if chosen := self.settings.env.get("PATH"):  # The config's own choice of places.
            return chosen
        top, own = self.tree.top, programs.own_directories()
        below = [each for each in self.packages if top in each.parents]
        places = [f"{each}/{bin}" for each in below for bin in TOOL_DIRECTORIES]
        places += [*own, f"{top}/node_modules/.bin", f"{top}/vendor/bin"]
        last = [f"{each}/{bin}" for each in self.packages[len(below) :] for bin in TOOL_DIRECTORIES]
        return os.pathsep.join([*places, os.environ.get("PATH", os.defpath), *last])
