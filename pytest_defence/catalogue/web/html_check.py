"""The syntax of a page's inline scripts. The markup itself is not judged.

Scripts are found as a browser would find them: where ``html.parser`` ends one depends on Python.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue.web._node import NodeParser, Script
from pytest_defence.model import Diagnostic, Skipped, Verdict
from pytest_defence.text import position

_TEMPLATE = re.compile(r"\{\{.*\}\}|\{%|\{#.*#\}|<%|<\?(?:php|=)")
_FLAGS = re.ASCII | re.IGNORECASE | re.DOTALL
_MARKUP = re.compile(r"<!--(?:-?>|.*?(?:--!?>|\Z))|<(/?)([a-z][^\s/>]*)|<[!?/][^>]*", _FLAGS)
_ATTRIBUTE = re.compile(
    r"""[\s/]*(?:([^\s/>][^\s/>=]*)(?:\s*=\s*(?:"([^"]*)"?|'([^']*)'?|([^\s>]*)))?)?""", _FLAGS
)
_IN_SCRIPT = re.compile(r"<!(?=--)|-->|</?script(?=[\s/>]|\Z)", _FLAGS)
_RAW_TEXT = ("style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")
_JAVASCRIPT = re.compile(
    r"|module|(?:text|application)/(?:x-)?(?:java|ecma)script"
    r"|text/(?:javascript1\.[0-5]|jscript|livescript)"
)


class Block(NamedTuple):
    offset: int
    text: str
    module: bool


class Unclosed(Exception):
    """The page ends inside something, so where its scripts lie is unknown."""

    def __init__(self, what: str, page: str, offset: int) -> None:
        self.line, self.col = position(page, offset)
        super().__init__(f"{what} on line {self.line} is never closed")


def inline_scripts(page: str) -> Iterator[Block]:
    offset = svg_depth = 0
    while markup := _MARKUP.search(page, offset):
        offset, closing, name = markup.end(), markup[1], (markup[2] or "").lower()
        if not name:
            continue
        attributes, offset = _tag(page, markup)
        empty = page.endswith("/>", 0, offset)
        if name == "svg" and not empty:
            svg_depth = max(0, svg_depth + (-1 if closing else 1))
        elif closing or (svg_depth and empty):
            continue
        elif name == "script":
            start, offset = offset, _script_end(page, markup, offset)
            kind = _type(attributes)
            external = {"href", "xlink:href"} if svg_depth else {"src"}
            if _JAVASCRIPT.fullmatch(kind) and external.isdisjoint(attributes):
                text = page[start:offset]
                yield Block(start, _from_svg(text) if svg_depth else text, kind == "module")
        elif name in _RAW_TEXT:
            end = re.compile(rf"</{name}[\s/>]", _FLAGS).search(page, offset)
            if not end and "<script" in page[offset:].lower():
                raise Unclosed(f"the <{name}> element", page, markup.start())
            offset = end.start() if end else len(page)


def _tag(page: str, markup: re.Match[str]) -> tuple[dict[str, str], int]:
    """Return a tag's attributes and the offset at which it ends. A quoted value may hold ``>``."""
    attributes: dict[str, str] = {}
    offset = markup.end()
    while (attribute := _ATTRIBUTE.match(page, offset)) and attribute.end() > offset:
        offset = attribute.end()
        if attribute[1]:
            attributes.setdefault(
                attribute[1].lower(), attribute[2] or attribute[3] or attribute[4] or ""
            )
    if offset == len(page) and re.search("(?i)</?script", page[markup.start() :]):
        raise Unclosed(f"the {markup[0][:40]} tag", page, markup.start())
    return attributes, min(offset + 1, len(page))


def _script_end(page: str, markup: re.Match[str], start: int) -> int:
    """Return the offset at which a script's text ends.

    After ``<!--``, a ``<script`` in the text takes the next ``</script`` for itself.
    """
    escaped = nested = False
    for found in _IN_SCRIPT.finditer(page, start):
        token = found[0].lower()
        if token == "</script" and not nested:
            return found.start()
        escaped = token == "<!" or (escaped and token != "-->")
        nested = escaped and (token == "<script" or (nested and token == "<!"))
    raise Unclosed("the <script> element", page, markup.start())


def _type(attributes: dict[str, str]) -> str:
    language = attributes.get("language")
    return attributes.get("type", f"text/{language}" if language else "").strip().lower()


def _from_svg(text: str) -> str:
    """Decode a script inside SVG, where it has character references and CDATA sections."""
    parts = re.split(r"<!\[CDATA\[(.*?)\]\]>", text, flags=re.DOTALL)
    return "".join(
        f"{' ' * len('<![CDATA[')}{part}   " if index % 2 else html.unescape(part)
        for index, part in enumerate(parts)
    )


class HtmlCheck(NodeParser):
    name = "html-check"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        declined: dict[str, Verdict] = {}
        blocks: list[tuple[str, Block]] = []
        diagnostics = []
        for file in batch.files:
            page = batch.text(file)
            try:
                for block in inline_scripts(page):
                    blocks.append((file, block))
            except Unclosed as unclosed:
                if _TEMPLATE.search(page):  # Another branch or file may close it.
                    declined[file] = Skipped(f"the page is a template, in which {unclosed}")
                else:
                    place = unclosed.line, unclosed.col
                    diagnostics.append(Diagnostic(str(unclosed), *place, SYNTAX, file=file))
        scripts = [
            Script(block.text, "module" if block.module else "script") for _, block in blocks
        ]
        for (file, block), error in zip(blocks, self.parse(batch, scripts), strict=True):
            if error is None:
                continue
            line, col = position(batch.text(file), block.offset)
            if _TEMPLATE.search(block.text):
                reason = f"the script on line {line} is a template, and not yet JavaScript"
                declined.setdefault(file, Skipped(reason))
            else:
                diagnostics.append(_on_page(error, file, line, col))
        diagnostics.sort(key=lambda diagnostic: diagnostic.line or 0)
        verdicts = batch.judge(diagnostics, examined=set(batch.files) - set(declined))
        return declined | verdicts


def _on_page(error: Diagnostic, file: str, line: int, col: int) -> Diagnostic:
    """Move an error from its script, which starts at ``line`` and ``col``, to the page."""
    indent = col - 1 if error.line == 1 else 0
    on_page = line + (error.line or 1) - 1
    return replace(error, file=file, line=on_page, col=error.col and error.col + indent)
