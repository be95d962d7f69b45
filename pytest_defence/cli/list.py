"""Show the validators, rules, excludes and record, without running anything.

The listing comes from the config that a sweep would load, so it cannot drift.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pytest_defence.config.settings import RECORD_FILE, RULES_DIRECTORY
from pytest_defence.engine.request import Request
from pytest_defence.engine.run import Run
from pytest_defence.reports.listing import Row, listing
from pytest_defence.text import flatten, plural
from pytest_defence.workspace import Workspace

_SUPPRESSIONS = {
    "forbid": "Inline suppressions are forbidden: only the record can accept a finding.",
    "allow": "Inline suppressions bypass the record, so this project does not conform to Defence "
    'Before Fix. Set suppressions = "forbid".',
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="what to print")
    parser.add_argument(
        "--unmatched", action="store_true", help="only the files that no validator takes"
    )


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.load(Path.cwd())
    if args.unmatched:
        plan = workspace.plan(workspace.tree, Request(Path.cwd()))
        document: Row = {"version": 1, "unmatched": sorted(plan.unmatched)}
        lines = list(map(Run(plan).shown, document["unmatched"]))
    else:
        document = listing(workspace)
        lines = list(map(flatten, _lines(document)))
    for line in [json.dumps(document)] if args.format == "json" else lines:
        print(line)
    return 0


def _lines(document: Row) -> Iterator[str]:
    yield from _section("Validators", _defences(document["validators"]))
    yield from _section(f"Rules ({RULES_DIRECTORY}/)", _defences(document["rules"]))
    excludes = [*document["exclude"]]
    for each in (*document["validators"], *document["rules"]):
        excludes += [f"{pattern} (from {each['id']})" for pattern in each["exclude"]]
    excludes += [f"the validator {name} is turned off" for name in document["disabled"]]
    yield from _section("Excludes", excludes)
    yield from record_lines(document["record"])
    yield _SUPPRESSIONS[document["suppressions"]]
    for project in document.get("projects", ()):
        yield from ("", f"Project {project['path']}")
        yield from (line and f"  {line}" for line in _lines(project))


def record_lines(record: Row) -> Iterator[str]:
    lines: list[str] = []
    for each in record["exceptions"]:
        by = f" from {each['validator']}" if each["validator"] else ""
        lines += _decision(f"{each['id']}{by} in {', '.join(each['paths'])}", each)
    for each in record["baselines"]:
        lines += _decision(f"{plural(each['findings'], 'finding')} in {each['file']}", each)
    return _section(f"Record ({RECORD_FILE})", lines)


def _decision(title: str, row: Row) -> Iterator[str]:
    verb = "EXPIRED" if row["expired"] else "expires"
    yield title + (f" ({verb} {row['expires']})" if row["expires"] else "")
    yield from (f"    {key}: {' '.join(row[key].split())}" for key in ("hazard", "scope"))


def _defences(rows: Sequence[Row]) -> Iterator[str]:
    width = max((len(row["id"]) for row in rows), default=0)
    for row in rows:
        opt_in = " (opt-in)" if row.get("opt_in") else ""
        yield f"{row['id']:<{width}}  {row['summary']}{opt_in}  [{row['docs']}]"


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield title
    yield from [f"  {line}" for line in lines] or ["  none"]
    yield ""
