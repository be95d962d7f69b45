"""Compiles Python files with the project's own interpreter, and never imports them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import CLEAN, problem
from pytest_defence.catalogue.python import _interpreters
from pytest_defence.catalogue.python._interpreters import interpreter
from pytest_defence.model import Finding, NoVerdict, Verdict
from pytest_defence.system.paths import realpath

# It must run on any Python 3. The bytes decide, but only decoded text gives true columns.
_SCRIPT = """
import importlib.util, json, sys

def error_in(source):  # Under any name, Python would quote the file that has that name.
    try:
        compile(source, "", "exec", dont_inherit=True, optimize=0)
    except (SyntaxError, ValueError) as error:
        return error

def examine(name):
    with open(name, "rb") as file:
        data = file.read()
    error = error_in(data)
    if error is None:
        return {"ok": True}
    try:
        error = error_in(importlib.util.decode_source(data)) or error
    except (SyntaxError, ValueError, LookupError):
        pass
    return dict({key: getattr(error, key, None) for key in ("lineno", "offset", "text")},
                ok=False, msg=getattr(error, "msg", str(error)))

replies = []
for name in sys.argv[1:]:
    try:
        replies.append(examine(name))
    except (OSError, RuntimeError, MemoryError) as error:
        replies.append({"fault": type(error).__name__ + ": " + str(error)})
json.dump(replies, sys.stdout)
"""


class PyCompile(Adapter):
    name = "py-compile"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path | str]:
        if config is None:
            python = interpreter(batch)
            yield realpath(python)
            yield batch.run("-VV", tool=python, ok=None).stdout

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        python = interpreter(batch)
        verdicts = compiled(batch, python, *batch.settings.args)
        refused = [file for file, verdict in verdicts.items() if isinstance(verdict, Finding)]
        if refused and not _interpreters.environment(batch) and "PATH" not in batch.settings.env:
            used = _interpreters.version_of(batch, python)  # Nobody chose it, so it may be too old.
            for file in refused:
                wanted = _interpreters.declared(batch, file)
                if wanted > used:
                    verdicts[file] = _interpreters.too_old(wanted, used)
        return verdicts


def compiled(batch: Batch, python: str, *options: str) -> dict[str, Verdict]:
    isolated = ("-I", "-S", "-B", "-W", "ignore", *options)
    done = batch.run(*isolated, "-c", _SCRIPT, *batch.args, tool=python, ok=(0,))
    replies = zip(batch.files, batch.json(done), strict=True)
    return {file: _verdict(batch, file, reply) for file, reply in replies}


def _verdict(batch: Batch, file: str, reply: Mapping[str, Any]) -> Verdict:
    if "fault" in reply:
        return NoVerdict(f"Python could not compile the file: {reply['fault']}")
    if reply["ok"]:
        return CLEAN
    line, col = reply["lineno"], max(reply["offset"] or 0, 0)
    if line and col and reply["text"] is None:  # The passes after the parser count bytes.
        col = batch.column(file, line, col, "utf-8")
    return problem(reply["msg"], line, col)
