"""What a verdict depends on besides its own file, as the adapter and the config declare it.

A cache key hashes these inputs, and a partial run takes in each pair of which one has changed.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input, Inventory, Landmark
from pytest_defence.system.files import is_there, walk
from pytest_defence.system.paths import from_bytes, normpath, realpath, slashed
from pytest_defence.text import split_lines

_MOST_LISTED = 100_000


def shared(batch: Batch) -> Iterator[Input]:
    """Yield the inputs that are common to every file that the tool is given in ``batch.cwd``."""
    yield from _followed(batch, named_in_command(batch), set())
    yield from _followed(batch, batch.adapter.inputs(batch, None), set())


def in_directory(
    batch: Batch, directory: str, possible: Callable[[str], bool] = bool
) -> Iterator[Input]:
    """Yield the inputs of all files below ``directory``, which is absolute with no end slash."""
    adapter, prefix = batch.adapter, f"{directory}/"
    names = dict.fromkeys(filter(possible, (*adapter.config_files, *adapter.markers)))
    present = [name for name in names if is_there(prefix + name)]
    if present:
        yield from _followed(batch, (Path(prefix + name) for name in present), set())
    absent = (name for name in names if name not in present)
    yield Landmark(prefix, (*absent, *filter(possible, adapter.landmarks)))


def named_in_command(batch: Batch) -> Iterator[Path]:
    """Yield each word of the command that may be a file, also in ``--opt=FILE`` or ``-oFILE``."""
    settings = batch.settings
    words = [*(settings.cmd.argv() if settings.cmd else ()), *settings.args]
    expanded: set[str] = set()
    for word in words:
        attached = word[2:] if word.startswith("-") else word
        values = [word, word.rpartition("=")[2], attached]
        if "," in word:
            values += ",".join(values[1:]).split(",")
        if word.startswith("@") and word not in expanded:
            expanded.add(word)
            values.append(word[1:])
            words += _arguments_in(batch.cwd / word[1:])
        for name in dict.fromkeys(values):
            if not os.path.isdir(path := batch.cwd / name):
                yield path


def names_sought(declared: Input) -> Iterator[str]:
    """Yield the absolute paths whose presence a landmark or an inventory stands for."""
    if isinstance(declared, Landmark):
        yield from (declared.path + ending for ending in declared.endings)
    elif isinstance(declared, Inventory):
        yield from (f"{declared.path}/{name}" for name in listed(declared))


def listed(inventory: Inventory, visit: Callable[[str], object] = bool) -> Iterator[str]:
    """Yield an inventory's names. A directory is listed only if ``visit`` returns true for it."""
    fits = re.compile(inventory.pattern, re.DOTALL).fullmatch
    directories = [""]
    for directory in directories:
        if len(directories) > _MOST_LISTED:
            raise OSError(f"{inventory.path} has too many directories to list")
        path = f"{inventory.path}/{directory}"
        if not visit(path):
            continue
        for entry in walk(path, lambda _: False):
            is_directory = entry.is_dir()
            name = f"{directory}{entry.name}/" if is_directory else directory + entry.name
            if fits(name):
                if is_directory:
                    directories.append(name)
                yield name


def _arguments_in(path: Path) -> list[str]:
    """Read an ``@file``. Some tools take each line for an argument, and some each word."""
    if not os.path.isfile(path):
        return []
    try:
        text = from_bytes(path.read_bytes()).replace("\0", "")
    except (OSError, ValueError):  # The tool will say so.
        return []
    words = [*split_lines(text), *text.split()]
    with contextlib.suppress(ValueError):
        words += shlex.split(text)
    return list(dict.fromkeys(words))


def _followed(batch: Batch, inputs: Iterable[Input], seen: set[Path]) -> Iterator[Input]:
    """Yield each input, and whatever the adapter says that a config among them includes."""
    for declared in inputs:
        if not isinstance(declared, Path):
            yield declared
            continue
        if (path := Path(normpath(declared)) if ".." in declared.parts else declared) in seen:
            continue
        seen.add(path)
        yield path
        if os.access(
            declared, os.F_OK
        ):  # Most do not exist, and this is quicker than a failing stat.
            if os.path.isfile(path):
                yield from _followed(batch, batch.adapter.inputs(batch, path), seen)
            # Some tools read a linked config's references from where it really is.
            real = realpath(declared)
            if batch.tree.at_home(real) != batch.tree.at_home(slashed(path)):
                yield from _followed(batch, [Path(real)], seen)
