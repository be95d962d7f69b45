"""From a plan to raw results: from the cache where it can answer, and else in batches.

Each batch runs on one of a few threads, as a tool or in that thread's helper process. Only a little
in-process work stays on the calling thread, where it is done before a helper could have started.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from queue import SimpleQueue
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.config.commands import Command
from pytest_defence.config.settings import Config
from pytest_defence.engine.attempt import Attempt, attempt, reason
from pytest_defence.engine.batching import batches
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.checker import Checker, at_home
from pytest_defence.engine.plan import Plan, within
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import Cancelled, NotInstalled, ToolFault, ToolTimeout
from pytest_defence.model import Clean, Finding, NoVerdict, Pair, Result, Skipped, Verdict
from pytest_defence.system.process import Cancellation, cpu_count
from pytest_defence.system.temporary import clear_abandoned
from pytest_defence.text import split_lines
from pytest_defence.tree import Needs

# Below this, parsing here is quicker than starting a helper, and too small to overflow a stack.
_INLINE_BYTES = 300_000
# A parse holds the interpreter lock throughout, so a tool needs a moment to start before it.
_HEAD_START_SECONDS = 0.005
# Each time a thread waits for the interpreter lock, the process that it feeds stands idle.
_SWITCH_SECONDS = 0.0003


class _Job(NamedTuple):
    validator: Validator
    batch: Batch
    checker: Checker
    cache: Cache
    prefix: str


def execute(
    configs: Mapping[str, Config],
    plan: Plan,
    cancelled: Cancellation | None = None,
    cores: int | None = None,
) -> Generator[Result, None, None]:
    """A raw result for each pair, as they become ready. Closing the generator ends every tool.

    ``configs`` are by project. The files that a verdict names are still its project's own.
    """
    clear_abandoned()

    def run(part: Plan) -> Generator[Result, None, None]:
        if part.pairs:
            stop = Cancellation(parent=cancelled)
            yield from (yield from _execute(configs, part, stop, cores or cpu_count()))

    parts = (plan, *plan.parts.values())
    if any(each.is_stopped_by for part in parts for each in part.validators.values()):
        from pytest_defence.engine.runners import detectors_of, then_runners

        yield from then_runners(plan, run(detectors_of(plan)), run)
    else:
        yield from run(plan)


def _execute(
    configs: Mapping[str, Config], plan: Plan, stop: Cancellation, cores: int
) -> Generator[Result, None, list[Result]]:
    """Once no tool is running it returns the rest, so that the cache is saved and freed early."""
    stopped = NoVerdict(stop.reason, timeout=True)
    known: list[Result] = []
    inline: list[_Job] = []
    threaded: list[_Job] = []
    with contextlib.ExitStack() as stack:
        for prefix, part in plan.split().items():
            groups = part.by_validator()
            try:
                tree = stack.enter_context(part.tree.on_disk(_needs(groups, stop)))
            except Cancelled:
                return [Result(pair, stopped) for pair in plan.pairs]
            cache = Cache(configs[prefix], tree, groups, enabled=not plan.request.no_cache)
            stack.callback(cache.save)
            known += _within(prefix, part.answered())
            for validator, files in groups:
                adapter, placed = validator.adapter, validator.on(tree)
                answered, missing = cache.look_up(placed, files)
                known += _within(prefix, answered)
                if not missing:
                    continue
                work = batches(placed, missing, cores, glance=cache.glance)
                checker = stack.enter_context(Checker(validator, work, cache))
                safe = adapter.in_process and not (adapter.may_hang or validator.settings.resolve)
                jobs = inline if safe and cache.size(missing) <= _INLINE_BYTES else threaded
                jobs += (_Job(placed, batch, checker, cache, prefix) for batch in work)
        if len(threaded) > cores:
            threaded.sort(key=_expected_seconds, reverse=True)
        finished, is_busy = stack.enter_context(_on_threads(threaded, cores, stop))
        if threaded and inline:
            time.sleep(_HEAD_START_SECONDS)
        here = ((job, _check(job, attempt, stop)) for job in inline)
        if inline or threaded:
            yield from known
            known = []
        for job, results in itertools.chain(here, finished):
            for result in results:
                if isinstance(result.verdict, NoVerdict) and stop.is_set():
                    result = result._replace(verdict=stopped)
                known += _within(job.prefix, [job.cache.note(result)])
            if is_busy() or not threaded:
                yield from known
                known = []
    return known


def _within(prefix: str, results: Iterable[Result]) -> Iterable[Result]:
    return (r._replace(pair=within(prefix, r.pair)) for r in results) if prefix else results


def _expected_seconds(job: _Job) -> tuple[float, int]:
    """As when the validator last ran. Until it has, a program is the slowest and a parser last."""
    adapter = job.batch.adapter
    guess = 60 if job.batch.is_program else 0 if adapter.in_process else 1 / (1 + adapter.parallel)
    # A parser's many small batches stay in the order in which they will be reported.
    size = 0 if adapter.in_process else job.cache.size(job.batch.files)
    return job.cache.time(job.validator.name, guess), size


def _needs(groups: Sequence[tuple[Validator, list[str]]], stop: Cancellation) -> Needs:
    each = [validator.needs(files) for validator, files in groups]
    return Needs(
        files={file for needs in each for file in needs.files},
        configs={name for needs in each for name in needs.configs},
        neighbours=any(needs.neighbours for needs in each),
        program=any(needs.program for needs in each),
        writes=any(needs.writes for needs in each),
        cancelled=stop.is_set,
    )


@contextlib.contextmanager
def _on_threads(
    jobs: Sequence[_Job], cores: int, stop: Cancellation
) -> Iterator[tuple[Iterator[tuple[_Job, list[Result]]], Callable[[], bool]]]:
    """Start the jobs. Give their results as they end, and a way to ask if any has not.

    Leaving stops those.
    """
    waiting = deque(jobs)
    finished: SimpleQueue[tuple[_Job, list[Result]] | BaseException] = SimpleQueue()

    def work() -> None:
        with contextlib.ExitStack() as stack, contextlib.suppress(IndexError):
            helper = None
            while job := waiting.popleft():
                try:
                    if job.batch.adapter.in_process:
                        from pytest_defence.engine.helpers import Helper

                        helper = helper or stack.enter_context(Helper())
                    call = helper.attempt if helper and job.batch.adapter.in_process else attempt
                    finished.put((job, _check(job, call, stop)))
                except BaseException as error:
                    finished.put(error)

    def take() -> tuple[_Job, list[Result]]:
        if isinstance(outcome := finished.get(), BaseException):
            raise outcome
        return outcome

    threads = [threading.Thread(target=work) for _ in jobs[:cores]]
    usual = sys.getswitchinterval()
    try:
        sys.setswitchinterval(min(usual, _SWITCH_SECONDS) if threads else usual)
        for thread in threads:
            thread.start()
        yield (take() for _ in jobs), lambda: any(map(threading.Thread.is_alive, threads))
    finally:
        sys.setswitchinterval(max(usual, sys.getswitchinterval()))
        waiting.clear()
        stop.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


def _check(job: _Job, call: Attempt, stop: Cancellation) -> list[Result]:
    started = time.perf_counter()
    validator, batch = job.validator, replace(job.batch, cancelled=stop)
    target = validator.settings.resolve and _resolve(validator.settings.resolve, batch)
    if not target:
        verdicts = job.checker.check(call, batch)
    elif isinstance(target, str):
        verdict = job.checker.check(call, batch.only([target]))[target]
        verdicts = {batch.files[0]: _about(target, verdict)}
    else:
        verdicts, target = at_home(batch.tree, {batch.files[0]: target}), None
    seconds = time.perf_counter() - started
    job.cache.note_time(validator.name, seconds)
    return [
        Result(
            Pair(file, validator.name), each, seconds / len(verdicts), resolved_to=target or None
        )
        for file, each in verdicts.items()
    ]


def _resolve(command: Command, batch: Batch) -> str | Skipped | NoVerdict:
    """The file, such as a module's test, to check for a batch of one. The exit code is ignored."""
    from pytest_defence.adapters.command import run_command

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
