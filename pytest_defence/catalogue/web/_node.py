"""Parsing JavaScript with node, many texts to a process, and without running any."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.catalogue._positions import ecmascript_place
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic

Goal = Literal["script", "commonjs", "module", "either"]
"""``either`` is CommonJS, unless the text has syntax that only a module may have."""

# `node --check` takes one file, and passes a broken module that no package.json declares as one.
_DRIVER = r"""
const fs = require("fs"), vm = require("vm"), options = { filename: "[stdin]" };
const wrapper = ["exports", "require", "module", "__filename", "__dirname"];
const compile = {
  script: (text) => new vm.Script(text, options),
  commonjs: (text) => vm.compileFunction(text, wrapper, options),
  module: (text) => new vm.SourceTextModule(text),
};
const modular = /import statement|token 'export'|import\.meta|await is only valid/;
function parse([text, goal]) {
  if (goal === "either") {
    const first = parse([text, "commonjs"]), second = first && parse([text, "module"]);
    return second && (modular.test(first.message) ? second : first);
  }
  try { compile[goal](text); return null; }
  catch ({ message, stack }) { return { goal, message, stack }; }
}
console.log(JSON.stringify(JSON.parse(fs.readFileSync(0, "utf8")).map(parse)));
"""
_ERROR = re.compile(r"(?m)^\[stdin\]:(\d+)\n.*\n(?:([ \t]*)(\^*)\n)?\n*SyntaxError: (.*)")
_NO_NODE_OPTIONS = {"NODE_OPTIONS": None}  # It could load code, or change how input is read.


class Script(NamedTuple):
    text: str
    goal: Goal


class NodeParser(Adapter):
    """The base of node-check and html-check."""

    def parse(self, batch: Batch, scripts: Sequence[Script]) -> list[Diagnostic | None]:
        """Return the first syntax error of each script, or ``None`` for one that parses."""
        flags = ("--experimental-vm-modules", "--no-warnings", *batch.settings.args)
        request = json.dumps(scripts).encode()
        replies = batch.json(
            batch.run(*flags, "-e", _DRIVER, stdin=request, ok=(0,), env=_NO_NODE_OPTIONS)
        )
        return [
            None
            if reply is None
            else _syntax_error(batch, script.text, reply["goal"], reply["stack"])
            for script, reply in zip(scripts, replies, strict=True)
        ]


def _syntax_error(batch: Batch, text: str, goal: Goal, report: str) -> Diagnostic:
    if goal == "module":  # Node says where a module is wrong only as it dies.
        flags = (*batch.settings.args, "--input-type=module", "--check")
        report = batch.run(*flags, stdin=text.encode(), ok=(1,), env=_NO_NODE_OPTIONS).stderr
    error = _ERROR.search(report)
    if not error:
        raise ToolFault(f"node could not parse the script: {report}")
    line, col = ecmascript_place(text, int(error[1]), len(error[2] or "") + 1)
    return Diagnostic(error[4], line, col if error[3] else None, code=SYNTAX)
