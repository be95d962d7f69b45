"""Describes what a user asks for, from any entry point."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.catalogue import BUNDLED
from pytest_defence.config.settings import Stage
from pytest_defence.engine.changes import Changes
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError, suggest
from pytest_defence.system import git
from pytest_defence.system.paths import joinpath, realpath
from pytest_defence.text import flatten
from pytest_defence.tree import Tree
from pytest_defence.tree.names import real_location

_REQUIRE_VARIABLES = ("DEFENCE_REQUIRE", "SUPERTOOL_REQUIRE_VALIDATORS")
# Our own hooks set the first, pre-commit and prek the second, and git the third for a commit.
_HOOK_VARIABLES = ("DEFENCE_HOOK_SKIP", "PRE_COMMIT", "GIT_INDEX_FILE")


class Target(NamedTuple):
    """A path argument: a file or a directory, perhaps followed by ``::validator``."""

    path: Path
    """Absolute. Links among its parents are resolved, as they are in the project root."""
    validator: str | None = None

    @classmethod
    def parse(cls, argument: str, here: Tree) -> Target:
        """Parse a path argument. The root of ``here`` is the working directory."""
        cwd = here.root
        readings = [(argument, "")]
        readings += [
            (argument[: match.start()], argument[match.end() :])
            for match in re.finditer("::", argument)
        ]
        for name, validator in readings:
            for path in (joinpath(cwd, name), joinpath(cwd, _unescape(name))):
                if name and (os.path.lexists(path) or here.exists(path)):
                    return cls(real_location(path), validator or None)
        raise UsageError(f"file or directory not found: {flatten(argument)}")


class Request(NamedTuple):
    cwd: Path
    targets: tuple[Target, ...] | None = None
    """By default, the working directory."""
    select: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    since: str | None = None
    staged: bool = False
    """It is about a commit, which the tree holds as git's index."""
    changes: Changes | None = None
    """What has changed, if the caller knows. Otherwise ``since`` and ``staged`` say."""
    shard: str | None = None
    no_cache: bool = False
    affected: bool = False
    """The targets are what has changed, and all that they can affect is checked."""
    skip: tuple[str, ...] = ()
    hooks_skipped: tuple[str, ...] = ()
    """As ``skip``, from a git hook. These may be the ids of pre-commit's hooks, or not ours."""
    edit: bool = False
    """It judges an edit: the targets are files, and the record is not audited."""
    stage: Stage | None = None
    """The git hook whose validators run, unless some are selected."""
    only_new: bool = False
    """Only the findings that the merge base with ``since`` lacks are to fail."""
    parents: tuple[str, ...] = ()
    """If the commit is a merge, its parents. Only a finding that none of them has is to fail."""

    @classmethod
    def from_options(
        cls, options: Mapping[str, Any], cwd: Path, targets: Iterable[Target], prefix: str = ""
    ) -> Request:
        """Build a request from parsed ``SWEEP_OPTIONS``, whose names start with ``prefix``."""

        def option(name: str) -> Any:
            return options.get(prefix + name)

        cwd, staged = Path(realpath(cwd)), option("staged")
        since, new_since = option("since"), option("new_since")
        if new_since is not None:
            if since is not None:
                raise UsageError("new-since also does what since does, so give only one of them")
            since = new_since
        return cls(
            cwd=cwd,
            targets=tuple(targets) or None,
            select=tuple(option("select") or ()),
            require=tuple(option("require") or ()),
            since=since,
            staged=staged,
            shard=option("shard"),
            no_cache=bool(option("no_cache")),
            affected=bool(option("affected")),
            skip=(*(option("skip") or ()), os.environ.get("DEFENCE_SKIP", "")),
            hooks_skipped=hooks_skipped(),
            stage="pre-commit" if staged else None,
            only_new=new_since is not None,
            parents=git.merge_parents(cwd) if staged and since is None else (),
        )

    @property
    def is_at_gate(self) -> bool:
        """Whether the result lets a change through: in a commit, a git hook or CI."""
        in_hook = self.stage is not None or any(name in os.environ for name in _HOOK_VARIABLES)
        return self.staged or is_in_ci() or in_hook

    def starting_points(self, directory: Path) -> Sequence[str]:
        """Return the commits that the change starts from. What any of them holds is not added."""
        if self.parents:
            return self.parents
        if self.changes and self.changes.starting_points is not None:
            return self.changes.starting_points
        if self.since is not None:
            return [git.merge_base(directory, self.since)]
        return git.ask("git", directory, "rev-list", "--ignore-missing", "-1", "HEAD", "--").split()

    def changes_in(self, tree: Tree) -> Changes | None:
        """Return the changes whose reach is to be checked, or ``None`` for no such limit."""
        if self.edit:
            return None
        if self.changes is not None:
            return self.changes
        if self.since is not None:
            return Changes.since(self.since, tree.root, staged=self.staged)
        if not self.staged:
            return None
        from pytest_defence.tree.index import Index

        assert isinstance(tree, Index)
        return Changes(tree.staged_paths(), "HEAD")


def hooks_skipped() -> tuple[str, ...]:
    """Return the names in ``SKIP``, which our git hook passes on in its own variable."""
    return tuple(names_in([os.environ.get("DEFENCE_HOOK_SKIP", "")]))


def names_in(values: Iterable[str]) -> list[str]:
    """Split lists such as ``ruff,mypy`` into names."""
    return [name for value in values for name in re.findall(rf"[^,\s{os.pathsep}]+", value)]


def names_of(
    values: Iterable[str],
    validators: Mapping[str, Validator],
    source: str,
    elsewhere: Collection[str] = (),
) -> frozenset[str]:
    """Return the names of all the validators that some lists of names stand for."""
    found = (look_up(wanted, validators, source, elsewhere) for wanted in names_in(values))
    return frozenset(name for names in found for name in names)


def required_names(
    validators: Mapping[str, Validator], given: Iterable[str], elsewhere: Collection[str]
) -> frozenset[str]:
    """Return the validators that the command line and the environment require."""
    required = names_of(given, validators, "require", elsewhere)
    for variable in _REQUIRE_VARIABLES:
        required |= names_of([os.environ.get(variable, "")], validators, variable, elsewhere)
    return required


def look_up(
    wanted: str, validators: Mapping[str, Validator], source: str, elsewhere: Collection[str] = ()
) -> list[str]:
    """Return the names of the validators that a name, ``*`` or ``@syntax`` stands for.

    It is no mistake to name one that is only ``elsewhere`` in the workspace.
    """
    if wanted in validators:
        return [wanted]
    if wanted == "*":
        return list(validators)
    if wanted in ("@syntax", "syntax"):  # pytest reads a word that starts with @ as a file.
        return [name for name, validator in validators.items() if validator.syntax]
    known = dict.fromkeys([*validators, *elsewhere])
    if alike := [name for name in known if name.lower() == wanted.lower()]:
        return [name for name in alike if name in validators]
    if wanted in BUNDLED:
        raise UsageError(f"{source}: {wanted!r} is not turned on. See [validators.{wanted}].")
    advice = suggest(wanted, [*known, "@syntax"])
    raise UsageError(f"{source}: no validator is called {wanted!r}. {advice}")


def _unescape(name: str) -> str:
    """Undo ``flatten``, so that the node id of a file with an odd name selects it."""
    return re.sub(
        r"\\(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})",
        lambda escape: escape[0].encode().decode("unicode_escape").replace("\0", ""),
        name,
    )


def is_in_ci() -> bool:
    # tox hides CI from its commands, and leaves the value under this name.
    value = os.environ.get("CI", os.environ.get("__TOX_ENVIRONMENT_VARIABLE_ORIGINAL_CI", ""))
    return value.lower() not in ("", "0", "false")
