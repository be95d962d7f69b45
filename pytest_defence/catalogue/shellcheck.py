"""ShellCheck, with the project's own ``.shellcheckrc``."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.catalogue._source import option
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Edit, Fix, Severity, Skipped, Verdict

_RC_FILES = (".shellcheckrc", "shellcheckrc")
_SEVERITIES: Mapping[str, Severity] = {"error": "error", "warning": "warning"}
_OTHER_SHELL, _BROKEN_RC = "SC1071", "SC1134"
_DISABLE_ALL = r"""disable=["']?(?:[\w-]+,)*all\b"""
_OFF_IN_RC = re.compile(rf"(?m)^[^#\n]*\b{_DISABLE_ALL}")
_OFF_IN_FILE = re.compile(rf"(?:[ \t]*(?:#.*)?\n)*?[ \t]*#\s*shellcheck\s[^#\n]*\b{_DISABLE_ALL}")


class ShellCheck(ReadOnlyTool):
    name = "shellcheck"
    match = ("*.sh", "*.bash", "*.ksh")
    shebangs = ("sh", "bash", "dash", "ksh")
    summary = "Shell scripts must pass ShellCheck."
    tool = "shellcheck"
    install = "apt install shellcheck, or brew install shellcheck"
    config_files = _RC_FILES
    suppressions = (r"#\s*shellcheck\s[^#\n]*\b(?:disable=|source=/dev/null)",)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        # By default it follows `source` only into the batch, which would then sway a verdict.
        flags = ("--format=json1", "--external-sources")
        env = {"SHELLCHECK_OPTS": batch.settings.env.get("SHELLCHECK_OPTS")}
        done = batch.run(*batch.settings.args, *flags, *batch.args, env=env)
        said = [_diagnostic(batch, entry) for entry in batch.json(done)["comments"]]
        if broken := next((each for each in said if each.code == _BROKEN_RC), None):
            raise ToolFault(f"shellcheck's configuration is wrong: {broken.msg}")
        if done.code == 1 and not said:
            raise ToolFault("shellcheck exited 1 and reported nothing")
        said.sort(key=lambda each: (each.line, each.col))
        verdicts = batch.judge(said, examined=batch.files, failing=("error", "warning", "info"))
        for file in batch.files:
            if verdicts[file] == Clean() and _is_off(batch, file):
                verdicts[file] = Skipped("disable=all turns shellcheck off for the whole file")
        other = Skipped("shellcheck does not read this shell's scripts")
        return verdicts | {str(each.file): other for each in said if each.code == _OTHER_SHELL}


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    code = f"SC{entry['code']}"
    edits = sorted(
        Edit(each["line"], each["column"], each["endLine"], each["endColumn"], each["replacement"])
        for each in (entry.get("fix") or {}).get("replacements", ())
    )
    return Diagnostic(
        msg=entry["message"],
        line=entry["line"],
        col=entry["column"],
        code=code,
        severity=_SEVERITIES.get(entry["level"], "info"),
        file=batch.locate(entry["file"]),
        end_line=entry["endLine"],
        end_col=entry["endColumn"],
        see_also=f"https://www.shellcheck.net/wiki/{code}",
        suggestions=(Fix("apply shellcheck's fix", tuple(edits)),) if edits else (),
    )


def _is_off(batch: Batch, file: str) -> bool:
    if _OFF_IN_FILE.match(batch.text(file)):
        return True
    if "--norc" in batch.settings.args:
        return False
    if named := option(batch.settings.args, "--rcfile"):
        places = [batch.cwd / named]
    else:
        home = Path(os.path.expanduser("~"))
        user = Path(batch.getenv("XDG_CONFIG_HOME") or home / ".config", "shellcheckrc")
        above = (each / name for each in Path(batch.path(file)).parents for name in _RC_FILES)
        places = [*above, home / ".shellcheckrc", user]
    rc = next(filter(os.path.isfile, places), None)
    return bool(rc and _OFF_IN_RC.search(rc.read_text(errors="replace")))
