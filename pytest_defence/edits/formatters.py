"""``[formatters.NAME]``: programs that tidy the edited files before they are validated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.command import CommandAdapter, replies_in, run_command
from pytest_defence.config.settings import Config, Formatter, Settings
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
from pytest_defence.tree.disk import Disk


def run_formatters(
    config: Config, subjects: Sequence[Subject], journal: Journal
) -> Iterator[tuple[str, Formatted]]:
    """Run each in the config's order. Whatever a failing one wrote is taken back."""
    for formatter in config.formatters:
        files = [
            each.name
            for each in subjects
            if formatter.enabled and each.concerns(formatter)
            if not (formatter.exclude.matches(each.name) or config.exclude.matches(each.name))
        ]
        for batch in batches(_as_tool(config.root, formatter), files, jobs=1):
            yield from _format(formatter, batch, journal)


def _as_tool(root: Path, formatter: Formatter) -> Validator:
    """A formatter is found, batched and timed as a validator's ``cmd`` is."""
    name = formatter.name
    settings = Settings(name, cwd=formatter.cwd, env=formatter.env, timeout=formatter.timeout)
    return Validator(Disk(root), settings, CommandAdapter(name, formatter.cmd))


def _format(
    formatter: Formatter, batch: Batch, journal: Journal
) -> Iterator[tuple[str, Formatted]]:
    before = {name: read_version(batch.root / name) for name in batch.files}
    journal.hand_over(batch.files)
    failure = _failure(formatter, batch)
    after = {name: read_version(batch.root / name) for name in batch.files}
    if any(
        after[n].kind != "file" or (before[n].data.strip() and not after[n].data) for n in after
    ):
        failure = failure or "it emptied or removed a file"
    for name, version in before.items():
        kept: tuple[Path, ...] = ()
        if failure and after[name] != version:
            kept = keep(batch.root / name, after[name], journal.token)
            write_version(batch.root / name, version, journal.token)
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
