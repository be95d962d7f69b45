"""The syntax of a page's inline scripts. The markup itself is not judged."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue._html import Block, Unclosed, inline_scripts
from pytest_defence.catalogue._node import NodeParser, Script
from pytest_defence.model import Diagnostic, Skipped, Verdict
from pytest_defence.text import position

_TEMPLATE = re.compile(r"\{\{.*\}\}|\{%|\{#.*#\}|<%|<\?(?:php|=)")


class HtmlCheck(NodeParser):
    name = "html-check"
    match = "*.{html,htm}"
    summary = "The inline scripts of HTML pages must parse."
    clean_means = "its inline scripts parse; the markup is not validated"
    libraries = (inline_scripts.__module__,)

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
