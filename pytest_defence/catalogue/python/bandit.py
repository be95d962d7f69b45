"""Bandit, with the project's configs, which it does not look for when it is given files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import config_in, option
from pytest_defence.adapters.manuals import docstring
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, NoVerdict, Skipped, Verdict

_INI = {".bandit": r"^\[bandit\]"}
# A .bandit that is not INI is YAML, as --configfile takes.
_CONFIGS = {
    "pyproject.toml": r"^\[tool\.bandit\b",
    ".bandit": r"\A(?![\s\S]*^\[bandit\])[\s\S]*^\w+:",
}
_NAMED = re.compile(r"(?m)^(?:configfile|baseline)\s*[=:]\s*(\S+)")
_VERBOSITY = ("-q", "--quiet", "--silent", "-v", "--verbose")
_FAILED_TEST = re.compile(r"Bandit internal error running: (\S+) on file (.+?) at line ")


class Bandit(Adapter):
    name = "bandit"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path]:
        names = _NAMED.findall(config.read_text("utf-8", "replace")) if config else _CONFIGS
        return (batch.cwd / name for name in names)

    def explain(self, code: str, batch: Batch) -> str | None:
        if not re.fullmatch(r"B\d{3}", code):
            return None
        pages = (docstring(batch, f"bandit/{at}/*.py", code) for at in ("blacklists", "plugins"))
        return next(filter(None, pages), None)

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        args = [word for word in batch.settings.args if word not in _VERBOSITY]
        flags = ("--quiet", "--format=json", "--output=/dev/stdout")
        done = batch.run(*args, *_configs(batch), *flags, *batch.args)
        report = batch.json(done)
        said = [_diagnostic(batch, entry) for entry in report["results"]]
        if done.code and not said:
            raise ToolFault(f"bandit reported nothing. It {done.describe()}")
        opened = filter(None, map(batch.find, report["metrics"]))
        unread = {each["filename"]: each["reason"] for each in report["errors"]}
        unread |= {
            path: f"its test {test} failed" for test, path in _FAILED_TEST.findall(done.stderr)
        }
        excluded = Skipped("Bandit's configuration excludes it", ignored=True)
        return batch.judge(said, examined=opened, otherwise=excluded) | {
            batch.locate(path): NoVerdict(f"bandit could not check the file: {why}")
            for path, why in unread.items()
        }


def _configs(batch: Batch) -> list[str]:
    if option(batch.settings.args, "-c", "--configfile", "--ini"):
        return []
    ini, config = config_in(batch.cwd, _INI), config_in(batch.cwd, _CONFIGS)
    flags = [f"--ini={ini.name}"] if ini else []
    if ini and re.search(r"(?m)^configfile\b", ini.read_text("utf-8", "replace")):
        return flags
    return [*flags, f"--configfile={config.name}"] if config else flags


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    file, line = batch.locate(entry["filename"]), entry["line_number"]
    # For an argument of a call, it gives that argument's line, but the column of the call.
    placed = entry["col_offset"] >= 0 and line == min(entry["line_range"], default=line)
    return Diagnostic(
        msg=entry["issue_text"],
        line=line or None,
        col=batch.column(file, line, entry["col_offset"] + 1, "utf-8") if line and placed else None,
        code=entry["test_id"],
        file=file,
        see_also=entry.get("more_info"),
    )
