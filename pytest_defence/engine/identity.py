"""What makes a finding the same finding after the lines around it have moved."""

from __future__ import annotations

import hashlib
import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, pairwise

from pytest_defence.model import Diagnostic
from pytest_defence.text import split_lines

INLINE = "defence.inline-suppression"
USUAL_LENGTH = 16
_LONG_LINE = 1000
# "from line 12", "lines 3-7", "column 4", "a.py:12:4"
_POSITION = re.compile(
    r"(?i)(\b(?:lines?|columns?|col|row|cell(?= \d+, line ))[ :]+)\d+(?:-\d+)?|(\.\w+)(?::\d+)+"
)
_COMMENT = re.compile(r"\s(?=(?:#|//)\s)")
_LEAST_ALIKE = 0.6
"""The share of its words that a line keeps, if it was edited and not replaced."""
_MOST_TRIED = 20


def identities(
    diagnostics: Sequence[Diagnostic], source_text: str, *, first_recipe: bool = False
) -> list[str]:
    """A distinct identity for each diagnostic of one file, in their order.

    It is a one-way digest of the identifier, the message without the positions that it quotes,
    and the words of the line. Exact copies are numbered from the top, so one more is a new one.
    Baselines store these, so each recipe must stay available.

    A long line is digested once for all its findings, and a suppression with all of its lines.
    Those identities are longer than ``USUAL_LENGTH``. The ``first_recipe``, which fingerprints and
    earlier baselines have, does neither.
    """
    lines = split_lines(source_text)
    spelling = lru_cache(maxsize=1)(_Spelling)

    @cache
    def digested(first: int, last: int) -> bytes:
        words = _words_in("\n".join(lines[first - 1 : last]))
        return hashlib.sha256(json.dumps(words).encode()).digest()

    copies: Counter[bytes] = Counter()
    found = {}
    for index, said in sorted(enumerate(diagnostics), key=lambda each: _place(each[1])):
        line, first = _line(said, lines), said.line or 0
        last = max(first, said.end_line or 0) if said.code == INLINE else first
        is_long = (len(line) > _LONG_LINE or last > first) and not first_recipe
        essence = hashlib.sha256(f"{json.dumps(_gist(said))[:-1]}, ".encode())
        for part in [digested(first, last)] if is_long else (b"[", spelling(line).of(said), b"]"):
            essence.update(part)
        essence.update(b"]")
        copies[same := essence.digest()] += 1
        essence.update(b"%d" % copies[same])
        found[index] = essence.hexdigest()[: USUAL_LENGTH + 4 * is_long]
    return [found[index] for index in range(len(diagnostics))]


class _Spelling:
    """A line's ``_words`` as the items of a JSON list. It is read once for all its findings."""

    def __init__(self, line: str) -> None:
        self._cuts = [each.start() for each in _COMMENT.finditer(line)]
        parts = (_words_in(line[a:b]) for a, b in pairwise([0, *self._cuts, len(line)]))
        spelled = [f", {json.dumps(words)[1:-1]}" if words else "" for words in parts]
        self._ends = list(accumulate(map(len, spelled)))
        self._whole = memoryview("".join(spelled).encode())

    def of(self, said: Diagnostic) -> memoryview:
        cut = bisect_left(self._cuts, _past(said)) if said.col else -1
        return self._whole[len(", ") : self._ends[cut]]


def new_findings(
    before: Sequence[Diagnostic], old_text: str, after: Sequence[Diagnostic], new_text: str
) -> list[Diagnostic]:
    """The diagnostics in ``after`` that match none in ``before``.

    With both texts at hand, a finding can also be followed through an edit of its own line.
    """
    old = dict(zip(identities(before, old_text), before, strict=True))
    new = dict(zip(identities(after, new_text), after, strict=True))
    gone = [said for identity, said in old.items() if identity not in new]
    fresh = [said for identity, said in new.items() if identity not in old]
    if set(map(_gist, gone)).isdisjoint(map(_gist, fresh)):
        return fresh
    return list(_unmatched(gone, split_lines(old_text), fresh, split_lines(new_text)))


def _unmatched(
    gone: Sequence[Diagnostic], old: Sequence[str], fresh: Sequence[Diagnostic], new: Sequence[str]
) -> Iterator[Diagnostic]:
    """Each that is gone may answer for one like it, on a similar line in the same changed run."""
    from difflib import SequenceMatcher

    runs = SequenceMatcher(None, old, new).get_opcodes()
    old_starts, new_starts = [run[1] for run in runs], [run[3] for run in runs]
    candidates: dict[object, list[list[str]]] = defaultdict(list)
    for said in gone:
        run = bisect_left(old_starts, said.line or 0)
        if runs and runs[run - 1][0] == "replace":
            candidates[run, _gist(said)].append(_words(said, old))
    for said in fresh:
        earlier = candidates[bisect_left(new_starts, said.line or 0), _gist(said)]
        likeness = SequenceMatcher(None, b=_words(said, new))
        for words in earlier[:_MOST_TRIED]:
            likeness.set_seq1(words)
            if likeness.quick_ratio() >= _LEAST_ALIKE:
                earlier.remove(words)
                break
        else:
            yield said


def _gist(said: Diagnostic) -> tuple[str | None, str]:
    return said.code, _POSITION.sub(r"\1\2", said.msg)


def _words(said: Diagnostic, lines: Sequence[str]) -> list[str]:
    """Its line, whatever the spacing and the kind of quotes, less a comment that follows it."""
    line = _line(said, lines)
    comment = _COMMENT.search(line, _past(said)) if said.col else None
    return _words_in(line[: comment.start()] if comment else line)


def _line(said: Diagnostic, lines: Sequence[str]) -> str:
    return lines[said.line - 1] if said.line and said.line <= len(lines) else ""


def _past(said: Diagnostic) -> int:
    """The offset in its line from which a comment follows it."""
    end = said.end_col - 1 if said.end_col and said.end_line == said.line else 0
    return max(said.col or 0, end)


def _words_in(line: str) -> list[str]:
    return re.findall(r"\w+|\S", line.replace("'", '"'))


def _place(said: Diagnostic) -> tuple[int, int]:
    return said.line or 0, said.col or 0
