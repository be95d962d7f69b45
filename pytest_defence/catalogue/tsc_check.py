"""``tsc --noEmit``, once for each ``tsconfig.json``."""

from __future__ import annotations

import os
import re
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.catalogue._source import ecmascript_place, option
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, NoVerdict, Skipped, Verdict
from pytest_defence.text import split_lines

_ERROR = re.compile(
    r"(?m)^(?:(?P<file>\S.*?)\((?P<line>\d+),(?P<col>\d+)\): )?"
    r"error (?P<code>TS\d+): (?P<msg>.*(?:\n  .*)*)"
)
_LEADING_COMMENTS = re.compile(r"(?:#!.*)?(?:\s+|//.*|/\*(?s:.*?)\*/)*")
_REFERENCE_NOT_BUILT = "TS6305"


class TscCheck(ReadOnlyTool):
    name = "tsc-check"
    match = "*.{ts,tsx,mts,cts}"
    summary = "TypeScript files must type-check."
    tool = "tsc"
    tool_variable = "TSC_BIN"
    install = "npm install --save-dev typescript"
    scope = "program"
    markers = ("tsconfig.json",)
    config_files = markers
    suppressions = (r"(?://|/\*)[/*\s]*@ts-(?:ignore|expect-error|nocheck)\b",)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        top = batch.cwd / (option(batch.settings.args, "-p", "--project") or "tsconfig.json")
        batch.which()
        if not top.exists():
            return dict.fromkeys(batch.files, Skipped("no tsconfig.json covers this file"))
        verdicts: dict[str, Verdict] = {}
        for index, (path, config) in enumerate(_configs(batch, top)):
            roots = {batch.find(str(path.parent / name)) for name in config.get("files") or ()}
            waiting = [file for file in batch.files if file not in verdicts]
            # A referenced project is worth a run only for a file that it names.
            if roots.intersection(waiting) or (roots and index == 0):
                verdicts |= _check(batch.only(waiting), path, config, roots)
            if len(verdicts) == len(batch.files):
                break
        left_out = Skipped("tsconfig.json does not include this file")
        return dict.fromkeys(batch.files, left_out) | verdicts


def _configs(batch: Batch, top: Path) -> Iterator[tuple[Path, Any]]:
    """A config and then those that it references, each as tsc resolves it."""
    queue, seen = deque([top]), set()
    while queue:
        path = Path(os.path.normpath(queue.popleft()))
        path = path / "tsconfig.json" if path.is_dir() else path
        if path not in seen:
            seen.add(path)
            done = batch.run(*batch.settings.args, "-p", str(path), "--showConfig", ok=(0,))
            config = batch.json(done)
            yield path, config
            queue.extend(path.parent / each["path"] for each in config.get("references") or ())


def _check(batch: Batch, path: Path, config: Any, roots: set[str | None]) -> dict[str, Verdict]:
    """Verdicts for those of the files that belong to one project."""
    options = config["compilerOptions"]
    report = _run(batch, path, options)
    said = [_diagnostic(batch, error) for error in _ERROR.finditer(report)]
    listed = {batch.find(line) for line in split_lines(report) if line.startswith("/")}
    own = batch.only(file for file in batch.files if file in listed or file in roots)
    # tsc looks at no type until every file parses, and only then does it time its checker.
    if said and not re.search(r"(?m)^Check time:", report):
        stopped = NoVerdict(f"tsc checked no types, since {said[0].file} does not parse")
        return own.judge(said, examined=(), otherwise=stopped)
    unchecked: dict[str, Verdict] = {
        file: Skipped(why)
        for file in listed.intersection(own.files).difference(each.file for each in said)
        if file and (why := _why_unchecked(batch, file, options))
    }
    return unchecked | own.only(file for file in own.files if file not in unchecked).judge(
        said, examined=filter(None, listed), otherwise=NoVerdict("tsc did not read the file")
    )


def _run(batch: Batch, path: Path, options: Mapping[str, Any]) -> str:
    flags = ["--noEmit", "--pretty", "false", "--locale", "en", "--explainFiles", "false"]
    flags += ["--listFiles", "--extendedDiagnostics"]
    with tempfile.TemporaryDirectory() as scratch:
        if options.get("incremental") or options.get("composite"):  # These write, even so.
            flags += ["--tsBuildInfoFile", f"{scratch}/tsbuildinfo"]
        done = batch.run(*batch.settings.args, "-p", str(path), *flags, ok=(0, 1, 2))
    if done.code and not _ERROR.search(done.stdout):
        raise ToolFault(f"tsc {done.describe()}")
    return done.stdout


def _diagnostic(batch: Batch, error: re.Match[str]) -> Diagnostic:
    if not error["file"] or error["code"] == _REFERENCE_NOT_BUILT or _is_config(error["file"]):
        raise ToolFault(f"tsc cannot check this program: {error[0]}")
    file = batch.locate(error["file"])
    place = ecmascript_place(batch.text(file), int(error["line"]), int(error["col"]))
    return Diagnostic(error["msg"], *place, code=error["code"], file=file)


def _is_config(name: str) -> bool:
    return name.endswith((".json", ".jsonc"))


def _why_unchecked(batch: Batch, file: str, options: Mapping[str, Any]) -> str | None:
    """Why tsc only parses a file that it lists."""
    head = _LEADING_COMMENTS.match(batch.text(file))
    pragmas = re.findall(r"(?m)^\s*///?\s*@ts-(nocheck|check)\b", head[0] if head else "")
    if options.get("noCheck"):
        return "noCheck turns type checking off"
    if pragmas[-1:] == ["nocheck"]:
        return "@ts-nocheck turns type checking off for this file"
    if options.get("skipLibCheck") and re.search(r"\.d\.(?:[cm]?|[^./]+\.)ts$", file):
        return "skipLibCheck leaves declaration files unchecked"
    if re.search(r"\.[cm]?jsx?$", file) and not (options.get("checkJs") or pragmas):
        return "JavaScript is type-checked only under checkJs or @ts-check"
    return None
