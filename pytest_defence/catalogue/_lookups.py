"""Turns the paths that a tool read or looked for into inputs that hold in another clone too."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Landmark
from pytest_defence.system.paths import joinpath, normpath, realpath, slashed


def repository(batch: Batch) -> str:
    """Return the repository's top directory, in the tree that the tool sees."""
    return slashed((batch.cwd, *batch.cwd.parents)[max(len(batch.packages) - 1, 0)])


def is_within(path: str, *tops: str) -> bool:
    return any(f"{path}/".startswith(joinpath(top, "")) for top in tops)


def lookup_inputs(
    batch: Batch, read: Iterable[str], sought: Iterable[str], fixed: Iterable[str] = ()
) -> Iterator[Input]:
    """Yield as inputs the content of what was ``read``, and the presence of what was ``sought``.

    Outside the repository, another clone would look elsewhere. So only these may be there: what a
    link leads to, what the adapter declares above, and the ``fixed`` places, which are keyed.
    """
    top, read = repository(batch), sorted(set(read))
    tops = (top, batch.tree.at_home(top))
    declared = (*batch.adapter.config_files, *batch.adapter.landmarks)
    parents = [parent for place in tops for parent in Path(place).parents]
    above = {joinpath(parent, name) for parent in parents for name in declared}
    known = [*tops, *fixed, *filter(os.path.exists, above)]
    kinds: dict[str, str | None] = {"/": "/"}
    for path in (*read, *sought):
        if "\0" not in path:
            _record_kind(normpath(path), kinds)
    links = (path for path, kind in kinds.items() if kind is not None and os.path.islink(path))
    known += [realpath(link) for link in links if not is_within(top, link)]
    inside = tuple({joinpath(place, "") for place in known})
    around = {slashed(parent) for place in inside for parent in Path(place).parents}
    names: dict[str, list[str]] = {}
    for path, kind in sorted(kinds.items()):
        directory, _, name = path.rpartition("/")
        is_inside = f"{path}/".startswith(inside)
        if path in above or path in tops or (path in around and not is_inside):
            continue
        if not (is_inside or ((directory or "/") in around and name in declared)):
            yield UNKNOWN
        names.setdefault(directory, []).append(name + (kind or ""))
    yield from (Landmark(f"{directory}/", tuple(entries)) for directory, entries in names.items())
    yield from (Path(path) for path in read if path not in above and os.path.isfile(path))


def _record_kind(path: str, kinds: dict[str, str | None]) -> str | None:
    """Record what a path and its parents are, down to the first one that is missing.

    The kind is "/" for a directory, "" for a file and ``None`` for nothing.
    """
    if path not in kinds:
        if _record_kind(os.path.dirname(path), kinds) != "/":
            return None
        if os.path.isdir(path):
            kinds[path] = "/"
        else:
            kinds[path] = "" if os.path.exists(path) else None
    return kinds[path]
