"""Colour and progress, for when a person is watching."""

from __future__ import annotations

import os
import sys
import threading

from pytest_defence.reports.text import Paint, coloured, plain

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def painter() -> Paint:
    """Colour on a terminal, or with ``FORCE_COLOR``; never with ``NO_COLOR``."""
    wanted = os.environ.get("FORCE_COLOR") or (
        sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    )
    return coloured if wanted and not os.environ.get("NO_COLOR") else plain


class Progress:
    """A counter on a terminal's standard error, shown once a run has lasted half a second."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)

    def __enter__(self) -> Progress:
        if sys.stderr.isatty():
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._thread.is_alive():
            self._thread.join()

    def advance(self) -> None:
        self._done += 1

    def _draw(self) -> None:
        line = ""
        while not self._finished.wait(_REDRAW_SECONDS if line else _QUIET_SECONDS):
            line = f"checking: {self._done:,} of {self._total:,} pairs"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
