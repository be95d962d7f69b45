"""Describes an edit: what it did to each file, what the validators said, and what is on disk."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, final

if TYPE_CHECKING:
    from pytest_defence.edits.impact import Impact
    from pytest_defence.edits.undo import Undone
    from pytest_defence.engine.comparison.compare import Change
    from pytest_defence.system.files import Version

Action: TypeAlias = Literal["created", "edited", "deleted", "unchanged"]
State: TypeAlias = Literal[
    "unchanged", "landed", "left_on_disk", "not_checked", "rolled_back", "not_restored"
]


def action_of(old: Version, new: Version) -> Action:
    if new.kind == "absent":
        return "deleted"
    return "created" if old.kind == "absent" else "edited"


class Formatted(NamedTuple):
    """What one formatter did to one file."""

    formatter: str
    changed: bool
    failure: str | None = None


@final
@dataclass(frozen=True, slots=True)
class FileReceipt:
    path: str
    """The project-relative path, with links followed."""
    change: Action
    """What the edit did, whether or not that was then undone."""
    comparisons: tuple[Change, ...] = ()
    formatted: tuple[Formatted, ...] = ()
    advice: tuple[str, ...] = ()
    undone: Undone | None = None
    moved_from: str | None = None
    """The file's path before a move. Its findings are compared with those at that path."""

    @property
    def is_new(self) -> bool:
        return self.change == "created" and not self.moved_from

    @property
    def left_on_disk(self) -> bool:
        """Tell whether this is a new file that has findings and stays on disk."""
        faulty = any(comparison.regressed for comparison in self.comparisons)
        return self.is_new and faulty and not self.undone

    @property
    def state(self) -> State:
        if self.undone:
            return "rolled_back" if self.undone.is_as_before else "not_restored"
        if self.change == "unchanged":
            return "unchanged"
        if any(comparison.not_checked for comparison in self.comparisons):
            return "not_checked"
        return "left_on_disk" if self.left_on_disk else "landed"


@final
@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of an edit."""

    root: Path
    """The project's directory."""
    files: tuple[FileReceipt, ...]
    """What the edit did to each file, and what the validators said of it."""
    undone_because: str | None = None
    """Why the edit did not land: a regression, a failed command or write, or an interruption."""
    impact: Impact | None = None
    """The findings that other files gained, if the edit changed a file and landed."""

    @property
    def landed(self) -> bool:
        return self.undone_because is None

    @property
    def ok(self) -> bool:
        """Tell whether the edit landed and no validator failed to answer. There may be findings."""
        return self.landed and all(file.state != "not_checked" for file in self.files)


class Interrupted(KeyboardInterrupt):
    """An interruption, after which the files were put back as the receipt says."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__()
        self.receipt = receipt
