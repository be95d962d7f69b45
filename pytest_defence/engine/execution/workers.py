"""A few threads that take jobs in turn. Each has a helper process for in-process adapters."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from importlib import import_module
from typing import TYPE_CHECKING, Generic, TypeVar

from pytest_defence.adapters.base import Batch
from pytest_defence.engine.execution.attempt import Attempt, attempt
from pytest_defence.model import Verdict
from pytest_defence.system.process import Cancellation

if TYPE_CHECKING:
    from pytest_defence.engine.execution.helpers import Helper

_T = TypeVar("_T")
# Each time a thread waits for the interpreter lock, the process that it feeds stands idle.
_SWITCH_SECONDS = 0.0003
_HEAD_START_SECONDS = 0.005


class Workers(Generic[_T]):
    """A job starts as soon as a thread is free. Leaving the block sets ``stop``, and ends them."""

    def __init__(self, cores: int, stop: Cancellation) -> None:
        self._cores, self._stop = cores, stop
        self._pool = ThreadPoolExecutor(cores)
        self._jobs: list[Future[_T]] = []
        self._running: set[Future[_T]] = set()
        self._helpers: dict[int, Helper] = {}
        """Each thread's helper, by the thread's identifier."""
        self._cleanup = contextlib.ExitStack()
        self._usual_switch = sys.getswitchinterval()
        self._last_start = -math.inf

    def __enter__(self) -> Workers[_T]:
        return self

    def __exit__(self, *_: object) -> None:
        sys.setswitchinterval(max(self._usual_switch, sys.getswitchinterval()))
        self._stop.set()
        with self._cleanup:
            self._pool.shutdown(cancel_futures=True)

    @property
    def added(self) -> int:
        return len(self._jobs)

    def add(self, job: Callable[[Attempt], _T]) -> None:
        """Start a job, which is given its thread's way to call an adapter."""
        if self.added < self._cores:
            import_module(
                "pytest_defence.system.spawning"
            )  # A later import would eat the head start.
            sys.setswitchinterval(min(self._usual_switch, _SWITCH_SECONDS))
            self._last_start = time.perf_counter()
        future = self._pool.submit(job, self._call)
        self._jobs.append(future)
        self._running.add(future)
        future.add_done_callback(self._running.discard)

    def wait_for_tools_to_start(self) -> None:
        """Pause before work such as a parse, which holds the interpreter lock throughout."""
        time.sleep(max(0, self._last_start + _HEAD_START_SECONDS - time.perf_counter()))

    def results(self) -> Iterator[_T]:
        """Yield what the jobs return, as they end."""
        return (job.result() for job in as_completed(self._jobs))

    def are_busy(self) -> bool:
        return bool(self._running)

    def _call(self, batch: Batch) -> dict[str, Verdict]:
        if not batch.adapter.in_process:
            return attempt(batch)
        from pytest_defence.engine.execution.helpers import Helper

        thread = threading.get_ident()
        if thread not in self._helpers:
            self._helpers[thread] = self._cleanup.enter_context(Helper())
        return self._helpers[thread].attempt(batch)
