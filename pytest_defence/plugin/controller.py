"""The xdist controller's part: an executor that hands whole batches to the workers.

It runs before xdist's own loop does, so xdist schedules only the tests, in whichever mode.
"""

from __future__ import annotations

import contextlib
import json
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import pytest

from pytest_defence import payload
from pytest_defence import pytest_internals as internals
from pytest_defence.adapters.base import halves
from pytest_defence.config.settings import RULES_DIRECTORY
from pytest_defence.engine.execution.batching import batches
from pytest_defence.engine.plan import Plan, within
from pytest_defence.model import NoVerdict, Pair, Result
from pytest_defence.plugin import worker
from pytest_defence.plugin.collection import Pairs, Tests
from pytest_defence.project import Project
from pytest_defence.system.paths import joinpath, relpath
from pytest_defence.tree.names import directories_of
from pytest_defence.workspace import Workspace

_CRASHED = NoVerdict("the xdist worker crashed while checking it")
_ABANDONED = NoVerdict("no xdist worker was left to check it")
_POLL_SECONDS = 0.2
_STAND_IN = f"""from {worker.__name__} import Brief, json, serve
serve(channel, Brief(*json.loads(channel.receive())))"""


class _Unit(NamedTuple):
    prefix: str
    pairs: Sequence[Pair]
    """The pairs, with paths relative to their own project."""
    crashes: int = 0


@dataclass(eq=False)
class _Remote:
    """A worker, or the stand-in for one that crashed."""

    node: Any
    brief: str
    channel: Any = None
    is_stand_in: bool = False
    hello: dict[str, Any] = field(default_factory=dict)
    units: list[_Unit] = field(default_factory=list)

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # It has died, and the inbox will say so.
            self.channel.send(json.dumps(message))


@dataclass
class _Pool:
    """Workers that share one pass over the pairs. Under ``--dist each``, each is a pool."""

    remotes: list[_Remote] = field(default_factory=list)
    inbox: SimpleQueue[tuple[_Remote, str | None]] = field(default_factory=SimpleQueue)
    origins: dict[Pair, dict[str, Any]] = field(default_factory=dict)

    def add(self, remote: _Remote) -> None:
        self.remotes.append(remote)
        remote.channel.setcallback(lambda text: self.inbox.put((remote, text)), endmarker=None)

    def receive(self) -> tuple[_Remote, dict[str, Any] | None]:
        """Wait for the next message and its sender. ``None`` means that the worker has ended."""
        while True:
            try:
                remote, text = self.inbox.get(timeout=_POLL_SECONDS)
            except Empty:
                ended = [
                    r for r in self.remotes if not r.is_stand_in and internals.has_ended(r.node)
                ]
                if not ended:
                    continue
                remote, text = ended[0], None
            if remote in self.remotes:
                message = json.loads(text) if text else None
                if message is None:
                    self.remotes.remove(remote)
                elif "cores" in message:
                    remote.hello = message
                return remote, message

    def first_hello(self) -> dict[str, Any]:
        while self.remotes and not any(remote.hello for remote in self.remotes):
            self.receive()
        default = {"cores": 1, "tests": 0, "failed": 0}
        return next((remote.hello for remote in self.remotes if remote.hello), default)


class Controller:
    def __init__(
        self, session: pytest.Session, workspace: Workspace, plan: Plan, tests: Tests, pairs: Pairs
    ) -> None:
        self._session = session
        self._config = session.config
        self._workspace = workspace
        self._plan = plan
        self._tests = tests
        self._pairs = pairs
        self._pools: list[_Pool] = []
        self._specs: Sequence[Any] = ()
        self._restarts = 0
        self._origins: dict[Pair, dict[str, Any]] = {}
        """The origins of the pool whose results are being reported."""
        self._expected = 0
        self._failed_only = False
        self._final_message: dict[str, Any] | None = None

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._specs = specs
        limit = self._config.getoption("maxworkerrestart")
        self._restarts = 4 * len(specs) if limit is None else int(limit)

    def pytest_configure_node(self, node: Any) -> None:
        brief = worker.Brief(
            root=relpath(self._workspace.root, self._plan.request.cwd),
            staged=self._config.option.defence_staged,
            no_cache=self._plan.request.no_cache,
            neighbours=sum(_host(spec) == _host(node.gateway.spec) for spec in self._specs),
            tests=self._tests.arguments,
            parting=self._final_message,
        )
        remote = _Remote(node, json.dumps(brief))
        remote.channel = internals.open_channel(node, remote.brief)
        if not self._pools or self._config.getoption("dist") == "each":
            self._pools.append(_Pool())
        self._pools[-1].add(remote)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        """Select the pairs while the workers start, since xdist collects nothing here."""
        outcome = yield
        items: list[pytest.Item] = []
        self._config.hook.pytest_collection_modifyitems(
            session=session, config=self._config, items=items
        )
        hello = self._pools[0].first_hello()
        if self._config.getoption("lf", False):  # Finding no failure, each side would run all.
            last_failed = internals.last_failed(self._config)
            self._failed_only = any(item.nodeid in last_failed for item in items)
            if hello["failed"] and not self._failed_only:
                self._config.hook.pytest_deselected(items=items)
                items = []
        self._pairs.select(items)
        tests = hello["failed" if self._failed_only else "tests"]
        self._expected = (len(items) + tests) * len(self._pools)
        session.testscollected = self._expected
        return outcome

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """Release the workers. This is inside the sweep's wrapper, so all the pairs have run."""
        self._release(held=self._tests.held)
        try:
            return (yield)
        finally:
            self.pytest_runtest_logstart()

    def pytest_runtest_logstart(self) -> None:
        """Restore the count that shows progress, which xdist sets to that of the tests alone."""
        self._session.testscollected = max(self._expected, self._session.testscollected)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if not self._final_message:  # The sweep was cut short, and xdist's loop never ran.
            self._release(held=True)
            for remote in self._remotes():
                remote.node.shutdown()

    def origin(self, pair: Pair) -> dict[str, Any]:
        return self._origins.get(pair, {})

    def execute(self, plan: Plan) -> Iterator[Generator[Result, None, None]]:
        """Yield the raw results of each pool in turn. All the pools work at once."""
        first, *others = (self._distribute(plan, pool) for pool in self._pools)
        threads = ThreadPoolExecutor(len(self._pools))
        later = [threads.submit(list, results) for results in others]
        threads.shutdown(wait=False)
        self._origins = self._pools[0].origins
        yield first
        for pool, future in zip(self._pools[1:], later, strict=True):
            self._origins = pool.origins
            yield (result for result in future.result())

    def _distribute(self, plan: Plan, pool: _Pool) -> Generator[Result, None, None]:
        parts = max(1, len(pool.remotes)) * pool.first_hello()["cores"]
        waiting: deque[_Unit] = deque()
        for prefix, part in plan.split().items():
            yield from (
                result._replace(pair=within(prefix, result.pair)) for result in part.answered()
            )
            waiting += (
                _Unit(prefix, [Pair(file, validator.name) for file in batch.files])
                for validator, files in part.by_validator()
                for batch in batches(validator, files, parts, remote=True)
            )
        while pool.remotes and (waiting or any(remote.units for remote in pool.remotes)):
            for remote in pool.remotes:
                if remote.hello and waiting and not remote.units:
                    self._hand_out(waiting, remote, remote.hello["cores"])
            remote, message = pool.receive()
            if message is None:
                yield from self._retry(remote.units, waiting)
                self._replace(remote, pool)
            elif "results" in message:
                prefix, remote.units = remote.units[0].prefix, []
                origin = internals.attribute_to(remote.node, remote.hello["info"])
                for local_pair, verdict, *rest in message["results"]:
                    pair = within(prefix, Pair(*local_pair))
                    pool.origins[pair] = origin
                    yield Result(pair, payload.loads(verdict), *rest)
        for unit in waiting:
            yield from (Result(within(unit.prefix, pair), _ABANDONED) for pair in unit.pairs)

    def _hand_out(self, waiting: deque[_Unit], remote: _Remote, cores: int) -> None:
        """Send a worker one validator's batches, one for each core. A crashed one goes alone."""
        units = remote.units = [waiting.popleft()]
        prefix, name = units[0].prefix, units[0].pairs[0].validator
        while waiting and len(units) < cores and waiting[0].pairs[0].validator == name:
            if units[0].crashes or waiting[0].crashes or waiting[0].prefix != prefix:
                break
            units.append(waiting.popleft())
        pairs = [pair for unit in units for pair in unit.pairs]
        spec, project = remote.node.gateway.spec, self._workspace.projects[prefix]
        files = [] if spec.popen and not spec.chdir else [pair.path for pair in pairs]
        shared = _shared_inputs(project, name, files) if files else []
        limit = project.config.max_file_bytes
        digests = {file: project.tree.digest(file, limit) for file in (*files, *shared)}
        remote.send({"prefix": prefix, "pairs": pairs, "digests": digests, "shared": shared})

    def _retry(self, units: Sequence[_Unit], waiting: deque[_Unit]) -> Iterator[Result]:
        """Retry a dead worker's batches in halves, until one pair has crashed two workers."""
        for prefix, pairs, crashes in units:
            if len(pairs) > 1 and not self._plan.validator(within(prefix, pairs[0])).program_scoped:
                waiting += (_Unit(prefix, half, 1) for half in halves(pairs))
            elif crashes:
                yield from (Result(within(prefix, pair), _CRASHED) for pair in pairs)
            else:
                waiting.append(_Unit(prefix, pairs, 1))

    def _replace(self, dead: _Remote, pool: _Pool) -> None:
        if dead.units and self._restarts and not self._final_message:
            self._restarts -= 1
            with contextlib.suppress(Exception):  # Its machine may have gone with it.
                channel = internals.start_stand_in(self._config, dead.node, _STAND_IN)
                channel.send(dead.brief)
                pool.add(_Remote(dead.node, dead.brief, channel, is_stand_in=True))

    def _release(self, *, held: bool) -> None:
        self._final_message = {"held": held, "failed_only": self._failed_only}
        for remote in self._remotes():
            remote.send(self._final_message)

    def _remotes(self) -> Iterator[_Remote]:
        for pool in self._pools:
            yield from pool.remotes


def _shared_inputs(project: Project, name: str, files: Sequence[str]) -> list[str]:
    """List the other files that must match ours in a worker's own checkout, to check these."""
    validator, config, tree = project.validators[name], project.config, project.tree
    setup = [f for f in validator.setup_files if f.split("/")[0] not in ("node_modules", ".git")]
    directories = ("", *directories_of(files))
    shared = [joinpath(directory, file) for directory in directories for file in setup]
    shared += config.plugins
    if config.source:
        shared.append(config.source.name)
    shared += (joinpath(base.directory, base.table.source.name) for base in config.bases)
    for directory in config.places(RULES_DIRECTORY):
        shared += (file for file in tree.everything_in(directory) if "__pycache__" not in file)
    if validator.program_scoped:
        shared += validator.select(list(tree.files().files))
    return sorted(shared)


def _host(spec: Any) -> str:
    return str(spec.ssh or (spec.socket or "").rpartition(":")[0])
