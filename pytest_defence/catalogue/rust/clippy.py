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
        """A denied lint stops its crate, so the other files are proven with every lint capped."""
        verdicts = dict(super().check(batch))
        stopped = {file: it for file, it in verdicts.items() if isinstance(it, NoVerdict)}
        for file, again in super().check(_capped(batch).only(stopped)).items() if stopped else ():
            if isinstance(again, Skipped) and not stopped[file].elsewhere:
                verdicts[file] = again
            elif isinstance(again, Clean) and all(each.file for each in again.diagnostics):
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
                fixes = [each.fix for each in diagnostics_of(verdict) if each.fix and not each.file]
                mark, _ = byte_order_mark(batch.read(file))
                if fixes:
                    mended = _applied(batch.text(file), fixes)
                    Path(batch.path(file)).write_bytes(mark + mended.encode())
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
    """The same batch, with no lint above a warning."""
    args = batch.settings.args
    more = ("--cap-lints=warn",) if "--" in args else ("--", "--cap-lints=warn")
    return replace(batch, settings=replace(batch.settings, args=(*args, *more)))


def _applied(text: str, fixes: Iterable[Fix]) -> str:
    """A fix that touches an earlier one is left for the next turn."""
    starts = [0, *(each.end() for each in re.finditer("\n", text))]
    taken: list[tuple[int, int, str]] = []
    for fix in fixes:
        spans = [
            (starts[line - 1] + col - 1, starts[end_line - 1] + end_col - 1, new)
            for line, col, end_line, end_col, new in fix.edits
        ]
        if not any(a <= d and c <= b for a, b, _ in spans for c, d, _ in taken):
            taken += spans
    for begin, end, new in sorted(taken, reverse=True):
        text = (
            text[:begin] + (re.sub(r"\r?\n", "\r\n", new) if "\r\n" in text else new) + text[end:]
        )
    return text
