"""Checks reStructuredText, outside its literal blocks, code and comments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from pytest_defence.catalogue.hygiene._document import Document, Flaw

_VERBATIM = {"code", "code-block", "sourcecode", "doctest", "testcode", "testoutput", "testsetup"}
_VERBATIM |= {"testcleanup", "raw", "math", "graphviz", "ipython", "plot", "productionlist"}
_VERBATIM |= {"console", "parsed-literal", "mermaid", "jupyter-execute"}
_DIRECTIVES = _VERBATIM | {"image", "figure", "include", "literalinclude", "toctree", "highlight"}
_DIRECTIVES |= {"versionadded", "versionchanged", "deprecated", "automodule", "autoclass"}
_DIRECTIVES |= {"autofunction", "currentmodule", "contents", "admonition", "seealso"}
_DIRECTIVE = r"\.\. +(?:\|[^|]+\| +)?([\w.:+-]+?) ?::(?: |$)"
_BEFORE_MARKUP = "-:/'\"<([{"


def backticks(doc: Document) -> Iterator[Flaw]:
    text = doc.text
    for start, end, width in _spans(doc):
        has_role = re.search(r":[\w.+-]+:\Z", text[max(0, start - 100) : start])
        has_suffix = re.match(r"_|:[\w.+-]+:", text[end : end + 100])
        if width == 1 and not (has_role or has_suffix):
            yield Flaw(start, end, "single backticks do not make code", f"`{text[start:end]}`")


def inline_touching(doc: Document) -> Iterator[Flaw]:
    text = doc.text
    for start, end, width in _spans(doc):
        for edge, beside in ((start, text[start - 1 : start]), (end, text[end : end + 1])):
            if width == 2 and beside.isalnum():
                yield Flaw(edge, edge, "inline code touches a word, so it is not rendered", "\\ ")


def directive_colons(doc: Document) -> Iterator[Flaw]:
    for start, line in _prose(doc):
        found = re.match(r" *\.\. ([a-z][a-z-]*):(?: +(\S)| *$)", line)
        if found and (not found[2] or found[1] in _DIRECTIVES):
            colon = start + found.end(1)
            yield Flaw(colon, colon + 1, f"with one colon, {found[1]} is a comment", "::")


@lru_cache(maxsize=1)
def _spans(doc: Document) -> list[tuple[int, int, int]]:
    """Return the start and end of each backquoted span, and how many backticks open it."""
    if "`" not in doc.text:
        return []
    spans, opened, width = [], 0, 0
    for start, line in _prose(doc):
        if not line.strip("` \t") or _is_comment(line.strip()):  # The end of a paragraph.
            width = 0
            continue
        for run in re.finditer("`+", line):
            before, after = line[run.start() - 1 : run.start()], line[run.end() : run.end() + 1]
            count = len(run[0])
            if width:
                if before.strip() and count >= width and (width == 2 or before != "\\"):
                    spans.append((opened, start + run.end(), width))
                    width = 0
            elif before == "\\" or not after.strip() or count > 3:
                continue
            elif count > 1 or not before.strip() or before in _BEFORE_MARKUP:
                opened, width = start + run.start(), min(count, 2)
    return spans


def _prose(doc: Document) -> Iterator[tuple[int, str]]:
    """Yield each line with its offset, except those of verbatim blocks and doctests."""
    verbatim_below = None
    for start, line in doc.lines():
        words = line.strip()
        indent = len(line) - len(line.lstrip())
        if words and verbatim_below is not None and indent > verbatim_below:
            continue
        if words:
            verbatim_below = None
        if directive := re.match(_DIRECTIVE, words):
            verbatim_below = indent if directive[1] in _VERBATIM else None
        elif _is_comment(words):
            verbatim_below = indent
        elif words.endswith("::"):
            bullet = re.match(r"(?:[-*+]|(?:#|\d+)[.)]) +", words)
            verbatim_below = indent + (bullet.end() if bullet else 0)
        if not words.startswith(">>> "):
            yield start, line


def _is_comment(words: str) -> bool:
    explicit = words == ".." or words.startswith(".. ")
    return explicit and not (words.startswith(".. [") or re.match(_DIRECTIVE, words))
