"""Derives texts and names from a contract's examples.

None is valid in every language, so a clause judges one only where the tool's answer makes sense.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

UNPARSABLE = b")]} <'\" ([{\n"
WIDE = "\U00020000"
"""A letter that is one code point, but two UTF-16 units and four bytes."""


def joined(*texts: bytes) -> bytes:
    """Join texts, starting each on a new line and giving it a ``__N__`` of its own."""
    *first, last = (text.replace(b"__N__", b"__N__0%d" % n) for n, text in enumerate(texts))
    return b"".join(text.removesuffix(b"\n") + b"\n" for text in first) + last


def preambles(good: bytes, line: int) -> list[list[bytes]]:
    """Return texts to put above an example: a blank line, and ``good`` repeated past ``line``."""
    lines_in_good = good.removesuffix(b"\n").count(b"\n") + 1
    return [[b""], [good] * (line // lines_in_good + 1)]


def widened(text: bytes, line: int, col: int, comment: str) -> Iterator[tuple[bytes, int]]:
    """Yield ``text`` with a wide letter before a position, and that position's new column."""
    lines = text.decode(errors="surrogateescape").split("\n")
    if line > len(lines):
        return
    source = lines[line - 1]
    if "__N__" in source:
        return

    def with_line(new: str) -> bytes:
        return "\n".join([*lines[: line - 1], new, *lines[line:]]).encode(errors="surrogateescape")

    letters = [letter.start() for letter in re.finditer("[A-Za-z]", source[: col - 1])]
    for index in sorted({*letters[:1], *letters[-1:]}):  # Either may be part of a keyword.
        yield with_line(source[:index] + WIDE + source[index + 1 :]), col
    if comment.partition("{}")[2].strip():  # It closes, so code may follow it.
        remark = comment.replace("{}", WIDE) + " "
        yield with_line(remark + source), col + len(remark)


def suffixes(match: str | Sequence[str]) -> list[str] | None:
    """Return the extensions that some globs match, or ``None`` if they test more than that."""
    found = []
    for glob in [match] if isinstance(match, str) else match:
        if not (plain := re.fullmatch(r"\*(?:\.(\w+)|\.\{([\w,]+)\})", glob)):
            return None
        found += [f".{extension}" for extension in (plain[1] or plain[2]).split(",")]
    return found
