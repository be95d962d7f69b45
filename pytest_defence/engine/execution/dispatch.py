"""Turns the files that the cache cannot answer for into jobs, and gathers their results.

Each batch runs on one of the ``workers``, as a tool or in a helper process. Only a little
in-process work stays on the calling thread: it is done before a helper could have started.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from pytest_defence.adapters.base import Batch
from pytest_defence.config.commands import Command
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.execution.attempt import Attempt, attempt, reason
from pytest_defence.engine.execution.batching import batches
from pytest_defence.engine.execution.checker import Checker
from pytest_defence.engine.execution.shares import INLINE_BYTES, Share
from pytest_defence.engine.execution.workers import Workers
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import Cancelled, NotInstalled, ToolFault, ToolTimeout, UsageError
from pytest_defence.model import Clean, Finding, NoVerdict, Pair, Result, Skipped, Verdict
from pytest_defence.system import observing
from pytest_defence.system.paths import relpath
from pytest_defence.system.process import Cancellation
from pytest_defence.text import split_lines
from pytest_defence.tree.sandbox import MOST_WRITERS, Sandboxes

_INLINE_FILE_BYTES = 300_000
"""A smaller file cannot overflow a parser's stack."""
_RUNS_PER_SANDBOX = 32

_Done = tuple[Share, list[Result]]
_Job = Callable[[Attempt], _Done]


class Dispatcher(contextlib.ExitStack):
    """Runs the checks of some shares. Closing it sets ``stop``, and ends every tool."""

    def __init__(
        self, shares: Sequence[Share], sandboxes: Sandboxes, cores: int, stop: Cancellation
    ) -> None:
        super().__init__()
        self._sandboxes, self._cores, self._stop = sandboxes, cores, stop
        self.workers = self.enter_context(Workers[_Done](cores, stop))
        adapters = (share.validator.adapter for share in shares)
        self._is_crowded = sum(not (a.in_process or a.parallel) for a in adapters) >= cores
        self._inline: list[_Job] = []
        self._proofs: list[_Job] = []

    def add(self, share: Share, files: Sequence[str]) -> None:
        """Start to check some of a share's files."""
        is_brief = _is_brief(share, files)
        work = _batches(share, files, 1 if is_brief else self._cores, self._is_crowded)
        checker = Checker(share.validator, work, self._sandboxes, share.cache)
        for batch in work:
            stoppable = replace(batch, cancelled=self._stop)
            job = partial(_check, share, checker, self._sandboxes, stoppable)
            if is_brief:
                self._inline.append(job)
            else:
                self.workers.add(partial(_out_of_sight, share.cache, batch, job))
        if len(work) == 1 and not is_brief and (new := checker.new_paths(work[0])):
            self._proofs.append(partial(_prove, share, checker, replace(new, cancelled=self._stop)))

    def results(self) -> Iterator[_Done]:
        """Start the remaining jobs. Return the results of each batch, as it ends."""
        for proof in self._proofs:  # They gain time only on a core that would be idle.
            self.workers.add(proof)
        if self._inline:
            self.workers.wait_for_tools_to_start()
        return itertools.chain((job(attempt) for job in self._inline), self.workers.results())


def _is_brief(share: Share, files: Sequence[str]) -> bool:
    adapter = share.validator.adapter
    is_safe = adapter.in_process and not (adapter.may_hang or share.validator.settings.resolve)
    if not is_safe or share.cache.snapshots.size(files) > INLINE_BYTES:
        return False
    return all(share.cache.snapshots.size([file]) <= _INLINE_FILE_BYTES for file in files)


def _batches(share: Share, files: Sequence[str], cores: int, is_crowded: bool) -> list[Batch]:
    """Make batches, the largest first. A parser's many small ones stay in the report's order."""
    validator = share.validator
    if validator.writes != "nothing":
        cores = min(cores, MOST_WRITERS)
    work = batches(share.placed, files, cores, is_crowded=is_crowded, listings=share.cache.listings)
    has_small_batches = validator.adapter.batch_size and not validator.settings.resolve
    if validator.writes == "anything" and has_small_batches:
        work = _joined(work, min(_RUNS_PER_SANDBOX, -(-len(work) // cores)))
    if share.validator.adapter.in_process:
        return work
    return sorted(work, key=lambda batch: share.cache.snapshots.size(batch.files), reverse=True)


def _joined(work: Sequence[Batch], count: int) -> list[Batch]:
    """Join every ``count`` small batches, since a sandbox is searched for writes after each."""
    joined = []
    for _, group in itertools.groupby(work, key=lambda batch: batch.cwd):
        alike = list(group)
        for start in range(0, len(alike), count):
            files = (file for batch in alike[start : start + count] for file in batch.files)
            joined.append(alike[0].only(files))
    return joined


def _check(
    share: Share, checker: Checker, sandboxes: Sandboxes, batch: Batch, call: Attempt
) -> _Done:
    started, name, resolve = time.perf_counter(), share.validator.name, batch.settings.resolve
    target = resolve and _resolve(resolve, share.validator, batch, sandboxes)
    if not target:
        verdicts = checker.check(call, batch)
    elif isinstance(target, str):
        verdict = checker.check(call, batch.only([target]))[target]
        verdicts = {batch.files[0]: _about(target, verdict)}
    else:
        verdicts, target = {batch.files[0]: target}, None
    seconds = time.perf_counter() - started
    share.cache.note_time(name, seconds)
    return share, [
        Result(Pair(file, name), verdict, seconds / len(verdicts), resolved_to=target or None)
        for file, verdict in verdicts.items()
    ]


def _prove(share: Share, checker: Checker, batch: Batch, call: Attempt) -> _Done:
    with observing.paused():
        checker.prove_early(batch)
    return share, []


def _out_of_sight(cache: Cache, batch: Batch, job: _Job, call: Attempt) -> _Done:
    with cache.out_of_sight(batch):
        return job(call)


def _resolve(
    command: Command, validator: Validator, batch: Batch, sandboxes: Sandboxes
) -> str | Skipped | NoVerdict:
    """Find the file, such as a module's test, to check for a batch of one. Ignore the exit code."""
    from pytest_defence.engine.execution.isolation import output_of

    (file,) = batch.files
    try:
        lines = split_lines(output_of(command, validator, batch, sandboxes).stdout.strip())
    except NotInstalled as absence:
        return Skipped(reason(f"resolve: {absence}", batch, file), unavailable=True)
    except (ToolFault, UsageError, Cancelled) as fault:
        return NoVerdict(reason(f"resolve: {fault}", batch, file), isinstance(fault, ToolTimeout))
    if not lines:
        return Skipped("resolve printed nothing, so there is no file to check")
    is_absolute = os.path.isabs(lines[-1])
    target = batch.find(batch.path(relpath(lines[-1], batch.home)) if is_absolute else lines[-1])
    if target is None or not os.access(batch.path(target), os.R_OK):
        return NoVerdict(reason(f"resolve printed {lines[-1]!r}, not a readable file", batch, file))
    return target


def _about(target: str, verdict: Verdict) -> Verdict:
    """Return the verdict with its diagnostics naming the file that their lines belong to."""
    if not isinstance(verdict, Clean | Finding):
        return verdict
    diagnostics = tuple(
        replace(diagnostic, file=diagnostic.file or target) for diagnostic in verdict.diagnostics
    )
    return replace(verdict, diagnostics=diagnostics)
