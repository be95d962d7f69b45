"""Validators that execute the project's code come last, and only if the others found nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence

from pytest_defence.engine.plan import HELD, Plan, within
from pytest_defence.model import Pair, Result


def detectors_of(plan: Plan) -> Plan:
    """Return the plan without its runners, if it has pairs of both kinds.

    An edit is judged by what it changes, so there a finding that it did not bring holds up nothing.
    """
    if plan.request.edit:
        return plan
    first = [pair for pair in plan.pairs if not plan.validator(pair).is_stopped_by]
    return plan.only(first) if 0 < len(first) < len(plan.pairs) else plan


def then_runners(
    plan: Plan,
    detected: Generator[Result, None, None],
    execute: Callable[[Plan], Generator[Result, None, None]],
    *,
    keep_going: bool = False,
) -> Generator[Result, None, None]:
    """Yield the raw results of ``detectors_of(plan)``, and then those of the plan's runners."""
    raw = []
    with contextlib.closing(detected):
        for result in detected:
            raw.append(result)
            yield result
    held = [] if keep_going else list(_held(plan, raw))
    yield from (Result(pair, HELD) for pair in held)
    done = {*held, *(result.pair for result in raw)}
    yield from execute(plan.only(pair for pair in plan.pairs if pair not in done))


def _held(plan: Plan, raw: Sequence[Result]) -> Iterator[Pair]:
    """Yield the runners' pairs in each project that has a finding."""
    results = {result.pair: result for result in raw}
    for prefix, part in plan.split().items():
        waiting = [pair for pair in part.pairs if within(prefix, pair) not in results]
        if not waiting:
            continue
        detected = [
            results[within(prefix, pair)]._replace(pair=pair)
            for pair in part.pairs
            if within(prefix, pair) in results
        ]
        is_stopped_by = part.validator(waiting[0]).is_stopped_by
        if is_stopped_by and is_stopped_by(part, detected):
            yield from (within(prefix, pair) for pair in waiting)
