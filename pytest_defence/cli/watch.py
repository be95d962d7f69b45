"""Check what each save affects, and show the current findings, until Ctrl-C.

The verdicts go into the cache, so a commit of the same files does not wait for
the tools. No file is fixed.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

from pytest_defence.cli import check
from pytest_defence.cli.rechecking import Answer, Question, followed_paths, started
from pytest_defence.cli.terminal import Style, say
from pytest_defence.engine.request import Target
from pytest_defence.errors import ToolFault, UsageError
from pytest_defence.options import SWEEP_OPTIONS
from pytest_defence.reports import text
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten
from pytest_defence.tree.saves import Watcher
from pytest_defence.workspace import Workspace, tree_at

_EPILOG = """\
examples:
  defence watch                     everything here that git does not ignore
  defence watch src --skip pytest   these paths, without a slow validator

exit status:
  2    a mistake in the config or on the command line, at the start
  130  Ctrl-C"""
_OPTIONS = ("select", "require", "skip", "offline")
_CLEAR_SCREEN = "\x1b[H\x1b[2J"
_MOST_WITHHELD = 2
"""After this many outdated reports in a row, they are shown and marked, or none might ever be."""
_FIRST_PAUSE_SECONDS = 0.25

parse = check.parse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files and directories")
    for name in _OPTIONS:
        parser.add_argument(f"--{name}", **SWEEP_OPTIONS[name])
    check.add_verbose(parser)
    sweep = argparse.ArgumentParser()  # Each check is a sweep, with defaults for its other options.
    check.add_selection(sweep)
    defaults = vars(sweep.parse_args([]))
    del defaults["paths"]
    parser.set_defaults(**defaults)


def run(args: argparse.Namespace) -> NoReturn:
    here = tree_at()
    targets = [Target.parse(path, here) for path in args.paths]
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        workspace = Workspace.load(here, targets)
    watcher = Watcher(repository_root(workspace.root), say)
    watcher.also = followed_paths(workspace, targets)
    try:
        _watch(watcher, Question(args, here.root, Style.of_output(verbose=args.verbose)))
    except ToolFault as fault:
        raise UsageError(str(fault)) from None


def _watch(watcher: Watcher, question: Question) -> NoReturn:
    """Check, show and wait, in turn.

    A save does not stop the check that is running, since a tool such as mypy would then never get
    to fill its own cache. That check's report is withheld, and the next takes in the save.
    """
    screen = _Screen(question.style, question.cwd)
    checked = watcher.scan()
    with started(watcher.top) as ask:
        answer = ask(question)
    if answer.is_error:
        raise UsageError(answer.report)
    outdated = repeats = 0
    while True:
        watcher.also = answer.followed or watcher.also
        overtaking = watcher.scan().changes_since(checked)
        outdated = outdated + 1 if overtaking else 0
        if not overtaking or outdated > _MOST_WITHHELD:
            screen.show(answer, question.changes, overtaking)
        with started(watcher.top) as ask:
            scan = watcher.wait(checked, seconds=0)
            # A check that keeps changing the same files may be its own cause, through a tool or a
            # log of our output. So each waits longer than the last, unless someone else saves.
            echo = scan.changes_since(checked).keys()
            repeats = repeats + 1 if echo and echo == question.changes.keys() else 0
            if not (echo or overtaking):
                scan = watcher.wait(checked)
            elif repeats > _MOST_WITHHELD:
                screen.announce(echo)
                pause = _FIRST_PAUSE_SECONDS * 2 ** (repeats - _MOST_WITHHELD)
                if (later := watcher.wait(scan, pause)) != scan:
                    scan, repeats = later, 0
            # The last check may have met one of these while an editor had moved it aside.
            changes = scan.changes_since(checked) | dict.fromkeys(overtaking, True)
            screen.announce(changes)
            question, checked = question._replace(changes=changes, memory=answer.memory), scan
            answer = ask(question)


class _Screen:
    """Shows each report in place of the last on a terminal, and after it in a pipe."""

    def __init__(self, style: Style, cwd: Path) -> None:
        self._style, self._cwd = style, cwd
        self._current_report: str | None = None
        self._is_waiting = False

    def show(self, answer: Answer, changed: Collection[str], overtaking: Collection[str]) -> None:
        """Print a report, and then a line that says whether it is current."""
        paint, report = self._style.paint, answer.report
        is_news = answer.reached or report != self._current_report
        if not (is_news or self._style.is_terminal):
            return
        self._current_report = None if overtaking else report
        if answer.is_error:
            report = f"{paint('error:', 'red')} {report}"
        if overtaking:
            status = paint(f"OUT OF DATE: {self._names(overtaking)} changed meanwhile.", "yellow")
        elif answer.is_error:
            status = paint("NOT CHECKED. Waiting for a save.", "red")
        elif changed:
            status = f"Checked after a change to {self._names(changed)}. Waiting for a save."
        else:
            status = "Checked. Waiting for a save; Ctrl-C stops."
        status = text.inert(f"{time.strftime('%H:%M:%S')} {status}")
        if self._style.is_terminal:
            print(f"{_CLEAR_SCREEN}{report}\n\n{status}", flush=True)
        else:
            print(f"{report}\n{status}\n", flush=True)
        self._is_waiting = not overtaking

    def announce(self, changed: Collection[str]) -> None:
        """Tell a terminal, once, that the report which it shows no longer holds."""
        if self._style.is_terminal and self._is_waiting:
            status = self._style.paint(f"OUT OF DATE: checking {self._names(changed)}", "yellow")
            print(text.inert(f"{time.strftime('%H:%M:%S')} {status}"), flush=True)
        self._is_waiting = False

    def _names(self, paths: Collection[str]) -> str:
        names = (flatten(relpath(path, self._cwd)) for path in sorted(paths))
        return text.abbreviate_names(names, len(paths))
