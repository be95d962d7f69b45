"""``cargo clippy``, which is ``cargo check`` with more lints, and has the same proof."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.rust._cargo_inputs import OFFLINE
from pytest_defence.catalogue.rust.cargo_check import CargoCheck, build
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Fix, NoVerdict, Patch, Skipped, Verdict, diagnostics_of
from pytest_defence.text import byte_order_mark


class Clippy(CargoCheck):
    name = "clippy"
    subcommand = "clippy"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        """Lint the package. A denied lint stops its crate, so a capped run proves the rest."""
        verdicts = dict(super().check(batch))
        stopped = {
            file: verdict for file, verdict in verdicts.items() if isinstance(verdict, NoVerdict)
        }
        if not stopped:
            return verdicts
        for file, capped in super().check(_capped(batch).only(stopped)).items():
            if isinstance(capped, Skipped) and not stopped[file].elsewhere:
                verdicts[file] = capped
            elif isinstance(capped, Clean) and all(
                diagnostic.file for diagnostic in capped.diagnostics
            ):
                verdicts[file] = Clean(stopped[file].elsewhere)
        return verdicts

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        """Make the changes that Clippy is sure of, and keep them if the package still compiles."""
        capped = _capped(batch)
        if build(capped, self.subcommand).done.code:
            return {}
        verdicts = super().check(capped)
        with batch.rewriting() as patches:
            for file, verdict in verdicts.items():
                fixes = [
                    diagnostic.fix
                    for diagnostic in diagnostics_of(verdict)
                    if diagnostic.fix and not diagnostic.file
                ]
                bom, _ = byte_order_mark(batch.read(file))
                if fixes:
                    fixed = _apply_fixes(batch.text(file), fixes)
                    Path(batch.path(file)).write_bytes(bom + fixed.encode())
            if build(capped, self.subcommand).done.code:
                raise ToolFault("the package does not compile with Clippy's changes")
        return patches

    def explains(self, code: str, batch: Batch) -> bool:
        return code.startswith("clippy::") or super().explains(code, batch)

    def explain(self, code: str, batch: Batch) -> str | None:
        if not re.fullmatch(r"clippy::\w+", code):
            return super().explain(code, batch)
        done = batch.run("clippy", "--explain", code.partition("::")[2], ok=None, env=OFFLINE)
        return done.stdout if done.code == 0 and done.stdout.startswith("#") else None


def _capped(batch: Batch) -> Batch:
    """Return the same batch, with no lint above a warning."""
    args = batch.settings.args
    more = ("--cap-lints=warn",) if "--" in args else ("--", "--cap-lints=warn")
    return replace(batch, settings=batch.settings._replace(args=(*args, *more)))


def _apply_fixes(text: str, fixes: Iterable[Fix]) -> str:
    """Apply fixes to a text. One that touches an earlier one is left for the next turn."""
    starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
    taken: list[tuple[int, int, str]] = []
    for fix in fixes:
        spans = [
            (starts[line - 1] + col - 1, starts[end_line - 1] + end_col - 1, new)
            for line, col, end_line, end_col, new in fix.edits
        ]
        overlaps = any(
            begin <= taken_end and taken_begin <= end
            for begin, end, _ in spans
            for taken_begin, taken_end, _ in taken
        )
        if not overlaps:
            taken += spans
    for begin, end, new in sorted(taken, reverse=True):
        if "\r\n" in text:
            new = re.sub(r"\r?\n", "\r\n", new)
        text = text[:begin] + new + text[end:]
    return text
