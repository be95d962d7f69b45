"""Write defence.toml, turning on what the project already enforces, over the same files.

It imports .pre-commit-config.yaml if there is one, and says what became of each
hook. Without --strict, a project that was green stays green. It also adds the standing
instructions for coding agents to the file that they read. No other file is changed,
and a project that has a config already is only told what else it could turn on.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.config.settings import PARSERS
from pytest_defence.errors import UsageError
from pytest_defence.onboarding.proposal import Proposal, add_default_checks, propose, with_members
from pytest_defence.onboarding.survey import Choice, survey
from pytest_defence.project import Project
from pytest_defence.rules.context import write_context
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
        "--no-agents", action="store_true", help="write no instructions for coding agents"
    )


def run(args: argparse.Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # What a plugin prints is no part of the report.
        project = Workspace.load(Path.cwd()).main
        if project.config.source and not args.dry_run and args.format == "text":
            proposal, lines = None, list(_advice(project, strict=args.strict))
        else:
            proposal = propose(project.tree, agents=not args.no_agents, strict=args.strict)
            if args.strict:
                for _, member in with_members(proposal):
                    add_default_checks(member.draft)
            writes = not (args.dry_run or project.config.source)
            lines = list(_write(proposal, agents=not args.no_agents)) if writes else []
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
            row = {"repo": hook.repo, "id": hook.id, "as": hook.fate, "reason": hook.reason}
            if prefix:
                row["project"] = project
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
        width = max((len(row.id) for row in proposal.hooks), default=0)
        yield from (f"  {row.id:<{width}}  {row.fate:<7}  {row.reason}" for row in proposal.hooks)
        yield "Also turned on:" if proposal.hooks else "Turned on:"
        yield f"  {', '.join(PARSERS)} (built in)"
        yield from map(_describe, proposal.found)
        if proposal.missing:
            yield "Not installed, so their files will be skipped:"
            yield from (f"  {name}: {reason}" for name, reason in proposal.missing.items())
        if proposal.left_off:
            yield "Left off, as comments in the config:"
            yield from (f"  {name}: {reason}" for name, reason in proposal.left_off.items())
        if proposal.unparsed:
            count = plural(len(proposal.unparsed), "file")
            yield f"Left out {count} that would not parse, such as {proposal.unparsed[0]}."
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
