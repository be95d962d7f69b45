"""Checks for what should not be left in any text."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence

from pytest_defence.catalogue.hygiene._document import Document, Flaw

_COMMIT_OR_RELEASE = r"[0-9a-fA-F]{4,64}\Z|.*\d\.\d"


def merge_conflict(doc: Document) -> Iterator[Flaw]:
    """Find a conflict by its outer markers, since ``=======`` also underlines headings."""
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


def replacement_character(doc: Document) -> Iterator[Flaw]:
    for found in re.finditer("\ufffd+", doc.text):
        yield Flaw(*found.span(), "U+FFFD stands where a character was lost in decoding")


def permalink(doc: Document, domains: Sequence[str] = ()) -> Iterator[Flaw]:
    if "#L" not in doc.text:
        return
    hosts = "|".join(map(re.escape, ("github.com", *domains)))
    part = r"[^\s/#]{1,255}"
    link = rf"https://(?:{hosts})/{part}/{part}/blob/({part})/[^\s#)\]>\"']{{1,1000}}#L\d+"
    for found in re.finditer(link, doc.text):
        if not re.match(_COMMIT_OR_RELEASE, found[1]):
            yield Flaw(*found.span(1), "a link to a line names a branch, in which lines move")
