"""Decoding bytes, finding positions in text, and making untrusted text safe to print."""

from __future__ import annotations

import codecs
import contextlib
import io
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from pytest_defence.redaction import redact

Unit = Literal["utf-8", "utf-16"]

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE_END = re.compile(r"\r\n|\r|\n")
# Controls, everything str.splitlines splits on, direction overrides, and what XML forbids.
_UNSAFE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def split_lines(text: str) -> list[str]:
    """Split on LF, CR and CRLF only, so that U+2028 in echoed source stays inside its line."""
    lines = _LINE_END.split(text) if "\r" in text else text.split("\n")
    return lines if lines[-1] else lines[:-1]


def flatten(text: str) -> str:
    """Spell out each character that could start a line, drive a terminal or break XML."""
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text)


@lru_cache(256)  # A tool often gives the same message for many files.
def tidy(text: str, limit: int = 1000) -> str:
    """Turn a tool's output into one safe line of at most ``limit`` characters.

    Credentials are hidden first, so that the cut cannot expose half of one.
    """
    plain = re.sub(r"\x1b\[[0-9;?]*[ -/]*[@-~]", "", text[: limit * 20])
    parts = (part.strip() for part in split_lines(redact(plain)))
    line = flatten(" ".join(filter(None, parts)))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def position(text: str, offset: int) -> tuple[int, int]:
    """Return the 1-based line and column of ``text[offset]``."""
    lines = _LINE_END.split(text[:offset])
    return len(lines), len(lines[-1]) + 1


def code_points(line: str, units: int, unit: Unit) -> int:
    """Count the code points in the first ``units`` bytes or UTF-16 units of ``line``."""
    codec, width = ("utf-8", 1) if unit == "utf-8" else ("utf-16-le", 2)
    data = line.encode(codec, "replace")
    beyond = max(0, units - len(data) // width)
    return len(data[: units * width].decode(codec, "ignore")) + beyond


def byte_order_mark(data: bytes) -> tuple[bytes, str]:
    """Return the mark that ``data`` starts with, and its encoding. With no mark, that is UTF-8."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return mark, encoding
    return b"", "utf-8"


def decode(data: bytes, errors: str = "strict") -> str:
    """Decode by the byte order mark, which is dropped, or else as UTF-8."""
    mark, encoding = byte_order_mark(data)
    return data[len(mark) :].decode(encoding, errors)


def python_encoding(data: bytes) -> str:
    """Return the encoding that a coding line declares, or UTF-8.

    Raises ``SyntaxError`` if Python would refuse it.
    """
    mark, _ = byte_order_mark(data)
    lines = data[:1000].split(b"\n", 2)[:2]
    if b"coding" not in b"".join(lines):
        return "utf-8-sig" if mark else "utf-8"
    import tokenize

    # The coding line may itself be in the encoding that it declares.
    head = mark + b"\n".join(lines).decode("ascii", "ignore").encode()
    return tokenize.detect_encoding(io.BytesIO(head).readline)[0]


def xml_encoding(data: bytes) -> str:
    """Return the encoding that an ASCII-compatible XML declaration names, or UTF-8."""
    from xml.parsers import expat

    declared = ["utf-8"]
    parser = expat.ParserCreate("ISO-8859-1")  # So that it reads past a name that it does not know.
    parser.XmlDeclHandler = lambda _, name, __: declared.append(name or "utf-8")
    if data.startswith(b"<?xml"):
        with contextlib.suppress(expat.ExpatError):
            parser.Parse(data[: data.find(b"?>", 0, 1000) + 2])
    return declared[-1].lower()


def plural(count: int, noun: str) -> str:
    """Format a count with its noun, as in ``1 file`` or ``2,818 files``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def without_json_comments(text: str) -> str:
    """Blank the comments and trailing commas of JSONC, leaving every position as it was."""

    def blank(match: re.Match[str]) -> str:
        return match[0] if match["keep"] else re.sub(r"[^\r\n]", " ", match[0])

    string = r'"(?:[^"\\\n]|\\.)*"?'
    text = re.sub(rf"(?P<keep>{string}|/\*(?!(?s:.*?)\*/)(?s:.*))|//.*|/\*(?s:.*?)\*/", blank, text)
    return re.sub(rf"(?P<keep>{string}|[\[{{,]\s*,)|,(?=\s*[\]}}])", blank, text)


def containing(names: Iterable[str], parts: Iterable[str]) -> set[str]:
    """Return the names that hold one of some rare parts, by one search of them all for each.

    A NUL in a part stands for the end of a name.
    """
    text, found = "\0".join(["", *names, ""]), set()
    for part in filter(None, parts):
        end = 0
        while (start := text.find(part, end)) >= 0:
            end = text.index("\0", start + 1)
            found.add(text[text.rindex("\0", 0, start + 1) + 1 : end])
    return found
