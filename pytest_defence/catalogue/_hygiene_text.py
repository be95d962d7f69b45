"""The checks of any text: whitespace, line endings, and what should not be left in it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence

from pytest_defence.catalogue._hygiene_document import Document, Flaw
from pytest_defence.tree.globs import Globs

ENDINGS = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
_LINE_END = r"\r\n?|\n"
_HARD_BREAK = "  "
_COMMIT_OR_RELEASE = r"[0-9a-fA-F]{4,64}\Z|.*\d\.\d"


def trailing_whitespace(
    doc: Document, chars: str = " \t\v\f", markdown: Globs | None = None
) -> Iterator[Flaw]:
    text = doc.text
    ends = [end for end in "\r\n" if end in text]
    present = (char for char in chars if char in text)
    if not any(text.endswith(c) or any(c + end in text for end in ends) for c in present):
        return
    has_breaks = markdown and markdown.matches(doc.name)
    for start, line in doc.lines():
        kept = line.rstrip(chars)
        new = _HARD_BREAK if has_breaks and line.strip() and line.endswith(_HARD_BREAK) else ""
        if len(kept) < len(line) and kept + new != line:
            yield Flaw(start + len(kept), start + len(line), "the line ends in whitespace", new)


def end_of_file(doc: Document) -> Iterator[Flaw]:
    text = doc.text
    if text and text[-1] not in "\r\n":
        yield Flaw(len(text), len(text), "the last line has no line ending", doc.newline)
        return
    end = len(text.rstrip("\r\n"))
    end += end and 1 + text.startswith("\r\n", end)
    if end < len(text):
        yield Flaw(end, len(text), "the file ends in a blank line", "")


def line_endings(doc: Document, ending: str = "auto") -> Iterator[Flaw]:
    if ending != "crlf" and "\r" not in doc.text:
        return
    wanted = ENDINGS.get(ending) or doc.newline
    if odd := next((m for m in re.finditer(_LINE_END, doc.text) if m[0] != wanted), None):
        names = {end: name.upper() for name, end in ENDINGS.items()}
        msg = f"this line ends in {names[odd[0]]}, and all must end in {names[wanted]}"
        rest = doc.text[odd.start() :]
        yield Flaw(odd.start(), len(doc.text), msg, re.sub(_LINE_END, wanted, rest))


def merge_conflict(doc: Document) -> Iterator[Flaw]:
    """``=======`` also underlines headings, so only the markers around it count."""
    if "<" * 7 not in doc.text and ">" * 7 not in doc.text:
        return
    is_open = False
    for start, line in doc.lines():
        if line.startswith("<" * 7 + " "):
            is_open = True
            yield Flaw(start, start + 7, "a merge conflict starts here")
        elif line.startswith(">" * 7 + " "):
            if not is_open:
                yield Flaw(start, start + 7, "the end of a merge conflict was left here")
            is_open = False


def byte_order_mark(doc: Document) -> Iterator[Flaw]:
    if doc.mark == codecs.BOM_UTF8:
        yield Flaw(0, 0, "the file starts with a UTF-8 byte order mark", "", drops_mark=True)


def tabs(doc: Document, width: int = 4) -> Iterator[Flaw]:
    for start, line in doc.lines() if "\t" in doc.text else ():
        if (first := line.find("\t")) >= 0:
            new = line.expandtabs(width)[first:]
            yield Flaw(start + first, start + len(line), "the line holds a tab", new)


def replacement_character(doc: Document) -> Iterator[Flaw]:
    for found in re.finditer("\ufffd+", doc.text):
        yield Flaw(*found.span(), "U+FFFD stands where a character was lost in decoding")


def permalink(doc: Document, domains: Sequence[str] = ()) -> Iterator[Flaw]:
    hosts = "|".join(map(re.escape, ("github.com", *domains)))
    part = r"[^\s/#]{1,255}"
    link = rf"https://(?:{hosts})/{part}/{part}/blob/({part})/[^\s#)\]>\"']{{1,1000}}#L\d+"
    for found in re.finditer(link, doc.text) if "#L" in doc.text else ():
        if not re.match(_COMMIT_OR_RELEASE, found[1]):
            yield Flaw(*found.span(1), "a link to a line names a branch, in which lines move")
