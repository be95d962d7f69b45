"""Install the packages that validators pin, for every project of the workspace.

They go into environments in your cache directory, which projects share. What is already there
is left alone. No other command downloads anything.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.environments import PackageSet
from pytest_defence.adapters.indexes import package_name
from pytest_defence.adapters.installing import sync
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.cli import context
from pytest_defence.cli.terminal import Board, is_terminal, painter, watching
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.reports.text import inert, next_line
from pytest_defence.system.process import Cancellation
from pytest_defence.text import flatten, split_lines
from pytest_defence.workspace import Workspace

_EPILOG = """\
exit status:
  0  everything is installed
  1  something could not be installed
  2  the config is wrong"""
_AT_ONCE = 4
_FAILURES = (NotInstalled, ToolFault, OSError)
_COLOURS = {"installed": "green", "prepared": "green", "present": "dim", "failed": "red"}


class _Outcome(NamedTuple):
    status: str
    subject: str
    detail: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.load(Path.cwd())
    validators = {
        prefix + name: validator
        for prefix, project in workspace.projects.items()
        for name, validator in project.validators.items()
    }
    paint, statuses = painter(), set()
    with watching() as board:
        for status, subject, detail in _sync(validators, board):
            statuses.add(status)
            lines = [f"{paint(f'{status:<9}', _COLOURS[status])} {flatten(subject)}"]
            lines += [f"    {flatten(line.expandtabs())}".rstrip() for line in split_lines(detail)]
            print("\n".join(map(inert, lines)), flush=True)
    context.refresh(workspace)
    if not statuses:
        print("Nothing to install: no validator has packages.")
    elif is_terminal(sys.stdout) and "failed" not in statuses:
        print(next_line("defence check", "", paint))
    return int("failed" in statuses)


def _sync(validators: Mapping[str, Validator], board: Board) -> Iterator[_Outcome]:
    users: dict[PackageSet, list[str]] = {}
    failed = set()
    for name, validator in validators.items():
        try:
            if wanted := validator.batch().toolbox.package_set:
                users.setdefault(wanted, []).append(name)
        except NotInstalled as absence:
            failed.add(name)
            yield _Outcome("failed", name, str(absence))
    cancelled = Cancellation()
    tools = {validator.adapter.name for validator in validators.values()}.intersection(BUNDLED)
    public = {package_name(package) for tool in tools for package in bundled(tool).packages}
    done = board.tasks("installing", (name for names in users.values() for name in names))

    def install(wanted: PackageSet) -> _Outcome:
        subject = f"{', '.join(users[wanted])}: {wanted}"
        try:
            is_new = sync(wanted, public, cancelled)
            return _Outcome("installed" if is_new else "present", subject)
        except _FAILURES as error:
            failed.update(users[wanted])
            return _Outcome("failed", subject, str(error))
        finally:
            done.update(users[wanted])

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            yield from pool.map(install, users)  # In the config's order, whichever ends first.
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
    for name, validator in validators.items():
        if name not in failed:
            board.tasks("preparing", [name])
            yield from _prepare(name, validator)


def _prepare(name: str, validator: Validator) -> list[_Outcome]:
    try:
        words = validator.adapter.prepare(validator.batch())
    except _FAILURES as error:
        return [_Outcome("failed", name, str(error))]
    return [_Outcome("prepared", f"{name}: {words}")] if words else []
