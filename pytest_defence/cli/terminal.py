"""Colour and progress, for when a person is watching."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Collection

from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Run
from pytest_defence.model import Result
from pytest_defence.reports.text import Paint, coloured, plain
from pytest_defence.workspace import Workspace

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def painter() -> Paint:
    """Colour on a terminal, or with ``FORCE_COLOR``; never with ``NO_COLOR``."""
    wanted = os.environ.get("FORCE_COLOR") or (
        sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    )
    return coloured if wanted and not os.environ.get("NO_COLOR") else plain


def run_with_progress(workspace: Workspace, plan: Plan, known: Collection[Result] = ()) -> Run:
    """A terminal's standard error gets a counter, once the run has lasted half a second."""
    done, finished = 0, threading.Event()

    def advance(count: int) -> None:
        nonlocal done
        done = count

    def draw() -> None:
        line = ""
        while not finished.wait(_REDRAW_SECONDS if line else _QUIET_SECONDS):
            line = f"checking: {done:,} of {len(plan.pairs):,} pairs"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        return workspace.run(plan, known=known)
    (thread := threading.Thread(target=draw, daemon=True)).start()
    try:
        return workspace.run(plan, progress=advance, known=known)
    finally:
        finished.set()
        thread.join()
