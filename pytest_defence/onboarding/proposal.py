"""Assembles the config of ``defence init``: what the project enforces, and no new failure."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.load import CONFIG_NAMES as OUR_CONFIGS
from pytest_defence.config.load import is_config
from pytest_defence.config.precommit import CONFIG_NAMES, Hooks, config_name, one_or_all, read_hooks
from pytest_defence.config.settings import PARSERS, Config
from pytest_defence.engine.validators import build_validators
from pytest_defence.model import NoVerdict, Result, diagnostics_of
from pytest_defence.onboarding import sparing
from pytest_defence.onboarding.draft import Draft, Section, results_of
from pytest_defence.onboarding.importer import Files, Row, import_hooks
from pytest_defence.onboarding.pins import share_pins
from pytest_defence.onboarding.survey import SAMPLE_PATHS, Choice, install_hint, survey
from pytest_defence.record.baseline import Entry
from pytest_defence.rules.narrowing import dropped_checks
from pytest_defence.rules.suppressions import Suppressions
from pytest_defence.text import plural, tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs, literal
from pytest_defence.workspace import Workspace

_OFFER = "These would suit the project, but no hook ran them. Uncomment one to turn it on."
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
    """The validators that are offered as comments, each with the reason."""
    baseline: set[Entry] = field(default_factory=set)
    """The findings that no hook had, which the first baseline accepts."""
    remarks: list[str] = field(default_factory=list)
    """Notes for the user on the other files that are left out."""
    suppressions: int = 0
    projects: dict[str, Proposal] = field(default_factory=dict)
    """The proposals for the directories that have only hooks of their own."""


def propose(tree: Tree, *, agents: bool, strict: bool = False) -> Proposal:
    """Propose a config for a tree. This runs tools, to see whether they pass, and writes nothing.

    With ``strict`` no finding is accepted for the sake of a green start.
    """
    draft = Draft(tree)
    proposal = Proposal(draft)
    files = sorted(tree.files().files)
    source = config_name(tree)
    hooks, exclude, *_ = read_hooks(source, tree) if source else Hooks([], [], {}, False)
    left_out = Globs(exclude, "exclude")
    members, nested, samples = _configs_below(tree, files, left_out, source)
    exclude += (f"/{literal(sample)}" for sample in samples)
    exclude += (f"!/{literal(member)}/" for member in members if left_out.matches(f"{member}/"))
    if exclude:
        draft.settings.append(Section({"exclude": one_or_all(exclude)}))
    everything = files
    given = [file for file in files if not left_out.matches(file)]
    member_prefixes = tuple(f"{member}/" for member in members)
    files = [file for file in given if not file.startswith(member_prefixes) and file not in samples]
    # A runner keeps the root's hooks out of an orphan, and out of no other directory.
    orphans = tuple(f"{member}/" for member in members if _is_orphan(tree, member))
    given = [file for file in given if not file.startswith(orphans)]
    proposal.hooks += import_hooks(draft, hooks, Files(tree, given, files))
    everything = [file for file in everything if not file.startswith(orphans)]
    for name in nested:
        nested_hooks = read_hooks(name, tree).hooks
        proposal.hooks += import_hooks(draft, nested_hooks, Files(tree, everything, files))
    _add_surveyed(proposal, files, has_hooks=bool(source))
    share_pins(draft)
    proposal.missing = _missing(draft, files)
    if not strict:
        _spare(proposal, files, has_hooks=bool(source))
    _add_suppressions_setting(proposal, files, strict=strict, has_hooks=bool(source))
    if members:
        listed = {"projects": [literal(member) for member in members]}
        draft.settings.append(Section(listed, "Each of these is checked by its own config alone."))
    for member in members:
        if not any(is_config(f"{member}/{name}", tree) for name in OUR_CONFIGS):
            proposal.projects[member] = propose(
                tree.at(tree.root / member), agents=False, strict=strict
            )
    present = [name for name in _AGENT_FILES if tree.kind(name) == "file"]
    if agents and present and tree.real_name(present[0]) != Config(tree.root).context_file:
        draft.settings.append(Section({"context_file": tree.real_name(present[0])}))
    adopts = strict or bool(proposal.suppressions or proposal.baseline)
    proposal.remarks += sparing.spare_our_files(draft, agents=agents, record=adopts)
    return proposal


def _configs_below(
    tree: Tree, files: Sequence[str], left_out: Globs, source: str | None
) -> tuple[list[str], list[str], list[str]]:
    """Return the directories that become projects, the other hooks' configs, and our sample ones.

    A project is checked by its own config alone. So a directory that the root's hooks also cover
    does not become one, and its hooks join theirs.
    """
    below = [file for file in files if "/" in file]
    ours = [
        file
        for file in below
        if os.path.basename(file) in OUR_CONFIGS
        and is_config(file, tree)
        and not left_out.matches(file)
    ]
    apart = {os.path.dirname(file) for file in ours if not SAMPLE_PATHS.matches(file)}
    nested = []
    for file in below:
        directory = os.path.dirname(file)
        is_candidate = os.path.basename(file) in CONFIG_NAMES and not SAMPLE_PATHS.matches(file)
        if not is_candidate or file != config_name(tree, directory):
            continue
        if left_out.matches(file):
            # Only prek runs a nested config, so another project means to leave this one out.
            if CONFIG_NAMES[0] in (source, os.path.basename(file)):
                apart.add(directory)
        elif source is None or _is_orphan(tree, directory):
            apart.add(directory)
        else:
            nested.append(file)
    prefixes = tuple(f"{directory}/" for directory in apart)
    members = [directory for directory in sorted(apart) if not directory.startswith(prefixes)]
    nested = [file for file in nested if not file.startswith(prefixes)]
    return members, nested, list(filter(SAMPLE_PATHS.matches, ours))


def _is_orphan(tree: Tree, directory: str) -> bool:
    name = config_name(tree, directory)
    return name is not None and read_hooks(name, tree).is_orphan


def _add_surveyed(proposal: Proposal, files: Sequence[str], *, has_hooks: bool) -> None:
    """Add the tools that the survey finds.

    Hooks say what a project enforces, so beside them a tool is only offered. Without hooks its
    configs say so, and any other tool is turned on only if it passes today.
    """
    draft = proposal.draft
    taken = {section.keys.get("adapter") or name for name, section in draft.validators.items()}
    taken |= {row.id for row in proposal.hooks}
    for choice in survey(draft.tree, files):
        if choice.name in {*taken, *draft.validators} or (has_hooks and not choice.config):
            continue
        sign = f"Configured by {choice.config}." if choice.config else ""
        section = Section({"include": one_or_all(choice.include)}, sign)
        draft.validators[choice.name] = section
        if has_hooks:
            section.is_on = False
            section.comment = "" if proposal.left_off else _OFFER
            proposal.left_off[choice.name] = f"no hook names it, though {choice.config} suggests it"
            continue
        must_pass = not (choice.config or choice.only_parses)
        if reason := must_pass and _why_off(draft.failing([choice.name], files)):
            proposal.left_off[choice.name] = reason
            section.is_on = False
            section.comment = f"It is off, since {reason}."
        else:
            proposal.found.append(choice)


def _why_off(failing: Sequence[Result]) -> str | None:
    """Say why a tool's trial was not green, if it was not."""
    verdicts = [result.verdict for result in failing]
    if count := sum(verdict.status == "finding" for verdict in verdicts):
        return f"{plural(count, 'file')} would fail it today"
    reasons = (verdict.reason for verdict in verdicts if isinstance(verdict, NoVerdict))
    return next((f"it gave no verdict: {tidy(reason)[:200]}" for reason in reasons), None)


def _missing(draft: Draft, files: Sequence[str]) -> dict[str, str]:
    """Return how to install each tool that is absent and that ``defence sync`` does not bring."""
    missing = {}
    for validator in build_validators(draft.load(), draft.tree).values():
        if validator.settings.opt_in or validator.batch().toolbox.package_set:
            continue
        if hint := install_hint(validator, validator.select(files)):
            missing[validator.name] = hint
    return missing


def _spare(proposal: Proposal, files: Sequence[str], *, has_hooks: bool) -> None:
    """Accept the findings that would be new. A file need not parse if no hook says so."""
    draft = proposal.draft
    hooked = {row.validator for row in proposal.hooks}
    parsers = [*PARSERS, *(choice.name for choice in proposal.found if choice.only_parses)]
    unhooked = [parser for parser in parsers if parser not in hooked]
    results = [
        *sparing.spare_unparsed(draft, unhooked, files, anywhere=has_hooks),
        *sparing.spare_from_stricter_checks(draft, files),
        *sparing.spare_passed(draft, proposal.hooks, files),
    ]
    if results:
        proposal.baseline = sparing.baseline_entries(draft, results)


def _add_suppressions_setting(
    proposal: Proposal, files: Collection[str], *, strict: bool, has_hooks: bool
) -> None:
    draft = proposal.draft
    offer = "To forbid comments that silence a tool, set this and run `defence record adopt`."
    if has_hooks and not strict:
        draft.settings.append(Section({"suppressions": "forbid"}, offer, is_on=False))
        return
    project = Workspace.of([draft.load()], draft.tree).main
    counting = Workspace({"": project.with_validator(Suppressions(project.validators.values()))})
    results = results_of(counting, [Suppressions.name], files)
    count = sum(len(diagnostics_of(result.verdict)) for result in results)
    proposal.suppressions = count
    if strict:
        comment = "Only defence-record.toml can silence a finding or narrow a defence."
        draft.settings.append(Section({"suppressions": "strict"}, comment))
        return
    comment = "Comments that silence a tool are findings. Exceptions go in defence-record.toml."
    if count:
        comment = offer
    draft.settings.append(Section({"suppressions": "forbid"}, comment, is_on=not count))


def with_members(proposal: Proposal, prefix: str = "") -> Iterator[tuple[str, Proposal]]:
    """Yield a proposal and then those of its projects, each with the prefix of its files."""
    yield prefix, proposal
    for name, member in proposal.projects.items():
        yield from with_members(member, f"{prefix}{name}/")


def add_default_checks(draft: Draft) -> None:
    """Add the default checks that no hook named, since to leave one out is a narrowing."""
    if dropped := dropped_checks(draft.load()):
        keys = {"adapter": Hygiene.name, "checks": dropped}
        section = Section(keys, "The default checks that no hook named.")
        draft.validators[draft.free_name(f"{Hygiene.name}-defaults")] = section
