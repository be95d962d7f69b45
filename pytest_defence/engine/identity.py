"""What makes a finding the same finding after the lines around it have moved."""

from __future__ import annotations

import hashlib
import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from pytest_defence.model import Diagnostic
from pytest_defence.text import split_lines

USUAL_LENGTH = 16
_LONG_LINE = 1000
# "from line 12", "lines 3-7", "column 4", "a.py:12:4"
_POSITION = re.compile(
    r"(?i)(\b(?:lines?|columns?|col|row|cell)[ :]+)\d+(?:-\d+)?|(\.\w+)(?::\d+)+"
)
_COMMENT = re.compile(r"\s(?:#|//)\s")
_LEAST_ALIKE = 0.6
"""The share of its words that a line keeps, if it was edited and not replaced."""
_MOST_TRIED = 20


def identities(
    diagnostics: Sequence[Diagnostic], source_text: str, *, long_lines_whole: bool = False
) -> list[str]:
    """A distinct identity for each diagnostic of one file, in their order.

    It is a one-way digest of the identifier, the message without the positions that it quotes,
    and the words of the line. Exact copies are numbered from the top, so one more is a new one.
    Baselines store these, so each recipe must stay available.

    A long line is digested once for all its findings, whose identities are then longer than
    ``USUAL_LENGTH``. Earlier baselines have ``long_lines_whole``, which reads it for each.
    """
    lines = split_lines(source_text)

    @lru_cache(maxsize=1)
    def spelled(line: str) -> bytes:
        return json.dumps(_words_in(line)).encode()

    @cache
    def digested(line: str) -> bytes:
        return hashlib.sha256(spelled(line)).digest()

    copies: Counter[bytes] = Counter()
    found = {}
    for index, said in sorted(enumerate(diagnostics), key=lambda each: _place(each[1])):
        line = _line(said, lines)
        is_long = len(line) > _LONG_LINE and not long_lines_whole
        words = digested(line) if is_long else spelled(_uncommented(line, said))
        essence = hashlib.sha256(b"%b, %b]" % (json.dumps(_gist(said))[:-1].encode(), words))
        copies[same := essence.digest()] += 1
        essence.update(b"%d" % copies[same])
        found[index] = essence.hexdigest()[: USUAL_LENGTH + 4 * is_long]
    return [found[index] for index in range(len(diagnostics))]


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
    return _words_in(_uncommented(_line(said, lines), said))


def _line(said: Diagnostic, lines: Sequence[str]) -> str:
    return lines[said.line - 1] if said.line and said.line <= len(lines) else ""


def _uncommented(line: str, said: Diagnostic) -> str:
    end = said.end_col - 1 if said.end_col and said.end_line == said.line else 0
    comment = _COMMENT.search(line, max(said.col, end)) if said.col else None
    return line[: comment.start()] if comment else line


def _words_in(line: str) -> list[str]:
    return re.findall(r"\w+|\S", line.replace("'", '"'))


def _place(said: Diagnostic) -> tuple[int, int]:
    return said.line or 0, said.col or 0
