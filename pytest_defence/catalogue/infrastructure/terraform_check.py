"""Terraform: syntax and format by ``fmt``, or whole modules by ``validate``."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.formatting import formatting_verdict
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Finding, NoVerdict, Patch, Skipped, Verdict
from pytest_defence.system.paths import joinpath
from pytest_defence.text import decode

# No version check over the network, and no arguments but ours.
_ENV = {"CHECKPOINT_DISABLE": "1"} | dict.fromkeys(
    ("TF_CLI_ARGS", "TF_CLI_ARGS_fmt", "TF_CLI_ARGS_validate", "TF_LOG")
)
_CANARY = "a=1\n"
_ERROR = re.compile(
    r"(?m)^Error: (?P<summary>.*)\n\n  on .*?(?P<number>\d+)\.tf line (?P<line>\d+).*\n"
    r"(?:.+\n)*(?:\n(?P<detail>(?:(?!Error: ).+\n)*))?"
)
_NOT_LOADED = Skipped("terraform validate loads only *.tf files that are not hidden")
_UNFINISHED = NoVerdict("terraform validate stopped at an error in another file")


class TerraformCheck(Adapter):
    name = "terraform-check"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if _validates(batch):  # That reads other modules, and starts providers.
            yield UNKNOWN

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if not _validates(batch):
            return {file: _verdict(batch, file, each) for file, each in _formatted(batch).items()}
        modules: dict[str, list[str]] = {}
        for file in batch.files:
            if re.fullmatch(r"(?s)[^.].*\.tf(?:\.json)?", os.path.basename(file)):
                modules.setdefault(os.path.dirname(file), []).append(file)
        verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, _NOT_LOADED)
        for directory, files in modules.items():
            verdicts |= _validate(batch.only(files), batch.path(directory))
        return verdicts

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        return {
            file: Patch.between(old, new)
            for file, new in ({} if _validates(batch) else _formatted(batch)).items()
            if isinstance(new, bytes) and new != (old := batch.read(file))
        }


def _validates(batch: Batch) -> bool:
    return tuple(batch.settings.args[:1]) == ("validate",)


def _verdict(batch: Batch, file: str, formatted: bytes | Finding) -> Verdict:
    if isinstance(formatted, Finding):
        return formatted
    return formatting_verdict(batch.text(file), decode(formatted, "replace"), "terraform fmt")


def _formatted(batch: Batch) -> dict[str, bytes | Finding]:
    """Format copies: given a directory, and not files, terraform goes on after a syntax error."""
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch, f"{number}.tf") for number in range(len(batch.files))]
        for file, copy in zip(batch.files, copies, strict=True):
            copy.write_bytes(batch.read(file))
        last = Path(scratch, "z.tf")
        last.write_text(_CANARY, "utf-8")
        done = batch.run("fmt", "-no-color", *batch.settings.args, scratch, ok=(0, 2), env=_ENV)
        errors = list(_ERROR.finditer(done.stderr))
        unplaced = len(re.findall(r"(?m)^Error: ", done.stderr)) - len(errors)
        if last.read_text("utf-8") == _CANARY or unplaced or (done.code and not errors):
            raise ToolFault(f"terraform fmt did not get through its files. It {done.describe()}")
        return {
            file: _unparsed([each for each in errors if each["number"] == copy.stem])
            or copy.read_bytes()
            for file, copy in zip(batch.files, copies, strict=True)
        }


def _unparsed(errors: Sequence[re.Match[str]]) -> Finding | None:
    said = (Diagnostic(_message(e.groupdict()), int(e["line"]), code=SYNTAX) for e in errors)
    return Finding(tuple(said)) if errors else None


def _validate(batch: Batch, directory: str) -> dict[str, Verdict]:
    done = batch.run(f"-chdir={directory}", *batch.settings.args, "-json", env=_ENV)
    report = batch.json(done, done.stdout[done.stdout.find("{") :])
    for entry in report["diagnostics"]:
        unplaced = entry["severity"] == "error" and "range" not in entry
        if unplaced or re.search(r"terraform\s+init", entry.get("detail", "")):
            return dict.fromkeys(batch.files, NoVerdict(f"terraform validate: {_message(entry)}"))
    said = [_diagnostic(batch, directory, e) for e in report["diagnostics"] if "range" in e]
    if not report["valid"]:
        return batch.judge(said, examined=(), otherwise=_UNFINISHED)
    return batch.judge(said, examined=(str(each.file) for each in said), otherwise=SILENT)


def _diagnostic(batch: Batch, directory: str, entry: Mapping[str, Any]) -> Diagnostic:
    start, end = entry["range"]["start"], entry["range"]["end"]
    return Diagnostic(
        msg=_message(entry),
        line=start["line"],
        col=start["column"],
        end_line=end["line"],
        end_col=end["column"],
        severity=entry["severity"],
        file=batch.locate(joinpath(directory, entry["range"]["filename"])),
    )


def _message(entry: Mapping[str, Any]) -> str:
    return ": ".join(filter(None, (entry["summary"], entry.get("detail"))))
