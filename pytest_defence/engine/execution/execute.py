"""From a plan to raw results: from the cache where it can answer, and else in batches.

Each batch runs on one of the ``workers``, as a tool or in a helper process. Only a
little in-process work stays on the calling thread: it is done before a helper could have started.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.config.commands import Command
from pytest_defence.config.settings import Config
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.execution.attempt import Attempt, attempt, reason
from pytest_defence.engine.execution.batching import batches
from pytest_defence.engine.execution.checker import Checker
from pytest_defence.engine.execution.workers import Workers
from pytest_defence.engine.placement import for_reading
from pytest_defence.engine.plan import Plan, within
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import Cancelled, NotInstalled, ToolFault, ToolTimeout, UsageError
from pytest_defence.model import Clean, Finding, NoVerdict, Pair, Result, Skipped, Verdict
from pytest_defence.system import observing
from pytest_defence.system.paths import relpath
from pytest_defence.system.process import Cancellation, cpu_count
from pytest_defence.system.temporary import clear_abandoned
from pytest_defence.text import split_lines
from pytest_defence.tree.sandbox import MOST_WRITERS, Sandboxes

_INLINE_BYTES = 800_000
"""To parse less than this here is quicker than to start a helper."""
_INLINE_FILE_BYTES = 300_000
"""A smaller file cannot overflow a parser's stack."""
_QUICK_SECONDS = 0.1
_RUNS_PER_SANDBOX = 32
_FILES_TO_JUDGE_BY = 200
_OVERTAKEN = NoVerdict("the file was saved while its staged or proposed version was being checked")


class _Share(NamedTuple):
    """One validator's files in one project."""

    validator: Validator
    placed: Validator
    """The same validator, on a tree that is on disk."""
    files: list[str]
    cache: Cache
    prefix: str


_Done = tuple[_Share, list[Result]]


def execute(
    configs: Mapping[str, Config],
    plan: Plan,
    cancelled: Cancellation | None = None,
    cores: int | None = None,
    sandboxes: Sandboxes | None = None,
) -> Generator[Result, None, None]:
    """Yield a raw result for each pair when it is ready. Closing the generator ends every tool.

    ``configs`` are by project. The files that a verdict names are still its project's own.
    ``sandboxes`` are for a caller that shares them among several runs.
    """
    clear_abandoned()

    def run(part: Plan) -> Generator[Result, None, None]:
        if part.pairs:
            stop = Cancellation(parent=cancelled)
            yield from (yield from _execute(configs, part, stop, cores or cpu_count(), sandboxes))

    parts = plan.projects.values()
    if any(validator.is_stopped_by for part in parts for validator in part.validators.values()):
        from pytest_defence.engine.execution.runners import detectors_of, then_runners

        yield from then_runners(plan, run(detectors_of(plan)), run)
    else:
        yield from run(plan)


def _execute(
    configs: Mapping[str, Config],
    plan: Plan,
    stop: Cancellation,
    cores: int,
    shared: Sandboxes | None,
) -> Generator[Result, None, list[Result]]:
    """Yield results while tools run. Return the rest, so that the cache is saved early."""
    stopped = NoVerdict(stop.reason, timeout=True)
    known: list[Result] = []
    shares: list[_Share] = []
    inline: list[Callable[[Attempt], _Done]] = []
    proofs: list[Callable[[Attempt], _Done]] = []
    with contextlib.ExitStack() as stack:
        sandboxes = shared or stack.enter_context(Sandboxes(stop.is_set))
        parts = {prefix: (part, part.by_validator()) for prefix, part in plan.split().items()}
        readers = [group for _, groups in parts.values() for group in groups]
        try:
            place = stack.enter_context(for_reading(plan.tree, readers, sandboxes))
        except Cancelled:
            return [Result(pair, stopped) for pair in plan.pairs]
        for prefix, (part, groups) in parts.items():
            tree = place(part.tree)
            cache = Cache(configs[prefix], tree, groups, enabled=not plan.request.no_cache)
            stack.callback(cache.save)
            known += _within(prefix, part.answered())
            shares += (_Share(v, v.on(tree), files, cache, prefix) for v, files in groups)
        workers = stack.enter_context(Workers[_Done](cores, stop))
        if len(parts) == 1 and any(map(_has_much_to_parse, shares)):
            workers.start_helpers(shares[0].placed.tree)  # They load while the files are hashed.
        for cache in dict.fromkeys(share.cache for share in shares):
            cache.take_snapshots()
        adapters = (share.validator.adapter for share in shares)
        is_crowded = sum(not (a.in_process or a.parallel) for a in adapters) >= cores
        # One validator's tool runs while the cache is asked about the next.
        for share in sorted(shares, key=_expected_seconds, reverse=True):
            answered, missing = share.cache.look_up(share.placed, share.files)
            known += _within(share.prefix, answered)
            if missing:
                is_brief = _is_brief(share, missing)
                work = _batches(share, missing, 1 if is_brief else cores, is_crowded)
                checker = Checker(share.validator, work, sandboxes, share.cache)
                for batch in work:
                    job = partial(_check, share, checker, sandboxes, replace(batch, cancelled=stop))
                    if is_brief:
                        inline.append(job)
                    else:
                        job = partial(_out_of_sight, share.cache, batch, job)
                        workers.add(job, is_quick=len(work) == 1 and _is_quick(share))
                if len(work) == 1 and not is_brief and (new := checker.new_paths(work[0])):
                    proofs.append(partial(_prove, share, checker, replace(new, cancelled=stop)))
        for proof in proofs:  # They gain time only on a core that would be idle.
            workers.add(proof)
        finished = workers.results()
        if inline:
            workers.wait_for_tools_to_start()
        if inline or workers.added:
            yield from known
            known = []
        for share, results in itertools.chain((job(attempt) for job in inline), finished):
            for result in results:
                if isinstance(result.verdict, NoVerdict) and stop.is_set():
                    result = result._replace(verdict=stopped)
                elif _is_overtaken(share, result.pair.path):
                    result = result._replace(verdict=_OVERTAKEN)
                known += _within(share.prefix, [share.cache.note(result)])
            if workers.are_busy() or not workers.added:
                yield from known
                known = []
    return known


def _within(prefix: str, results: Iterable[Result]) -> Iterable[Result]:
    return (r._replace(pair=within(prefix, r.pair)) for r in results) if prefix else results


def _is_overtaken(share: _Share, file: str) -> bool:
    """Whether the disk stood in for another tree, and this file has been saved since."""
    disk = share.placed.tree
    stands_in = disk is not share.validator.tree and disk.root == disk.home
    return stands_in and not share.cache.is_current(file)


def _expected_seconds(share: _Share) -> tuple[float, bool, int]:
    """Rank a validator by its last run. With none, a program is slowest."""
    validator, adapter = share.validator, share.validator.adapter
    sample = share.files[:_FILES_TO_JUDGE_BY]
    size = share.cache.size(sample) * len(share.files) // len(sample)
    guess = 1 / (1 + adapter.parallel)
    if adapter.in_process:  # A parser with much to read keeps the cores busy from the start.
        guess = 2 if validator.syntax and size > _INLINE_BYTES else 0
    seconds = share.cache.time(validator.name, 60 if validator.program_scoped else guess)
    # Of two that are alike, the first is the quicker to look up, or else the one with more to read.
    return seconds, not adapter.depends_by_content, 0 if adapter.in_process else size


def _has_much_to_parse(share: _Share) -> bool:
    return (
        share.validator.adapter.in_process and share.cache.unread_bytes(share.files) > _INLINE_BYTES
    )


def _is_quick(share: _Share) -> bool:
    """Whether a tool was done at once last time. Its finding may make a slower one's run moot."""
    seconds = share.cache.time(share.validator.name, _QUICK_SECONDS)
    return seconds < _QUICK_SECONDS and not share.validator.adapter.in_process


def _is_brief(share: _Share, files: Sequence[str]) -> bool:
    adapter = share.validator.adapter
    is_safe = adapter.in_process and not (adapter.may_hang or share.validator.settings.resolve)
    if not is_safe or share.cache.size(files) > _INLINE_BYTES:
        return False
    return all(share.cache.size([file]) <= _INLINE_FILE_BYTES for file in files)


def _batches(share: _Share, files: Sequence[str], cores: int, is_crowded: bool) -> list[Batch]:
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
    return sorted(work, key=lambda batch: share.cache.size(batch.files), reverse=True)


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
    share: _Share, checker: Checker, sandboxes: Sandboxes, batch: Batch, call: Attempt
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


def _prove(share: _Share, checker: Checker, batch: Batch, call: Attempt) -> _Done:
    with observing.paused():
        checker.prove_early(batch)
    return share, []


def _out_of_sight(
    cache: Cache, batch: Batch, job: Callable[[Attempt], _Done], call: Attempt
) -> _Done:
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
