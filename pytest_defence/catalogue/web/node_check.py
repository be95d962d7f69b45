"""JavaScript syntax, as node reads it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import nearest_config
from pytest_defence.catalogue.web._node import Goal, NodeParser, Script
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Skipped, Verdict
from pytest_defence.text import split_lines

_BY_SUFFIX: dict[str, Goal] = {".mjs": "module", ".cjs": "commonjs"}
# The mark counts only in the comments at the top of a file.
_FLOW = re.compile(
    r"(?:#!.*\n)?(?:\s|//.*\n|/\*(?:(?!\*/)[\s\S])*\*/)*?(?://.*|/\*(?:(?!\*/)[\s\S])*)@flow\b"
)
_TAG = re.compile(r"<(?:>|[^\W\d]|\$)")


class NodeCheck(NodeParser):
    name = "node-check"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        declared = cache(_declared_goal)
        scripts = []
        for file in batch.files:
            path = Path(batch.path(file))
            goal = _BY_SUFFIX.get(path.suffix) or declared(path.parent)
            scripts.append(Script(batch.text(file), goal))
        parsed = zip(batch.files, scripts, self.parse(batch, scripts), strict=True)
        return {file: _verdict(file, script.text, error) for file, script, error in parsed}


def _verdict(file: str, text: str, error: Diagnostic | None) -> Verdict:
    if error is None:
        return Clean()
    if _FLOW.match(text):
        return Skipped("it is marked @flow, and node cannot parse Flow's types")
    if error.msg == "Unexpected token '<'" and error.line and Path(file).suffix not in _BY_SUFFIX:
        line = split_lines(text)[error.line - 1]
        opens = _TAG.match(line, error.col - 1) if error.col else _TAG.search(line)
        if opens and re.search("</|/>", text):
            return Skipped(f"line {error.line} has JSX, which node cannot parse")
    return Finding((error,))


def _declared_goal(directory: Path) -> Goal:
    """Return what the nearest package.json says that its ``.js`` files are."""
    manifest = nearest_config(directory, ["package.json"])
    if manifest is None:
        return "either"
    try:
        kind = json.loads(manifest.read_bytes()).get("type")
    except (ValueError, AttributeError):
        raise ToolFault(f"{manifest} is not a JSON object, so node refuses it") from None
    if kind == "module":
        return "module"
    return "commonjs" if kind == "commonjs" else "either"
