"""Finding a validator's programs, as a shell in the file's own package would."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pytest_defence.adapters.registries import install_command, registry_of
from pytest_defence.config.settings import Settings, at_version
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.system import programs
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import abspath, slashed
from pytest_defence.tree import Tree

if TYPE_CHECKING:
    from pytest_defence.adapters.environments import Environment, PackageSet

PYTHON_VARIABLE = "DEFENCE_PYTHON"
TOOL_DIRECTORIES = (
    f".venv/{programs.SCRIPTS}",
    f"venv/{programs.SCRIPTS}",
    "node_modules/.bin",
    "vendor/bin",
)
"""Where a package keeps the tools that it has installed."""


class Declared(Protocol):
    """The attributes in which an ``Adapter`` describes its tool."""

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
        """Return a program's path, preferring pinned packages.

        ``None`` means the adapter's tool.
        """
        if environment := self.environment:
            name = self.pinned_python(tool or self.adapter.tool or "")
            if name == environment.python:
                return name
            found = None if programs.is_path(name) else programs.find(name, environment.search_path)
            if found:
                return found
        return self._find_unpinned(tool)

    @cached_property
    def package_set(self) -> PackageSet | None:
        """The packages that ``defence sync`` must install for the validator, if any."""
        packages = self.settings.packages or self._locked_packages()
        if not packages:
            return None
        from pytest_defence.adapters.environments import PackageSet

        chosen = self.getenv(PYTHON_VARIABLE)
        python = self._find_unpinned(chosen) if chosen else sys.executable
        return PackageSet.of(packages, python, self.tree.home, self.settings.lock)

    @cached_property
    def environment(self) -> Environment | None:
        """The environment of the validator's ``packages``.

        Raises ``NotInstalled`` before a sync.
        """
        if not (wanted := self.package_set):
            return None
        if found := wanted.find():
            return found
        if wanted.lock and wanted.lock.problem:
            raise NotInstalled(wanted.lock.problem)
        name = self.settings.name
        raise NotInstalled(f"{name} is not installed ({wanted}). Install it: defence sync")

    def pinned_python(self, word: str) -> str:
        """Replace our interpreter with the environment's, where it stood for ``{python}``."""
        settings = self.settings
        commands = filter(None, (settings.cmd, settings.fix, settings.resolve, settings.server))
        uses_python = ("{python}" in template for command in commands for template in command.words)
        if self.environment and sys.executable in word and any(uses_python):
            return word.replace(sys.executable, self.environment.python)
        return word

    @property
    def is_locked(self) -> bool:
        """Whether the tool is installed nowhere, and the project's lock file pins it."""
        return bool(self._locked_packages())

    def _locked_packages(self) -> list[str]:
        """Return the tool at the version in the project's lock file, if it is installed nowhere."""
        adapter = self.adapter
        if not adapter.self_contained or "PATH" in self.settings.env:
            return []
        with contextlib.suppress(NotInstalled):
            self._find_unpinned(None)
            return []
        from pytest_defence.adapters.lockfiles import locked_version

        package = adapter.packages[0]
        locked = locked_version(self.tree.home, registry_of(adapter.packages), package)
        if not locked:
            return []
        _, version = locked
        return [at_version(package, version)]

    def _find_unpinned(self, tool: str | None) -> str:
        is_adapters_tool = tool is None or tool == self.adapter.tool
        if is_adapters_tool:
            variable = self.adapter.tool_variable
            override = self.getenv(variable) if variable else None
            tool = override or self.adapter.tool
        if not tool:
            raise ToolFault(f"the adapter {self.adapter.name} declares no tool")
        if programs.is_path(tool):
            tops = (self.tree.root, self.tree.home)  # A sandbox leaves out build directories.
            paths = (slashed(top / self.settings.cwd / os.path.expanduser(tool)) for top in tops)
            found = next(filter(None, map(programs.program_at, paths)), None)
        else:
            found = programs.find(tool, self._search_path)
        if found is None:
            message = f"{tool} is not installed"
            if is_adapters_tool:
                hint = self.adapter.install or install_command(self.adapter.packages)
                if hint:
                    message += f". Install it: {hint}"
            raise NotInstalled(message)
        return abspath(found)

    @cached_property
    def packages(self) -> list[Path]:
        """The real directories from ``cwd`` up to the top of the repository, nearest first."""
        here = Path(self.tree.at_home(slashed(self.cwd)))
        highest = repository_root(self.tree.top)
        return [
            directory for directory in (here, *here.parents) if directory.is_relative_to(highest)
        ]

    @cached_property
    def _search_path(self) -> str:
        """The ``PATH`` in which to look for tools.

        A package's own tools come first. At the top, those beside our interpreter do, and then
        the project's.
        """
        if chosen := self.settings.env.get("PATH"):  # The config's own choice of places.
            return chosen
        top = self.tree.top
        below_top = [package for package in self.packages if top in package.parents]
        others = self.packages[len(below_top) :]
        directories = [
            *_tool_directories(below_top),
            *programs.interpreter_directories(),
            *_tool_directories(others),
            os.environ.get("PATH", os.defpath),
        ]
        return os.pathsep.join(directories)


def _tool_directories(packages: Sequence[Path]) -> list[str]:
    return [f"{package}/{directory}" for package in packages for directory in TOOL_DIRECTORIES]
