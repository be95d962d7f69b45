"""Helper processes for in-process adapters: more cores, a timeout, and a crash contained."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.engine.execution.attempt import attempt
from pytest_defence.errors import ToolFault
from pytest_defence.model import Verdict
from pytest_defence.system.pipes import Wire
from pytest_defence.system.process import Deadline, environment, python_call
from pytest_defence.system.spawning import DEVNULL, PIPE, spawn
from pytest_defence.tree import Tree

# glibc would hand the heap back to the system after each file, and fault it in again for the next.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**24)}


class Helper(contextlib.ExitStack):
    """A process, started on first use and again after a crash. Closing ends it."""

    _wire: Wire | None = None
    _project: Path | None = None

    def attempt(self, batch: Batch) -> dict[str, Verdict]:
        """Run ``attempt`` on a batch in the helper process."""
        name = batch.settings.name
        wire, self._wire = self.started_in(batch.tree), None
        deadline = Deadline(name, batch.settings.timeout, batch.cancelled)
        try:
            wire.send(pickle.dumps(replace(batch, cancelled=None, _sandbox=None)), deadline)
            size = int(wire.take_through(b"\n", deadline))
            answer: dict[str, Verdict] | ToolFault = pickle.loads(wire.take(size, deadline))
            self._wire = wire
        except (EOFError, pickle.PickleError):
            raise ToolFault(f"{name} crashed the process that ran it") from None
        finally:
            if self._wire is None:
                self.close()
        if isinstance(answer, ToolFault):
            raise answer
        return answer

    def started_in(self, tree: Tree) -> Wire:
        """Start the process for a project, unless it is running, and return the way to it."""
        if tree.root != self._project:  # Its rules may import modules of the same names.
            self.close()
            self._wire, self._project = None, tree.root
        self._wire = self._wire or self._start(tree)
        return self._wire

    def _start(self, tree: Tree) -> Wire:
        argv, env = python_call(__name__, "serve()", tree.home), environment(_KEEP_MEMORY)
        child = self.enter_context(spawn(argv, cwd=tree.root, env=env, stdin=PIPE, stderr=DEVNULL))
        return Wire.to(child, "a helper")


def serve() -> None:
    """Answer batches from standard input until it closes."""
    gc.set_threshold(50_000)
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Whatever an adapter prints or reads must stay out of the pipes.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while requests.peek(1):
            try:
                answer = pickle.dumps(attempt(pickle.load(requests)))
            except ToolFault as fault:
                answer = pickle.dumps(fault)
            answers.write(b"%d\n%b" % (len(answer), answer))
            answers.flush()
