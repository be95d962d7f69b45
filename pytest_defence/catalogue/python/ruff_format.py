"""Runs ``ruff format --check`` with the project's own style."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import without_options
from pytest_defence.adapters.formatting import UNFORMATTED, formatting_verdict
from pytest_defence.catalogue.python import ruff
from pytest_defence.catalogue.python._notebook import Notebook, is_notebook
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    RUN_FIX,
    Diagnostic,
    Finding,
    Fix,
    NoVerdict,
    Patch,
    Verdict,
    diagnostics_of,
)
from pytest_defence.system.process import Completed

_NOT_FORMATTED = Diagnostic("the file is not formatted", code=UNFORMATTED, fix=Fix(RUN_FIX))


class RuffFormat(ruff.RuffTool):
    name = "ruff-format"
    section = "format"

    def verdicts(self, batch: Batch) -> dict[str, Verdict]:
        done = ruff.run_logged(batch, "format", "--check", ruff.JSON)
        if "unexpected argument '--output-format'" in done.stderr:
            done = ruff.run_logged(batch, "format", "--check")
        if done.code == 0 and "No Python files found" in done.stderr:
            return dict.fromkeys(batch.files, ruff.EXCLUDED)
        finished = "[DEBUG] Formatted " in done.stderr
        if done.code not in (0, 1, 2) or (done.code and not finished):
            raise ruff.fault(done)
        if not finished:
            raise ToolFault("ruff did not log which files it checked")
        if done.stdout.startswith("["):
            diagnostics = list(map(_reworded, ruff.diagnostics(batch, batch.json(done))))
        else:  # Some releases take the flag, and ignore it outside preview mode.
            diagnostics = _from_text(batch, done)
        if done.code and not diagnostics:
            raise ToolFault(f"ruff exited {done.code} and reported nothing")
        opened = ruff.logged(batch, done, "format_path; path=")
        verdicts = batch.judge(diagnostics, examined=opened, otherwise=ruff.EXCLUDED)
        for file, verdict in verdicts.items():
            if isinstance(verdict, Finding) and not is_notebook(file):
                verdicts[file] = _with_its_patch(verdict, batch.read(file))
        return verdicts | {
            str(diagnostic.file): NoVerdict(f"ruff could not format the file: {diagnostic.msg}")
            for diagnostic in diagnostics
            if diagnostic.code not in (UNFORMATTED, "invalid-syntax")
        }

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        args = without_options(batch, "--check", "--diff").settings.args
        with batch.rewriting() as patches:
            done = ruff.run(batch, "format", *args, *batch.args)
            if done.code not in (0, 1) and not any(ruff.unparsed(done)):
                raise ruff.fault(done)
        return patches


def _with_its_patch(finding: Finding, old: bytes) -> Finding:
    from pytest_defence.adapters.patches import with_patch

    first, *others = finding.diagnostics
    return finding if others or not first.fix else with_patch(finding, old, first.fix.edits)


def _reworded(diagnostic: Diagnostic) -> Diagnostic:
    """Give a diagnostic the code and message that every formatter's findings share."""
    if diagnostic.code != "unformatted":
        return diagnostic
    fix = Fix(RUN_FIX, diagnostic.fix.edits if diagnostic.fix else ())
    msg = diagnostic.msg.replace("File would be reformatted", _NOT_FORMATTED.msg)
    return replace(diagnostic, msg=msg, code=UNFORMATTED, fix=fix)


def _from_text(batch: Batch, done: Completed) -> list[Diagnostic]:
    """Parse the text report of a release without JSON, accounting for every error in it."""
    diagnostics = ruff.diagnostics(batch, ruff.unparsed(done))
    for path, cause in re.findall(
        r"(?m)^error: Failed to (?:read|format) (.+?): (.*)", done.stderr
    ):
        diagnostics.append(Diagnostic(cause, code="io", file=batch.locate(path)))
    if len(diagnostics) != len(re.findall(r"(?m)^error: ", done.stderr)):
        raise ruff.fault(done)
    names = re.findall(
        r"(?ms)^Would reformat: (.+?)\n(?=Would reformat: |\d+ files? )", done.stdout
    )
    return diagnostics + [
        replace(_first_change(batch, file), file=file) for file in map(batch.locate, names)
    ]


def _first_change(batch: Batch, file: str) -> Diagnostic:
    """Find a file's first change by formatting it again, as the text report has only names."""
    named = f"--stdin-filename={batch.arg(file)}"
    done = ruff.run(batch, "format", *batch.settings.args, named, stdin=batch.read(file))
    if done.code:
        return _NOT_FORMATTED
    if not is_notebook(file):
        verdict = formatting_verdict(batch.text(file), done.stdout)
        return next(iter(diagnostics_of(verdict)), _NOT_FORMATTED)
    notebook = Notebook(batch.text(file))
    cells = zip(notebook.sources, Notebook(done.stdout).sources, strict=True)
    for cell, (before, after) in enumerate(cells, 1):
        if changes := diagnostics_of(formatting_verdict(before, after)):
            return notebook.placed(changes[0], cell)
    return _NOT_FORMATTED
