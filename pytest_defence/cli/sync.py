"""Install the packages that validators pin, for every project of the workspace.

They go into environments in your cache directory, which projects share. What is already there
is left alone. A sweep or a fix also installs what it needs, unless it is --offline.
If the project has a defence.lock, every install obeys it.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from pytest_defence.cli import context
from pytest_defence.cli.terminal import is_terminal, painter, say, watching
from pytest_defence.engine.provisioning import is_uninstalled, provide
from pytest_defence.first_use import refuse_unfit_lock
from pytest_defence.reports.text import inert, next_line
from pytest_defence.text import flatten, split_lines
from pytest_defence.workspace import Workspace

_EPILOG = """\
exit status:
  0  everything is installed
  1  something could not be installed
  2  the config is wrong, the lock does not fit it, or --lock failed"""
_COLOURS = {"installed": "green", "prepared": "green", "present": "dim", "failed": "red"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument(
        "--lock", action="store_true", help="first write defence.lock, keeping the entries that fit"
    )


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.load(Path.cwd())
    if args.lock:
        workspace = _with_new_locks(workspace)
    refuse_unfit_lock(workspace)
    validators = {
        prefix + name: validator
        for prefix, project in workspace.projects.items()
        for name, validator in project.validators.items()
    }
    paint, statuses = painter(), set()
    with watching() as board:
        uninstalled = [name for name in validators if is_uninstalled(validators[name])]
        finished = board.tasks("installing", uninstalled).update
        for status, names, packages, detail, _ in provide(validators, finished):
            statuses.add(status)
            subject = ": ".join(filter(None, (", ".join(names), packages)))
            lines = [f"{paint(f'{status:<9}', _COLOURS[status])} {flatten(subject)}"]
            lines += [f"    {flatten(line.expandtabs())}".rstrip() for line in split_lines(detail)]
            print("\n".join(map(inert, lines)), flush=True)
    context.refresh(workspace)
    if not statuses:
        print("Nothing to install: no validator has packages.")
    elif is_terminal(sys.stdout) and "failed" not in statuses:
        print(next_line("defence check", "", paint))
    return int("failed" in statuses)


def _with_new_locks(workspace: Workspace) -> Workspace:
    from pytest_defence.updating.locks import new_locks
    from pytest_defence.updating.saving import Draft

    def note(line: str) -> None:
        say(inert(flatten(line)))

    draft = Draft(workspace)
    draft.put(new_locks(workspace, note))
    for name in draft.save(note):
        print(inert(flatten(f"wrote     {name}")), flush=True)
    return Workspace.load(Path.cwd())
