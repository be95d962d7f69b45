"""Checks whitespace, except where it is data or the project asks for it.

Each check first looks for anything to report, since to ask what is data takes far longer.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from pytest_defence.catalogue.hygiene._document import ENDINGS, Document, Flaw
from pytest_defence.catalogue.hygiene._formats import (
    TooLong,
    format_of,
    has_verbatim_format,
    hunks_in,
)
from pytest_defence.tree.globs import Globs

_LINE_END = r"\r\n?|\n"
_HARD_BREAK = "  "


def trailing_whitespace(
    doc: Document, chars: str = " \t\v\f", markdown: Globs | None = None
) -> Iterator[Flaw]:
    text = doc.text
    ends = [end for end in "\r\n" if end in text]
    present = [char for char in chars if char in text]
    # For this pair of characters, `rfind` takes half the time of `in`.
    is_inside = any(text.rfind(char + end) >= 0 for char in present for end in ends)
    if not (is_inside or text.endswith(tuple(present))):
        return
    if _is_verbatim(doc) or doc.conventions.keeps_trailing_space:
        return
    has_breaks = markdown and markdown.matches(doc.name)
    try:
        data_lines = set(format_of(doc).data_lines(doc.name, re.sub(_LINE_END, "\n", text)))
        is_unsafe = False
    except TooLong:
        data_lines, is_unsafe = set(), True
    flaws = []
    for number, (start, line) in enumerate(doc.lines()):
        kept, end = line.rstrip(chars), start + len(line)
        # After a backslash a space is escaped, and without it the next line would be joined.
        if kept == line or number in data_lines or kept.endswith("\\") or _is_data_cr(doc, end):
            continue
        new = _HARD_BREAK if has_breaks and line.strip() and line.endswith(_HARD_BREAK) else ""
        if kept + new != line:
            flaw = Flaw(start + len(kept), end, "the line ends in whitespace", new)
            flaws.append(flaw._replace(is_unsafe=is_unsafe))
    yield from _unsafe_if_meaning_changes(doc, _outside_patches(doc, flaws))


def end_of_file(doc: Document) -> Iterator[Flaw]:
    text = doc.text
    end = len(text.rstrip("\r\n"))
    if end:
        end += 2 if text.startswith("\r\n", end) else 1
    if end == len(text) or _is_verbatim(doc) or doc.conventions.keeps_its_end:
        return
    if end < len(text):
        flaw = Flaw(end, len(text), "the file ends in a blank line", "")
    else:
        declared = None if any(doc.endings.values()) else doc.conventions.newline
        flaw = Flaw(
            len(text), len(text), "the last line has no line ending", declared or doc.newline
        )
    if _outside_patches(doc, [flaw]) and not _changes_meaning(doc, [flaw]):
        yield flaw


def line_endings(doc: Document, ending: str = "auto") -> Iterator[Flaw]:
    if ending != "crlf" and "\r" not in doc.text:
        return
    used = {end for end, count in doc.endings.items() if count}
    if used <= {ENDINGS.get(ending) or doc.newline} or _is_verbatim(doc) or hunks_in(doc.text):
        return
    wanted = doc.conventions.newline or ENDINGS.get(ending) or doc.newline

    def converted(end: re.Match[str]) -> str:
        return end[0] if _is_data_cr(doc, end.start()) else wanted

    endings = re.finditer(_LINE_END, doc.text)
    odd = next((end for end in endings if converted(end) != end[0]), None)
    if odd is None:
        return
    names = {end: name.upper() for name, end in ENDINGS.items()}
    msg = f"this line ends in {names[odd[0]]}, and all must end in {names[wanted]}"
    rest = re.sub(_LINE_END, converted, doc.text)[odd.start() :]
    flaw = Flaw(odd.start(), len(doc.text), msg, rest)
    if not _changes_meaning(doc, [flaw]):
        yield flaw


def tabs(doc: Document, width: int = 4) -> Iterator[Flaw]:
    if "\t" not in doc.text or _is_verbatim(doc):
        return
    flaws = []
    for start, line in doc.lines():
        first = line.find("\t")
        if first >= 0:
            spaced = line.expandtabs(width)[first:]
            flaws.append(Flaw(start + first, start + len(line), "the line holds a tab", spaced))
    yield from _unsafe_if_meaning_changes(doc, _outside_patches(doc, flaws))


def _is_verbatim(doc: Document) -> bool:
    if has_verbatim_format(doc) or doc.conventions.is_verbatim:
        return True
    return doc.encoding != "utf-8" and doc.conventions.is_converted_as_bytes


def _outside_patches(doc: Document, flaws: list[Flaw]) -> list[Flaw]:
    hunks = hunks_in(doc.text) if flaws else []

    def is_inside(flaw: Flaw) -> bool:
        earlier = bisect_right(hunks, flaw.start, key=lambda hunk: hunk[0])
        end = hunks[earlier - 1][1] if earlier else -1
        return flaw.start < end or flaw.end == end  # A missing last line ending has no width.

    return [flaw for flaw in flaws if not is_inside(flaw)]


def _is_data_cr(doc: Document, offset: int) -> bool:
    """Tell whether a lone CR is at an offset, in a file with other endings and no parser."""
    is_lone = doc.text.startswith("\r", offset) and not doc.text.startswith("\r\n", offset)
    return is_lone and doc.endings["\n"] + doc.endings["\r\n"] > 0 and not format_of(doc).parse


def _unsafe_if_meaning_changes(doc: Document, flaws: list[Flaw]) -> Iterable[Flaw]:
    if flaws and _changes_meaning(doc, flaws):
        return (flaw._replace(is_unsafe=True) for flaw in flaws)
    return flaws


def _changes_meaning(doc: Document, flaws: list[Flaw]) -> bool:
    """Tell whether the format's parser reads something else once the flaws are fixed."""
    if (parse := format_of(doc).parse) is None:
        return False
    try:
        before = parse(doc.text)
    except Exception:  # A parser's own validator reports that.
        return False
    try:
        return parse(doc.fixed_text(flaws)) != before
    except Exception:
        return True
