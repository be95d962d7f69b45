"""From a request to the pairs that it covers."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pytest_defence.config.settings import RECORD_FILE, RULES_DIRECTORY, Config
from pytest_defence.engine.request import Request, Target, look_up, names_in, required_names
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Pair
from pytest_defence.text import flatten
from pytest_defence.tree import Listing, Tree
from pytest_defence.tree.names import project_name


class Plan(NamedTuple):
    """What one run is to check."""

    tree: Tree
    request: Request
    validators: Mapping[str, Validator]
    pairs: Sequence[Pair]
    """Ordered by file, and then as the validators are."""
    required: frozenset[str] = frozenset()
    files: Collection[str] = ()
    """All that were found, whether or not a validator matches them."""
    unmatched: int = 0
    deselected: int = 0
    full: bool = False
    """It covers the whole project with every validator that runs by default."""
    warnings: tuple[str, ...] = ()
    scope: str = "these paths"
    """What its files are, in words."""

    def only(self, pairs: Iterable[Pair]) -> Plan:
        """The same plan with some of its pairs, in any order."""
        kept = list(pairs)
        dropped = len(self.pairs) - len(kept)
        full = self.full and not dropped
        return self._replace(pairs=kept, deselected=self.deselected + dropped, full=full)

    def by_validator(self) -> list[tuple[Validator, list[str]]]:
        """Tools come before parsers: their batches are long, so they should start first."""
        files: dict[str, list[str]] = {}
        for path, name in self.pairs:
            files.setdefault(name, []).append(path)
        groups = [(self.validators[name], paths) for name, paths in files.items()]
        return sorted(groups, key=lambda group: group[0].adapter.in_process)


def make_plan(
    config: Config, validators: Mapping[str, Validator], tree: Tree, request: Request
) -> Plan:
    validators = {name: each.on(tree) for name, each in validators.items()}
    sources = {f"{config.source}: require": config.require, "require": request.require}
    required = required_names(validators, sources)
    wanted = selected(validators, request.select)
    changed = None if request.edit else tree.changed(request.since)
    if changed and any(_is_ours(file, config) for file in changed):
        changed = None  # Our own settings can change any verdict.
    targets = (Target(request.cwd),) if request.targets is None else request.targets

    listings: dict[str | None, Listing] = {}
    for target in targets:
        listing = listings.setdefault(_named(target, validators), Listing(set(), set(), set()))
        for known, found in zip(listing, _listing(tree, target, request), strict=True):
            known.update(found)

    by_file: dict[str, list[str]] = {}
    for name, listing in listings.items():
        files = sorted(listing.files)
        if config.exclude:
            files = [file for file in files if not config.exclude.matches(file)]
        for file in files if changed is None else changed.intersection(files):
            by_file.setdefault(file, [])
        for validator in [validators[name]] if name else wanted:
            chosen = _without_aliases(validator.select(files), listing, tree)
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
    full = (
        (changed, request.shard, unreadable) == (None, None, [])
        and any(tree.root.is_relative_to(each.path) and not each.validator for each in targets)
        and {each.name for each in wanted} >= {each.name for each in selected(validators, ())}
    )
    plan = Plan(tree, request, validators, pairs, required, by_file.keys(), len(unmatched))
    scope = plan.scope if changed is None else "a changed file"
    return plan._replace(full=full, warnings=warnings, scope=scope)


def selected(validators: Mapping[str, Validator], select: Sequence[str]) -> list[Validator]:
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


def _is_ours(file: str, config: Config) -> bool:
    settings = config.root / file == config.source or file in (RECORD_FILE, *config.plugins)
    return settings or file.startswith(f"{RULES_DIRECTORY}/")


def _listing(tree: Tree, target: Target, request: Request) -> Listing:
    name = "." if tree.root.is_relative_to(target.path) else project_name(tree.root, target.path)
    if request.edit and request.targets:  # Even if the edit has left something else there.
        return Listing({name}, set() if tree.real_name(name) == name else {name}, set())
    return tree.files(name)


def _without_aliases(files: list[str], listing: Listing, tree: Tree) -> list[str]:
    """Leave out links to directories, and to files that are checked under their own names."""
    if not listing.links:
        return files
    present = set(files) - listing.links

    def is_alias(link: str) -> bool:
        return tree.kind(link) == "directory" or tree.real_name(link) in present

    return [file for file in files if file in present or not is_alias(file)]


def _affected(validator: Validator, files: list[str], changed: Collection[str]) -> list[str]:
    """The changed files, those below a changed config of the tool's, and each changed program."""
    reconfigured = tuple(
        re.sub(r"^(\.\./)+$", "", file.removesuffix(name))
        for name in validator.setup_files
        for file in changed
        if f"/{file}".endswith(f"/{name}")
    )
    touched = {file for file in files if file in changed or file.startswith(reconfigured)}
    if validator.program_scoped:  # A deleted file is no longer among the program's.
        programs = validator.programs([*touched, *validator.select(sorted(changed))])
        touched = {
            f for at, some in validator.programs(files).items() if at in programs for f in some
        }
    return [file for file in files if file in touched]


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
