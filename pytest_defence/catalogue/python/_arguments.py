"""A whole program's files, for a tool that must have them at once and can read them from a file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator

from pytest_defence.adapters.base import Batch
from pytest_defence.system.programs import room_for_files
from pytest_defence.system.temporary import temporary_directory


def overflows(batch: Batch, words: list[str]) -> bool:
    """Whether no command line could hold them, though each could be a line of a file."""
    room = room_for_files(batch.which, as_one_word=False)
    return sum(len(each) + 3 for each in words) > room and not any("\n" in each for each in words)


@contextlib.contextmanager
def or_from_file(batch: Batch, given: Iterable[str]) -> Iterator[list[str]]:
    """The words themselves or, if they overflow, ``@FILE``."""
    if not overflows(batch, words := list(given)):
        yield words
        return
    with temporary_directory() as directory:
        (directory / "words").write_bytes(os.fsencode("\n".join(words)))
        yield [f"@{directory / 'words'}"]
