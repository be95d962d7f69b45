"""An xdist worker's part: compute the batches that it is sent, and only then offer its tests.

Messages are JSON, because execnet cannot carry a file name that is not UTF-8.
"""

from __future__ import annotations

import json
from collections.abc import Generator, Mapping
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

import pytest

from pytest_defence import payload
from pytest_defence import pytest_internals as internals
from pytest_defence.config.load import load_config
from pytest_defence.engine.execution.execute import execute
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request
from pytest_defence.model import NoVerdict, Pair, Result
from pytest_defence.plugin.arguments import TestArguments
from pytest_defence.plugin.collection import Tests
from pytest_defence.plugin.host import end_our_processes
from pytest_defence.project import Project
from pytest_defence.system.paths import abspath
from pytest_defence.system.process import Cancellation, cpu_count
from pytest_defence.text import tidy
from pytest_defence.workspace import tree_at


class Brief(NamedTuple):
    """What a worker is told as it starts."""

    root: str
    """The workspace's root, relative to the working directory."""
    staged: bool
    no_cache: bool
    neighbours: int
    """How many workers share its machine."""
    tests: TestArguments
    parting: dict[str, Any] | None
    """The controller's final message, for a worker that starts after the sweep."""


class Worker:
    def __init__(self, channel: Any, brief: str) -> None:
        self._channel = channel
        self._brief = Brief(*json.loads(brief))
        self.tests = Tests(TestArguments(*self._brief.tests))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, None, None]:
        """Serve the sweep first. xdist hands out no test until every worker has collected."""
        last_failed = internals.last_failed(session.config)
        failed = [item for item in session.items if item.nodeid in last_failed]
        parting = self._brief.parting or serve(
            self._channel, self._brief, len(session.items), len(failed)
        )
        end_our_processes()
        self.tests.held = parting["held"]
        if parting.get("failed_only"):
            session.items[:] = failed
        return (yield)


def serve(channel: Any, brief: Brief, tests: int = 0, failed: int = 0) -> dict[str, Any]:
    """Answer the controller until the sweep ends, and return what it then says of the tests."""
    inbox: SimpleQueue[dict[str, Any]] = SimpleQueue()
    stop, cores = Cancellation(), max(1, cpu_count() // brief.neighbours)
    root = abspath(brief.root)
    tree = cache(lambda: tree_at(root, staged=brief.staged))

    @cache
    def load(prefix: str) -> Project:
        return Project.load(load_config(tree().root / prefix, tree()), tree(), tree().root)

    def receive(text: str | None) -> None:
        message = json.loads(text) if text else {"held": True}
        if "held" in message:
            stop.set()
        inbox.put(message)

    channel.setcallback(receive, endmarker=None)
    hello = {"cores": cores, "tests": tests, "failed": failed, "info": internals.worker_info()}
    channel.send(json.dumps(hello))
    while "held" not in (message := inbox.get()):
        pairs = [Pair(*pair) for pair in message["pairs"]]
        try:
            project = load(message["prefix"])
            unproven = _unproven(project, pairs, message["digests"], message["shared"])
            request = Request(project.root, no_cache=brief.no_cache)
            proven = [pair for pair in pairs if pair not in unproven]
            plan = Plan(project.tree, request, project.validators, proven)
            results = [*unproven.values(), *execute({"": project.config}, plan, stop, cores)]
        except Exception as error:  # The controller is waiting, and must hear something.
            verdict = NoVerdict(tidy(f"an xdist worker raised {type(error).__name__}: {error}"))
            results = [Result(pair, verdict) for pair in pairs]
        rows = [
            (r.pair, payload.dumps(r.verdict), r.seconds, r.cached, r.resolved_to) for r in results
        ]
        if not stop.is_set():
            channel.send(json.dumps({"results": rows}))
    return message


def _unproven(
    project: Project, pairs: list[Pair], digests: Mapping[str, str], shared: list[str]
) -> dict[Pair, Result]:
    """Give no verdict where a pair's file, or a ``shared`` one, differs from the controller's."""
    limit = project.config.max_file_bytes
    differing = {f for f, digest in digests.items() if project.tree.digest(f, limit) != digest}
    common = next((file for file in shared if file in differing), None)
    verdict = NoVerdict(
        tidy(f"the worker's copy of {common or 'the file'} is not the controller's")
    )
    return {pair: Result(pair, verdict) for pair in pairs if common or pair.path in differing}
