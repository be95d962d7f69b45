"""Works out in memory what the steps of an edit would make of their files.

``apply``, the agents' hooks and the MCP server each spell an edit in their own way, as steps.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from pytest_defence.edits.subjects import Subject
from pytest_defence.errors import UsageError
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.text import flatten
from pytest_defence.tree.names import writable_name

Rewrite: TypeAlias = Callable[[str, bytes | None], bytes]
"""A function from a file's name and content, if any, to its new content. Raises ``UsageError``."""


class Step(NamedTuple):
    """One step of an edit: it rewrites the file at ``path``, or moves it, or else deletes it."""

    op: str
    path: str
    rewrite: Rewrite | None = None
    to: str | None = None
    overwrites: bool = False
    """Whether a move may replace another file."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if self.to is None else (self.path, self.to)

    def subjects(self, root: Path, cwd: Path) -> list[Subject]:
        """Return the step's files. Only a rewrite follows a link; rm and mv do not either."""
        if self.rewrite:
            return [Subject.locate(root, cwd, self.path, self.op)]
        return [Subject(writable_name(root, cwd, path), (self.op,)) for path in self.paths]


class Draft:
    """The files as the steps so far have left them. Nothing is written."""

    def __init__(self, old: Mapping[str, Version]) -> None:
        self.old = old
        self.new = dict(old)
        self._origins = {name: name for name, version in old.items() if version != ABSENT}

    @property
    def changes(self) -> dict[str, Version]:
        return {name: version for name, version in self.new.items() if version != self.old[name]}

    @property
    def moves(self) -> dict[str, str]:
        """Return each moved file's old name, by its new name."""
        return {name: origin for name, origin in self._origins.items() if name != origin}

    def take(self, step: Step, subjects: Sequence[Subject]) -> None:
        """Apply a step. Raises ``UsageError``, with nothing changed, if it does not fit."""
        try:
            if step.rewrite and any(map(self._is_a_moved_link, subjects)):
                raise UsageError("it is a link that this edit moves or deletes. Make two edits")
            self._take(step, *(subject.name for subject in subjects))
        except UsageError as error:
            raise UsageError(f"{flatten(step.path)}: {error}") from None

    def _is_a_moved_link(self, subject: Subject) -> bool:
        """Tell whether an earlier step moved a link, so a write would reach the wrong file."""
        # The subject's links were followed as they are on disk, and not as they are in the draft.
        is_stale = any(self.new.get(link) != self.old.get(link) for link in subject.links)
        return is_stale or self.new[subject.name].kind == "link"

    def _take(self, step: Step, name: str, to: str | None = None) -> None:
        current = self.new[name]
        if step.rewrite:
            data = step.rewrite(name, current.data if current.kind == "file" else None)
            self.new[name] = Version("file", data, current.mode)
            return
        if current == ABSENT:
            raise UsageError("no such file")
        if to and self.new[to] != ABSENT and not step.overwrites:
            raise UsageError(f"{flatten(step.to or to)} is there already. Delete it first")
        self.new[name] = ABSENT
        origin = self._origins.pop(name, None)
        if to:
            self.new[to] = current
            self._origins.pop(to, None)
            if origin:
                self._origins[to] = origin
