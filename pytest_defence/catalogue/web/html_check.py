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
        super().__init__(f"{what} on line {position(page, offset)[0]} is never closed")


def inline_scripts(page: str) -> Iterator[Block]:
    at = svg_depth = 0
    while markup := _MARKUP.search(page, at):
        at, closing, name = markup.end(), markup[1], (markup[2] or "").lower()
        if not name:
            continue
        attributes, at = _tag(page, markup)
        empty = page.endswith("/>", 0, at)
        if name == "svg" and not empty:
            svg_depth = max(0, svg_depth + (-1 if closing else 1))
        elif closing or (svg_depth and empty):
            continue
        elif name == "script":
            start, at = at, _script_end(page, markup, at)
            kind = _type(attributes)
            external = {"href", "xlink:href"} if svg_depth else {"src"}
            if _JAVASCRIPT.fullmatch(kind) and external.isdisjoint(attributes):
                text = page[start:at]
                yield Block(start, _from_svg(text) if svg_depth else text, kind == "module")
        elif name in _RAW_TEXT:
            end = re.compile(rf"</{name}[\s/>]", _FLAGS).search(page, at)
            if not end and "<script" in page[at:].lower():
                raise Unclosed(f"the <{name}> element", page, markup.start())
            at = end.start() if end else len(page)


def _tag(page: str, markup: re.Match[str]) -> tuple[dict[str, str], int]:
    """A tag's attributes, and where it ends. A quoted value may hold ``>``."""
    attributes: dict[str, str] = {}
    at = markup.end()
    while (found := _ATTRIBUTE.match(page, at)) and found.end() > at:
        at = found.end()
        if found[1]:
            attributes.setdefault(found[1].lower(), found[2] or found[3] or found[4] or "")
    if at == len(page) and re.search("(?i)</?script", page[markup.start() :]):
        raise Unclosed(f"the {markup[0][:40]} tag", page, markup.start())
    return attributes, min(at + 1, len(page))


def _script_end(page: str, markup: re.Match[str], start: int) -> int:
    """After ``<!--``, a ``<script`` in the text takes the next ``</script`` for itself."""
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
    """Inside SVG a script is markup: it has character references and CDATA sections."""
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
        for file in batch.files:
            try:
                blocks += [(file, block) for block in inline_scripts(batch.text(file))]
            except Unclosed as unclosed:
                declined[file] = Skipped(f"{unclosed}, so the page's scripts cannot be told apart")
        scripts = [Script(each.text, "module" if each.module else "script") for _, each in blocks]
        said = []
        for (file, block), error in zip(blocks, self.parse(batch, scripts), strict=True):
            if error is None:
                continue
            line, col = position(batch.text(file), block.offset)
            if _TEMPLATE.search(block.text):
                why = f"the script on line {line} is a template, and not yet JavaScript"
                declined.setdefault(file, Skipped(why))
            else:
                said.append(_on_page(error, file, line, col))
        verdicts = batch.judge(said, examined=set(batch.files) - set(declined))
        return declined | verdicts


def _on_page(error: Diagnostic, file: str, line: int, col: int) -> Diagnostic:
    """Move an error from its script, which starts at ``line`` and ``col``, to the page."""
    indent = col - 1 if error.line == 1 else 0
    on_page = line + (error.line or 1) - 1
    return replace(error, file=file, line=on_page, col=error.col and error.col + indent)
