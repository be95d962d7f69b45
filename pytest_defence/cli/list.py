"""Show the validators, rules, narrowings and record, without running anything.

The listing comes from the config that a sweep would load, so it cannot drift.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.config.settings import RECORD_FILE, RULES_DIRECTORY
from pytest_defence.engine.request import Request
from pytest_defence.engine.run import Run
from pytest_defence.reports.listing import Row, listing
from pytest_defence.text import flatten, plural
from pytest_defence.workspace import Workspace

_MOST_COUNTS = 10
_SUPPRESSIONS = {
    "strict": "Inline suppressions are forbidden, and each narrowing of a defence needs an entry "
    "in the record.",
    "forbid": "Inline suppressions are forbidden, but a defence can be narrowed with no entry in "
    'the record. To conform to Defence Before Fix, set suppressions = "strict".',
    "allow": "Inline suppressions bypass the record, so this project does not conform to Defence "
    'Before Fix. Set suppressions = "strict".',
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
    if args.format == "json":
        lines = [json.dumps(document)]
    for line in lines:
        print(line)
    return 0


def _lines(document: Row) -> Iterator[str]:
    narrowed = {narrowing["of"] for narrowing in document["narrowings"]}
    # Every rule has a match, which only says what it is about.
    narrowed -= {rule["id"] for rule in document["rules"]}
    narrowed |= {
        narrowing["of"] for narrowing in document["narrowings"] if narrowing["needs_entry"]
    }
    if document["bases"]:
        yield from _section("Bases", (f"{b['name']}  ({b['file']})" for b in document["bases"]))
    yield from _section("Validators", _defences(document["validators"], narrowed))
    if "rules" in narrowed:
        narrowed |= {rule["id"] for rule in document["rules"]}
    yield from _section(f"Rules ({RULES_DIRECTORY}/)", _defences(document["rules"], narrowed))
    if hosted := document["hosted_rules"]:
        yield from _section("Rules in other tools", _defences(hosted, narrowed))
    excludes = [*document["exclude"]]
    for row in (*document["validators"], *document["rules"]):
        excludes += [f"{pattern} (from {row['id']})" for pattern in row["exclude"]]
    excludes += [f"the validator {name} is turned off" for name in document["disabled"]]
    yield from _section("Excludes", excludes)
    if document["origins"]:
        yield from _section("Where each setting comes from", _origins(document["origins"]))
    yield from _section("Narrowings", _narrowings(document))
    yield from record_lines(document["record"])
    yield _SUPPRESSIONS[document["suppressions"]]
    for project in document.get("projects", ()):
        yield from ("", f"Project {project['path']}")
        yield from (f"  {line}" if line else "" for line in _lines(project))


def _origins(rows: Sequence[Row]) -> Iterator[str]:
    """Yield a line for each setting, unless it comes from the same place as its table."""
    origins = {row["key"]: row["from"] for row in rows}
    for keys, names in sorted(origins.items()):
        if origins.get(keys[:-1]) != names:
            yield f"{'.'.join(keys)}: {' and '.join(names)}"


def record_lines(record: Row) -> Iterator[str]:
    lines = [f"owner: {_one_line(record['owner'])}"] if record["owner"] else []
    for exception in record["exceptions"]:
        source = f" from {exception['validator']}" if exception["validator"] else ""
        lines += _decision(
            f"{exception['id']}{source} in {', '.join(exception['paths'])}", exception
        )
    for baseline in record["baselines"]:
        lines += _decision(
            f"{plural(baseline['findings'], 'finding')} in {baseline['file']}", baseline
        )
        lines += _counts("by rule", baseline["by_rule"])
        lines += _counts("by directory", baseline["by_directory"])
    for note in record["notes"]:
        (_, kind), (_, subject), *rest = note.items()
        lines.append(f"{kind}: {_one_line(subject)}")
        lines += (f"    {key}: {_one_line(value)}" for key, value in rest if value)
    return _section(f"Record ({RECORD_FILE})", lines)


def _counts(title: str, counts: Mapping[str, int]) -> Iterator[str]:
    """Yield the largest counts, and then the sum of the rest."""
    rows = list(counts.items())
    if len(rows) > _MOST_COUNTS + 1:
        rest = [count for _, count in rows[_MOST_COUNTS:]]
        rows[_MOST_COUNTS:] = [(f"({len(rest):,} others)", sum(rest))]
    if rows:
        yield f"    {title}:"
    yield from (f"    {count:>8,}  {name}" for name, count in rows)


def _decision(title: str, row: Row) -> Iterator[str]:
    verb = "EXPIRED" if row["expired"] else "expires"
    yield title + (f" ({verb} {row['expires']})" if row["expires"] else "")
    keys = ("message", "hazard", "scope", "default_owner")
    yield from (f"    {key}: {_one_line(row[key])}" for key in keys if row.get(key))


def _one_line(value: str | list[str]) -> str:
    text = value if isinstance(value, str) else "; ".join(value)
    return " ".join(text.split())


def _narrowings(document: Row) -> Iterator[str]:
    for narrowing in document["narrowings"]:
        if narrowing["recorded"]:
            yield from _decision(narrowing["message"], narrowing["recorded"])
        elif narrowing["needs_entry"]:
            yield f"{narrowing['message']} (not in the record)"
        else:
            yield narrowing["message"]


def _defences(rows: Sequence[Row], narrowed: Container[str]) -> Iterator[str]:
    width = max((len(row["id"]) for row in rows), default=0)
    for row in rows:
        marks = ""
        if row.get("role") and row["role"] != "defence":
            marks += f" ({row['role']})"
        if row.get("opt_in"):
            marks += " (opt-in)"
        if row["id"] in narrowed:
            marks += " (narrowed)"
        if row.get("from"):
            marks += f" (from {row['from']})"
        yield f"{row['id']:<{width}}  {row['summary']}{marks}  [{row['docs']}]"


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield title
    yield from [f"  {line}" for line in lines] or ["  none"]
    yield ""
