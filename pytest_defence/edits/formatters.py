"""Which files of a guarded edit go to each ``[formatters.NAME]``, which runs as any fixer does."""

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
    kept = (
        subject for subject in subjects if not workspace.main.config.exclude.matches(subject.name)
    )
    located = [subject.at_home(workspace) for subject in kept]
    for prefix, project in workspace.projects.items():
        own = [
            subject
            for home, subject in located
            if home is project and subject.name not in project.baselines
            if not project.config.exclude.matches(subject.name)
        ]
        for formatter in project.formatters:
            settings = formatter.settings
            files = [
                subject.name
                for subject in own
                if subject.hooked(settings.hooks_into)
                and not settings.exclude.matches(subject.name)
                if formatter.match.filter([subject.name, *subject.links])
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
    if not isinstance(outcome, Revision):
        return tidy(outcome) if isinstance(outcome, str) else None
    old, new = outcome
    if new.kind != "file" or (old.data.strip() and not new.data):
        return "it emptied or removed a file"
    return None if new.data == old.data else new.data
