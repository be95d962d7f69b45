"""JavaScript syntax, as node reads it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue._node import Goal, NodeParser, Script
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Finding, Verdict

_BY_SUFFIX: dict[str, Goal] = {".mjs": "module", ".cjs": "commonjs"}


class NodeCheck(NodeParser):
    name = "node-check"
    match = "*.{js,mjs,cjs}"
    shebangs = ("node", "nodejs")
    summary = "JavaScript files must parse."
    config_files = ("package.json",)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        declared = cache(_declared)
        scripts = []
        for file in batch.files:
            path = Path(batch.path(file))
            goal = _BY_SUFFIX.get(path.suffix) or declared(path.parent)
            scripts.append(Script(batch.text(file), goal))
        errors = zip(batch.files, self.parse(batch, scripts), strict=True)
        return {file: Finding((error,)) if error else Clean() for file, error in errors}


def _declared(directory: Path) -> Goal:
    """What the nearest package.json says that its ``.js`` files are."""
    for manifest in (each / "package.json" for each in (directory, *directory.parents)):
        if manifest.is_file():
            try:
                kind = json.loads(manifest.read_bytes()).get("type")
            except (ValueError, AttributeError):
                raise ToolFault(f"{manifest} is not a JSON object, so node refuses it") from None
            return "module" if kind == "module" else "commonjs" if kind == "commonjs" else "either"
    return "either"
