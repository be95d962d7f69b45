"""Judges an agent's whole turn: what changed since its prompt, by any means, and what broke."""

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
    """Return the snapshot from the turn's prompt, or else one of HEAD, or else ``None``."""
    if note := notes.read(_snapshot_key(call)):
        return Snapshot.from_note(note)
    root = git.repository_root(call.cwd)
    return Snapshot(root, call.cwd, git.head(root)) if (root / ".git").exists() else None


def may_send_back(call: Call, was_sent_back: object, findings: str) -> bool:
    """Tell whether the agent may be sent back to work, which happens once in a turn.

    Most agents say whether they have been sent back, and we keep a note of it as well.
    """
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
    """The new findings and missing verdicts, each with the root that its paths start from."""
    uncompared: list[Path]
    """The untouched files that have findings now and had no verdict before."""
    errors: list[str]


def judge(start: Snapshot, cwd: Path) -> Outcome:
    """Judge a turn by the projects of the changed files and of the agent's working directories."""
    old, outcome = start.changes(), Outcome({}, [], [])
    projects = Projects(start.root)
    if not old:
        return outcome
    governed: dict[Workspace, set[Path]] = {}
    for path in (*old, start.cwd / "*", cwd / "*"):
        try:
            for workspace in projects.of(path):
                governed.setdefault(workspace, set()).add(path)
        except UsageError as error:
            outcome.errors.append(str(error))
    for workspace, paths in governed.items():
        reads_others = workspace.main.config.source
        relevant = {path: version for path, version in old.items() if reads_others or path in paths}
        for change in _compared(workspace, relevant):
            path = workspace.root / change.after.pair.path
            if change.regressed and change.before is None and path not in old:
                outcome.uncompared.append(path)
            elif change.regressed or change.not_checked:
                outcome.broken.setdefault(path, []).append((workspace.root, change))
    return outcome


def _compared(workspace: Workspace, old: Mapping[Path, Version]) -> Sequence[Change]:
    root = workspace.root
    is_added_or_removed = {
        slashed(path): version == ABSENT or not path.exists() for path, version in old.items()
    }
    after = Disk(root)
    before = Overlay(workspace.tree, {slashed(path): version for path, version in old.items()})
    names = (path.relative_to(root).as_posix() for path in old if root in path.parents)
    plan = workspace.plan(after, Request(root, changes=Changes(is_added_or_removed)))
    return review(workspace, before, plan, find_moves(before, after, names)).changes


def _root(cwd: Path) -> Path | None:
    """Return the repository's root, or else the project's. A home directory is too big for one."""
    root = git.repository_root(cwd)
    if (root / ".git").exists():
        return root
    root = load_config(cwd, Disk(cwd)).root
    return None if Path.home().is_relative_to(root) else root


def _snapshot_key(call: Call) -> str:
    return f"snapshot of {call.session}"


def _sent_key(call: Call) -> str:
    return f"sent back in {call.session}"
