"""Judges an agent's write before it happens, and reports on it afterwards."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pytest_defence.agents.hooks import notes
from pytest_defence.agents.hooks.call import Call
from pytest_defence.agents.hooks.projects import Projects
from pytest_defence.edits.impact import impact_between
from pytest_defence.edits.receipt import Receipt
from pytest_defence.edits.review import review
from pytest_defence.edits.steps import Draft, Step
from pytest_defence.edits.subjects import Subject, merged, plan_for
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict, Pair, Result
from pytest_defence.system.files import ABSENT, Version, read_version
from pytest_defence.system.paths import realpath
from pytest_defence.system.process import Cancellation
from pytest_defence.text import flatten
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


class Share(NamedTuple):
    """The steps of a call that fall in one workspace, each with its files."""

    workspace: Workspace
    steps: list[tuple[Step, list[Subject]]]

    @property
    def subjects(self) -> list[Subject]:
        return merged(subject for _, subjects in self.steps for subject in subjects)

    def versions(self) -> dict[str, Version]:
        return {subject.name: _read(self.workspace.root, subject.name) for subject in self.subjects}


@dataclass(frozen=True, eq=False, repr=False)
class _Remembering(Workspace):
    """A workspace that asks a tool about a pair only once for each version of the files."""

    answers: dict[object, dict[Pair, Result]] = field(default_factory=dict)

    def execute(
        self, plan: Plan, cancelled: Cancellation | None = None, cores: int | None = None
    ) -> Generator[Result, None, None]:
        answers = self.answers.setdefault(frozenset(plan.tree.changes.items()), {})
        yield from [answers[pair] for pair in plan.pairs if pair in answers]
        rest = plan.only(pair for pair in plan.pairs if pair not in answers)
        # Cached, they also serve the end of the turn and the commit.
        rest = rest._replace(request=rest.request._replace(no_cache=False))
        for result in Workspace.execute(self, rest, cancelled, cores):
            if not isinstance(result.verdict, NoVerdict):  # Another file may have been at fault.
                answers[result.pair] = result
            yield result


def shares_of(call: Call) -> tuple[list[Share], list[str]]:
    """Split a call's steps by workspace, and also return the paths that are in none."""
    projects = Projects(call.cwd)
    shares: dict[Workspace, Share] = {}
    outside: list[str] = []
    for step in call.steps:
        homes = [projects.of(_real_path(call.cwd, path)) for path in step.paths]
        outside += (path for path, home in zip(step.paths, homes, strict=True) if not home)
        for workspace in dict.fromkeys(chain.from_iterable(homes)):
            part = step
            if workspace not in homes[-1]:  # The file moves to another project.
                part = Step("delete", step.path)
            elif workspace not in homes[0]:
                part = _arrival(step.paths[-1])
            share = shares.setdefault(workspace, Share(workspace, []))
            share.steps.append((part, part.subjects(workspace.root, call.cwd)))
    return list(shares.values()), outside


def remember(call: Call, shares: Iterable[Share]) -> None:
    """Leave the old content for the hook that runs after the write, which cannot see it."""
    for share in shares:
        notes.leave(_note_key(call, share), {"old": notes.packed(share.versions())})


def before_write(share: Share) -> Receipt:
    """Check what is proposed, with the validators that could roll it back."""
    workspace, draft = share.workspace, Draft(share.versions())
    for step, subjects in share.steps:
        draft.take(step, subjects)
    proposed = Overlay(workspace.tree, draft.new)
    written = [subject for subject in share.subjects if draft.new[subject.name] != ABSENT]
    plan = plan_for(workspace, proposed, written, lambda validator: validator.rolls_back)
    reviewed = review(workspace, workspace.tree, plan, draft.moves)
    reviewed = reviewed.with_settings(draft.new, is_written=False)
    return Receipt(workspace.root, tuple(reviewed.receipts(written, draft.old, draft.new)))


def after_write(call: Call, share: Share) -> Receipt | None:
    """Check the files as the agent left them, against what they held if that can be known.

    Returns ``None`` if this write has been reported, as when two settings files name the hook.
    """
    subjects, new = share.subjects, share.versions()
    workspace = _Remembering(share.workspace.projects)
    old = _old_versions(call, share, new)
    if old is None:
        return None
    # The source and the destination of each move. For a deletion they are the same.
    ends = [(files[0].name, files[-1].name) for step, files in share.steps if not step.rewrite]
    gone = {source for source, _ in ends}
    for name, version in new.items():
        if version == ABSENT and name not in gone:
            raise UsageError(f"{flatten(name)}: no such file")
    moves = {to: source for source, to in ends if to != source and source in old}
    before = Overlay(workspace.tree, dict.fromkeys(new, ABSENT) | old)

    def is_hooked(validator: Validator) -> bool:
        return any(subject.hooked(validator.settings.hooks_into) for subject in subjects)

    # The whole programs go first, since their runs answer for the edited files too.
    known = [name for subject in subjects if subject.name in old for name in subject.names]
    impact = impact_between(workspace, before, workspace.tree, known, is_hooked) if known else None
    written = [subject for subject in subjects if new[subject.name] != ABSENT]
    plan = plan_for(workspace, workspace.tree, written)
    files = review(workspace, before, plan, moves).receipts(written, old, new)
    for index, subject in enumerate(written):
        project, local = subject.in_project(workspace)
        if project.config.advice:
            from pytest_defence.edits.advice import advise

            previous = old.get(moves.get(subject.name, subject.name))
            advice = advise(project, local, previous, new[subject.name].data)
            files[index] = replace(files[index], advice=tuple(advice))
    return Receipt(workspace.root, tuple(files), impact=impact)


def _real_path(cwd: Path, path: str) -> Path:
    try:
        return Path(realpath(cwd / path))
    except ValueError as error:
        raise UsageError(f"{flatten(path)} is not a possible file name: {error}") from None


def _arrival(path: str) -> Step:
    """Return the step for a file that moves in from another project, with unknown content."""

    def unknown(name: str, data: bytes | None) -> bytes:
        raise UsageError("it comes from another project")

    return Step("move", path, unknown)


def _read(root: Path, name: str) -> Version:
    try:
        version = read_version(root / name)
    except OSError as error:
        raise UsageError(f"{flatten(name)} cannot be read: {error.strerror}") from None
    if version.kind == "other":
        raise UsageError(f"{flatten(name)} is not a regular file")
    return version


def _note_key(call: Call, share: Share) -> str:
    return f"{call.identity} in {share.workspace.root}"


def _old_versions(
    call: Call, share: Share, new: Mapping[str, Version]
) -> dict[str, Version] | None:
    """Return what the files held before the write, or ``None`` if it has been reported."""
    note = notes.read(_note_key(call, share))
    if note.get("reported"):
        return None
    if note:
        notes.leave(_note_key(call, share), {"reported": True})
        return notes.unpacked(note["old"])
    originals = {name: call.original(version.data) for name, version in new.items()}
    return {name: version for name, version in originals.items() if version}
