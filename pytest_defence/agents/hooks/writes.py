"""An agent's use of a tool that writes, judged before it happens and reported on afterwards."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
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
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.system.files import ABSENT, Version, read_version
from pytest_defence.system.paths import realpath
from pytest_defence.text import flatten
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


class Share(NamedTuple):
    """The steps of a call that fall in one workspace, each with its files."""

    workspace: Workspace
    steps: list[tuple[Step, list[Subject]]]

    @property
    def subjects(self) -> list[Subject]:
        return merged(each for _, some in self.steps for each in some)

    def versions(self) -> dict[str, Version]:
        return {each.name: _read(self.workspace.root, each.name) for each in self.subjects}


def shares_of(call: Call, outside: list[str]) -> list[Share]:
    """Each file picks its project. ``outside`` gets those that have none."""
    projects = Projects(call.cwd)
    shares: dict[Workspace, Share] = {}
    for step in call.steps:
        homes = [projects.of(_place(call.cwd, path)) for path in step.paths]
        outside += (path for path, own in zip(step.paths, homes, strict=True) if not own)
        for workspace in dict.fromkeys(each for own in homes for each in own):
            part = step
            if workspace not in homes[-1]:  # The file moves to another project.
                part = Step("delete", step.path)
            elif workspace not in homes[0]:
                part = _arrival(step.paths[-1])
            share = shares.setdefault(workspace, Share(workspace, []))
            share.steps.append((part, part.subjects(workspace.root, call.cwd)))
    return list(shares.values())


def remember(call: Call, shares: Iterable[Share]) -> None:
    """Leave the old content for the hook that runs after the write, which cannot see it."""
    for each in shares:
        notes.leave(_key(call, each), {"old": notes.packed(each.versions())})


def before_write(share: Share) -> Receipt:
    """Check what is proposed, with the validators that could roll it back."""
    workspace, draft = share.workspace, Draft(share.versions())
    for step, subjects in share.steps:
        draft.take(step, subjects)
    proposed = Overlay(workspace.tree, draft.new)
    written = [each for each in share.subjects if draft.new[each.name] != ABSENT]
    plan = plan_for(workspace, proposed, written, lambda validator: validator.rolls_back)
    found = review(workspace, workspace.tree, plan, draft.moves)
    found = found.with_settings(draft.new, is_written=False)
    return Receipt(workspace.root, tuple(found.receipts(written, draft.old, draft.new)))


def after_write(call: Call, share: Share) -> Receipt | None:
    """Check the files as the agent left them, against what they held if that can be known.

    It is ``None`` if this write has been reported, as when two settings files name the hook.
    """
    workspace, subjects, new = share.workspace, share.subjects, share.versions()
    old = _recalled(call, share, new)
    if old is None:
        return None
    ends = [(some[0].name, some[-1].name) for step, some in share.steps if not step.rewrite]
    gone = {source for source, _ in ends}
    if missing := [name for name, each in new.items() if each == ABSENT and name not in gone]:
        raise UsageError(f"{flatten(missing[0])}: no such file")
    moves = {to: source for source, to in ends if to != source and source in old}
    before = Overlay(workspace.tree, dict.fromkeys(new, ABSENT) | old)
    written = [each for each in subjects if new[each.name] != ABSENT]
    plan = plan_for(workspace, workspace.tree, written)
    files = review(workspace, before, plan, moves).receipts(written, old, new)
    for at, subject in enumerate(written):
        project, own = subject.at_home(workspace)
        if project.config.advice:
            from pytest_defence.edits.advice import advise

            was = old.get(moves.get(subject.name, subject.name))
            advice = advise(project, own, was, new[subject.name].data)
            files[at] = replace(files[at], advice=tuple(advice))

    def is_hooked(validator: Validator) -> bool:
        return any(each.hooked(validator.settings.hooks_into) for each in subjects)

    known = [name for each in subjects if each.name in old for name in (each.name, *each.links)]
    impact = impact_between(workspace, before, workspace.tree, known, is_hooked) if known else None
    return Receipt(workspace.root, tuple(files), impact=impact)


def _place(cwd: Path, path: str) -> Path:
    try:
        return Path(realpath(cwd / path))
    except ValueError as error:
        raise UsageError(f"{flatten(path)} is not a possible file name: {error}") from None


def _arrival(path: str) -> Step:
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


def _key(call: Call, share: Share) -> str:
    return f"{call.identity} in {share.workspace.root}"


def _recalled(call: Call, share: Share, new: Mapping[str, Version]) -> dict[str, Version] | None:
    """What the files held before the write, as far as that is known."""
    note = notes.read(_key(call, share))
    if note.get("reported"):
        return None
    if note:
        notes.leave(_key(call, share), {"reported": True})
        return notes.unpacked(note["old"])
    originals = {name: call.original(each.data) for name, each in new.items()}
    return {name: each for name, each in originals.items() if each}
