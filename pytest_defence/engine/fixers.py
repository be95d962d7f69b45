"""One fixer's turn: copies of some files go to it in batches, and patches come back."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeAlias

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.fixing import FixCommand, FormatCommand
from pytest_defence.config.settings import Formatter, Settings
from pytest_defence.engine.attempt import check_batch, contained
from pytest_defence.engine.batching import batches
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Clean, NoVerdict, Patch, Skipped, Verdict
from pytest_defence.system.process import Cancellation, cpu_count
from pytest_defence.tree import Tree
from pytest_defence.tree.scratch import Scratch

Outcome: TypeAlias = Patch | str | None
"""A patch, why the fixer failed, or nothing if it had no change to make."""


def as_fixer(tree: Tree, formatter: Formatter) -> Validator:
    """A formatter is matched, found, batched and timed as a validator's ``cmd`` is."""
    keys = ("cmd", "cwd", "env", "timeout", "match", "exclude")
    settings = Settings(formatter.name, **{key: getattr(formatter, key) for key in keys})
    return Validator(tree, settings, FormatCommand(formatter.name, formatter.cmd))


def take_turns(
    turns: Sequence[tuple[Validator, Sequence[str]]], cancelled: Cancellation, *, unsafe: bool
) -> list[dict[str, Outcome]]:
    """What each fixer makes of its files, as its own tree has them. Nothing there is written.

    One that generates other files has outcomes for those too. One that is brief, or uses every
    core, goes alone, since then it can have the mirror that the one before it had.
    """
    fixers = {with_fix_command(validator): files for validator, files in turns}
    alone = [each for each in fixers if each.adapter.parallel or each.adapter.in_process]
    outcomes: dict[Validator, dict[str, Outcome]] = {}
    for wave in (*([each] for each in alone), [each for each in fixers if each not in alone]):
        outcomes |= _side_by_side({each: fixers[each] for each in wave}, cancelled, unsafe)
    return [outcomes[each] for each in fixers]


def _side_by_side(
    turns: Mapping[Validator, Sequence[str]], cancelled: Cancellation, unsafe: bool
) -> dict[Validator, dict[str, Outcome]]:
    stop, cores = Cancellation(parent=cancelled), cpu_count()
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(cores) as pool:
        try:
            started = {}
            for fixer, files in turns.items():
                scratch = stack.enter_context(Scratch(fixer.tree, fixer.needs(files), plants=False))
                work = (replace(each, cancelled=stop) for each in batches(fixer, files, cores))
                started[fixer] = [pool.submit(_fix, fixer, each, scratch, unsafe) for each in work]
            return {
                fixer: {file: outcome for job in jobs for file, outcome in job.result().items()}
                for fixer, jobs in started.items()
            }
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def with_fix_command(validator: Validator) -> Validator:
    if (command := validator.settings.fix) is None:
        return validator
    settings = replace(validator.settings, cmd=command, resolve=None)
    return replace(validator, settings=settings, adapter=FixCommand(validator.name, command))


def _fix(fixer: Validator, batch: Batch, scratch: Scratch, unsafe: bool) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = dict.fromkeys(batch.files)
    generates = fixer.adapter.generates

    def fix(some: Batch) -> dict[str, Verdict]:
        made = some.adapter.fix(some, unsafe=unsafe)
        outcomes.update({file: Patch(*made[file]) for file in made if generates or some.has(file)})
        return dict.fromkeys(some.files, Clean())

    with scratch.lent(batch.files, watched=generates) as copies:
        # As for a check, a batch that fails is halved to find the file that is to blame.
        verdicts = check_batch(lambda some: contained(fix, some), fixer, batch.on(copies))
    return outcomes | {
        file: copies.at_home(each.reason)
        for file, each in verdicts.items()
        if isinstance(each, NoVerdict | Skipped)
    }
