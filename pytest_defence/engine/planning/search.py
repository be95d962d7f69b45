"""The files that a request covers, and how far its changes reach, for each project."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from pytest_defence.adapters.pyproject import OUR_TABLES
from pytest_defence.config.settings import Config
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.plan import owner
from pytest_defence.engine.planning.audits import ListingAudit
from pytest_defence.engine.request import (
    Request,
    Target,
    look_up,
)
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict
from pytest_defence.system.paths import joinpath
from pytest_defence.text import flatten
from pytest_defence.tree import Listing, Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import project_name

if TYPE_CHECKING:
    from pytest_defence.engine.planning.reach import Reach


class Setup(Protocol):
    """What planning needs to know of a project."""

    @property
    def config(self) -> Config: ...

    @property
    def validators(self) -> Mapping[str, Validator]: ...

    @property
    def baselines(self) -> Collection[str]: ...

    @property
    def notices(self) -> Sequence[str]: ...

    @property
    def missing_rules(self) -> Mapping[str, NoVerdict]: ...

    def settings(self) -> Iterable[Path]: ...


class Found(NamedTuple):
    """One project's share of what was found in the workspace."""

    prefix: str
    tree: Tree
    listings: Mapping[str | None, Listing]
    """By the validator that a node id names. ``None`` is for plain paths."""
    reach: Reach | None
    """``None`` unless only what has changed is to be checked."""
    whole: bool
    """A path that was named covers all of the project."""
    everything: Callable[[], Collection[str]]
    """Returns all of the project's files, whatever was named or is excluded."""
    covers: Callable[[str | None, str], bool]
    """Whether a path would be in one of ``listings``, if it were a file."""


def find(
    projects: Mapping[str, Setup], tree: Tree, request: Request, validators: Mapping[str, Validator]
) -> dict[str, Found]:
    """List the tree once, and return each project's share. ``validators`` are every project's."""
    targets, changes = _scope(tree, request)
    listings: dict[str | None, Listing] = {}
    for target in targets:
        listing = listings.setdefault(
            _named_validator(target, validators), Listing(set(), set(), {})
        )
        files, links, gaps = _list(tree, target, request)
        listing.files.update(files)
        listing.links.update(links)
        listing.gaps.update(gaps)
    shares = {name: _split_by_project(listing, projects) for name, listing in listings.items()}

    @cache
    def everything() -> Listing:
        listed = any(tree.root.is_relative_to(t.path) and not t.validator for t in targets)
        return listings[None] if listed else tree.files()

    reach = None
    if changes is not None:
        from pytest_defence.engine.planning.reach import Reach

        reach = Reach(changes, tree, lambda: everything().links)

    def share(prefix: str) -> Found:
        def own_files() -> Collection[str]:
            files = everything().files
            return [f[len(prefix) :] for f in files if f.startswith(prefix)] if prefix else files

        def covers(validator: str | None, name: str) -> bool:
            named = (t.path for t in targets if _named_validator(t, validators) == validator)
            alone = Listing({prefix + name}, set(), {})
            return any(map((project_tree.root / name).is_relative_to, named)) and bool(
                _split_by_project(alone, projects)[prefix].files
            )

        project_tree = tree.at(tree.root / prefix, tree.top) if prefix else tree
        whole = any(project_tree.root.is_relative_to(t.path) and not t.validator for t in targets)
        project_listings = {name: by_prefix[prefix] for name, by_prefix in shares.items()}
        is_reconfigured = reach and _is_reconfigured(prefix, projects, reach)
        return Found(
            prefix,
            project_tree,
            project_listings,
            None if is_reconfigured else reach,
            whole,
            own_files,
            covers,
        )

    return {prefix: share(prefix) for prefix in projects}


def _scope(tree: Tree, request: Request) -> tuple[Sequence[Target], Changes | None]:
    """Return the targets to list, and the changes if the run is partial."""
    targets = (Target(request.cwd),) if request.targets is None else request.targets
    changes = request.changes_in(tree)
    if request.affected and request.targets:
        if changes is None:
            named = (file for target in targets for file in _list(tree, target, request).files)
            changes = Changes({joinpath(tree.root, file): True for file in named})
        else:
            below = tuple(joinpath(target.path, "") for target in targets)
            paths = {
                path: came_or_went
                for path, came_or_went in changes.paths.items()
                if f"{path}/".startswith(below)
            }
            changes = changes._replace(paths=paths)
        targets = (*{Target(tree.root, target.validator) for target in targets}, *targets)
    return targets, changes


def _is_reconfigured(prefix: str, projects: Mapping[str, Setup], reach: Reach) -> bool:
    """Return whether a project's settings have changed, or a config that decides what it holds."""
    configs = (
        project.config.source for outer, project in projects.items() if prefix.startswith(outer)
    )
    lost = joinpath(projects[prefix].config.root, "").startswith(reach.regoverned)
    if lost or any(reach.alters(source, OUR_TABLES) for source in configs if source):
        return True
    has_installed_base = any(base.is_installed for base in projects[prefix].config.bases)
    if has_installed_base and reach.changes_requirements():
        return True
    return any(map(reach.touches, projects[prefix].settings()))


def _named_validator(target: Target, validators: Mapping[str, Validator]) -> str | None:
    """Return the one validator that a node id names."""
    if target.validator in (None, ListingAudit.name):
        return target.validator
    place = flatten(str(target.path))
    names = look_up(str(target.validator), validators, place)
    if len(names) != 1:
        raise UsageError(f"{place}: a node id names one validator. For a group, use select.")
    return names[0]


def _list(tree: Tree, target: Target, request: Request) -> Listing:
    name = "." if tree.root.is_relative_to(target.path) else project_name(tree.root, target.path)
    if request.edit and request.targets:  # Even if the edit has left something else there.
        return Listing({name}, set() if tree.real_name(name) == name else {name}, {})
    return tree.files(name)


def _split_by_project(listing: Listing, projects: Mapping[str, Setup]) -> dict[str, Listing]:
    """Split a listing by project, less what each project or one around it excludes."""
    files, gaps = listing.files, listing.gaps
    for prefix, project in projects.items():
        if exclude := project.config.exclude:
            inside = [f[len(prefix) :] for f in files if f.startswith(prefix)] if prefix else files
            files = files.difference(prefix + name for name in exclude.filter(inside))
            gaps = {d: gap for d, gap in gaps.items() if not _is_excluded(f"{d}/", prefix, exclude)}
    if len(projects) == 1:
        return {"": Listing(files, listing.links, gaps)}
    shares = {prefix: Listing(set(), set(), {}) for prefix in projects}
    for file in files:
        prefix = owner(file, projects)
        name = file.removeprefix(prefix)
        shares[prefix].files.add(name)
        if file in listing.links:
            shares[prefix].links.add(name)
    for directory, gap in gaps.items():
        prefix = owner(directory, projects)
        shares[prefix].gaps[directory.removeprefix(prefix)] = gap
    return shares


def _is_excluded(name: str, prefix: str, exclude: Globs) -> bool:
    return name.startswith(prefix) and exclude.matches(name[len(prefix) :])
