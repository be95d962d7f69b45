"""``cargo check``, once for each package."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.catalogue._cargo import OFFLINE, build
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Edit, Fix, NoVerdict, Skipped, Verdict

_ERROR_CODE = re.compile(r"E\d{4}")


class CargoCheck(ReadOnlyTool):
    name = "cargo-check"
    match = "*.rs"
    summary = "Rust crates must compile."
    tool = "cargo"
    install = "see https://rustup.rs"
    scope = "program"
    markers = ("Cargo.toml",)
    config_files = ("Cargo.toml", "Cargo.lock", "rust-toolchain.toml", ".cargo/config.toml")
    suppressions = (r"#!?\[\s*(?:cfg_attr\s*\([^\]]*,\s*)?(?:allow|expect)\s*\(",)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        if not (batch.cwd / "Cargo.toml").exists():
            return dict.fromkeys(batch.files, Skipped("the file is in no package: no Cargo.toml"))
        built = build(batch)
        # A crate is compiled twice, with and without its tests, and says most things both times.
        said = dict.fromkeys(
            each for raw in built.diagnostics if (each := _diagnostic(batch, built.workspace, raw))
        )
        errors = [each for each in said if each.severity == "error"]
        if built.done.code and not errors:
            raise ToolFault(f"cargo {built.done.describe()}")
        otherwise: Verdict = Skipped("no crate includes this file with the features that are on")
        if errors:
            otherwise = NoVerdict(f"cargo stopped early, since {errors[0].file} does not compile")
        compiled = filter(None, map(batch.find, built.compiled))
        return batch.judge(said, examined=compiled, otherwise=otherwise)

    def explain(self, code: str, batch: Batch) -> str | None:
        if not _ERROR_CODE.fullmatch(code):
            return None
        done = batch.run("--explain", code, tool="rustc", ok=None, env=OFFLINE)
        return done.stdout if done.code == 0 else None


def _diagnostic(batch: Batch, workspace: Path, message: Mapping[str, Any]) -> Diagnostic | None:
    """``None`` for a summary line, or for what points at no file of the project."""
    for span in _primary_spans(message):
        file = batch.find(str(workspace / span["file_name"]))
        if file and not file.startswith("../"):
            break
    else:
        return None
    code = (message["code"] or {}).get("code")
    fixes = dict(_fixes(message, span["file_name"]))
    safe = next(iter(fixes)) if list(fixes.values()) == [True] else None
    documented = code and _ERROR_CODE.fullmatch(code)
    return Diagnostic(
        msg=": ".join(filter(None, (message["message"], span["label"]))),
        line=span["line_start"],
        col=span["column_start"],
        code=code,
        severity="error" if message["level"].startswith("error") else "warning",
        file=file,
        end_line=span["line_end"],
        end_col=span["column_end"],
        see_also=f"https://doc.rust-lang.org/error_codes/{code}.html" if documented else None,
        fix=safe,
        suggestions=() if safe else tuple(fixes),
    )


def _primary_spans(message: Mapping[str, Any]) -> Iterator[Any]:
    """Where it happened, and then each macro call that led there."""
    for span in [each for each in message["spans"] if each["is_primary"]]:
        while span:
            yield span
            span = span["expansion"] and span["expansion"]["span"]


def _fixes(message: Mapping[str, Any], file_name: str) -> Iterator[tuple[Fix, bool]]:
    """Each suggestion for this file, and whether rustc is sure of it."""
    for child in message["children"]:
        spans = [each for each in child["spans"] if each["suggested_replacement"] is not None]
        if not spans or any(each["file_name"] != file_name for each in spans):
            continue
        keys = ("line_start", "column_start", "line_end", "column_end", "suggested_replacement")
        edits = [Edit(*(each[key] for key in keys)) for each in spans]
        sure = all(each["suggestion_applicability"] == "MachineApplicable" for each in spans)
        # Edits at one place are alternatives, not parts of one change.
        alternatives = len({edit[:4] for edit in edits}) < len(edits)
        for group in [[edit] for edit in edits] if alternatives else [edits]:
            yield Fix(child["message"], tuple(group)), sure
