"""What the in-process parsers share."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.model import Clean, Diagnostic, Finding, Fix, NoVerdict, Verdict
from pytest_defence.text import byte_order_mark, decode, position, split_lines

SYNTAX = "defence.syntax"
ENCODING = "defence.encoding"
DUPLICATE_KEY = "defence.duplicate-key"

CLEAN = Clean()
TOO_DEEP = NoVerdict("the file is nested too deeply for the parser")


class Parser(Adapter):
    """Checks that a file is well-formed, from its bytes alone."""

    role = "defence"
    in_process = True
    reads_neighbours = False
    syntax = True
    cacheable = True

    @abstractmethod
    def parse(self, data: bytes, file: str) -> Verdict:
        """Judge one file. A ``UnicodeDecodeError`` becomes a finding that names the byte."""

    def parse_as(self, dialect: str, data: bytes, file: str) -> Verdict:
        """As ``parse``, in the one of ``dialects`` that the config has chosen."""
        return self.parse(data, file)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: self._check(batch, file) for file in batch.files}

    def _check(self, batch: Batch, file: str) -> Verdict:
        try:
            data, dialect = batch.read(file), batch.settings.dialect
            verdict = self.parse_as(dialect, data, file) if dialect else self.parse(data, file)
            return _naming_invisibles(verdict, data) if isinstance(verdict, Finding) else verdict
        except OSError as error:
            return NoVerdict(f"the file cannot be read: {error.strerror}")
        except UnicodeDecodeError as error:
            return undecodable(error)
        except (RecursionError, MemoryError):
            return TOO_DEEP


def extensions(*names: str) -> tuple[str, ...]:
    """Globs for these extensions, also in the capitals that Windows programs write."""
    return tuple(f"*.{spelling}" for name in names for spelling in (name, name.upper()))


def of_type(tag: str, *more: str, but: Container[str] = ()) -> tuple[str, ...]:
    """Return globs for ``more``, and for the extensions and names with this ``identify`` tag."""
    from identify.extensions import EXTENSIONS, NAMES

    endings = dict.fromkeys(
        [tag, *more, *(ending for ending, tags in EXTENSIONS.items() if tag in tags)]
    )
    names = (name for name, tags in NAMES.items() if tag in tags and name not in but)
    return (
        *extensions(*endings),
        *(name for name in names if name.rpartition(".")[2] not in endings),
    )


def _naming_invisibles(finding: Finding, data: bytes) -> Finding:
    """Point out a space that is not one, since the quoted line would look correct."""
    first, *rest = finding.diagnostics
    lines = split_lines(decode(data, "replace"))[max(0, (first.line or 1) - 2) : first.line]
    odd = re.search("[\u00a0\u2000-\u200b\u202f\u3000]", "".join(lines))
    if first.code != SYNTAX or not odd:
        return finding
    hint = Fix(f"there is an invisible U+{ord(odd[0]):04X} here; type a plain space")
    return Finding((replace(first, suggestions=(hint,)), *rest))


def problem(msg: str, line: int | None, col: int | None = None, code: str = SYNTAX) -> Finding:
    return Finding((Diagnostic(msg, line or None, col or None, code),))


def duplicate(key: str, line: int, col: int, first_line: int) -> Diagnostic:
    """Report a repeated key.

    The first line's number goes in the suggestion: a message must not change when lines move.
    """
    hint = Fix(f"keep one of the two; the first is on line {first_line}")
    return Diagnostic(f"duplicate key {key!r}", line, col, DUPLICATE_KEY, suggestions=(hint,))


def verdict_of(diagnostics: Iterable[Diagnostic]) -> Verdict:
    found = tuple(diagnostics)
    return Finding(found) if found else CLEAN


def undecodable(error: UnicodeDecodeError) -> Finding:
    before = error.object[: error.start].decode(error.encoding, "replace")
    bad = error.object[error.start]
    message = f"byte 0x{bad:02x} is not valid {error.encoding.upper()}. Save the file as UTF-8"
    return problem(message, *position(before, len(before)), code=ENCODING)


def not_utf8(data: bytes, language: str) -> Finding | None:
    """Return a finding if ``data`` is UTF-16 or UTF-32, with a byte order mark or without."""
    if byte_order_mark(data)[1] != "utf-8" or b"\x00" in data[:2]:
        return problem(
            f"the file is UTF-16 or UTF-32, and {language} must be UTF-8", 1, 1, ENCODING
        )
    return None
