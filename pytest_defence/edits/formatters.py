"""``[formatters.NAME]``: programs that tidy the edited files before they are validated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.command import CommandAdapter, replies_in, run_command
from pytest_defence.config.settings import Formatter, Settings
from pytest_defence.edits.journal import Journal
from pytest_defence.edits.receipt import Formatted
from pytest_defence.edits.subjects import Subject
from pytest_defence.edits.undo import keep
from pytest_defence.engine.batching import batches
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Finding, NoVerdict
from pytest_defence.payload import read_reply
from pytest_defence.system.files import read_version, write_version
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.workspace import Workspace


def run_formatters(
    workspace: Workspace, subjects: Sequence[Subject], journal: Journal
) -> Iterator[tuple[str, Formatted]]:
    """Run each in its config's order. Whatever a failing one wrote is taken back."""
    kept = (each for each in subjects if not workspace.main.config.exclude.matches(each.name))
    located = [each.at_home(workspace) for each in kept]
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
            for batch in batches(_as_tool(project.tree, formatter), files, jobs=1):
                yield from _format(formatter, batch, [prefix + f for f in batch.files], journal)


def _as_tool(tree: Tree, formatter: Formatter) -> Validator:
    """A formatter is found, batched and timed as a validator's ``cmd`` is."""
    name = formatter.name
    settings = Settings(name, cwd=formatter.cwd, env=formatter.env, timeout=formatter.timeout)
    return Validator(tree, settings, CommandAdapter(name, formatter.cmd))


def _format(
    formatter: Formatter, batch: Batch, names: Sequence[str], journal: Journal
) -> Iterator[tuple[str, Formatted]]:
    before = {name: read_version(journal.root / name) for name in names}
    journal.hand_over(names)
    failure = _failure(formatter, batch)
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


def _failure(formatter: Formatter, batch: Batch) -> str | None:
    try:
        done = run_command(formatter.cmd, batch)
    except (NotInstalled, ToolFault) as error:
        return tidy(str(error))
    if done.code:
        return tidy(f"it {done.describe()}".replace(f"{batch.root}/", ""))
    for verdict in (read_reply(each) for each in replies_in(done.stdout) if "ok" in each):
        if isinstance(verdict, NoVerdict):
            return tidy(verdict.reason)
        if isinstance(verdict, Finding):
            return tidy("; ".join(each.msg for each in verdict.diagnostics) or "it refused")
    return None
