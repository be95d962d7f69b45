"""Checking text that is not on disk, as if it were, without touching the project."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from pytest_defence import catalogue as tools
from pytest_defence.adapters.parser import InProcess, Parser
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import required_names
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict, Pair, Result
from pytest_defence.text import flatten
from pytest_defence.tree.listing import Listing
from pytest_defence.tree.mirror import Overlay, overlay, project_name, target_of
from pytest_defence.workspace import Project

_MOST_COPIED_AS_A_PRECAUTION = 2000


class Cancelled(Exception):
    """The check was stopped before it had a result."""


class Cancellation:
    """Lets another thread stop a check, and the tools that it has started."""

    def __init__(self, reason: str = "the check was stopped") -> None:
        self.verdict = NoVerdict(reason, timeout=True)
        """For each pair that it cuts short."""
        self._requested = threading.Event()
        self._stop: Callable[[], object] = lambda: None

    def cancel(self) -> None:
        self._requested.set()
        self._stop()

    def check_in(self) -> None:
        if self._requested.is_set():
            raise Cancelled(self.verdict.reason)

    def forward_to(self, stop: Callable[[], object]) -> None:
        self._stop = stop
        self.check_in()

    def explain(self, result: Result) -> Result:
        """Say why a tool that was ended gave no verdict."""
        ended = self._requested.is_set() and isinstance(result.verdict, NoVerdict)
        return result._replace(verdict=self.verdict) if ended else result


def check_buffers(
    project: Project,
    buffers: Mapping[str, bytes],
    *,
    validators: Collection[str] | None = None,
    require: Iterable[str] = (),
    cancellation: Cancellation | None = None,
) -> list[Result]:
    """The final results that these files would get, were they all written.

    The keys are project-relative names, of new files too. ``validators`` names those that may
    run; by default, all that are not opt-in. A name that is outside the project, or that cannot
    be a file's, is a ``UsageError``. After ``cancellation``, the tools already running give no
    verdict; if none had started, ``Cancelled`` is raised.
    """
    named = dict(zip(distinct_names(project.root, buffers), buffers.values(), strict=True))
    with mirrored(project, named) as mirror:
        pairs = pairs_for(project.mirrored_at(mirror.root), named, validators)
        return check_in_mirror(project, mirror, pairs, require, cancellation)


def distinct_names(root: Path, paths: Iterable[str]) -> list[str]:
    """The project-relative names of ``paths``, of which no two may lead to one file."""
    names: dict[str, str] = {}
    for path in paths:
        name = project_name(root, path)
        if (target := target_of(root, name)) in names:
            raise UsageError(f"{flatten(target)} is named twice, and can have only one content")
        names[target] = name
    return list(names.values())


@contextlib.contextmanager
def mirrored(project: Project, buffers: Mapping[str, bytes]) -> Iterator[Overlay]:
    """An overlay, with a full disk or a missing temporary directory told as a plain error."""
    try:
        with overlay(project.root, buffers) as mirror:
            yield mirror
    except OSError as error:
        raise UsageError(f"cannot make a temporary mirror of the project: {error}") from None


def pairs_for(
    project: Project, files: Iterable[str], validators: Collection[str] | None = None
) -> list[Pair]:
    """The pairs that a sweep would have for ``files``, in its order."""
    included = sorted(file for file in files if not project.config.exclude.matches(file))
    pairs = [Pair(file, v.name) for v in chosen(project, validators) for file in v.select(included)]
    return sorted(pairs, key=lambda pair: pair.path)


def chosen(project: Project, names: Collection[str] | None) -> list[Validator]:
    """The validators of these names, or by default all that are not opt-in."""
    every = project.validators.values()
    if names is None:
        return [each for each in every if not each.settings.opt_in]
    return [each for each in every if each.name in names and each.part_of not in names]


def project_files(project: Project) -> set[str]:
    listing = Listing(project.root)
    listing.add_directory(".")
    return listing.files


def check_in_mirror(
    project: Project,
    mirror: Overlay,
    pairs: Sequence[Pair],
    require: Iterable[str] = (),
    cancellation: Cancellation | None = None,
) -> list[Result]:
    """Fill a new mirror as far as the pairs' validators need, and check them there."""
    cancellation = cancellation or Cancellation()
    config = project.config
    sources = {f"{config.source}: require": config.require, "require": require}
    plan = Plan(pairs, 0, required_names(project.validators, sources), no_cache=True)
    used = [project.validators[name] for name in {pair.validator for pair in pairs}]
    if not all(isinstance(each.adapter, Parser) and not each.settings.resolve for each in used):
        configs = {name for v in used for name in (*v.adapter.config_files, *v.adapter.markers)}
        mirror.fill(configs, _files_to_copy(project, used), cancellation.check_in)
    moved = project.mirrored_at(mirror.root)
    settle = moved.settler(plan, pairs)
    with moved.engine(no_cache=True) as engine:
        cancellation.forward_to(engine.cancel)
        raw = map(cancellation.explain, engine.run(pairs))
        results = [result for each in raw for result in settle(each)]
    return [_without(mirror.base, result) for result in results]


def _files_to_copy(project: Project, validators: Collection[Validator]) -> set[str] | None:
    """A program must really be there. A tool that might write gets copies, if they are few."""
    needed = any(each.program_scoped or each.settings.resolve for each in validators)
    if not needed and all(map(_only_reads, validators)):
        return None
    files = project_files(project)
    return files if needed or len(files) <= _MOST_COPIED_AS_A_PRECAUTION else None


def _only_reads(validator: Validator) -> bool:
    adapter = validator.adapter
    return isinstance(adapter, InProcess) or type(adapter).__module__.startswith(tools.__name__)


def _without(base: str, value: Any) -> Any:
    """``value``, with every path in the mirror turned back into the real one."""
    if isinstance(value, str):
        return value.replace(base, "").replace(f"{os.path.basename(base)}/", "")
    if is_dataclass(value) and not isinstance(value, type):
        parts = {each.name: _without(base, getattr(value, each.name)) for each in fields(value)}
        return replace(value, **parts)
    if isinstance(value, Mapping):
        return {_without(base, key): _without(base, each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(_without(base, each) for each in value)
    return value
