"""``ansible-lint``, offline, on a copy of the whole project.

It is left to find the files, since it applies no ``exclude_paths`` to one that is named. It gets a
copy because a config's ``write_list`` turns fixing on, and no flag turns it off again.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.command import failing_severities, is_crash
from pytest_defence.adapters.formatting import change_verdict
from pytest_defence.adapters.manuals import installed
from pytest_defence.errors import ToolFault
from pytest_defence.model import POSSIBLE_FIX, Clean, Diagnostic, Patch, Skipped, Verdict
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.system.process import Completed

_VIOLATIONS, _NO_FILES, _ALL_FIXED = 2, 5, 8
_EXAMINED = re.compile(r"^DEBUG +Examining (.+) of type \S+$", re.MULTILINE)
_TRANSFORMS = re.compile(
    r"(?:command-instead-of-shell|deprecated-local-action|fqcn|jinja|key-order|name|no-free-form"
    r"|no-jinja-when|no-log-password|partial-become|yaml)(?:\[.*)?"
)


class AnsibleLint(Adapter):
    name = "ansible-lint"
    rewrites = True

    def explain(self, code: str, batch: Batch) -> str | None:
        rule = re.fullmatch(r"([a-z][a-z-]*)(?:\[.*\])?", code)
        if not rule:
            return None
        pages = installed(batch, f"ansiblelint/rules/{rule[1].replace('-', '_')}.md")
        return pages[0].read_text("utf-8") if pages else None

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        with batch.rewriting() as patches:
            done = _run(batch, "-vv")
        diagnostics = [_diagnostic(batch, issue) for issue in batch.json(done)]
        if done.code == _VIOLATIONS and not diagnostics:
            raise ToolFault(f"ansible-lint reported nothing. It {done.describe()}")
        examined = [*filter(None, map(batch.find, _EXAMINED.findall(done.stderr)))]
        if not (examined or diagnostics or done.code == _NO_FILES):
            raise ToolFault("ansible-lint did not log which files it examined")
        verdicts = batch.judge(
            diagnostics,
            examined=[*examined, *(str(diagnostic.file) for diagnostic in diagnostics)],
            otherwise=Skipped("ansible-lint leaves this file out"),
            failing=failing_severities(diagnostics) if done.code == _VIOLATIONS else ("error",),
        )
        rewritten = (file for file in patches if isinstance(verdicts[file], Clean))
        return verdicts | {file: change_verdict(batch, file, patches[file]) for file in rewritten}

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with batch.rewriting() as patches:
            _run(batch, "--fix=all", *batch.args)
        return patches


def _run(batch: Batch, *more: str) -> Completed:
    flags = (*batch.settings.args, "--offline", "--nocolor", "--format=codeclimate", *more)
    # With VIRTUAL_ENV set, it makes a cache in that environment.
    done = batch.run(*flags, ok=None, env={"VIRTUAL_ENV": None})
    crashed = is_crash(done) and not done.stdout  # Its log has tracebacks that it got past.
    if crashed or done.code not in (0, _VIOLATIONS, _NO_FILES, _ALL_FIXED):
        error = re.search(r"(?ms)^(?:ERROR|CRITICAL)\b.*", done.stderr)
        stderr = re.sub(
            r"(?m)^(?:DEBUG|INFO|WARNING)\b.*\n", "", error[0] if error else done.stderr
        )
        raise ToolFault(f"ansible-lint {done._replace(stderr=stderr).describe()}")
    return done


def _diagnostic(batch: Batch, issue: Mapping[str, Any]) -> Diagnostic:
    code, place = issue["check_name"], issue["location"]
    begin = place["positions"]["begin"] if "positions" in place else {}
    # It gives a file that did not load a low severity, and fails the run for it all the same.
    mild = issue["severity"] == "minor" and not code.startswith("load-failure")
    details = issue.get("content", {}).get("body")
    return Diagnostic(
        msg=" ".join(filter(None, (issue["description"], details))),
        line=begin.get("line") or place.get("lines", {}).get("begin"),
        col=begin.get("column"),
        code=code,
        severity="warning" if mild else "error",
        file=batch.find(place["path"]) or _standing_for(batch, place["path"]),
        see_also=issue.get("url"),
        fix=POSSIBLE_FIX if _TRANSFORMS.fullmatch(code) else None,
    )


def _standing_for(batch: Batch, directory: str) -> str:
    """Return the file that takes a finding about a whole role: its entry point or first."""
    top = normpath(batch.cwd / directory)
    entries = (f"{top}/{part}/main.{end}" for part in ("tasks", "meta") for end in ("yml", "yaml"))
    below = (
        joinpath(parent, name)
        for parent, _, names in sorted(os.walk(top))
        for name in sorted(names)
    )
    found = filter(None, map(batch.find, (*entries, *below)))
    return next(found, None) or batch.locate(directory)
