"""``resolve``: checking another file, such as a module's test, in a file's place."""

from __future__ import annotations

import os
from dataclasses import replace

from pytest_defence.adapters.batch import Batch
from pytest_defence.adapters.command import run_command
from pytest_defence.config.commands import Command
from pytest_defence.engine.attempt import reason
from pytest_defence.engine.isolate import Attempt
from pytest_defence.errors import NotInstalled, ToolFault, ToolTimeout
from pytest_defence.model import Clean, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.text import split_lines


def check_resolved(
    command: Command, batch: Batch, check: Attempt
) -> tuple[str | None, dict[str, Verdict]]:
    """The file that was checked in place of the batch's only one, and the verdict."""
    target = _resolve(command, batch)
    if not isinstance(target, str):
        return None, {batch.files[0]: target}
    return target, {batch.files[0]: _about(target, check(batch.only([target]))[target])}


def _resolve(command: Command, batch: Batch) -> str | Skipped | NoVerdict:
    """The file to check for a batch of one. The command's exit code means nothing here."""
    (file,) = batch.files
    try:
        lines = split_lines(run_command(command, batch).stdout.strip())
    except NotInstalled as absence:
        return Skipped(reason(f"resolve: {absence}", batch, file), unavailable=True)
    except ToolFault as fault:
        return NoVerdict(reason(f"resolve: {fault}", batch, file), isinstance(fault, ToolTimeout))
    if not lines:
        return Skipped("resolve printed nothing, so there is no file to check")
    target = batch.find(lines[-1])
    if target is None or not os.access(batch.path(target), os.R_OK):
        return NoVerdict(reason(f"resolve printed {lines[-1]!r}, not a readable file", batch, file))
    return target


def _about(target: str, verdict: Verdict) -> Verdict:
    """The verdict, with its diagnostics naming the file that their lines belong to."""
    if not isinstance(verdict, Clean | Finding):
        return verdict
    said = tuple(replace(each, file=each.file or target) for each in verdict.diagnostics)
    return replace(verdict, diagnostics=said)
