"""What makes a finding the same finding after the lines around it have moved."""

from __future__ import annotations

import hashlib
import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from pytest_defence.model import Diagnostic
from pytest_defence.redaction import secrets_in
from pytest_defence.text import split_lines

INLINE = "defence.inline-suppression"
USUAL_LENGTH = 16
_EXTENDED_LENGTH = 20
_LONG_LINE = 1000
# "from line 12", "lines 3-7", "column 4", "a.py:12:4"
_POSITION = (
    r"(?i)(\b(?:lines?|columns?|col|row|cell(?= \d+, line ))[ :]+)\d+(?:-\d+)?|(\.\w+)(?::\d+)+"
)
_COMMENT = r"\s(?=(?:#|//)\s)"
_LEAST_ALIKE = 0.6
"""The share of its words that a line keeps, if it was edited and not replaced."""
_WRAPPING = ("(", ")", ",", "\\")
_MOST_TRIED = 20
_UNGUESSABLE_LENGTH = 32


def identities(diagnostics: Sequence[Diagnostic], source_text: str, file: str = "") -> list[str]:
    """Return a distinct identity for each diagnostic of one file, in their order.

    It is a one-way digest of the identifier, the message without the positions that it quotes,
    and the words of the line. Baselines store these, so a change here needs a step in
    ``record/migration.py``.
    """
    return literal_identities(diagnostics, secrets_in(source_text, file).replace(_stand_in))


def _stand_in(secret: str) -> str:
    """Return what an identity knows of a secret, on the line where that starts.

    Of a short one it knows a single byte of a digest. That notices nearly every replacement, and
    cannot confirm a guess.
    """
    material = "".join(secret.split())
    digest = hashlib.sha256(material.encode(errors="replace")).hexdigest()
    line_ends = re.sub(r"[^\r\n]", "", secret)
    if len(material) < _UNGUESSABLE_LENGTH:
        return digest[:2] + line_ends
    return digest + line_ends if line_ends else secret


def literal_identities(diagnostics: Sequence[Diagnostic], source_text: str) -> list[str]:
    """Identify each finding by its line just as ``source_text`` has it.

    A long line is digested once for all its findings, and a suppression with all of its lines.
    Those identities are longer than ``USUAL_LENGTH``.
    """
    lines = split_lines(source_text)

    @cache
    def digest_of_lines(first: int, last: int) -> bytes:
        words = words_in("\n".join(lines[first - 1 : last]))
        return hashlib.sha256(json.dumps(words).encode()).digest()

    def source_of(diagnostic: Diagnostic) -> tuple[bytes, int]:
        first = last = diagnostic.line or 0
        if diagnostic.code == INLINE:
            last = max(first, diagnostic.end_line or 0)
        if last > first or len(line_of(diagnostic, lines)) > _LONG_LINE:
            return digest_of_lines(first, last), _EXTENDED_LENGTH
        return json.dumps(_words(diagnostic, lines)).encode(), USUAL_LENGTH

    return numbered_digests(diagnostics, source_of)


def numbered_digests(
    diagnostics: Sequence[Diagnostic], source_of: Callable[[Diagnostic], tuple[bytes, int]]
) -> list[str]:
    """Digest each diagnostic with the source, and to the length, that ``source_of`` gives.

    Exact copies are numbered from the top, so one more copy is a new finding.
    """
    copies: Counter[bytes] = Counter()
    found = {}
    for index, diagnostic in sorted(enumerate(diagnostics), key=lambda item: _place(item[1])):
        source, length = source_of(diagnostic)
        code, message = map(json.dumps, gist(diagnostic))
        hasher = hashlib.sha256(b"[%b, %b, %b]" % (code.encode(), message.encode(), source))
        digest = hasher.digest()
        copies[digest] += 1
        hasher.update(b"%d" % copies[digest])
        found[index] = hasher.hexdigest()[:length]
    return [found[index] for index in range(len(diagnostics))]


def new_findings(
    before: Sequence[Diagnostic], old_text: str, after: Sequence[Diagnostic], new_text: str
) -> list[Diagnostic]:
    """Return the diagnostics in ``after`` that match none in ``before``.

    With both texts at hand, a finding can also be followed through an edit of its own line.
    """
    old = dict(zip(identities(before, old_text), before, strict=True))
    new = dict(zip(identities(after, new_text), after, strict=True))
    gone = [diagnostic for identity, diagnostic in old.items() if identity not in new]
    fresh = [diagnostic for identity, diagnostic in new.items() if identity not in old]
    if set(map(gist, gone)).isdisjoint(map(gist, fresh)):
        return fresh
    return list(_unmatched(gone, split_lines(old_text), fresh, split_lines(new_text)))


def _unmatched(
    gone: Sequence[Diagnostic], old: Sequence[str], fresh: Sequence[Diagnostic], new: Sequence[str]
) -> Iterator[Diagnostic]:
    """Yield the fresh diagnostics that match no gone one on a similar line of the same hunk."""
    from pytest_defence.differences import LineMatcher

    runs = LineMatcher(old, new).get_opcodes()
    old_starts, new_starts = [run[1] for run in runs], [run[3] for run in runs]
    candidates: dict[object, list[list[str]]] = defaultdict(list)
    for diagnostic in gone:
        run = bisect_left(old_starts, diagnostic.line or 0)
        if runs and runs[run - 1][0] == "replace":
            candidates[run, gist(diagnostic)].append(_words(diagnostic, old))
    for diagnostic in fresh:
        earlier = candidates[bisect_left(new_starts, diagnostic.line or 0), gist(diagnostic)]
        now = _words(diagnostic, new)
        for words in earlier[:_MOST_TRIED]:
            if _is_edited(words, now) or _is_rewrapped(words, now):
                earlier.remove(words)
                break
        else:
            yield diagnostic


def _is_edited(old: Sequence[str], new: Sequence[str]) -> bool:
    kept = (Counter(old) & Counter(new)).total()
    return 2 * kept >= _LEAST_ALIKE * (len(old) + len(new))


def _is_rewrapped(old: Sequence[str], new: Sequence[str]) -> bool:
    """Tell whether one line is a piece of the other, but for what formatters add to wrap it."""
    pieces = ([word for word in words if word not in _WRAPPING] for words in (old, new))
    short, long = sorted(pieces, key=len)
    return bool(short) and f" {' '.join(short)} " in f" {' '.join(long)} "


def gist(diagnostic: Diagnostic) -> tuple[str | None, str]:
    return diagnostic.code, re.sub(_POSITION, r"\1\2", diagnostic.msg)


def _words(diagnostic: Diagnostic, lines: Sequence[str]) -> list[str]:
    """Return the words of a diagnostic's line, ignoring the kind of quotes and an end comment."""
    line = line_of(diagnostic, lines)
    return words_in(line[: end_of_code(diagnostic, line)])


def line_of(diagnostic: Diagnostic, lines: Sequence[str]) -> str:
    number = diagnostic.line
    return lines[number - 1] if number and number <= len(lines) else ""


def end_of_code(diagnostic: Diagnostic, line: str) -> int:
    """Return the offset of the comment that follows a finding on its line, or the line's length."""
    if not diagnostic.col:
        return len(line)
    start = diagnostic.col
    if diagnostic.end_col and diagnostic.end_line == diagnostic.line:
        start = max(start, diagnostic.end_col - 1)
    comment = re.compile(_COMMENT).search(line, start)
    return comment.start() if comment else len(line)


def words_in(line: str) -> list[str]:
    return re.findall(r"\w+|\S", line.replace("'", '"'))


def _place(diagnostic: Diagnostic) -> tuple[int, int]:
    return diagnostic.line or 0, diagnostic.col or 0
