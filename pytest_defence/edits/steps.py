"""What some steps would make of their files, worked out in memory.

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
"""From a file's name and its content, if it exists, to its new content. Raises ``UsageError``."""


class Step(NamedTuple):
    """It rewrites the file at ``path``, or moves it, or else deletes it."""

    op: str
    path: str
    rewrite: Rewrite | None = None
    to: str | None = None
    overwrites: bool = False
    """A move may take the place of another file."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if self.to is None else (self.path, self.to)

    def subjects(self, root: Path, cwd: Path) -> list[Subject]:
        """A rewrite goes through a link, and the others take the link itself, as rm and mv do."""
        if self.rewrite:
            return [Subject.locate(root, cwd, self.path, self.op)]
        return [Subject(writable_name(root, cwd, each), (self.op,)) for each in self.paths]


class Draft:
    """Some files as the steps so far have left them. Nothing is written."""

    def __init__(self, old: Mapping[str, Version]) -> None:
        self.old = old
        self.new = dict(old)
        self._origins = {name: name for name, each in old.items() if each != ABSENT}

    @property
    def changes(self) -> dict[str, Version]:
        return {name: each for name, each in self.new.items() if each != self.old[name]}

    @property
    def moves(self) -> dict[str, str]:
        """Each moved file's old name, by its new one."""
        return {name: origin for name, origin in self._origins.items() if name != origin}

    def take(self, step: Step, subjects: Sequence[Subject]) -> None:
        """Raises ``UsageError``, with nothing changed, if the step does not fit its file."""
        try:
            if step.rewrite and any(map(self._is_a_moved_link, subjects)):
                raise UsageError("it is a link that this edit moves or deletes. Make two edits")
            self._take(step, *(each.name for each in subjects))
        except UsageError as error:
            raise UsageError(f"{flatten(step.path)}: {error}") from None

    def _is_a_moved_link(self, subject: Subject) -> bool:
        """Links were followed as they are on disk, so a write would reach the wrong file."""
        is_stale = any(self.new.get(each) != self.old.get(each) for each in subject.links)
        return is_stale or self.new[subject.name].kind == "link"

    def _take(self, step: Step, name: str, to: str | None = None) -> None:
        now = self.new[name]
        if step.rewrite:
            data = step.rewrite(name, now.data if now.kind == "file" else None)
            self.new[name] = Version("file", data, now.mode)
            return
        if now == ABSENT:
            raise UsageError("no such file")
        if to and self.new[to] != ABSENT and not step.overwrites:
            raise UsageError(f"{flatten(step.to or to)} is there already. Delete it first")
        self.new[name], origin = ABSENT, self._origins.pop(name, None)
        if to:
            self.new[to] = now
            self._origins.pop(to, None)
            self._origins |= {to: origin} if origin else {}
