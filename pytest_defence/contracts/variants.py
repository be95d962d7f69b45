"""Texts and names derived from a contract's examples.

None is valid in every language, so a clause judges one only where the tool's answer makes sense.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

UNPARSABLE = b")]} <'\" ([{\n"
WIDE = "\U00020000"
"""A letter that is one code point, but two UTF-16 units and four bytes."""


def joined(*texts: bytes) -> bytes:
    """One after another, each from a new line and with a ``__N__`` of its own."""
    *first, last = (text.replace(b"__N__", b"__N__0%d" % n) for n, text in enumerate(texts))
    return b"".join(text.removesuffix(b"\n") + b"\n" for text in first) + last


def preambles(good: bytes, line: int) -> list[list[bytes]]:
    """Texts to put ahead of an example: a blank line, or copies of ``good`` that pass ``line``."""
    return [[b""], [good] * (line // (good.removesuffix(b"\n").count(b"\n") + 1) + 1)]


def widened(text: bytes, line: int, col: int, comment: str) -> Iterator[tuple[bytes, int]]:
    """``text`` with a wide letter ahead of a position, and the column at which that then is."""
    lines = text.decode(errors="surrogateescape").split("\n")
    if line > len(lines) or "__N__" in (source := lines[line - 1]):
        return

    def with_line(new: str) -> bytes:
        return "\n".join([*lines[: line - 1], new, *lines[line:]]).encode(errors="surrogateescape")

    if letter := re.search(r"[A-Za-z](?=[^A-Za-z]*$)", source[: col - 1]):
        yield with_line(source[: letter.start()] + WIDE + source[letter.end() :]), col
    if comment.partition("{}")[2].strip():  # It closes, so code may follow it.
        remark = comment.replace("{}", WIDE) + " "
        yield with_line(remark + source), col + len(remark)


def suffixes(match: str | Sequence[str]) -> list[str] | None:
    """The extensions that some globs take, or ``None`` if they go by more than that."""
    found = []
    for glob in [match] if isinstance(match, str) else match:
        if not (plain := re.fullmatch(r"\*(?:\.(\w+)|\.\{([\w,]+)\})", glob)):
            return None
        found += [f".{each}" for each in (plain[1] or plain[2]).split(",")]
    return found
