"""What a verdict depends on besides its own file, as the adapter and the config declare it.

A cache key hashes these inputs, and a partial run takes in each pair of which one has changed.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input, Landmark
from pytest_defence.system.files import is_there
from pytest_defence.system.paths import normpath, realpath, slashed


def shared(batch: Batch) -> Iterator[Input]:
    """The inputs of every file that the tool is given in ``batch.cwd``."""
    yield from _followed(batch, named_in_command(batch), set())
    yield from _followed(batch, batch.adapter.inputs(batch, None), set())


def in_directory(
    batch: Batch, directory: str, possible: Callable[[str], bool] = bool
) -> Iterator[Input]:
    """The inputs of every file below ``directory``, an absolute path with no slash at its end."""
    adapter, prefix = batch.adapter, f"{directory}/"
    names = dict.fromkeys(filter(possible, (*adapter.config_files, *adapter.markers)))
    present = [name for name in names if is_there(prefix + name)]
    if present:
        yield from _followed(batch, (Path(prefix + name) for name in present), set())
    absent = (name for name in names if name not in present)
    yield Landmark(prefix, (*absent, *filter(possible, adapter.landmarks)))


def named_in_command(batch: Batch) -> Iterator[Path]:
    """Each word of the command that could be a file, also as ``--option=FILE`` or ``-oFILE``."""
    settings = batch.settings
    for word in (*(settings.cmd.argv() if settings.cmd else ()), *settings.args):
        attached = word[2:] if word.startswith("-") else word
        for name in dict.fromkeys((word, word.rpartition("=")[2], attached)):
            if not os.path.isdir(path := batch.cwd / name):
                yield path


def _followed(batch: Batch, inputs: Iterable[Input], seen: set[Path]) -> Iterator[Input]:
    """Each input, and whatever the adapter says that each config file among them brings in."""
    for each in inputs:
        if not isinstance(each, Path):
            yield each
            continue
        if (path := Path(normpath(each)) if ".." in each.parts else each) in seen:
            continue
        seen.add(path)
        yield path
        if os.access(each, os.F_OK):  # Most do not exist, and this is quicker than a failing stat.
            if os.path.isfile(path):
                yield from _followed(batch, batch.adapter.inputs(batch, path), seen)
            # Some tools read a linked config's references from where it really is.
            real = realpath(each)
            if batch.tree.at_home(real) != batch.tree.at_home(slashed(path)):
                yield from _followed(batch, [Path(real)], seen)
