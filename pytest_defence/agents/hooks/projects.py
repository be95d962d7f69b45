"""Finds the projects that govern a file. Only those of the agent's own repository are loaded."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from pytest_defence.config.load import CONFIG_NAMES, config_in, is_config, load_config
from pytest_defence.config.settings import Config
from pytest_defence.config.trust import rules_and_recipes
from pytest_defence.errors import UsageError
from pytest_defence.system.git import common_directory, repository_root
from pytest_defence.system.paths import realpath, slashed
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.workspace import Workspace

# Where these agents were started. The directory in their payloads follows their shell.
_START_VARIABLES = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR")


class Projects:
    """A lookup that reads each directory's config, and loads its workspace, once."""

    def __init__(self, cwd: Path, tree: Tree | None = None) -> None:
        self._cwd, self._tree = cwd, tree or Disk(cwd)
        named = filter(None, map(os.environ.get, _START_VARIABLES))
        self._start = Path(realpath(next(named, cwd)))
        self._repository_of = cache(common_directory)
        self._workspace_at = cache(self._load)
        self._default_workspace = cache(lambda root: Workspace.of([Config(root)], self._tree))

    def of(self, path: Path) -> list[Workspace]:
        """Return the workspace of the nearest config, and the outer ones whose sweep has the file.

        Raises ``UsageError`` if the nearest config is broken, unless an outer one excludes the
        file. Returns none if it is outside the agent's repository and no project there lists it.
        """
        found = self._governing(path)
        nearest = next(filter(self._has_config, path.parents), None)
        if nearest and not self._is_own(nearest) and not self._is_own(path.parent):
            return [workspace for workspace in found if nearest in _roots(workspace)]
        if found:
            return found
        top = repository_root(path.parent)
        root = top if (top / ".git").exists() else self._cwd
        if root not in path.parents or (rules_and_recipes(root) and not self._is_own(root)):
            return []
        return [self._default_workspace(root)]

    def _governing(self, path: Path) -> list[Workspace]:
        """Return the agent's own workspaces above a path, less those that an outer one lists."""
        found: list[Workspace] = []
        errors = []
        for loaded in self._configs_above(path):
            if isinstance(loaded, UsageError):
                if not found:
                    errors.append(loaded)
                continue
            listed = _roots(loaded)
            found = [*(inner for inner in found if inner.root not in listed), loaded]
            if loaded.main.config.exclude.matches(path.relative_to(loaded.root).as_posix()):
                return found
        if errors:
            raise errors[0]
        return found

    def _configs_above(self, path: Path) -> Iterator[Workspace | UsageError]:
        """Yield the agent's own configs above a path, loaded or as errors, nearest first."""
        has_any = False
        for directory in path.parents:
            if self._is_own(directory) and (loaded := self._workspace_at(directory)):
                has_any = True
                yield loaded
            if has_any and (directory / ".git").exists():
                return
        if not has_any and self._repository_of(path.parent) and self._is_own(path.parent):
            load_config(path.parent, self._tree)  # It raises if one is above the repository.

    def _is_own(self, directory: Path) -> bool:
        """Tell whether a directory is in a work tree of the agent's repository, or its project."""
        repository = self._repository_of(self._start)
        if self._repository_of(directory) != repository:
            return False
        return repository is not None or directory.is_relative_to(self._outermost_project)

    @cached_property
    def _outermost_project(self) -> Path:
        return next(filter(self._has_config, reversed(self._start.parents)), self._start)

    def _has_config(self, directory: Path) -> bool:
        return any(is_config(slashed(directory / name), self._tree) for name in CONFIG_NAMES)

    def _load(self, directory: Path) -> Workspace | UsageError | None:
        try:
            config = config_in(directory, self._tree)
            return Workspace.of([config], self._tree) if config else None
        except UsageError as error:
            return error


def _roots(workspace: Workspace) -> set[Path]:
    return {project.root for project in workspace.projects.values()}
