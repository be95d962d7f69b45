"""The workers end, however they are interrupted."""

import threading

import pytest

from pytest_defence.engine.execution.workers import in_parallel
from tests.support import wait_for


def test_an_interrupt_as_a_thread_starts_leaves_none_waiting(monkeypatch):
    start, started = threading.Thread.start, []

    def interrupted(thread):
        start(thread)
        started.append(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        in_parallel([int, int], 2)
    wait_for(lambda: not started[0].is_alive())
