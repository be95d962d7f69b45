"""Write defence.toml, turning on what the project already enforces, over the same files.

It imports .pre-commit-config.yaml or prek.toml if there is one, and says what became of
each hook. Without --strict, a project that was green stays green: findings that no hook
had go in a baseline. A project that has a config already is only told what else it could
turn on.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_defence.config.settings import PARSERS, RECORD_FILE
from pytest_defence.errors import UsageError
from pytest_defence.onboarding.importer import Row
from pytest_defence.onboarding.proposal import Proposal, add_default_checks, propose, with_members
from pytest_defence.onboarding.sparing import HAZARD, SCOPE
from pytest_defence.onboarding.survey import Choice, survey
from pytest_defence.project import Project
from pytest_defence.record.adoption import adopt
from pytest_defence.rules.context import write_context
from pytest_defence.system.paths import joinpath
from pytest_defence.text import flatten, plural
from pytest_defence.workspace import Workspace

_ADOPT = 'defence record adopt --hazard "WHAT THESE COULD HIDE" --scope "WHICH CODE THIS COVERS"'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the config, and write nothing")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="what to print")
    parser.add_argument(
        "--strict", action="store_true", help="conform to Defence Before Fix, even if that is red"
    )
    parser.add_argument(
        "--agents",
        action="store_true",
        help="write instructions for coding agents, as --strict does",
    )
    parser.add_argument(
        "--no-agents", action="store_true", help="write no such instructions, even with --strict"
    )


def run(args: argparse.Namespace) -> int:
    agents = (args.agents or args.strict) and not args.no_agents
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        project = Workspace.load(Path.cwd()).main
        if project.config.source and not args.dry_run and args.format == "text":
            proposal, lines = None, list(_advice(project, strict=args.strict))
        else:
            proposal = propose(project.tree, agents=agents, strict=args.strict)
            if args.strict:
                for _, member in with_members(proposal):
                    add_default_checks(member.draft)
            writes = not (args.dry_run or project.config.source)
            lines = list(_write(proposal, agents=agents)) if writes else []
    if proposal and args.format == "json":
        print(json.dumps(_document(proposal)))
        return 0
    if proposal and args.dry_run:
        for prefix, member in with_members(proposal):
            print(f"# {prefix}defence.toml\n{member.draft.text}")
    if proposal:
        lines = [*_report(proposal, strict=args.strict), *lines]
    for line in lines:
        print(flatten(line))
    return 0


def _write(proposal: Proposal, *, agents: bool) -> Iterator[str]:
    root = proposal.draft.tree.root
    for prefix, member in with_members(proposal):
        path = root / f"{prefix}defence.toml"
        try:
            with open(path, "x", encoding="utf-8") as file:
                file.write(member.draft.text)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        yield f"Wrote {path}."
        if member.baseline:
            baseline = adopt(path.parent, member.baseline, HAZARD, SCOPE, expires=None)
            yield f"Wrote {path.with_name(baseline)}, and named it in {RECORD_FILE}."
    workspace = Workspace.load(root)
    if agents:
        project = workspace.main
        written = write_context(project.config, project.shared, project.rules)
        yield f"Wrote the instructions for coding agents to {written}."
    pinned = any(validator.batch().toolbox.package_set for validator in workspace.validators)
    sync = "defence sync, " if pinned else ""
    yield f"Next: {sync}pytest --defence, defence install --fix"


def _document(proposal: Proposal) -> dict[str, object]:
    hooks, members = [], {}
    for prefix, member in with_members(proposal):
        project = prefix.rstrip("/")
        if prefix:
            members[project] = member.draft.text
        for hook in member.hooks:
            row = {
                "repo": hook.repo,
                "id": hook.id,
                "as": hook.fate,
                "reason": hook.reason,
                "validator": hook.validator,
                "files": {"before": hook.before, "after": hook.after},
            }
            if prefix:
                row["project"] = project
            if hook.directory:
                row["directory"] = prefix + hook.directory
            hooks.append(row)
    document: dict[str, object] = {"config": proposal.draft.text, "hooks": hooks}
    if members:
        document["projects"] = members
    return document


def _report(whole: Proposal, *, strict: bool) -> Iterator[str]:
    for prefix, proposal in with_members(whole):
        if prefix:
            yield f"In {prefix}, which the hooks above no longer reach:"
        if proposal.hooks:
            yield "Hooks:"
        yield from _hook_lines(proposal.hooks)
        yield "Also turned on:" if proposal.hooks else "Turned on:"
        yield f"  {', '.join(PARSERS)} (built in)"
        yield from map(_describe, proposal.found)
        if proposal.missing:
            yield "Not installed, so their files will be skipped:"
            yield from (f"  {name}: {reason}" for name, reason in proposal.missing.items())
        if proposal.left_off:
            yield "Left off, as comments in the config:"
            yield from (f"  {name}: {reason}" for name, reason in proposal.left_off.items())
        if paths := sorted({entry.path for entry in proposal.baseline}):
            count = plural(len(paths), "file")
            yield f"A baseline accepts what no hook found in {count}, such as {paths[0]}."
        yield from proposal.remarks
        count = plural(proposal.suppressions, "inline suppression")
        if strict:
            if proposal.suppressions:
                yield f"Found {count}, and each is a finding."
            yield "Each narrowing of a defence is a finding. Mend any, or have the owner run:"
            yield f"  {_ADOPT}"
        elif proposal.suppressions:
            yield f'Found {count}. To allow no more, set suppressions = "forbid" and run:'
            yield f"  {_ADOPT}"


def _hook_lines(rows: Sequence[Row]) -> Iterator[str]:
    names = [joinpath(row.directory, row.id) for row in rows]
    width = max(map(len, names), default=0)
    for name, row in zip(names, rows, strict=True):
        files = ""
        if row.before != row.after:
            files = f"; it took {plural(row.before or 0, 'file')}, and takes {row.after}"
        elif row.after == 0:
            files = "; it takes no file"
        yield f"  {name:<{width}}  {row.fate:<7}  {row.reason}{files}"


def _describe(choice: Choice) -> str:
    origin = f", configured by {choice.config}" if choice.config else ""
    return f"  {choice.name} ({plural(choice.files, 'file')}{origin})"


def _advice(project: Project, *, strict: bool) -> Iterator[str]:
    yield f"{project.config.source} configures this project already, so nothing was written."
    if strict and project.config.suppressions != "strict":
        yield 'To make it strict, set suppressions = "strict" there.'
    named = {settings.adapter or settings.name for settings in project.config.validators}
    choices = survey(project.tree, sorted(project.tree.files().files))
    if unused := [choice for choice in choices if choice.name not in named]:
        yield "These validators would suit it too:"
        yield from map(_describe, unused)
