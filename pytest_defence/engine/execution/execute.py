"""From a plan to raw results: from the cache where it can answer, and else by ``dispatch``."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Generator, Iterable, Mapping
from typing import TYPE_CHECKING

from pytest_defence.config.settings import Config
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.execution.shares import Share, in_order
from pytest_defence.engine.placement import for_reading
from pytest_defence.engine.plan import Plan, within
from pytest_defence.errors import Cancelled
from pytest_defence.model import NoVerdict, Result
from pytest_defence.system.process import Cancellation, cpu_count
from pytest_defence.system.temporary import clear_abandoned
from pytest_defence.tree.sandbox import Sandboxes

if TYPE_CHECKING:
    from pytest_defence.engine.execution.dispatch import Dispatcher

_OVERTAKEN = NoVerdict("the file was saved while its staged or proposed version was being checked")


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
    shares: list[Share] = []

    @functools.cache
    def dispatcher() -> Dispatcher:
        from pytest_defence.engine.execution.dispatch import Dispatcher

        return stack.enter_context(Dispatcher(shares, sandboxes, cores, stop))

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
            shares += (Share(v, v.on(tree), files, cache, prefix) for v, files in groups)
        if len(parts) == 1 and any(share.has_much_to_parse for share in shares):
            # They load while the files are hashed.
            dispatcher().workers.start_helpers(shares[0].placed.tree)
        is_all_known = True
        for share in in_order(shares):  # One tool runs while the cache is asked about the next.
            answered, missing = share.cache.look_up(share.placed, share.files)
            known += _within(share.prefix, answered)
            if missing:
                is_all_known = False
                dispatcher().add(share, missing)
        if is_all_known:
            return known
        finished, workers = dispatcher().results(), dispatcher().workers
        yield from known
        known = []
        for share, results in finished:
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


def _is_overtaken(share: Share, file: str) -> bool:
    """Whether the disk stood in for another tree, and this file has been saved since."""
    disk = share.placed.tree
    stands_in = disk is not share.validator.tree and disk.root == disk.home
    return stands_in and not share.cache.snapshots.is_current(file)
