"""Lets an adapter also judge where a file stands: its name, kind, mode and history.

No cache key and no sandbox holds those, so they are judged afresh as each run is planned, in the
tree itself. What a file's content gives is cached as usual, and the two are joined when it settles.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter
from pytest_defence.model import (
    NOT_CHECKED,
    Clean,
    Diagnostic,
    Finding,
    NoVerdict,
    Severity,
    Skipped,
    Verdict,
)
from pytest_defence.tree import Tree


class Scene(NamedTuple):
    """The surroundings of a run's files."""

    tree: Tree
    starting_points: Callable[[], Sequence[str]]
    """Returns the commits that the change starts from. A merge or a push may have several."""
    staged: bool
    """Whether the next commit is being checked."""
    links: Collection[str]
    aliases: Collection[str]
    """The links to directories, and to files that are checked under their own names."""
    everything: Callable[[], Collection[str]]
    """Every file of the project, even those that the run or the config leaves out."""
    covers: Callable[[str], bool]
    """Whether the run takes in a path that is no file, and so is in no listing."""
    most_bytes: int
    """The size of the largest file that ``check`` is given."""


class Survey(NamedTuple):
    """A surveyor's answer. A path that is in neither part gets no item."""

    to_read: Collection[str]
    """The files that ``check`` is to be given."""
    verdicts: Mapping[str, Verdict]


class Surveyor(Adapter):
    @abstractmethod
    def survey(self, files: Sequence[str], scene: Scene) -> Survey:
        """Judge the files by where they stand. This is called in every run, so it must be quick."""


def joined(first: Verdict, second: Verdict) -> Verdict:
    """Join the verdicts on two parts of a file's checks. A finding says what went unchecked."""
    if isinstance(first, Clean):
        return second
    if isinstance(second, Clean):
        return first
    finding = None
    diagnostics: list[Diagnostic] = []
    for verdict in (first, second):
        if isinstance(verdict, Finding):
            finding = verdict
            diagnostics += verdict.diagnostics
        else:
            is_choice = isinstance(verdict, Skipped) and not verdict.unavailable
            severity: Severity = "info" if is_choice else "warning"
            diagnostics.append(Diagnostic(verdict.reason, code=NOT_CHECKED, severity=severity))
    if finding is None:
        return first if isinstance(first, NoVerdict) else second
    return replace(finding, diagnostics=tuple(diagnostics))
