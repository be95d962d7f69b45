"""Sorts xmllint's messages into findings and failures, and works out their columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.readers import Remark
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic
from pytest_defence.system.process import Completed
from pytest_defence.text import split_lines

_EXTERNAL_DTD = re.compile(r"<!DOCTYPE\s+\S+\s+(?:SYSTEM|PUBLIC)\b")
_BEYOND_LIMITS = re.compile(r"XML_PARSE_HUGE|huge text node")


class XmlLint(Recipe):
    name = "xmllint"

    def read(self, batch: Batch, done: Completed) -> Iterator[Remark]:
        failed = set()
        for remark in super().read(batch, done):
            found = remark.diagnostic
            if remark.means == "finding":
                if remark.look_up("kind") == "I/O" or not batch.has(str(found.file)):
                    raise ToolFault(f"xmllint failed at {found.file}:{found.line}: {found.msg}")
                if found.severity == "error":
                    failed.add(found.file)
                if _BEYOND_LIMITS.search(found.msg):
                    yield Remark(
                        "unread", replace(found, msg=f"it is beyond its limits: {found.msg}")
                    )
            # A failure that names no file casts doubt only on those that would pass.
            if remark.means != "fault" or not failed.issuperset(batch.files):
                yield remark

    def path_of(self, batch: Batch, printed: str) -> str:
        return printed if batch.find(printed) else unquote(printed, errors="surrogateescape")

    def refine(self, batch: Batch, remark: Remark) -> Diagnostic:
        found = super().refine(batch, remark)
        text = batch.text(str(found.file))
        if "validity" in remark.look_up("kind"):
            found = replace(found, code=None)
        # The entity may be declared in a DTD that was never loaded.
        if re.fullmatch(r"Entity '.*' not defined", found.msg) and _EXTERNAL_DTD.search(text):
            found = replace(found, severity="warning")
        return replace(found, col=_column(batch, remark, text))


def _column(batch: Batch, remark: Remark, text: str) -> int | None:
    """Return the caret's column. It counts bytes, in an excerpt that may not be the whole line."""
    file, line = remark.diagnostic.file, remark.diagnostic.line
    echo, caret = remark.look_up("echo"), remark.look_up("caret")
    if not (file and line and caret):
        return None
    if split_lines(text)[line - 1 : line] != [echo] or len(echo.encode()) >= 80:
        return None
    return batch.column(file, line, len(caret), "utf-8")
