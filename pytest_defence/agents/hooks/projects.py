"""Which projects have a say in a file. The file decides, wherever the agent's shell has gone."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pytest_defence.config.load import config_in
from pytest_defence.config.settings import Config
from pytest_defence.errors import UsageError
from pytest_defence.system.git import repository_root
from pytest_defence.tree.disk import Disk
from pytest_defence.workspace import Workspace


class Projects:
    """Each directory's config is read, and its workspace loaded, once."""

    def __init__(self, cwd: Path) -> None:
        self._cwd, self._disk = cwd, Disk(cwd)
        self._at = cache(self._load)
        self._plain = cache(lambda root: Workspace.of([Config(root)], self._disk))

    def of(self, path: Path) -> list[Workspace]:
        """The nearest config's, and those further up the repository whose sweep takes it in.

        Raises ``UsageError`` if the nearest is broken, unless one of those excludes the file.
        """
        found: list[Workspace] = []
        errors = []
        for each in self._above(path):
            if isinstance(each, UsageError):
                errors += [] if found else [each]
                continue
            listed = {project.root for project in each.projects.values()}
            found = [*(inner for inner in found if inner.root not in listed), each]
            if each.main.config.exclude.matches(path.relative_to(each.root).as_posix()):
                return found
        if errors:
            raise errors[0]
        if found:
            return found
        top = repository_root(path.parent)
        root = top if (top / ".git").exists() else self._cwd
        return [self._plain(root)] if root in path.parents else []

    def _above(self, path: Path) -> Iterator[Workspace | UsageError]:
        """A config above the repository counts only if there is none in it."""
        has_any = is_outside = False
        for directory in path.parents:
            if each := self._at(directory):
                has_any = True
                yield each
            is_outside = is_outside or (directory / ".git").exists()
            if has_any and is_outside:
                return

    def _load(self, directory: Path) -> Workspace | UsageError | None:
        try:
            config = config_in(directory, self._disk)
            return Workspace.of([config], self._disk) if config else None
        except UsageError as error:
            return error
