"""Passes a whole program's files to a tool, through a file if the command line is too short."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator

from pytest_defence.adapters.base import Batch
from pytest_defence.system.programs import room_for_files
from pytest_defence.system.temporary import temporary_directory


def overflows(batch: Batch, words: list[str]) -> bool:
    """Tell whether the words are too long for a command line, and can be the lines of a file."""
    room = room_for_files(batch.which, as_one_word=False)
    return sum(len(word) + 3 for word in words) > room and not any("\n" in word for word in words)


@contextlib.contextmanager
def words_or_argument_file(batch: Batch, given: Iterable[str]) -> Iterator[list[str]]:
    """Yield the words themselves or, if they overflow, ``@FILE``."""
    words = list(given)
    if not overflows(batch, words):
        yield words
        return
    with temporary_directory() as directory:
        (directory / "words").write_bytes(os.fsencode("\n".join(words)))
        yield [f"@{directory / 'words'}"]
