"""Draws live progress with Rich, which is slow to load, so only a long run imports this."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Mapping

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from pytest_defence.text import flatten

Stage = tuple[str, Mapping[str, int | None], Mapping[str, int]]

_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 28
_SPARE_LINES = 3  # What scrolls off the screen cannot be erased.


def draw(stage: Callable[[], Stage], finished: threading.Event, since: float) -> None:
    """Draw progress until ``finished`` is set, then erase it. Other output goes above it."""
    console = Console(file=sys.stderr, force_terminal=True, markup=False, soft_wrap=True)
    spinner = Spinner("line" if console.options.ascii_only else "dots", style="cyan")
    started = time.monotonic() - since
    live = Live(
        console=console,
        get_renderable=lambda: _render(*stage(), time.monotonic() - started, spinner, console),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    if finished.is_set():
        return
    with live:
        console.show_cursor()  # If we were killed, it would stay hidden.
        while not finished.wait(_REDRAW_SECONDS):
            live.refresh()


def _render(
    title: str,
    totals: Mapping[str, int | None],
    done: Mapping[str, int],
    seconds: float,
    spinner: Spinner,
    console: Console,
) -> Group:
    busy = {name for name, total in totals.items() if done[name] < (total or 1)}
    room = max(1, console.height - _SPARE_LINES)
    visible = set(sorted(totals, key=lambda name: name not in busy)[:room])
    tick = Text("+" if console.options.ascii_only else "✓", "green")
    columns = (Column(no_wrap=True, justify=side) for side in ("left", "left", "left", "right"))
    table = Table.grid(*columns, padding=(0, 1))
    for name, total in totals.items():
        if name in visible:
            table.add_row(
                spinner if name in busy else tick,
                Text(flatten(name), "" if name in busy else "dim"),
                *(_bar_and_count(done[name], total, console.width // 3) if total else ()),
            )
    count = f", {len(totals) - len(busy)} of {len(totals)} done" if len(totals) > 1 else ""
    heading = Text.assemble((title, "bold"), (f"  {seconds:.1f} s{count}", "dim"))
    heading.truncate(console.width)
    return Group(heading, table)


def _bar_and_count(done: int, total: int, room: int) -> tuple[ProgressBar, Text]:
    width = min(_BAR_WIDTH, room)
    bar = ProgressBar(total, done, width, complete_style="cyan", finished_style="green")
    return bar, Text(f"{done:,}/{total:,}", "dim")
