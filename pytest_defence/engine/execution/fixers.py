"""One fixer's turn: some files go to it in a sandbox, and what it makes of them comes back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.command import CommandAdapter
from pytest_defence.engine.execution.attempt import check_batch, contained
from pytest_defence.engine.execution.batching import batches
from pytest_defence.engine.execution.isolation import isolated
from pytest_defence.engine.execution.workers import in_parallel
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, NoVerdict, Patch, Skipped, Verdict
from pytest_defence.system.files import Revision
from pytest_defence.system.process import Cancellation, cpu_count
from pytest_defence.tree.sandbox import MOST_WRITERS, Sandboxes

Outcome: TypeAlias = Patch | Revision | str | None
"""An adapter's patch, all that a command did to the file, why the fixer failed, or no change."""


def take_turns(
    turns: Sequence[tuple[Validator, Sequence[str]]],
    sandboxes: Sandboxes,
    cancelled: Cancellation | None = None,
    *,
    unsafe: bool = False,
) -> list[dict[str, Outcome]]:
    """Return what each fixer makes of its files, as its own tree has them. Nothing is written.

    One that generates other files has outcomes for those too.
    """
    stop, cores = Cancellation(parent=cancelled), min(cpu_count(), MOST_WRITERS)
    work = [
        (turn, fixer, replace(batch, cancelled=stop))
        for turn, (validator, files) in enumerate(turns)
        for fixer in [as_fixer(validator)]
        for batch in batches(fixer, files, cores)
    ]
    made = in_parallel([partial(_fix, f, b, sandboxes, unsafe) for _, f, b in work], cores, stop)
    outcomes: list[dict[str, Outcome]] = [{} for _ in turns]
    for (turn, _, _), part in zip(work, made, strict=True):
        outcomes[turn] |= part
    return outcomes


def as_fixer(validator: Validator) -> Validator:
    """Return the validator with its ``fix`` command, if it has one, in place of its adapter."""
    if (command := validator.settings.fix) is None:
        return validator
    adapter = CommandAdapter(validator.name, command, rewrites=True)
    adapter.keeps_to_its_files = command.per_file or command.takes_many
    settings = validator.settings._replace(cmd=command, args=(), resolve=None)
    return replace(validator, settings=settings, adapter=adapter)


def generates(validator: Validator) -> bool:
    """Whether its fix may take in any file of the project."""
    adapter = as_fixer(validator).adapter
    return isinstance(adapter, CommandAdapter) and adapter.generates


def _fix(fixer: Validator, batch: Batch, sandboxes: Sandboxes, unsafe: bool) -> dict[str, Outcome]:
    try:
        return isolated(fixer, batch, sandboxes, lambda inside, _: _outcomes(fixer, inside, unsafe))
    except ToolFault as fault:
        return dict.fromkeys(batch.files, str(fault))


def _outcomes(fixer: Validator, batch: Batch, unsafe: bool) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = dict.fromkeys(batch.files)

    def fix(part: Batch) -> dict[str, Verdict]:
        if isinstance(part.adapter, CommandAdapter):
            outcomes.update(part.adapter.revisions(part, unsafe=unsafe))
        else:
            patches = part.adapter.fix(part, unsafe=unsafe)
            outcomes.update({file: Patch(*patches[file]) for file in patches if part.has(file)})
        return dict.fromkeys(part.files, Clean())

    # As for a check, a batch that fails is halved to find the file that is to blame.
    verdicts = check_batch(lambda part: contained(fix, part), fixer, batch)
    return outcomes | {
        file: batch.tree.at_home(verdict.reason)
        for file, verdict in verdicts.items()
        if isinstance(verdict, NoVerdict | Skipped)
    }
