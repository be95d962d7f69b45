"""Judges an agent's whole turn: what changed since its prompt, by any means, and what broke."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from pytest_defence.agents.hooks import notes, weakening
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
from pytest_defence.model import Skipped
from pytest_defence.project import Project
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.system.paths import relpath, slashed
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace

Findings: TypeAlias = dict[Path, list[tuple[Path, Change]]]
"""Each file's changes, each with the root that its paths start from."""


def begin(call: Call) -> list[Path]:
    """Take a turn's snapshot, unless the last turn was cut short and has changes left to judge.

    Returns the files of those changes, which then count as this turn's.
    """
    has_ended = notes.read(_ended_key(call))
    notes.leave(_ended_key(call), {})
    notes.leave(_sent_key(call), {})
    if not has_ended and (note := notes.read(_snapshot_key(call))):
        last = Snapshot.from_note(note)
        if last.root == _root(call.cwd) and (unjudged := last.changes()):
            return sorted(unjudged)
    notes.leave(_snapshot_key(call), {})  # If this one cannot be taken, the last is no substitute.
    if root := _root(call.cwd):
        notes.leave(_snapshot_key(call), Snapshot.take(root, call.cwd).as_note())
    return []


def end(call: Call) -> None:
    """Note that the turn has been judged and is over. An interrupted one never comes here."""
    notes.leave(_ended_key(call), {"ended": True})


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


@dataclass
class Outcome:
    """What a turn leaves. Files are given by their absolute paths."""

    broken: Findings = field(default_factory=dict)
    """The new findings and missing verdicts."""
    hidden: Findings = field(default_factory=dict)
    """The other new findings, which only the settings that the turn started with report."""
    uncompared: list[Path] = field(default_factory=list)
    """The untouched files that have findings now and had no verdict before."""
    unavailable: dict[str, str] = field(default_factory=dict)
    """The validators whose tools could not be run, each with the reason."""
    weakened: list[str] = field(default_factory=list)
    settings: set[Path] = field(default_factory=set)
    """The changed files that set up the checks."""
    errors: list[str] = field(default_factory=list)


def judge(start: Snapshot, cwd: Path) -> Outcome:
    """Judge a turn by the projects of the changed files and of the agent's working directories.

    If it has changed their settings, it is also judged by those that it started with.
    """
    old, outcome = start.changes(), Outcome(weakened=start.new_switches())
    if not old:
        return outcome
    now = Disk(start.root)
    before = _with_versions(now, old)
    places = (*old, start.cwd / "*", cwd / "*")
    current, outcome.errors = _workspaces(Projects(start.root), places, old)
    for workspace, relevant in current.items():
        for change in _compared(workspace, before, now, relevant):
            path, verdict = workspace.root / change.after.pair.path, change.after.verdict
            if change.regressed and change.before is None and path not in old:
                outcome.uncompared.append(path)
            elif change.regressed or change.not_checked:
                outcome.broken.setdefault(path, []).append((workspace.root, change))
            elif isinstance(verdict, Skipped) and verdict.unavailable:
                outcome.unavailable.setdefault(change.validator, verdict.reason)
    # Settings that did not load at the start checked nothing, so the turn cannot weaken them.
    starting, _ = _workspaces(Projects(start.root, before), places, old)
    _find_weakenings(outcome, starting, current, old, before)
    if outcome.settings:
        restored = _with_versions(now, {path: old[path] for path in outcome.settings})
        for workspace, relevant in starting.items():
            work = {path: relevant[path] for path in relevant.keys() - outcome.settings}
            for change in _compared(workspace, before, restored, work):
                _add_if_hidden(outcome, workspace.root, change)
    return outcome


def _workspaces(
    projects: Projects, places: Iterable[Path], old: Mapping[Path, Version]
) -> tuple[dict[Workspace, dict[Path, Version]], list[str]]:
    """Return the places' workspaces, each with the changes that concern it, and any errors."""
    found: dict[Workspace, dict[Path, Version]] = {}
    errors = []
    for path in places:
        try:
            for workspace in projects.of(path):
                if workspace not in found:  # A configured tool may read any file.
                    found[workspace] = dict(old) if workspace.main.config.source else {}
                if path in old:
                    found[workspace][path] = old[path]
        except UsageError as error:
            errors.append(str(error))
    return found, errors


def _find_weakenings(
    outcome: Outcome,
    starting: Iterable[Workspace],
    current: Iterable[Workspace],
    changed: Collection[Path],
    before: Tree,
) -> None:
    now = Disk(before.root)
    old_projects, new_projects = _by_root(starting), _by_root(current)
    for projects, other in ((old_projects, now), (new_projects, before)):
        for project in projects.values():
            outcome.settings |= weakening.changed_settings(project, changed, other)
    for root, old in old_projects.items():
        sentences = list(weakening.of_comments(old, changed, now))
        if new := new_projects.get(root):
            sentences += weakening.of_project(old, new)
            for narrowing in weakening.new_narrowings(old, new, changed, outcome.settings):
                sentences.append(narrowing.message)
                if narrowing.file and root / narrowing.file in changed:
                    outcome.settings.add(root / narrowing.file)
        prefix = "" if root == now.root else f"in {relpath(root, now.root)}, "
        outcome.weakened += (prefix + sentence for sentence in sentences)
    outcome.weakened += weakening.of_repository(before, now, changed)
    outcome.settings |= weakening.changed_hook_files(before, changed)


def _by_root(workspaces: Iterable[Workspace]) -> dict[Path, Project]:
    return {
        project.root: project for workspace in workspaces for project in workspace.projects.values()
    }


def _add_if_hidden(outcome: Outcome, root: Path, change: Change) -> None:
    """Keep what the starting settings find, unless the present ones have found it too."""
    is_about_settings = change.by and change.by.bookkeeping and change.validator != "suppressions"
    if is_about_settings or not change.regressed:
        return
    path = root / change.after.pair.path
    reported = [other for _, other in outcome.broken.get(path, ())]
    known = {(found.line, found.code, found.msg) for other in reported for found in other.new}
    new = tuple(found for found in change.new if (found.line, found.code, found.msg) not in known)
    if (new or not reported) and path not in outcome.uncompared:
        outcome.hidden.setdefault(path, []).append((root, replace(change, new=new)))


def _compared(
    workspace: Workspace, before: Tree, after: Tree, old: Mapping[Path, Version]
) -> Sequence[Change]:
    """Compare two trees in all that some changed files, given with their old versions, affect."""
    if not old:
        return []
    root = workspace.root
    is_added_or_removed = {
        slashed(path): version == ABSENT or not path.exists() for path, version in old.items()
    }
    before, after = before.at(root), after.at(root)
    names = (path.relative_to(root).as_posix() for path in old if root in path.parents)
    plan = workspace.plan(after, Request(root, changes=Changes(is_added_or_removed)))
    return review(workspace, before, plan, find_moves(before, after, names)).changes


def _with_versions(disk: Disk, versions: Mapping[Path, Version]) -> Overlay:
    return Overlay(disk, {slashed(path): version for path, version in versions.items()})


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


def _ended_key(call: Call) -> str:
    return f"end of a turn in {call.session}"
