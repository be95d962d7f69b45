"""A few threads that take jobs in turn. Helper processes run the in-process adapters.

``concurrent.futures`` imports ``logging``, for which every commit would have to wait.
"""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Generic, TypeVar

from pytest_defence.adapters.base import Batch
from pytest_defence.engine.execution.attempt import Attempt, attempt
from pytest_defence.errors import ToolFault
from pytest_defence.model import Verdict
from pytest_defence.system import observing
from pytest_defence.system.process import Cancellation
from pytest_defence.tree import Tree

if TYPE_CHECKING:
    from pytest_defence.engine.execution.helpers import Helper

_T = TypeVar("_T")
# Each time a thread waits for the interpreter lock, the process that it feeds stands idle.
_SWITCH_SECONDS = 0.0003
_HEAD_START_SECONDS = 0.005
_INTERRUPT_SECONDS = 0.2
_MOST_STARTED_AHEAD = 4
_SPAWNING = "pytest_defence.system.spawning"


class Workers(Generic[_T]):
    """A job starts as soon as a thread is free. Leaving the block sets ``stop``, and ends them."""

    def __init__(self, cores: int, stop: Cancellation) -> None:
        self._cores, self._stop = cores, stop
        self.added = 0
        self._taken = 0
        self._jobs: SimpleQueue[Callable[[Attempt], _T] | None] = SimpleQueue()
        self._outcomes: SimpleQueue[_T | BaseException] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._idle_helpers: SimpleQueue[Helper] = SimpleQueue()
        self._cleanup = contextlib.ExitStack()
        self._usual_switch = sys.getswitchinterval()
        self._last_start = -math.inf
        self._is_closed = False

    def __enter__(self) -> Workers[_T]:
        return self

    def __exit__(self, *_: object) -> None:
        sys.setswitchinterval(max(self._usual_switch, sys.getswitchinterval()))
        self._is_closed = True
        self._stop.set()
        with self._cleanup:
            self._jobs.put(None)
            for thread in self._threads:
                thread.join()

    def add(self, job: Callable[[Attempt], _T]) -> None:
        """Start a job, which is given its thread's way to call an adapter."""
        self.added += 1
        self._jobs.put(job)
        if len(self._threads) < self._cores:
            self._start_thread()

    def start_helpers(self, tree: Tree) -> None:
        """Start a few helpers ahead of their work."""
        for _ in range(min(self._cores, _MOST_STARTED_AHEAD)):
            self._idle_helpers.put(helper := self._new_helper())
            with contextlib.suppress(ToolFault), observing.paused():  # A batch will report a fault.
                helper.started_in(tree)

    def wait_for_tools_to_start(self) -> None:
        """Pause before work such as a parse, which holds the interpreter lock throughout."""
        time.sleep(max(0, self._last_start + _HEAD_START_SECONDS - time.perf_counter()))

    def results(self) -> Iterator[_T]:
        """Yield what the jobs return, as they end."""
        while self._taken < self.added:
            with contextlib.suppress(Empty):  # Windows would not interrupt an endless wait.
                outcome = self._outcomes.get(timeout=_INTERRUPT_SECONDS)
                self._taken += 1
                if isinstance(outcome, BaseException):
                    raise outcome
                yield outcome

    def are_busy(self) -> bool:
        return self._taken + self._outcomes.qsize() < self.added

    def _start_thread(self) -> None:
        import_module(_SPAWNING)  # A later import would eat the head start.
        sys.setswitchinterval(min(self._usual_switch, _SWITCH_SECONDS))
        self._last_start = time.perf_counter()
        thread = threading.Thread(target=self._work, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _work(self) -> None:
        while (job := self._jobs.get()) and not self._is_closed:
            try:
                self._outcomes.put(job(self._call))
            except BaseException as error:
                self._outcomes.put(error)
        self._jobs.put(None)  # For the next thread. An interrupt may have kept one off the list.

    def _call(self, batch: Batch) -> dict[str, Verdict]:
        if not batch.adapter.in_process:
            return attempt(batch)
        try:
            helper = self._idle_helpers.get_nowait()
        except Empty:
            helper = self._new_helper()
        try:
            return helper.attempt(batch)
        finally:
            self._idle_helpers.put(helper)

    def _new_helper(self) -> Helper:
        from pytest_defence.engine.execution.helpers import Helper

        return self._cleanup.enter_context(Helper())


def in_parallel(
    jobs: Sequence[Callable[[], _T]], cores: int, stop: Cancellation | None = None
) -> list[_T]:
    """Return what the jobs return, in their order. ``stop`` is set when that ends."""

    def numbered(number: int, _: Attempt) -> tuple[int, _T]:
        return number, jobs[number]()

    with Workers[tuple[int, _T]](cores, stop or Cancellation()) as workers:
        for number in range(len(jobs)):
            workers.add(partial(numbered, number))
        outcomes = dict(workers.results())
    return [outcomes[number] for number in range(len(jobs))]
