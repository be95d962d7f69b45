"""Runs each ``[formatters.NAME]``, as a fixer, on the files of a guarded edit that it matches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_defence.edits.subjects import Subject
from pytest_defence.engine.execution.fixers import Outcome, take_turns
from pytest_defence.errors import UsageError
from pytest_defence.system.files import Revision
from pytest_defence.text import tidy
from pytest_defence.tree.sandbox import Sandboxes
from pytest_defence.workspace import Workspace


def format_in_turn(
    workspace: Workspace, subjects: Sequence[Subject]
) -> Iterator[tuple[str, dict[str, bytes | str | None]]]:
    """Yield each formatter's name, with each file's new content or why it has none.

    The caller writes that content before it asks for the next formatter's.
    """
    exclude = workspace.main.config.exclude
    located = [
        subject.in_project(workspace) for subject in subjects if not exclude.matches(subject.name)
    ]
    for prefix, project in workspace.projects.items():
        candidates = [
            subject
            for owner, subject in located
            if owner is project
            and subject.name not in project.baselines
            and not project.config.exclude.matches(subject.name)
        ]
        for formatter in project.formatters:
            settings = formatter.settings
            files = [
                subject.name
                for subject in candidates
                if subject.hooked(settings.hooks_into)
                and not settings.exclude.matches(subject.name)
                and formatter.match.filter(subject.names)
            ]
            if not files:
                continue
            outcomes: dict[str, Outcome]
            try:
                with Sandboxes() as sandboxes:
                    (outcomes,) = take_turns([(formatter, files)], sandboxes, unsafe=True)
            except UsageError as error:
                outcomes = dict.fromkeys(files, str(error))
            name = formatter.name.removeprefix("formatters.")
            yield name, {prefix + file: _content(outcomes[file]) for file in files}


def _content(outcome: Outcome) -> bytes | str | None:
    """Return a file's new bytes, or why the formatter failed, or ``None`` for no change."""
    if isinstance(outcome, str):
        return tidy(outcome)
    if not isinstance(outcome, Revision):
        return None
    old, new = outcome
    if new.kind != "file" or (old.data.strip() and not new.data):
        return "it emptied or removed a file"
    return None if new.data == old.data else new.data
