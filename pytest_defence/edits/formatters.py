"""``[formatters.NAME]``: programs that tidy the edited files before they are validated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.fixing import FormatCommand
from pytest_defence.config.settings import Formatter
from pytest_defence.edits.journal import Journal
from pytest_defence.edits.receipt import Formatted
from pytest_defence.edits.subjects import Subject
from pytest_defence.edits.undo import keep
from pytest_defence.engine.batching import batches
from pytest_defence.engine.fixers import as_fixer
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.system.files import read_version, write_version
from pytest_defence.text import tidy
from pytest_defence.workspace import Workspace


def run_formatters(
    workspace: Workspace, subjects: Sequence[Subject], journal: Journal
) -> Iterator[tuple[str, Formatted]]:
    """Run each in its config's order. Whatever a failing one wrote is taken back."""
    kept = (each for each in subjects if not workspace.main.config.exclude.matches(each.name))
    homes = (each.at_home(workspace) for each in kept)
    located = [(home, each) for home, each in homes if each.name not in home.baselines]
    for prefix, project in workspace.projects.items():
        for formatter in project.config.formatters:
            files = [
                each.name
                for home, each in located
                if home is project and formatter.enabled and each.concerns(formatter)
                if not (
                    formatter.exclude.matches(each.name) or home.config.exclude.matches(each.name)
                )
            ]
            for batch in batches(as_fixer(project.tree, formatter), files, jobs=1):
                yield from _format(formatter, batch, [prefix + f for f in batch.files], journal)


def _format(
    formatter: Formatter, batch: Batch, names: Sequence[str], journal: Journal
) -> Iterator[tuple[str, Formatted]]:
    before = {name: read_version(journal.root / name) for name in names}
    journal.hand_over(names)
    failure = _failure(batch)
    after = {name: read_version(journal.root / name) for name in names}
    if any(
        after[n].kind != "file" or (before[n].data.strip() and not after[n].data) for n in after
    ):
        failure = failure or "it emptied or removed a file"
    for name, version in before.items():
        kept: tuple[Path, ...] = ()
        if failure and after[name] != version:
            kept = keep(journal.root / name, after[name], journal.token)
            write_version(journal.root / name, version, journal.token)
            after[name] = version
        yield name, Formatted(formatter.name, after[name] != version, failure, kept)
    journal.take_back(after)


def _failure(batch: Batch) -> str | None:
    assert isinstance(batch.adapter, FormatCommand)
    try:
        batch.adapter.rewrite(batch)
    except (NotInstalled, ToolFault) as error:
        return tidy(str(error))
    return None
