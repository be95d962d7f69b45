"""An xdist worker's part: select pairs with the tests, then compute what it is sent.

It talks to the controller over an execnet channel of its own. Messages are JSON, because
execnet cannot carry a file name that is not UTF-8.
"""

from __future__ import annotations

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from pytest_defence import payload
from pytest_defence.items import Names
from pytest_defence.model import NoVerdict, Pair, Result
from pytest_defence.plugin.arguments import TestArguments
from pytest_defence.plugin.collection import Collection, take_pairs
from pytest_defence.system import process
from pytest_defence.text import tidy
from pytest_defence.workspace import Workspace, tree_at


def pack(result: Result) -> list[Any]:
    return [payload.dumps(result.verdict), result.seconds, result.cached, result.resolved_to]


def unpack(pair: Pair, packed: list[Any]) -> Result:
    return Result(pair, payload.loads(packed[0]), *packed[1:])


class Worker:
    def __init__(self, config: pytest.Config) -> None:
        self._channel, text = config.workerinput["defence"]  # type: ignore[attr-defined]
        brief = json.loads(text)
        root = config.invocation_params.dir / brief["root"]
        project = self._workspace = Workspace.load(
            tree_at(root, staged=config.option.defence_staged)
        )
        self._pairs = [Pair(*each) for each in brief["pairs"]]
        self._numbers = {pair: number for number, pair in enumerate(self._pairs)}
        tests = TestArguments(*brief["tests"])
        self.collection = Collection(self._pairs, Names(project.root, config), tests)
        self.collection.hold_tests = brief["hold_tests"]
        self._stack = contextlib.ExitStack()
        self._stack.callback(self._channel.close)
        self._jobs = max(1, process.cpu_count() // brief["neighbours"])
        self._plan = project.plan_edit(project.tree, (), no_cache=brief["no_cache"])
        self._stop = process.Cancellation()
        # The main thread stays in xdist's loop, free to obey a shutdown.
        self._thread = self._stack.enter_context(ThreadPoolExecutor(1, "defence-worker"))
        self._stack.callback(self._stop.set)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Any:
        """Take the pairs out before xdist announces the collection, and announce them here."""
        selected = [self._numbers[pair] for pair in take_pairs(session)]
        self._channel.setcallback(self._receive)
        self._channel.send(json.dumps({"selected": selected, "jobs": self._jobs}))
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._stack.close()

    def _receive(self, text: str) -> None:
        message = json.loads(text)
        if "hold_tests" in message:
            self.collection.hold_tests = message["hold_tests"]
        else:
            with contextlib.suppress(RuntimeError):  # The session has finished.
                self._thread.submit(self._compute, message["check"])

    def _compute(self, numbers: list[int]) -> None:
        pairs = [self._pairs[number] for number in numbers]
        try:
            results = list(self._workspace.execute(self._plan.only(pairs), self._stop, self._jobs))
        except Exception as error:  # The controller is waiting, and must hear something.
            why = NoVerdict(tidy(f"an xdist worker raised {type(error).__name__}: {error}"))
            results = [Result(pair, why) for pair in pairs]
        packed = [(self._numbers[result.pair], pack(result)) for result in results]
        self._channel.send(json.dumps({"results": packed}))
