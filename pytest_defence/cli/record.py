"""List the accepted findings, adopt today's, or prune stale ones.

defence-record.toml is the only place where a finding can be accepted. Write an
[[exception]] there yourself, or have adopt add a baseline.
"""

from __future__ import annotations

import argparse
import datetime
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_defence.cli.list import record_lines
from pytest_defence.cli.terminal import painter, run_with_progress
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Finding
from pytest_defence.options import SWEEP_OPTIONS
from pytest_defence.record import adoption
from pytest_defence.record.acceptance import Acceptance
from pytest_defence.record.decisions import Record
from pytest_defence.record.justification import objection
from pytest_defence.reports import summary
from pytest_defence.reports.listing import record_listing
from pytest_defence.text import flatten, plural
from pytest_defence.workspace import Workspace, tree_at

_EPILOG = """\
examples:
  defence record list
  defence record adopt --hazard 'Unused imports can hide a missing dependency.' \\
                       --scope 'Modules written before ruff was turned on.'
  defence record prune

adopt and prune exit 1 when a pair was NOT CHECKED, having done the rest."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    show = actions.add_parser("list", help="show each exception and baseline, with its reasons")
    show.add_argument("--format", choices=("text", "json"), default="text", help="what to print")
    adopt = actions.add_parser("adopt", help="accept today's findings, in a new baseline")
    adopt.add_argument("--hazard", required=True, metavar="TEXT", help="what could go wrong")
    adopt.add_argument("--scope", required=True, metavar="TEXT", help="which code this covers")
    adopt.add_argument("--expires", type=_date, metavar="DATE", help="the last day, as YYYY-MM-DD")
    prune = actions.add_parser("prune", help="drop the baseline entries that match nothing")
    for sweeping in (adopt, prune):
        sweeping.add_argument("paths", nargs="*", metavar="PATH", help="files and directories")
        sweeping.add_argument("--select", **SWEEP_OPTIONS["select"])
    for action, function in ((show, _list), (adopt, _adopt), (prune, _prune)):
        action.set_defaults(action=function)


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status


def _list(args: argparse.Namespace) -> int:
    record = record_listing(Workspace.load(Path.cwd()).main.record)
    if args.format == "json":
        print(json.dumps({"version": 1, **record}))
    else:
        print("\n".join(map(flatten, record_lines(record))), end="")
    return 0


def _adopt(args: argparse.Namespace) -> int:
    if complaint := objection(args.hazard, args.scope):
        raise UsageError("--{}: {}".format(*complaint))
    return max(_adopt_in(raw, acceptance, args) for raw, acceptance in _sweeps(args))


def _adopt_in(raw: Run, acceptance: Acceptance, args: argparse.Namespace) -> int:
    failing = [r for r in raw.having("finding") if not raw.plan.validator(r.pair).settings.warn]
    if entries := adoption.adoptable(acceptance, failing):
        file = adoption.adopt(raw.plan.tree.root, entries, args.hazard, args.scope, args.expires)
        files = plural(len({entry.path for entry in entries}), "file")
        print(f"Adopted {plural(len(entries), 'finding')} in {files}.")
        print(f"Commit {raw.shown(file)} and {raw.shown(RECORD_FILE)}.")
    else:
        print("There are no findings to adopt.")
    unlisted = [r for r in failing if isinstance(r.verdict, Finding) and r.verdict.unlisted]
    for pair, *_ in unlisted:
        where = f"{raw.shown(pair.path)}: {pair.validator}"
        print(f"{where} counted findings that it did not list, and those cannot be adopted.")
    return _report_unchecked(_apply_record(raw, acceptance)) or int(bool(unlisted))


def _prune(args: argparse.Namespace) -> int:
    return max(_prune_in(raw, acceptance) for raw, acceptance in _sweeps(args))


def _prune_in(raw: Run, acceptance: Acceptance) -> int:
    applied = _apply_record(raw, acceptance)
    dropped = adoption.prune(raw.plan.tree.root, acceptance)
    print(f"Dropped {plural(dropped, 'stale finding')} from the baseline.")
    return _report_unchecked(applied)


def _sweeps(args: argparse.Namespace) -> Iterator[tuple[Run, Acceptance]]:
    """Yield each project's results before its record is applied, and the means to apply it."""
    here = tree_at()
    targets = tuple(Target.parse(path, here) for path in args.paths)
    workspace = Workspace.load(here, targets)
    request = Request(here.root, targets or None, tuple(args.select or ()))
    plan = workspace.plan(workspace.tree, request)
    for prefix, part in (plan.split() or {"": plan.projects[""]}).items():
        project = workspace.projects[prefix]
        if plan.parts:
            print(f"In {Run(part).shown('.')}:")
        shared = [pair for pair in part.pairs if pair.validator not in project.local]
        part = part._replace(pairs=shared)  # For anyone else, a local finding's entry is stale.
        validators = {
            name: _reporting_all(validator) for name, validator in part.validators.items()
        }
        bare = Workspace({"": replace(project, record=None)})
        raw = run_with_progress(bare, part._replace(validators=validators))
        yield replace(raw, plan=part), Acceptance(project.record or Record(), part)


def _reporting_all(validator: Validator) -> Validator:
    """Return the validator as one whose findings are neither waived nor held back by others'."""
    return replace(validator, settings=validator.settings._replace(warn=False), is_stopped_by=None)


def _apply_record(raw: Run, acceptance: Acceptance) -> Run:
    return replace(raw, results=[acceptance.apply(result) for result in raw.results])


def _report_unchecked(run: Run) -> int:
    for line in summary.not_checked(run, painter()):
        print(line)
    return int(bool(run.unexcused))


def _date(argument: str) -> datetime.date:
    try:
        date = datetime.date.fromisoformat(argument)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{argument!r} is not YYYY-MM-DD") from None
    if date < datetime.date.today():
        raise argparse.ArgumentTypeError(f"{date} is in the past")
    return date
