"""Provides colour and progress when a person is watching."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TextIO

from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Run
from pytest_defence.model import Pair, Result
from pytest_defence.reports.text import Paint, coloured, plain
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace

_QUIET_SECONDS = 0.5


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def painter() -> Paint:
    """Choose colour on a terminal or with ``FORCE_COLOR``, but never with ``NO_COLOR``."""
    wanted = os.environ.get("FORCE_COLOR") or is_terminal(sys.stdout)
    return coloured if wanted and not os.environ.get("NO_COLOR") else plain


class Style(NamedTuple):
    """How a run is shown as text."""

    paint: Paint
    is_terminal: bool
    is_verbose: bool
    """Even a run that passes is shown in full."""

    @classmethod
    def of_output(cls, *, verbose: bool) -> Style:
        return cls(painter(), is_terminal(sys.stdout), verbose)


class Board:
    """Tracks how far each validator has come in the current stage of a command."""

    def __init__(self, *, is_watched: bool) -> None:
        self._is_watched = is_watched
        self.now: tuple[str, dict[str, int | None], Counter[str]] = "starting", {}, Counter()
        """The stage, each validator's pairs if it has any, and how many of those are done."""

    def stage(
        self, title: str, pairs: Sequence[Pair], known: Iterable[Result] = ()
    ) -> Callable[[Result], None] | None:
        """Start a stage, and return the callback that counts its results: a ``Progress``."""
        if not self._is_watched:
            return None
        done = Counter(result.pair.validator for result in known)
        self.now = title, dict(Counter(pair.validator for pair in pairs)), done

        def advance(result: Result) -> None:
            done[result.pair.validator] += 1

        return advance

    def tasks(self, title: str, names: Iterable[str]) -> Counter[str]:
        """Start a stage with a task for each name, and return the counter of those done."""
        self.now = title, dict.fromkeys(names), Counter()
        return self.now[2]

    def run(self, workspace: Workspace, plan: Plan, known: Collection[Result] = ()) -> Run:
        return workspace.run(plan, progress=self.stage("checking", plan.pairs, known), known=known)


@contextlib.contextmanager
def watching() -> Iterator[Board]:
    """Yield a board that is drawn on a terminal's standard error if the block takes long."""
    if not is_terminal(sys.stderr):
        yield Board(is_watched=False)
        return
    board, finished = Board(is_watched=True), threading.Event()

    def show() -> None:
        if not finished.wait(_QUIET_SECONDS):
            from pytest_defence.cli.progress import draw

            with contextlib.suppress(OSError):  # The terminal has gone.
                draw(lambda: board.now, finished, since=_QUIET_SECONDS)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield board
    finally:
        finished.set()
        thread.join()


def run_with_progress(workspace: Workspace, plan: Plan) -> Run:
    with watching() as board:
        return board.run(workspace, plan)


def say(line: str) -> None:
    """Tell the user what is going on, apart from the report."""
    print(line, file=sys.stderr, flush=True)


def print_waiting(name: str) -> None:
    say(f"defence: waiting for another edit of {flatten(name)}")
