"""Cutting a validator's files into batches."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import partial

from pytest_defence.adapters.base import Batch
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.system.programs import room_for_files
from pytest_defence.tree.names import DirectoryCache

_FEWEST_WORTH_A_PROCESS = 16
_FEWEST_AMONG_OTHER_TOOLS = 200
"""With a tool for each core, a second process would only add its time to start."""
_FEWEST_PER_PARSER_BATCH, _MOST_PER_PARSER_BATCH = 8, 256
_PARSER_BATCHES_PER_CORE = 4
"""Files differ much in size, so with fewer the cores would not finish together."""


def batches(
    validator: Validator,
    files: Sequence[str],
    jobs: int,
    *,
    remote: bool = False,
    is_crowded: bool = False,
    listings: DirectoryCache | None = None,
) -> list[Batch]:
    """Make as few batches as keep ``jobs`` cores busy. A program stays whole.

    In-process work is cut finer, unless it is for a ``remote`` engine, which will do that itself.
    """
    fewest = _FEWEST_AMONG_OTHER_TOOLS if is_crowded else _FEWEST_WORTH_A_PROCESS
    size = _size(validator, len(files), jobs, remote, fewest)
    whole = validator.program_scoped and not (
        validator.adapter.batch_size or validator.settings.resolve
    )
    return [
        validator.batch(chunk, directory)
        for directory, members in validator.programs(files, listings).items()
        for chunk in ([members] if whole else _shares(members, size, jobs, validator))
    ]


def within_argv(validator: Validator, batch: Batch) -> list[Batch]:
    """Split a batch into as few parts as fit on a command line."""
    if batch.is_program and not batch.adapter.batch_size:
        return [batch]
    return [batch.only(chunk) for chunk in _chunks(batch.files, 0, validator.on(batch.tree))]


def _size(validator: Validator, count: int, jobs: int, remote: bool, fewest: int) -> int:
    adapter = validator.adapter
    if validator.settings.resolve:
        return 1
    if adapter.in_process and not remote:
        share = count // (jobs * _PARSER_BATCHES_PER_CORE) if jobs > 1 else count
        return min(max(_FEWEST_PER_PARSER_BATCH, share), _MOST_PER_PARSER_BATCH)
    is_whole = adapter.parallel or validator.settings.serial
    share = count if is_whole else max(fewest, -(-count // jobs))
    return min(share, adapter.batch_size or share)


def _shares(files: list[str], size: int, jobs: int, validator: Validator) -> Iterator[list[str]]:
    """Split files. If each core gets one batch, deal them in turn, since large ones cluster."""
    count = -(-len(files) // size)
    stride = 1 if count > jobs or validator.adapter.in_process else count
    for first in range(stride):
        yield from _chunks(files[first::stride], size, validator)


def _chunks(files: Sequence[str], size: int, validator: Validator) -> Iterator[list[str]]:
    chunk: list[str] = []
    used, root_bytes = 0, len(os.fsencode(validator.tree.root)) + 10
    # A user's command may join its files into one word.
    most = room_for_files(partial(_program, validator), as_one_word=validator.settings.is_own)
    for file in files:
        cost = root_bytes + len(os.fsencode(file))
        if chunk and (len(chunk) == size or used + cost > most):
            yield chunk
            chunk, used = [], 0
        chunk.append(file)
        used += cost
    yield chunk


def _program(validator: Validator) -> str:
    try:
        return validator.batch().which()
    except (NotInstalled, ToolFault):
        return ""
