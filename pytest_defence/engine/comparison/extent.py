"""Records which lines a formatter would change, so that a baseline accepts those and no others.

An extent is a sorted run of short digests, one for each line. Baselines store these, so a change
here needs a step in ``record/migration.py``.
"""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from pytest_defence.adapters.patches import edited
from pytest_defence.model import Edit
from pytest_defence.text import split_lines

_PREFIX = "lines:"
_DIGEST_BYTES, _DIGEST_LENGTH = 3, 4
_MISSING_BLANK_LINE = "\n"


def extent_of(
    diff: str | None, edits: Sequence[Edit], text: str, redact: Callable[[str], str]
) -> str:
    """Return the extent of a formatter's finding. If it does not say, that is the whole text."""
    if diff:
        lines = split_lines(diff)
        old = [line[1:] for line in lines if line.startswith("-")]
        changed = _changed(old, [line[1:] for line in lines if line.startswith("+")])
    elif edits:
        formatted = edited(text, edits)
        changed = _changed(split_lines(text), split_lines(formatted))
    else:
        changed = ["\n".join(split_lines(text))]
    return _PREFIX + "".join(sorted(_digest(redact(line)) for line in changed))


def covers(stored: str, extent: str) -> bool:
    """Return whether a baseline's identity is an extent that has every line of another."""
    return stored.startswith(_PREFIX) and _digests(extent) <= _digests(stored)


def united(extents: Iterable[str]) -> str:
    """Return an extent that has the lines of all of these."""
    return _PREFIX + "".join(extent.removeprefix(_PREFIX) for extent in extents)


def _changed(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Return the lines that go. They are counted, since a diff may align them in several ways."""
    before, after = Counter(old), Counter(new)
    if before == after:  # The lines only move.
        return [line for line, other in zip(old, new, strict=True) if line != other]
    return [*(before - after).elements(), *[_MISSING_BLANK_LINE] * (after[""] - before[""])]


def _digest(line: str) -> str:
    digest = hashlib.sha256(line.encode(errors="replace")).digest()
    return base64.urlsafe_b64encode(digest[:_DIGEST_BYTES]).decode()


def _digests(extent: str) -> Counter[str]:
    starts = range(len(_PREFIX), len(extent), _DIGEST_LENGTH)
    return Counter(extent[start : start + _DIGEST_LENGTH] for start in starts)
