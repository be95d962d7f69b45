"""One fixer's turn: copies of some files go to it in batches, and patches come back."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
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
) -> Iterator[dict[str, Outcome]]:
    """What each fixer makes of its files, as its own tree has them. Nothing there is written.

    One that generates other files has outcomes for those too.
    """
    stop, cores = Cancellation(parent=cancelled), cpu_count()
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(cores) as pool:
        try:
            started = []
            for validator, files in turns:
                fixer = with_fix_command(validator)
                scratch = stack.enter_context(Scratch(fixer.tree, fixer.needs(files)))
                work = (replace(each, cancelled=stop) for each in batches(fixer, files, cores))
                started.append([pool.submit(_fix, fixer, batch, scratch, unsafe) for batch in work])
            for jobs in started:
                yield {file: outcome for job in jobs for file, outcome in job.result().items()}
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
