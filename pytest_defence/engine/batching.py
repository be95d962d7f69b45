"""Cutting a validator's files into batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence

from pytest_defence.adapters.base import Batch
from pytest_defence.engine.validators import Validator

_ARGV_BYTES = 120_000  # Under every supported system's limit, with room for the environment.
_FEWEST_WORTH_A_PROCESS = 16
_MOST_PER_PARSER_BATCH = 64


def batches(
    validator: Validator, files: Sequence[str], jobs: int, *, remote: bool = False
) -> list[Batch]:
    """As few batches as keep ``jobs`` cores busy. A program stays whole.

    In-process work is cut finer, unless it is for a ``remote`` engine, which will do that itself.
    """
    size = _size(validator, len(files), jobs, remote)
    whole = validator.program_scoped and not (
        validator.adapter.batch_size or validator.settings.resolve
    )
    root_bytes = len(os.fsencode(validator.tree.root)) + 10
    return [
        validator.batch(chunk, directory)
        for directory, members in validator.programs(files).items()
        for chunk in (
            [members]
            if whole
            else _chunks(members, size, lambda f: root_bytes + len(os.fsencode(f)))
        )
    ]


def _size(validator: Validator, count: int, jobs: int, remote: bool) -> int:
    adapter = validator.adapter
    if validator.settings.resolve:
        return 1
    if adapter.in_process and not remote:
        return _MOST_PER_PARSER_BATCH
    share = count if adapter.parallel else max(_FEWEST_WORTH_A_PROCESS, -(-count // jobs))
    return min(share, adapter.batch_size or share)


def _chunks(files: Sequence[str], size: int, cost: Callable[[str], int]) -> Iterator[list[str]]:
    chunk: list[str] = []
    used = 0
    for file in files:
        if chunk and (len(chunk) == size or used + cost(file) > _ARGV_BYTES):
            yield chunk
            chunk, used = [], 0
        chunk.append(file)
        used += cost(file)
    yield chunk
