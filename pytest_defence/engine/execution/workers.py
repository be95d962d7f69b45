"""A few threads that take jobs in turn. Each has a helper process for in-process adapters."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from queue import SimpleQueue
from typing import Generic, TypeVar

from pytest_defence.adapters.base import Batch
from pytest_defence.engine.execution.attempt import Attempt, attempt
from pytest_defence.model import Verdict
from pytest_defence.system.process import Cancellation

_T = TypeVar("_T")
# Each time a thread waits for the interpreter lock, the process that it feeds stands idle.
_SWITCH_SECONDS = 0.0003
_HEAD_START_SECONDS = 0.005


class Workers(Generic[_T]):
    """A job starts as soon as a thread is free. Leaving the block sets ``stop``, and ends them."""

    def __init__(self, cores: int, stop: Cancellation) -> None:
        self._cores, self._stop = cores, stop
        self._threads: list[threading.Thread] = []
        self._waiting: SimpleQueue[Callable[[Attempt], _T] | None] = SimpleQueue()
        self._finished: SimpleQueue[_T | BaseException] = SimpleQueue()
        self._usual_switch = sys.getswitchinterval()
        self._is_left = False
        self._last_start = -math.inf
        self.added = 0

    def __enter__(self) -> Workers[_T]:
        return self

    def __exit__(self, *_: object) -> None:
        sys.setswitchinterval(max(self._usual_switch, sys.getswitchinterval()))
        self._is_left = True
        self._stop.set()
        self._waiting.put(None)
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def add(self, job: Callable[[Attempt], _T]) -> None:
        """The job is given its thread's way to call an adapter."""
        self.added += 1
        self._waiting.put(job)
        if len(self._threads) < self._cores:
            import_module("pytest_defence.system.spawning")  # Or that would use up the head start.
            sys.setswitchinterval(min(self._usual_switch, _SWITCH_SECONDS))
            self._threads.append(thread := threading.Thread(target=self._work))
            self._last_start = time.perf_counter()
            thread.start()

    def wait_for_tools_to_start(self) -> None:
        """Before work such as a parse, which holds the interpreter lock throughout."""
        time.sleep(max(0, self._last_start + _HEAD_START_SECONDS - time.perf_counter()))

    def results(self) -> Iterator[_T]:
        """What the jobs return, as they end. None may be added from now on."""
        self._waiting.put(None)
        return (self._take() for _ in range(self.added))

    def are_busy(self) -> bool:
        return any(map(threading.Thread.is_alive, self._threads))

    def _take(self) -> _T:
        if isinstance(outcome := self._finished.get(), BaseException):
            raise outcome
        return outcome

    def _work(self) -> None:
        with contextlib.ExitStack() as stack:
            helper = None

            def call(batch: Batch) -> dict[str, Verdict]:
                nonlocal helper
                if not batch.adapter.in_process:
                    return attempt(batch)
                from pytest_defence.engine.execution.helpers import Helper

                helper = helper or stack.enter_context(Helper())
                return helper.attempt(batch)

            while (job := self._waiting.get()) and not self._is_left:
                try:
                    self._finished.put(job(call))
                except BaseException as error:
                    self._finished.put(error)
            self._waiting.put(None)  # For the next thread.
