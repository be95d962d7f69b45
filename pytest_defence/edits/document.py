"""Decodes a file for editing, and encodes the result in the file's own conventions."""

from __future__ import annotations

import codecs
import contextlib
import re
from typing import NamedTuple

from pytest_defence.errors import UsageError
from pytest_defence.text import byte_order_mark, python_encoding, xml_encoding

_SUFFIXES_WITH_CODING_LINES = (".py", ".pyi", ".pyw", ".rb")
_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
_STRAY_BYTE = "[\udc80-\udcff]"
_BEYOND_ASCII = "[^\x00-\x7f\udc80-\udcff]"


class Document(NamedTuple):
    name: str
    text: str
    """The text, with the file's line endings. A byte that does not decode is a surrogate escape."""
    codec: str
    bom: bytes

    @classmethod
    def read(cls, name: str, data: bytes) -> Document:
        bom, codec = byte_order_mark(data)
        if not bom:
            codec = _declared_encoding(name, data[:1000].decode("latin-1"))
        body = data[len(bom) :]
        try:
            text = body.decode(codec, "surrogateescape")
            if text.encode(codec, "surrogateescape") == body:
                return cls(name, text, codec, bom)
        except UnicodeError:
            pass
        return cls(name, data.decode("utf-8", "surrogateescape"), "utf-8", b"")

    def with_line_endings(self, text: str) -> str:
        """Return ``text`` with the line ending that this file uses most."""
        crlf = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - crlf, "\r\n": crlf}
        if not any(counts.values()):
            counts = {"\r": self.text.count("\r")}
        usual = max(counts, key=counts.__getitem__)
        return re.sub(r"\r?\n", usual, text) if counts[usual] else text

    def encode(self, text: str) -> bytes:
        """Encode new text for this file. Only a new declaration changes its encoding."""
        codec = self.codec
        if self.bom:
            text = text.removeprefix("\ufeff")
        elif (declared := _declared_encoding(self.name, text)) != _declared_encoding(
            self.name, self.text
        ):
            codec = declared
        if codec == "utf-8" and _would_mix_encodings(self.text, text):
            raise UsageError("the file is not UTF-8 and declares no encoding, so add only ASCII")
        try:
            return self.bom + text.encode(codec, "surrogateescape")
        except UnicodeEncodeError as error:
            raise UsageError(f"{text[error.start]!a} cannot be written in {codec}") from None


def pattern_for(text: str) -> re.Pattern[str]:
    """Compile a search for ``text``. An LF matches any line ending, unless the text has a CR."""
    lines = [text] if "\r" in text else text.split("\n")
    return re.compile(_LINE_END.join(map(re.escape, lines)))


def _declared_encoding(name: str, text: str) -> str:
    """Return the encoding that a text's first lines name, or else UTF-8."""
    find = python_encoding if name.endswith(_SUFFIXES_WITH_CODING_LINES) else xml_encoding
    with contextlib.suppress(SyntaxError, LookupError, UnicodeError):
        encoding = find(text[:1000].encode("ascii", "ignore"))
        # A declaration that was read as ASCII cannot be true of an incompatible encoding.
        if encoding.encode(encoding) == encoding.encode():
            return codecs.lookup(encoding).name
    return "utf-8"


def _would_mix_encodings(old: str, new: str) -> bool:
    """Tell whether an edit adds the first UTF-8 to a file with bytes in another encoding."""
    if old.isascii() or re.search(_BEYOND_ASCII, old):
        return False
    return all(re.search(pattern, new) for pattern in (_STRAY_BYTE, _BEYOND_ASCII))
