"""An agent's whole turn: what has changed since its prompt, by any means, and what that broke."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_defence.agents.hooks import notes
from pytest_defence.agents.hooks.call import Call
from pytest_defence.agents.hooks.snapshot import Snapshot
from pytest_defence.config.load import load_config
from pytest_defence.engine.compare import Change
from pytest_defence.engine.moves import find_moves
from pytest_defence.engine.request import Request
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.tree import Changes
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


class _Changed(Disk):
    """The disk, of which a plan takes only what these changes can affect."""

    def __init__(self, root: Path, changes: Changes) -> None:
        super().__init__(root)
        self._changes = changes

    def changed(self, since: str | None) -> Changes:
        return self._changes


def begin(call: Call) -> None:
    notes.leave(_sent_key(call), {})
    notes.leave(_snapshot_key(call), {})  # If this one cannot be taken, the last is no substitute.
    if root := _root(call.cwd):
        notes.leave(_snapshot_key(call), Snapshot.take(root).as_note())


def start_of(call: Call) -> Snapshot | None:
    """The snapshot from the turn's prompt, or else HEAD, or else nothing to compare with."""
    if note := notes.read(_snapshot_key(call)):
        return Snapshot.from_note(note)
    root = git.repository_root(call.cwd)
    return Snapshot(root, git.head(root)) if (root / ".git").exists() else None


def may_send_back(call: Call, was_sent_back: object) -> bool:
    """Once a turn. The agent says if it has been, and for one that does not we keep count too."""
    if notes.read(_sent_key(call)):
        if not notes.read(_snapshot_key(call)):  # No prompt will say that the next turn began.
            notes.leave(_sent_key(call), {})
        return False
    return not was_sent_back


def send_back(call: Call) -> bool:
    """Returns whether that could be noted."""
    return notes.leave(_sent_key(call), {"sent": True})


def judge(start: Snapshot) -> Iterator[tuple[Path, Change]]:
    """Each pair that the turn can have affected, with the root that its file is named from."""
    old = start.changes()
    homes = Workspace.governing(old, start.root)
    for workspace in dict.fromkeys(homes.values()):
        root = workspace.root
        theirs = {path for path, home in homes.items() if root in home.root.parents}
        changes = _compared(workspace, {p: each for p, each in old.items() if p not in theirs})
        yield from ((root, each) for each in changes)


def _compared(workspace: Workspace, old: Mapping[Path, Version]) -> list[Change]:
    root = workspace.root
    flipped = {str(path): each == ABSENT or not path.exists() for path, each in old.items()}
    now = _Changed(root, flipped)
    then = Overlay(workspace.tree, {str(path): each for path, each in old.items()})
    names = (path.relative_to(root).as_posix() for path in old if root in path.parents)
    after = workspace.run(workspace.plan(now, Request(root)))
    return workspace.compare(then, after, find_moves(then, now, names))


def _root(cwd: Path) -> Path | None:
    """The repository, or else the project. A home directory is too much to take for one."""
    root = git.repository_root(cwd)
    if (root / ".git").exists():
        return root
    root = load_config(cwd, Disk(cwd)).root
    return None if Path.home().is_relative_to(root) else root


def _snapshot_key(call: Call) -> str:
    return f"snapshot of {call.session}"


def _sent_key(call: Call) -> str:
    return f"sent back in {call.session}"
