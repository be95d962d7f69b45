"""The xdist controller's part: hand whole batches to the workers, and report what comes back."""

from __future__ import annotations

import contextlib
import json
import os
import queue
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

import pytest
from xdist.workermanage import WorkerController as Node

from pytest_defence.engine.batching import batches
from pytest_defence.model import NoVerdict, Pair, Result
from pytest_defence.plugin.arguments import TestArguments
from pytest_defence.plugin.collection import collector_paused
from pytest_defence.plugin.reporter import Reporter
from pytest_defence.plugin.xdist_scheduler import SweepFirst
from pytest_defence.plugin.xdist_worker import unpack

_CRASHED = NoVerdict("the xdist worker crashed while checking it")
_ABANDONED = NoVerdict("no xdist worker was left to check it")


class _Unit(NamedTuple):
    pairs: Sequence[Pair]
    crashes: int = 0


class _Round:
    """One pass over the selected pairs. ``--dist each`` makes one for every worker."""

    def __init__(self, reporter: Reporter, pairs: Sequence[Pair], parts: int, only: Node) -> None:
        plan = reporter.whole.only(pairs)
        self.only = only
        self.waiting = deque(
            _Unit([Pair(file, validator.name) for file in batch.files])
            for validator, files in plan.by_validator()
            for batch in batches(validator, files, parts)
        )
        self.missing = dict.fromkeys(pairs)
        self._reporter = reporter
        self._settle = reporter.workspace.settler(plan, eager=reporter.stops_early)
        self._computed_by: dict[Pair, Node] = {}

    def accept(self, results: Iterable[Result], node: Node = None) -> None:
        for raw in results:
            del self.missing[raw.pair]
            self._computed_by[raw.pair] = node
            for result in self._settle(raw):
                source = self._computed_by.pop(result.pair)
                origin = {"node": source, "worker_id": source.gateway.id} if source else {}
                self._reporter.report(result, **origin)

    def give_up(self, pairs: Iterable[Pair], why: NoVerdict) -> None:
        self.accept([Result(pair, why) for pair in pairs])


class Controller:
    def __init__(self, reporter: Reporter, tests: TestArguments) -> None:
        self._reporter = reporter
        self._tests = tests
        self._session = reporter.session
        self._pairs = reporter.run.plan.pairs
        self._numbers = {pair: number for number, pair in enumerate(self._pairs)}
        self._inbox: queue.SimpleQueue[tuple[Node, str | None]] = queue.SimpleQueue()
        self._channels: dict[Node, Any] = {}
        self._jobs: dict[Node, int] = {}
        self._busy: dict[Node, tuple[_Round, list[_Unit]]] = {}
        self._rounds: list[_Round] = []
        self._expected = 0
        self._specs: Sequence[Any] = ()
        self._finished = False

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._specs = specs

    def pytest_configure_node(self, node: Node) -> None:
        run = self._reporter.run
        brief = {
            "root": os.path.relpath(run.plan.tree.root, run.plan.request.cwd),
            "pairs": self._pairs,
            "tests": self._tests,
            "no_cache": run.plan.request.no_cache,
            "hold_tests": self._reporter.holds_tests,  # For one that replaces a crashed worker.
            "neighbours": sum(_host(spec) == _host(node.gateway.spec) for spec in self._specs),
        }
        channel = self._channels[node] = node.gateway.newchannel()
        channel.setcallback(lambda text: self._inbox.put((node, text)), endmarker=None)
        node.workerinput["defence"] = (channel, json.dumps(brief))

    def pytest_testnodedown(self, node: Node) -> None:
        self._inbox.put((node, None))

    @pytest.hookimpl(wrapper=True)
    def pytest_xdist_make_scheduler(self) -> Generator[None, Any, SweepFirst]:
        return SweepFirst((yield), self, len(self._specs))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            finished = yield
            if not self._rounds:  # Every worker died before it had collected.
                self._begin(self._pairs, None)
            for each in self._rounds:
                each.give_up(list(each.missing), _ABANDONED)
            return finished
        finally:
            self._reporter.close_gate()

    def count_items(self, tests: int) -> None:
        """xdist has just set the session's count to the tests alone."""
        self._session.testscollected = tests + self._expected

    def advance(self) -> bool:
        """Work until the sweep is done, or until a worker dies and xdist must replace it."""
        with collector_paused():
            while self._channels and not self._finished:
                survived = self._handle(*self._inbox.get())
                self._hand_out()
                if self._is_complete():
                    self._finished = True
                    for node in self._channels:
                        self._send(node, {"hold_tests": self._reporter.holds_tests})
                elif not survived:
                    break
        return self._finished

    def is_alive(self, node: Node) -> bool:
        return node in self._channels

    def _is_complete(self) -> bool:
        wanted = len(self._specs) if self._repeats else 1
        return len(self._rounds) >= wanted and not any(each.missing for each in self._rounds)

    @property
    def _repeats(self) -> bool:
        return bool(self._session.config.getoption("dist") == "each")

    def _handle(self, node: Node, text: str | None) -> bool:
        """Act on one message. Returns false if it is the first news of a worker's end."""
        if node not in self._channels:
            return True
        if text is None:
            self._lose(node)
            return False
        message = json.loads(text)
        if "results" in message:
            round_, _ = self._busy.pop(node)
            round_.accept((unpack(self._pairs[n], each) for n, each in message["results"]), node)
            return True
        self._jobs[node] = message["jobs"]
        orphan = next((r for r in self._rounds if r.missing and not self.is_alive(r.only)), None)
        if self._repeats and orphan:
            orphan.only = node
        elif len(self._rounds) < (len(self._specs) if self._repeats else 1):
            self._begin([self._pairs[n] for n in message["selected"]], node)
        return True

    def _begin(self, pairs: Sequence[Pair], node: Node) -> None:
        parts = len(self._specs) * self._jobs.get(node, 1)
        self._rounds.append(_Round(self._reporter, pairs, parts, node))
        self._reporter.expect(pairs)
        self._session.testscollected += len(pairs)
        self._expected += len(pairs)

    def _hand_out(self) -> None:
        for node, jobs in self._jobs.items():
            mine = (r for r in self._rounds if r.waiting and (r.only is node or not self._repeats))
            round_ = None if node in self._busy else next(mine, None)
            if round_:
                units = [round_.waiting.popleft()]
                while len(units) < jobs and round_.waiting and not units[0].crashes:
                    units.append(round_.waiting.popleft())
                self._busy[node] = round_, units
                self._send(
                    node, {"check": [self._numbers[p] for unit in units for p in unit.pairs]}
                )

    def _lose(self, node: Node) -> None:
        """Retry a dead worker's batches alone, then in halves, until one pair is to blame."""
        del self._channels[node]
        self._jobs.pop(node, None)
        if node not in self._busy:
            return
        round_, units = self._busy.pop(node)
        for pairs, crashes in units:
            whole = self._reporter.whole.validators[pairs[0].validator].program_scoped
            if len(pairs) > 1 and not whole:
                middle = len(pairs) // 2
                round_.waiting += [_Unit(pairs[:middle], 1), _Unit(pairs[middle:], 1)]
            elif crashes:
                round_.give_up(pairs, _CRASHED)
            else:
                round_.waiting.append(_Unit(pairs, 1))

    def _send(self, node: Node, message: dict[str, object]) -> None:
        with contextlib.suppress(OSError):  # It has died, and the inbox will say so.
            self._channels[node].send(json.dumps(message))


def _host(spec: Any) -> str:
    return str(spec.ssh or (spec.socket or "").rpartition(":")[0])
