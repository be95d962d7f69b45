"""From a request to the pairs that it covers. Every route gets its pairs here."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path

from pytest_defence.adapters.survey import Scene, Survey, Surveyor
from pytest_defence.config.load import CONFIG_NAMES, is_config
from pytest_defence.config.settings import PARSERS, Config, Settings, Stage
from pytest_defence.engine.placement import OnDisk
from pytest_defence.engine.plan import LEFT_OUT, Plan, within
from pytest_defence.engine.planning.affected import Affected, configs_among
from pytest_defence.engine.planning.audits import Audit, ListingAudit
from pytest_defence.engine.planning.search import Found, Setup, find
from pytest_defence.engine.request import (
    Request,
    look_up,
    names_in,
    names_of,
    required_names,
)
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Clean, Pair, Verdict
from pytest_defence.text import flatten
from pytest_defence.tree import Listing, Tree
from pytest_defence.tree.names import directories_of, ending_with


def make_plan(projects: Mapping[str, Setup], tree: Tree, request: Request) -> Plan:
    """Plan a request. ``projects`` are by the prefix of their files, with the root's first."""
    all_validators: dict[str, Validator] = {}
    for project in reversed([*projects.values()]):
        all_validators.update(project.validators)
    shares = find(projects, tree, request, all_validators)
    bases = {base.table.source for project in projects.values() for base in project.config.bases}
    parts = {
        prefix: _plan_project(projects[prefix], share, request, all_validators, bases)
        for prefix, share in shares.items()
    }
    plan = _merged(parts) if len(parts) > 1 else parts[""]
    if request.shard is None and not any(share.reach for share in shares.values()):
        named = set(filter(None, shares[""].listings)) - {ListingAudit.name}
        unused = named - {pair.validator for pair in plan.pairs} if named else set()
        for name in unused:
            files = (
                prefix + file
                for prefix, share in shares.items()
                for file in share.listings[name].files
            )
            raise UsageError(f"{name} does not check {flatten(min(files, default='.'))}")
    return plan


def selected(
    validators: Mapping[str, Validator],
    select: Sequence[str],
    elsewhere: Collection[str] = (),
    stage: Stage | None = None,
) -> list[Validator]:
    if not select:
        return [validator for validator in validators.values() if validator.settings.runs_at(stage)]
    wanted = names_in(select) or [""]
    names: set[str] = set()
    for word in wanted:
        names.update(look_up(word, validators, "select", elsewhere))
    return [
        validator
        for validator in validators.values()
        if validator.name in names and validator.part_of not in names
    ]


def _plan_project(
    project: Setup,
    found: Found,
    request: Request,
    elsewhere: Collection[str],
    bases: Collection[Path],
) -> Plan:
    config, tree = project.config, found.tree
    if request.only_new and config.suppressions == "strict":
        raise UsageError(
            f'{config.source}: suppressions = "strict" refuses new-since, since only the record '
            "may accept a finding. Use `defence record adopt`"
        )
    validators = {name: validator.on(tree) for name, validator in project.validators.items()}
    required = required_names(validators, request.require, elsewhere)
    required |= names_of(config.require, validators, f"{config.source}: require")
    wanted = selected(validators, request.select, elsewhere, request.stage)
    left_out = names_of(request.skip, validators, "skip", elsewhere)
    if request.hooks_skipped:
        from pytest_defence.engine.planning.hook_skips import apply_skip

        wanted, skipped_hooks = apply_skip(request.hooks_skipped, wanted, required, config)
        validators |= {validator.name: validator for validator in wanted}
        left_out |= skipped_hooks
    insisting = [
        validator
        for validator in validators.values()
        if isinstance(validator.adapter, Audit) and validator.adapter.insists(request, tree)
    ]
    wanted += [validator for validator in insisting if validator not in wanted]
    by_file, surveys = _validators_by_file(found, project, validators, wanted, insisting, request)
    pairs = [Pair(file, name) for file in sorted(by_file) for name in by_file[file]]
    links = {link for listing in found.listings.values() for link in listing.links}
    unmatched = [file for file, names in by_file.items() if not names and file not in links]

    skipped = _skipped(validators, left_out, wanted) - {validator.name for validator in insisting}
    answers: dict[Pair, Verdict] = {}
    if skipped:
        answers = {pair: LEFT_OUT for pair in pairs if pair.validator in skipped}
    surveyed: dict[Pair, Verdict] = {}
    for name, (to_read, verdicts) in surveys:
        if name in skipped:
            continue
        for file, verdict in verdicts.items():
            if file not in to_read:
                answers[Pair(file, name)] = verdict
            elif not isinstance(verdict, Clean):
                surveyed[Pair(file, name)] = verdict
    listing_audit = ListingAudit()
    gaps = listing_audit.gaps(found.listings.values())
    narrowed = found.reach or request.shard is not None or bool(gaps) or project.missing_rules
    if not request.edit:
        gaps |= {Pair(path, listing_audit.name): gap for path, gap in project.missing_rules.items()}
        unused = _unused_configs(found, config)
        gaps |= listing_audit.unused(file for file in unused if config.root / file not in bases)
    if config.suppressions == "strict":  # Hiding a defence's tool would turn it off.
        defences = {
            validator.family for validator in validators.values() if validator.role == "defence"
        }
        required |= defences - {validators[name].family for name in skipped}
    if gaps:
        name = listing_audit.name
        validators.setdefault(name, Validator(tree, Settings(name), listing_audit))
        pairs = sorted([*gaps, *pairs], key=lambda pair: pair.path)
    if request.shard is not None:
        share, unmatched = _shard(request.shard, pairs, unmatched, validators)
        kept = {*share, *(pair for pair in pairs if validators[pair.validator] in insisting)}
        pairs = [pair for pair in pairs if pair in kept]
    tree.examine(by_file)
    by_default = {validator.name for validator in selected(project.validators, ())}
    full = found.whole and not narrowed and {validator.name for validator in wanted} >= by_default
    return Plan(tree, request, validators, pairs, required, by_file.keys(), unmatched)._replace(
        full=full,
        idle=tuple(_idle(wanted, config, pairs, by_file)) if full else (),
        warnings=() if request.edit else (*_warnings(config, validators), *project.notices),
        scope="a changed file" if found.reach else "these paths",
        answers=answers | gaps,
        surveyed=surveyed,
        excluded=config.exclude.patterns,
    )


def _idle(
    wanted: Sequence[Validator], config: Config, pairs: Sequence[Pair], files: Collection[str]
) -> Iterator[str]:
    """Yield the names of the configured validators that match no file.

    A ``forbid`` is left out, since it may name the files that must not exist.
    """
    expected = {settings.name for settings in config.validators if not settings.forbid}
    expected -= {pair.validator for pair in pairs}
    for validator in wanted:
        if validator.name not in expected or validator.bookkeeping:
            continue
        # A surveyor may match files, and make an item only for one that is out of place.
        if not (isinstance(validator.adapter, Surveyor) and validator.select(list(files))):
            yield validator.name


def _skipped(
    validators: Mapping[str, Validator], named: frozenset[str], wanted: Collection[Validator]
) -> set[str]:
    running = {validator.name for validator in wanted} - named
    if rules := sorted(name for name in named if validators[name].part_of in running):
        raise UsageError(f"skip: the rules run as one, so name 'rules' and not {rules[0]!r}")
    return {name for name, validator in validators.items() if {name, validator.family} & named}


def _validators_by_file(
    found: Found,
    project: Setup,
    validators: Mapping[str, Validator],
    wanted: list[Validator],
    insisting: Collection[Validator],
    request: Request,
) -> tuple[dict[str, list[str]], list[tuple[str, Survey]]]:
    by_file: dict[str, list[str]] = defaultdict(list)
    surveys: list[tuple[str, Survey]] = []
    reach, tree, config = found.reach, found.tree, project.config
    with OnDisk(tree) as disk:
        for name, listing in found.listings.items():
            files = reach.changed_in(tree.root) & listing.files if reach else listing.files
            by_file |= {file: [] for file in files if file not in by_file}
            if project.baselines:
                listing = listing._replace(files=listing.files.difference(project.baselines))
            everything = cache(partial(sorted, listing.files))
            applicable = [v for v in validators.values() if v.name == name] if name else wanted
            configs = configs_among(listing.files, applicable) if reach else ()
            for validator in applicable:
                affected = None
                if reach and validator not in insisting:
                    affected = Affected(reach, validator, listing, config, disk)
                considered = sorted(affected.candidates(configs)) if affected else everything()
                chosen, adapter = validator.select(considered, listing.links), validator.adapter
                aliases = _aliases(chosen, listing, tree)
                keeps_links = (
                    isinstance(adapter, Surveyor | Audit) or validator.settings.types.wants_links
                )
                if aliases and not keeps_links:
                    chosen = [file for file in chosen if file not in aliases]
                if isinstance(adapter, BuiltIn) and not request.edit:
                    chosen += validator.select(_unlisted(adapter.own_files, found, name))
                if affected:
                    chosen = affected.among(chosen)
                if isinstance(adapter, Surveyor | Audit):
                    if found.whole or reach:  # What is left out must not be fixed through a link.
                        aliases |= _links_into_project(listing.links.intersection(chosen), found)
                    scene = _scene(found, name, validator, aliases, request, config)
                    if isinstance(adapter, Audit):
                        survey = Survey((), adapter.audit(chosen, scene))
                    else:
                        survey = adapter.survey(chosen, scene)
                    surveys.append((validator.name, survey))
                    chosen = list({*survey.to_read, *survey.verdicts})
                for file in chosen:
                    by_file[file].append(validator.name)
    if len(found.listings) > 1:  # A pair may have been named both by its path and by its id.
        by_file = {file: [*dict.fromkeys(names)] for file, names in by_file.items()}
    return dict(by_file), surveys


def _unlisted(files: Sequence[str], found: Found, named: str | None) -> list[str]:
    """Return the files that the run takes in although its listing lacks them."""
    tree, listed = found.tree, found.listings[named].files
    unlisted = []
    for file in files:
        if file in listed or not tree.exists(file):
            continue
        # The path in a node id has had its linked directories resolved.
        if found.covers(named, file) or (named and tree.real_name(file) in listed):
            unlisted.append(file)
    return unlisted


def _scene(
    found: Found,
    named: str | None,
    validator: Validator,
    aliases: set[str],
    request: Request,
    config: Config,
) -> Scene:
    def covers(path: str) -> bool:
        return not request.edit and found.covers(named, path) and bool(validator.select([path]))

    tree, links = found.tree, found.listings[named].links
    staged = request.staged and not request.edit and request.stage != "pre-push"
    starting_points = partial(request.starting_points, tree.root)
    limit = config.max_file_bytes
    return Scene(tree, starting_points, staged, links, aliases, found.everything, covers, limit)


def _merged(parts: Mapping[str, Plan]) -> Plan:
    def joined(names: Mapping[str, Collection[str]]) -> list[str]:
        return [prefix + name for prefix, files in names.items() for name in files]

    validators: dict[str, Validator] = {}
    for part in parts.values():
        validators |= {name: v for name, v in part.validators.items() if name not in validators}
    return parts[""]._replace(
        validators=validators,
        pairs=[within(prefix, pair) for prefix, part in parts.items() for pair in part.pairs],
        files=joined({prefix: part.files for prefix, part in parts.items()}),
        unmatched=joined({prefix: part.unmatched for prefix, part in parts.items()}),
        full=all(part.full for part in parts.values()),
        idle=tuple(joined({prefix: part.idle for prefix, part in parts.items()})),
        warnings=tuple(warning for part in parts.values() for warning in part.warnings),
        answers={},
        surveyed={},
        parts=parts,
    )


def _warnings(config: Config, validators: Mapping[str, Validator]) -> Iterator[str]:
    """Warn of settings that their author would expect to do something, but that do nothing."""
    for name, validator in validators.items():
        if (
            validator.settings.args
            and validator.adapter.name in PARSERS
            and not validator.settings.cmd
        ):
            yield f"{config.source}: validators.{name}.args does nothing, since it runs no program"


def _unused_configs(found: Found, config: Config) -> Iterator[str]:
    """Yield the configs below the root that would govern the run's files, if they were listed."""
    files: Iterable[str] = chain(*(listing.files for listing in found.listings.values()))
    if not found.whole:
        parents = filter(None, directories_of(files))
        files = [f"{parent}/{name}" for parent in parents for name in CONFIG_NAMES]
    for file in sorted(ending_with(files, (f"/{name}" for name in CONFIG_NAMES))):
        if found.reach and not found.reach.touches((found.tree.root / file).parent):
            continue
        is_unused = is_config(file, found.tree) and not config.exclude.matches(file)
        if is_unused and (found.whole or file in found.everything()):
            yield file


def _aliases(files: list[str], listing: Listing, tree: Tree) -> set[str]:
    """Return the links to directories, and to files that are checked under their own names."""
    if not listing.links:
        return set()
    present = set(files) - listing.links
    return {
        link
        for link in listing.links.intersection(files)
        if tree.kind(link) == "directory" or tree.real_name(link) in present
    }


def _links_into_project(links: Iterable[str], found: Found) -> set[str]:
    """Return the links to the project's own files, whether or not the run takes those in."""
    targets = {link: found.tree.real_name(link) for link in links}
    files = set(found.everything()) if targets else ()
    return {link for link, target in targets.items() if target != link and target in files}


def _shard(
    spec: str, pairs: list[Pair], unmatched: list[str], validators: Mapping[str, Validator]
) -> tuple[list[Pair], list[str]]:
    """Slice by a hash of the path, so that adding a file moves no other. Programs stay whole."""
    numbers = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", spec)
    index, count = map(int, numbers.groups()) if numbers else (0, 0)
    if not 1 <= index <= count:
        raise UsageError(f"shard: {spec!r} is not I/N with I from 1 to N, such as 2/4")

    def is_ours(name: str) -> bool:
        digest = hashlib.sha256(os.fsencode(name)).digest()
        return int.from_bytes(digest[:8], "big") % count == index - 1

    programs: dict[Pair, str] = {}
    for name, validator in validators.items():
        if validator.program_scoped:
            paths = (pair.path for pair in pairs if pair.validator == name)
            for directory, files in validator.programs(paths).items():
                programs |= {Pair(file, name): f"{name}:{directory}" for file in files}
    ours = [pair for pair in pairs if is_ours(programs.get(pair, pair.path))]
    return ours, list(filter(is_ours, unmatched))
