"""The config that ``defence init`` proposes: what the project enforces, and no new failure."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.load import CONFIG_NAMES as OUR_CONFIGS
from pytest_defence.config.load import is_config
from pytest_defence.config.precommit import CONFIG_NAMES, one_or_all, read_hooks
from pytest_defence.config.settings import PARSERS, Config
from pytest_defence.engine.validators import build_validators
from pytest_defence.model import diagnostics_of
from pytest_defence.onboarding import sparing
from pytest_defence.onboarding.draft import Draft, Section, results_of
from pytest_defence.onboarding.importer import Row, import_hooks
from pytest_defence.onboarding.survey import SPECIMENS, Choice, absence_of, survey
from pytest_defence.rules.narrowing import dropped_checks
from pytest_defence.rules.suppressions import Suppressions
from pytest_defence.text import plural
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs, literal
from pytest_defence.workspace import Workspace

_AGENT_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")


@dataclass
class Proposal:
    draft: Draft
    hooks: list[Row] = field(default_factory=list)
    found: list[Choice] = field(default_factory=list)
    """The tools that are on because of their configs or their language."""
    missing: dict[str, str] = field(default_factory=dict)
    """The validators whose tools neither are installed nor come with ``defence sync``."""
    left_off: dict[str, str] = field(default_factory=dict)
    """Those that would have turned the project red, and why."""
    unparsed: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """On the other files that are left out."""
    suppressions: int = 0
    projects: dict[str, Proposal] = field(default_factory=dict)
    """For the directories that have hooks of their own."""


def propose(tree: Tree, *, agents: bool, strict: bool = False) -> Proposal:
    """It runs tools, to see whether they pass, and writes nothing.

    With ``strict`` no file is left out for the sake of a green start.
    """
    proposal = Proposal(draft := Draft(tree))
    files = sorted(tree.files().files)
    source = next((name for name in CONFIG_NAMES if tree.exists(name)), None)
    hooks, exclude, _ = read_hooks(tree.root / source) if source else ([], [], {})
    files = list(itertools.filterfalse(Globs(exclude, "exclude").matches, files))
    members, strays = _configs_below(tree, files)
    exclude += (f"/{literal(each)}" for each in strays)
    files = [file for file in files if not file.startswith(tuple(f"{m}/" for m in members))]
    if exclude:
        draft.settings.append(Section({"exclude": one_or_all(exclude)}))
    proposal.hooks += import_hooks(draft, hooks, files)
    _add_surveyed(proposal, files, has_hooks=bool(source))
    proposal.missing = _missing(draft, files)
    if not strict:
        _spare(proposal, files, has_hooks=bool(source))
    _settle_suppressions(proposal, files, strict=strict)
    if members:
        listed = {"projects": [literal(each) for each in members]}
        draft.settings.append(Section(listed, "Each of these is checked by its own config alone."))
    for member in members:
        if not any(is_config(f"{member}/{name}", tree) for name in OUR_CONFIGS):
            proposal.projects[member] = propose(
                tree.at(tree.root / member), agents=False, strict=strict
            )
    present = [name for name in _AGENT_FILES if tree.kind(name) == "file"]
    if agents and present and tree.real_name(present[0]) != Config(tree.root).context_file:
        draft.settings.append(Section({"context_file": tree.real_name(present[0])}))
    adopts = strict or bool(proposal.suppressions)
    proposal.remarks += sparing.spare_our_files(draft, agents=agents, record=adopts)
    return proposal


def _configs_below(tree: Tree, files: Sequence[str]) -> tuple[list[str], list[str]]:
    """The outermost directories with hooks or a config of their own, and any sample configs."""
    nested = [file for file in files if "/" in file]
    ours = [f for f in nested if os.path.basename(f) in OUR_CONFIGS and is_config(f, tree)]
    hooked = [file for file in nested if os.path.basename(file) in CONFIG_NAMES]
    places = {os.path.dirname(each) for each in (*ours, *hooked) if not SPECIMENS.matches(each)}
    members = [p for p in sorted(places) if not p.startswith(tuple(f"{q}/" for q in places))]
    return members, list(filter(SPECIMENS.matches, ours))


def _add_surveyed(proposal: Proposal, files: Sequence[str], *, has_hooks: bool) -> None:
    """Hooks say what is enforced, and without them configs do. Any other tool has to pass."""
    draft = proposal.draft
    taken = {each.keys.get("adapter") or name for name, each in draft.validators.items()}
    taken |= {row.id for row in proposal.hooks}
    for choice in survey(draft.tree, files):
        if choice.name in {*taken, *draft.validators} or (has_hooks and not choice.config):
            continue
        sign = f"Configured by {choice.config}." if choice.config else ""
        section = draft.validators[choice.name] = Section(
            {"include": one_or_all(choice.include)}, sign
        )
        must_pass = has_hooks or not (choice.config or choice.only_parses)
        if has_hooks and choice.missing:
            proposal.left_off[choice.name] = "it is not installed"
        elif must_pass and (failing := draft.failing([choice.name], files)):
            proposal.left_off[choice.name] = f"{plural(len(failing), 'file')} would fail it today"
        if why := proposal.left_off.get(choice.name):
            section.is_on, section.comment = False, f"{sign} It is off, since {why}.".strip()
        else:
            proposal.found.append(choice)


def _missing(draft: Draft, files: Sequence[str]) -> dict[str, str]:
    validators = build_validators(draft.load(), draft.tree).values()
    unpinned = (v for v in validators if not (v.settings.opt_in or v.batch().toolbox.package_set))
    absences = {each.name: absence_of(each, each.select(files)) for each in unpinned}
    return {name: why for name, why in absences.items() if why}


def _spare(proposal: Proposal, files: Sequence[str], *, has_hooks: bool) -> None:
    """A file need not parse if no hook says that it should."""
    draft = proposal.draft
    hooked = {row.validator for row in proposal.hooks}
    parsers = [*PARSERS, *(each.name for each in proposal.found if each.only_parses)]
    unhooked = [each for each in parsers if each not in hooked]
    proposal.unparsed += sparing.spare_unparsed(draft, unhooked, files, anywhere=has_hooks)
    proposal.remarks += sparing.spare_from_stricter_checks(draft, files)


def _settle_suppressions(proposal: Proposal, files: Collection[str], *, strict: bool) -> None:
    draft = proposal.draft
    project = Workspace.of([draft.load()], draft.tree).main
    counting = Workspace({"": project.with_validator(Suppressions(project.validators.values()))})
    found = results_of(counting, [Suppressions.name], files)
    count = proposal.suppressions = sum(len(diagnostics_of(each.verdict)) for each in found)
    if strict:
        comment = "Only defence-record.toml can silence a finding or narrow a defence."
        draft.settings.append(Section({"suppressions": "strict"}, comment))
        return
    comment = "Comments that silence a tool are findings. Exceptions go in defence-record.toml."
    if count:
        comment = "To forbid comments that silence a tool, set this and run `defence record adopt`."
    draft.settings.append(Section({"suppressions": "forbid"}, comment, is_on=not count))


def with_members(proposal: Proposal, prefix: str = "") -> Iterator[tuple[str, Proposal]]:
    """It, and then each of its projects, with the prefix of their files."""
    yield prefix, proposal
    for name, member in proposal.projects.items():
        yield from with_members(member, f"{prefix}{name}/")


def add_default_checks(draft: Draft) -> None:
    """Imported hooks seldom name them all, and to leave one out is a narrowing."""
    if dropped := dropped_checks(draft.load()):
        keys = {"adapter": Hygiene.name, "checks": dropped}
        section = Section(keys, "The default checks that no hook named.")
        draft.validators[draft.free_name(f"{Hygiene.name}-defaults")] = section
