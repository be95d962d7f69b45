"""Each validator's share of a run, and the order in which the shares start."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pytest_defence.engine.cache import Cache
from pytest_defence.engine.validators import Validator

INLINE_BYTES = 800_000
"""To parse less than this in the engine's own process is quicker than to start a helper."""
_QUICK_SECONDS = 0.1
_FILES_TO_JUDGE_BY = 200


class Share(NamedTuple):
    """One validator's files in one project."""

    validator: Validator
    placed: Validator
    """The same validator, on a tree that is on disk."""
    files: list[str]
    cache: Cache
    prefix: str

    @property
    def has_much_to_parse(self) -> bool:
        """Whether it will need helper processes, as far as is known before any file is read."""
        is_parser = self.validator.adapter.in_process
        return is_parser and self.cache.snapshots.unread_bytes(self.files) > INLINE_BYTES


def in_order(shares: Iterable[Share]) -> list[Share]:
    """Put the slowest first, so that the cores finish together.

    The quickest tools come next, since a fix of theirs would make the other runs moot.
    """
    ranked = sorted(shares, key=_expected_seconds, reverse=True)
    return ranked[:1] + sorted(ranked[1:], key=_seconds_if_quick)


def _expected_seconds(share: Share) -> tuple[float, bool, int]:
    """Rank a validator by its last run. With none, a program is slowest."""
    validator, adapter = share.validator, share.validator.adapter
    sample = share.files[:_FILES_TO_JUDGE_BY]
    size = share.cache.snapshots.size(sample) * len(share.files) // len(sample)
    guess = 1 / (1 + adapter.parallel)
    if adapter.in_process:  # A parser with much to read keeps the cores busy from the start.
        guess = 2 if validator.syntax and size > INLINE_BYTES else 0
    seconds = share.cache.time(validator.name, 60 if validator.program_scoped else guess)
    # Of two that are alike, the first is the quicker to look up, or else the one with more to read.
    return seconds, not adapter.depends_by_content, 0 if adapter.in_process else size


def _seconds_if_quick(share: Share) -> float:
    if share.validator.adapter.in_process:
        return _QUICK_SECONDS
    return min(share.cache.time(share.validator.name, _QUICK_SECONDS), _QUICK_SECONDS)
