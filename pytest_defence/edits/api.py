"""Offers the two guarded edits. Each returns a receipt, or refuses before it writes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from pytest_defence.edits.journal import Journal, claim
from pytest_defence.edits.operations import Operation, as_step
from pytest_defence.edits.receipt import FileReceipt, Receipt
from pytest_defence.edits.steps import Draft, Step
from pytest_defence.edits.subjects import Subject, capture, merged
from pytest_defence.edits.transaction import Abort, Transaction, commit_or_abort
from pytest_defence.errors import UsageError
from pytest_defence.system.files import Revision, Version, read_version
from pytest_defence.system.paths import realpath
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace


def apply_edits(
    operations: Iterable[Operation],
    *,
    cwd: str | os.PathLike[str] = ".",
    waiting: Callable[[str], object] = lambda name: None,
) -> Receipt:
    """Make the edits in order, validate them as a whole, and undo all if one file regressed.

    Paths are relative to ``cwd``, which also selects the project. ``waiting`` is called with the
    name of a file that another edit has claimed. Raises ``UsageError`` with nothing written.
    """
    directory = Path(realpath(cwd))
    workspace = Workspace.load(directory)
    steps = [(step, step.subjects(workspace.root, directory)) for step in map(as_step, operations)]
    subjects = merged(subject for _, step_subjects in steps for subject in step_subjects)
    names = [subject.name for subject in subjects]
    workspace = workspace.covering(names)
    with claim(workspace.root, names, waiting) as journal:
        old = {name: capture(workspace.root, name) for name in names}
        draft = _make_draft(workspace.root, steps, old)
        if not draft.changes:
            return Receipt(workspace.root, tuple(FileReceipt(name, "unchanged") for name in old))
        transaction = Transaction(
            workspace, journal, subjects, old, defer_slow=len(steps) > 1, moves=draft.moves or None
        )
        return transaction.run(partial(_write_planned, journal), draft.changes)


def guard_command(
    paths: Iterable[str | os.PathLike[str]],
    command: Sequence[str],
    *,
    cwd: str | os.PathLike[str] = ".",
    stdout: int | None = None,
    waiting: Callable[[str], object] = lambda name: None,
) -> Receipt:
    """Run ``command`` in ``cwd``, and undo what it did to ``paths`` if it fails or they regress.

    ``stdout`` is a descriptor for the command's output. The rest is as for ``apply_edits``.
    """
    from pytest_defence.system import foreground

    if isinstance(paths, str) or isinstance(command, str):
        raise UsageError("the paths and the command are each a list, not one string")
    directory = Path(realpath(cwd))
    workspace = Workspace.load(directory)
    root = workspace.root
    subjects = merged(Subject.locate(root, directory, os.fspath(path), "guard") for path in paths)
    names = [name for subject in subjects for name in subject.names]
    if not (names and command):
        raise UsageError("name the files and then the command: defence guard PATH... -- COMMAND")
    with claim(root, names, waiting) as journal:

        def edit() -> None:
            journal.hand_over(names)
            failure = foreground.run(
                command, directory, journal.variables, stdout, journal.tombstone
            )
            journal.take_back({name: read_version(root / name) for name in names})
            if failure:
                raise Abort(failure)

        old = {name: capture(root, name) for name in names}
        return Transaction(workspace.covering(names), journal, subjects, old).run(edit, {})


def _make_draft(
    root: Path, steps: Sequence[tuple[Step, list[Subject]]], old: Mapping[str, Version]
) -> Draft:
    draft = Draft(old)
    for number, (step, subjects) in enumerate(steps, 1):
        name = subjects[0].name
        try:
            if old[name].kind == "file" and not os.access(root / name, os.W_OK):
                raise UsageError(f"{flatten(step.path)}: the file is read-only")
            draft.take(step, subjects)
        except UsageError as error:
            prefix = f"operation {number}: " if len(steps) > 1 else ""
            raise UsageError(f"{prefix}{error}") from None
    return draft


def _write_planned(journal: Journal) -> None:
    revisions = {name: Revision(journal.old[name], new) for name, new in journal.written.items()}
    commit_or_abort(journal, revisions)
