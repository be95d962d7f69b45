"""``gofmt``, run on copies, so that one process gives every file's formatted text."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.formatting import formatting_verdict
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Patch, Verdict
from pytest_defence.text import split_lines

_CANARY = b"package  canary\n"


class GofmtCheck(Adapter):
    name = "gofmt-check"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        originals = [*map(batch.read, batch.files), _CANARY]
        with tempfile.TemporaryDirectory() as scratch:
            copies = [Path(scratch, f"{index}.go") for index in range(len(originals))]
            for copy, original in zip(copies, originals, strict=True):
                copy.write_bytes(original)
            done = batch.run(*batch.settings.args, "-w", scratch, ok=(0, 2))
            *formatted, canary = [copy.read_bytes() for copy in copies]
        said = [_syntax_error(batch, line) for line in split_lines(done.stderr)]
        if canary == _CANARY or (done.code and not said):
            raise ToolFault(f"gofmt formatted nothing. It {done.describe()}")
        compared = {
            file: formatting_verdict(
                before.decode(errors="replace"), after.decode(errors="replace"), "gofmt -w"
            )
            for file, before, after in zip(batch.files, originals, formatted, strict=False)
        }
        return compared | batch.judge(said, examined=())

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with batch.rewriting() as patches:
            done = batch.run(*batch.settings.args, "-w", *batch.args, ok=(0, 2))
            if done.code and not re.fullmatch(r"(?:.+:\d+:\d+: .*\n)+", done.stderr):
                raise ToolFault(f"gofmt {done.describe()}")
        return patches


def _syntax_error(batch: Batch, report: str) -> Diagnostic:
    error = re.fullmatch(r".*?/(\d+)\.go:(\d+):(\d+): (.*)", report)
    if not error:
        raise ToolFault(f"gofmt said: {report}")
    file, line = batch.files[int(error[1])], int(error[2])
    col = batch.column(file, line, int(error[3]), "utf-8")
    return Diagnostic(error[4], line, col, code=SYNTAX, file=file)
