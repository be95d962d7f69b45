"""From a request to the pairs that it covers."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pytest_defence.config.settings import Config
from pytest_defence.engine.request import Request, Target, look_up, names_in, required_names
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Pair
from pytest_defence.system import git
from pytest_defence.text import flatten
from pytest_defence.tree.listing import Listing


class Plan(NamedTuple):
    pairs: Sequence[Pair]
    """Ordered by file, and then as the validators are."""
    unmatched: int
    """How many files no validator matched."""
    required: frozenset[str]
    no_cache: bool = False
    warnings: tuple[str, ...] = ()
    full: bool = False
    """It covers the whole project with every validator that runs by default."""
    files: Collection[str] = ()
    """All that were found, whether or not a validator matches them."""


def make_plan(config: Config, validators: Mapping[str, Validator], request: Request) -> Plan:
    sources = {f"{config.source}: require": config.require, "require": request.require}
    required = required_names(validators, sources)
    selected = _selected(validators, request.select)
    changed = None if request.since is None else git.changed_files(config.root, request.since)

    listings: dict[str | None, Listing] = {}
    for target in request.targets or (Target(request.cwd),):
        _add_target(listings.setdefault(_named(target, validators), Listing(config.root)), target)

    by_file: dict[str, list[str]] = {}
    for name, listing in listings.items():
        files = sorted(listing.files)
        if config.exclude:
            files = [file for file in files if not config.exclude.matches(file)]
        for file in files if changed is None else changed.intersection(files):
            by_file.setdefault(file, [])
        for validator in [validators[name]] if name else selected:
            chosen = _without_aliases(validator.select(files), listing)
            if name and not chosen:
                raise UsageError(
                    f"{name} does not check {flatten(min(listing.files, default='.'))}"
                )
            for file in chosen if changed is None else _affected(validator, chosen, changed):
                if validator.name not in by_file.setdefault(file, []):
                    by_file[file].append(validator.name)

    pairs = [Pair(file, name) for file in sorted(by_file) for name in by_file[file]]
    links = {link for listing in listings.values() for link in listing.links}
    unmatched = [file for file, names in by_file.items() if not names and file not in links]
    if request.shard is not None:
        pairs, unmatched = _shard(request.shard, pairs, unmatched, validators)
    unreadable = sorted({each for listing in listings.values() for each in listing.unreadable})
    warnings = tuple(f"the directory {flatten(each)} could not be listed" for each in unreadable)
    full = not unreadable and _covers_everything(request, config, validators, selected)
    return Plan(pairs, len(unmatched), required, request.no_cache, warnings, full, by_file.keys())


def _covers_everything(
    request: Request,
    config: Config,
    validators: Mapping[str, Validator],
    selected: Sequence[Validator],
) -> bool:
    targets = request.targets or (Target(request.cwd),)
    return (
        request.since is None
        and request.shard is None
        and any(config.root.is_relative_to(each.path) and not each.validator for each in targets)
        and {each.name for each in selected} >= {each.name for each in _selected(validators, ())}
    )


def _selected(validators: Mapping[str, Validator], select: Sequence[str]) -> list[Validator]:
    if not select:
        return [each for each in validators.values() if not each.settings.opt_in]
    wanted = names_in(select) or [""]
    names = {name for each in wanted for name in look_up(each, validators, "select")}
    return [
        each for each in validators.values() if each.name in names and each.part_of not in names
    ]


def _named(target: Target, validators: Mapping[str, Validator]) -> str | None:
    """The one validator that a node id names."""
    if not target.validator:
        return None
    place = flatten(str(target.path))
    names = look_up(target.validator, validators, place)
    if len(names) != 1:
        raise UsageError(f"{place}: a node id names one validator. For a group, use select.")
    return names[0]


def _add_target(listing: Listing, target: Target) -> None:
    if listing.root.is_relative_to(target.path):
        listing.add_directory(".")
    elif not target.path.is_relative_to(listing.root):
        raise UsageError(f"{flatten(str(target.path))} is outside the project at {listing.root}")
    elif target.path.is_dir():
        listing.add_directory(target.path.relative_to(listing.root).as_posix())
    else:
        listing.add_file(target.path.relative_to(listing.root).as_posix())


def _without_aliases(files: list[str], listing: Listing) -> list[str]:
    """Leave out links to directories, and to files that are checked under their own names."""
    if not listing.links:
        return files
    present = set(files) - listing.links

    def is_alias(link: str) -> bool:
        real = os.path.realpath(listing.root / link)
        return os.path.isdir(real) or os.path.relpath(real, listing.root) in present

    return [file for file in files if file in present or not is_alias(file)]


def _affected(validator: Validator, files: list[str], changed: Collection[str]) -> list[str]:
    """The changed files or, for a program-scoped validator, every file of a changed program."""
    if not validator.program_scoped:
        return [file for file in files if file in changed]
    touched = validator.programs(validator.select(sorted(changed)))
    setup = {*validator.adapter.markers, *validator.adapter.config_files}
    reconfigured = tuple(
        file.removesuffix(os.path.basename(file))
        for file in changed
        if os.path.basename(file) in setup
    )
    return [
        file
        for directory, members in validator.programs(files).items()
        if directory in touched or any(member.startswith(reconfigured) for member in members)
        for file in members
    ]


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

    programs = {
        Pair(file, name): f"{name}:{directory}"
        for name, validator in validators.items()
        if validator.program_scoped
        for directory, files in validator.programs(
            p.path for p in pairs if p.validator == name
        ).items()
        for file in files
    }
    ours = [pair for pair in pairs if is_ours(programs.get(pair, pair.path))]
    return ours, list(filter(is_ours, unmatched))
