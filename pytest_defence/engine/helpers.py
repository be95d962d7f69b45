"""Helper processes for in-process adapters: more cores, a timeout, and a crash contained."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import select
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.batch import Batch
from pytest_defence.engine.attempt import attempt
from pytest_defence.errors import ToolFault
from pytest_defence.model import Verdict
from pytest_defence.system import process

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
# glibc would hand the heap back to the system after each file, and fault it in again for the next.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**24)}


class Helpers:
    """Starts a process for each thread that needs one, and reuses it."""

    def __init__(self) -> None:
        self._local = threading.local()
        self._started: list[_Helper] = []

    def attempt(self, batch: Batch) -> dict[str, Verdict]:
        """As ``attempt``, in another process."""
        helper: _Helper | None = getattr(self._local, "helper", None)
        if helper is None or helper.closed:
            helper = self._local.helper = _Helper(batch.root)
            self._started.append(helper)
        try:
            answer = helper.ask(batch)
        except BaseException:
            helper.close()
            raise
        if isinstance(answer, ToolFault):
            raise answer
        return answer

    def close(self) -> None:
        for helper in self._started:
            helper.close()


class _Helper:
    def __init__(self, root: Path) -> None:
        # The project is kept off the path, or its own `json.py` would be imported as ours.
        ours = str(Path(__file__).parents[2])
        path = [each for each in sys.path if each and os.path.abspath(each) != str(root)]
        argv = [sys.executable, "-I", "-c", _START, *path, ours]
        self.closed = False
        self._stack = contextlib.ExitStack()
        self._child = self._stack.enter_context(
            process.spawn(
                argv,
                cwd=root,
                env=process.environment(_KEEP_MEMORY),
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        )

    def ask(self, batch: Batch) -> dict[str, Verdict] | ToolFault:
        assert self._child.stdin
        assert self._child.stdout
        name = batch.settings.name
        deadline = process.Deadline(name, batch.settings.timeout, batch.cancelled)
        poller = select.poll()
        poller.register(self._child.stdout, select.POLLIN)
        try:
            with open(self._child.stdin.fileno(), "wb", closefd=False) as requests:
                pickle.dump(replace(batch, cancelled=None), requests)
            while not poller.poll(deadline.slice() * 1000):
                pass
            with open(self._child.stdout.fileno(), "rb", closefd=False) as answers:
                answer: dict[str, Verdict] | ToolFault = pickle.load(answers)
        except (OSError, EOFError, pickle.PickleError):
            raise ToolFault(f"{name} crashed the process that ran it") from None
        return answer

    def close(self) -> None:
        self.closed = True
        self._stack.close()


def serve() -> None:
    """Answer batches from standard input until it closes."""
    gc.set_threshold(50_000)
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Whatever an adapter prints or reads must stay out of the pipes.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while requests.peek(1):
            batch = pickle.load(requests)
            try:
                pickle.dump(attempt(batch), answers)
            except ToolFault as fault:
                pickle.dump(fault, answers)
            answers.flush()
