"""An agent's whole turn: what has changed since its prompt, by any means, and what that broke."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_defence.agents.hooks import notes
from pytest_defence.agents.hooks.call import Call
from pytest_defence.agents.hooks.projects import Projects
from pytest_defence.agents.hooks.snapshot import Snapshot
from pytest_defence.config.load import load_config
from pytest_defence.edits.review import review
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.comparison.compare import Change
from pytest_defence.engine.comparison.moves import find_moves
from pytest_defence.engine.request import Request
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.system.paths import slashed
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


def begin(call: Call) -> None:
    notes.leave(_sent_key(call), {})
    notes.leave(_snapshot_key(call), {})  # If this one cannot be taken, the last is no substitute.
    if root := _root(call.cwd):
        notes.leave(_snapshot_key(call), Snapshot.take(root, call.cwd).as_note())


def start_of(call: Call) -> Snapshot | None:
    """The snapshot from the turn's prompt, or else HEAD, or else nothing to compare with."""
    if note := notes.read(_snapshot_key(call)):
        return Snapshot.from_note(note)
    root = git.repository_root(call.cwd)
    return Snapshot(root, call.cwd, git.head(root)) if (root / ".git").exists() else None


def may_send_back(call: Call, was_sent_back: object, findings: str) -> bool:
    """Once a turn. Most agents say if they have been, and we keep count as well."""
    if was_sent_back:
        return False
    if sent := notes.read(_sent_key(call)):
        # With no hook at the prompt, only the agent's word and other findings show a new turn.
        is_unprompted = was_sent_back is False and not notes.read(_snapshot_key(call))
        if not is_unprompted or sent["findings"] == findings:
            return False
    return notes.leave(_sent_key(call), {"findings": findings}) or was_sent_back is False


class Outcome(NamedTuple):
    """What a turn leaves, by each file's absolute path."""

    broken: dict[Path, list[tuple[Path, Change]]]
    """New findings and missing verdicts, each with the root from which it names files."""
    uncompared: list[Path]
    """Files that it did not touch, which have findings and had no verdict before."""
    errors: list[str]


def judge(start: Snapshot, cwd: Path) -> Outcome:
    """By the projects of the changed files, and by those in which the agent has stood."""
    old, outcome = start.changes(), Outcome({}, [], [])
    projects = Projects(start.root)
    homes: dict[Workspace, set[Path]] = {}
    for path in (*old, start.cwd / "*", cwd / "*") if old else ():
        try:
            for workspace in projects.of(path):
                homes.setdefault(workspace, set()).add(path)
        except UsageError as error:
            outcome.errors.append(str(error))
    for workspace, own in homes.items():
        root, reads_others = workspace.root, workspace.main.config.source
        for each in _compared(
            workspace, {p: v for p, v in old.items() if reads_others or p in own}
        ):
            path = root / each.after.pair.path
            if each.regressed and each.before is None and path not in old:
                outcome.uncompared.append(path)
            elif each.regressed or each.not_checked:
                outcome.broken.setdefault(path, []).append((root, each))
    return outcome


def _compared(workspace: Workspace, old: Mapping[Path, Version]) -> Sequence[Change]:
    root = workspace.root
    flipped = {slashed(path): each == ABSENT or not path.exists() for path, each in old.items()}
    now = Disk(root)
    then = Overlay(workspace.tree, {slashed(path): each for path, each in old.items()})
    names = (path.relative_to(root).as_posix() for path in old if root in path.parents)
    plan = workspace.plan(now, Request(root, changes=Changes(flipped)))
    return review(workspace, then, plan, find_moves(then, now, names)).changes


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
