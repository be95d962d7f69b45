"""Holds a file as text that encodes back to the same bytes, and the flaws found in it."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from identify.extensions import EXTENSIONS

from pytest_defence.text import byte_order_mark
from pytest_defence.tree.types import looks_like_text

HEAD_BYTES = 1024
ENDINGS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}


class Flaw(NamedTuple):
    """A defect between two offsets into a document's text."""

    start: int
    end: int
    msg: str
    new: str | None = None
    """The text that fixes it."""
    drops_mark: bool = False
    """The fix also removes the byte order mark."""
    is_unsafe: bool = False
    """The fix changes what the file means."""


class Conventions(NamedTuple):
    """What the project has declared of a file's whitespace."""

    is_verbatim: bool = False
    """Its bytes are to stay as they are."""
    keeps_trailing_space: bool = False
    keeps_its_end: bool = False
    newline: str | None = None
    is_converted_as_bytes: bool = False
    """Git converts its line endings and takes it for UTF-8, which would damage UTF-16."""


class Declined(Exception):
    """A check cannot judge this file. The argument says why."""


class Unable(Declined):
    """A check cannot judge any file."""


class Document:
    """A file's content. In ``text``, each byte that is not UTF-8 is a lone surrogate."""

    def __init__(
        self,
        name: str,
        text: str,
        mark: bytes,
        encoding: str,
        read_conventions: Callable[[], Conventions],
    ) -> None:
        self.name, self.text, self.mark, self.encoding = name, text, mark, encoding
        self.read_conventions = read_conventions

    @classmethod
    def of(cls, name: str, data: bytes, read_conventions: Callable[[], Conventions]) -> Document:
        if not is_text(name, data[:HEAD_BYTES]):
            raise Declined("it is binary")
        mark, encoding = byte_order_mark(data)
        try:
            text = data[len(mark) :].decode(encoding, _errors(encoding))
        except UnicodeDecodeError:
            raise Declined(f"it starts as {encoding.upper()} does, but is not that") from None
        if "\0" in text:
            raise Declined("it holds NUL bytes, so it is binary or UTF-16 with no byte order mark")
        return cls(name, text, mark, encoding, read_conventions)

    @classmethod
    def for_searching(
        cls, name: str, data: bytes, read_conventions: Callable[[], Conventions]
    ) -> Document:
        """Read what ASCII there is in a file that is not text. The result must not be fixed."""
        # NULs between single characters are UTF-16 or UTF-32. Any others end strings.
        narrowed = re.sub(rb"\0(?<![^\0]{2}\0)\0{0,2}(?=[^\0](?:\0|\Z))", b"", data)
        return cls(name, narrowed.decode("utf-8", _errors("utf-8")), b"", "utf-8", read_conventions)

    @cached_property
    def conventions(self) -> Conventions:
        return self.read_conventions()

    def fixed(self, flaws: list[Flaw]) -> bytes:
        mark = b"" if any(flaw.drops_mark for flaw in flaws) else self.mark
        return mark + self.fixed_text(flaws).encode(self.encoding, _errors(self.encoding))

    def fixed_text(self, flaws: list[Flaw]) -> str:
        """Return the text with its flaws fixed, but for any that overlaps an earlier one."""
        parts, done = [], 0
        for flaw in sorted(flaws, key=lambda flaw: flaw.start):
            if flaw.new is not None and flaw.start >= done:
                parts += [self.text[done : flaw.start], flaw.new]
                done = flaw.end
        return "".join([*parts, self.text[done:]])

    @cached_property
    def starts(self) -> list[int]:
        """Return the offset at which each line starts."""
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self.text))]

    @cached_property
    def endings(self) -> dict[str, int]:
        """Count the lines that have each kind of ending."""
        crlf = self.text.count("\r\n")
        return {
            "\n": self.text.count("\n") - crlf,
            "\r\n": crlf,
            "\r": self.text.count("\r") - crlf,
        }

    @property
    def newline(self) -> str:
        """Return the commonest line ending."""
        return max(self.endings, key=self.endings.__getitem__)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line's offset, and its text without the ending."""
        return (
            (line.start(), line[1])
            for line in re.finditer(r"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)", self.text)
        )

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.starts, offset)
        return line, offset - self.starts[line - 1] + 1

    def rewritten(self, new: str, msg: str) -> Iterator[Flaw]:
        """Yield a flaw from the first line that differs from ``new``, if one does."""
        if new != self.text:
            pairs = enumerate(zip(self.text, new, strict=False))
            last = min(len(new), len(self.text) - 1)
            first = next((offset for offset, (before, after) in pairs if before != after), last)
            start = self.starts[self.position(first)[0] - 1]
            yield Flaw(start, len(self.text), msg, new[start:])


def kind_by_name(file: str) -> Literal["text", "binary"] | None:
    stem, _, extension = file.rpartition("/")[2].rpartition(".")
    tags = EXTENSIONS.get(extension.lower(), ()) if stem else ()
    if "text" in tags:
        return "text"
    return "binary" if "binary" in tags else None


def is_text(file: str, head: bytes) -> bool:
    """Tell whether a file is text, by its extension or else by its first bytes."""
    if kind := kind_by_name(file):
        return kind == "text"
    mark, encoding = byte_order_mark(head)
    if mark not in (b"", codecs.BOM_UTF8):
        head = head.decode(encoding, "replace").encode()
    return looks_like_text(head)


def _errors(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "strict"
