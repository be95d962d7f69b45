"""Describes what fixers would make of some files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pytest_defence.model import Fixed, Result
from pytest_defence.system.files import Revision, Version


class Rewrite(NamedTuple):
    """One file before fixing and after it. Of its mode, only whether it is executable counts."""

    old: Version
    new: Version
    fixers: tuple[str, ...]
    is_layout: bool = False
    """Whether only formatters made it, or only whitespace differs."""

    @property
    def revision(self) -> Revision:
        return Revision(self.old, self.new)


class Proposal(NamedTuple):
    rewrites: dict[str, Rewrite]
    """The rewrites, by each file's real name, with links followed."""
    refusals: list[Fixed]
    raw: Sequence[Result]
    """The results of the checks that were made on the files as they were."""
