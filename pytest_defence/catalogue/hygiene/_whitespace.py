"""The checks of whitespace. Whitespace that is data, or that the project asks for, is no finding.

Each check first looks for anything to report, since to ask what is data takes far longer.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from pytest_defence.catalogue.hygiene._document import ENDINGS, Document, Flaw
from pytest_defence.catalogue.hygiene._formats import VERBATIM, TooLong, format_of
from pytest_defence.tree.globs import Globs

_LINE_END = r"\r\n?|\n"
_HARD_BREAK = "  "


def trailing_whitespace(
    doc: Document, chars: str = " \t\v\f", markdown: Globs | None = None
) -> Iterator[Flaw]:
    text = doc.text
    ends = [end for end in "\r\n" if end in text]
    present = (char for char in chars if char in text)
    if not any(text.endswith(c) or any(c + end in text for end in ends) for c in present):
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
    yield from _unsafe_if_meaning_changes(doc, flaws)


def end_of_file(doc: Document) -> Iterator[Flaw]:
    text = doc.text
    end = len(text.rstrip("\r\n"))
    if end:
        end += 1 + text.startswith("\r\n", end)
    if end == len(text) or _is_verbatim(doc) or doc.conventions.keeps_its_end:
        return
    if end < len(text):
        flaw = Flaw(end, len(text), "the file ends in a blank line", "")
    else:
        declared = None if any(doc.endings.values()) else doc.conventions.newline
        flaw = Flaw(
            len(text), len(text), "the last line has no line ending", declared or doc.newline
        )
    if not _changes_meaning(doc, [flaw]):
        yield flaw


def line_endings(doc: Document, ending: str = "auto") -> Iterator[Flaw]:
    if ending != "crlf" and "\r" not in doc.text:
        return
    used = {end for end, count in doc.endings.items() if count}
    if used <= {ENDINGS.get(ending) or doc.newline} or _is_verbatim(doc):
        return
    wanted = doc.conventions.newline or ENDINGS.get(ending) or doc.newline

    def converted(end: re.Match[str]) -> str:
        return end[0] if _is_data_cr(doc, end.start()) else wanted

    if odd := next((m for m in re.finditer(_LINE_END, doc.text) if converted(m) != m[0]), None):
        names = {end: name.upper() for name, end in ENDINGS.items()}
        msg = f"this line ends in {names[odd[0]]}, and all must end in {names[wanted]}"
        rest = re.sub(_LINE_END, converted, doc.text)[odd.start() :]
        if not _changes_meaning(doc, [flaw := Flaw(odd.start(), len(doc.text), msg, rest)]):
            yield flaw


def tabs(doc: Document, width: int = 4) -> Iterator[Flaw]:
    if "\t" not in doc.text or _is_verbatim(doc):
        return
    flaws = [
        Flaw(
            start + first, start + len(line), "the line holds a tab", line.expandtabs(width)[first:]
        )
        for start, line in doc.lines()
        if (first := line.find("\t")) >= 0
    ]
    yield from _unsafe_if_meaning_changes(doc, flaws)


def _is_verbatim(doc: Document) -> bool:
    if VERBATIM.matches(doc.name) or doc.conventions.is_verbatim:
        return True
    return doc.encoding != "utf-8" and doc.conventions.is_converted_as_bytes


def _is_data_cr(doc: Document, offset: int) -> bool:
    """Whether a lone CR stands there, in a file with other line endings and no parser."""
    is_lone = doc.text.startswith("\r", offset) and not doc.text.startswith("\r\n", offset)
    return is_lone and doc.endings["\n"] + doc.endings["\r\n"] > 0 and not format_of(doc).parse


def _unsafe_if_meaning_changes(doc: Document, flaws: list[Flaw]) -> Iterable[Flaw]:
    if flaws and _changes_meaning(doc, flaws):
        return (flaw._replace(is_unsafe=True) for flaw in flaws)
    return flaws


def _changes_meaning(doc: Document, flaws: list[Flaw]) -> bool:
    """Whether the format's parser reads something else once the flaws are mended."""
    if (parse := format_of(doc).parse) is None:
        return False
    try:
        before = parse(doc.text)
    except Exception:  # A parser's own validator reports that.
        return False
    try:
        return parse(doc.mended_text(flaws)) != before
    except Exception:
        return True
