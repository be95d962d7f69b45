"""actionlint, for GitHub Actions workflows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Diagnostic, Verdict

_CONFIGS = ("actionlint.yaml", "actionlint.yml")
# The tools that it hands scripts to, and how to tell that a workflow has such scripts.
_HELPERS = {"shellcheck": r"(?m)^[^#\n]*\brun:", "pyflakes": r"""\bshell:\s*["']?python\b"""}


class ActionLint(ReadOnlyTool):
    name = "actionlint"
    match = "**/.github/workflows/*.{yml,yaml}"
    summary = "GitHub Actions workflows must pass actionlint."
    tool = "actionlint"
    install = "brew install actionlint, or conda install -c conda-forge actionlint"
    packages = ("conda:actionlint",)
    url = "https://github.com/rhysd/actionlint"
    rule_url, codes = f"{url}/blob/main/docs/checks.md", r"[a-z-]+"
    detect = (match,)
    hooks = ("actionlint", "actionlint-docker", "actionlint-system")
    example, bad = ".github/workflows/example.yml", ("on: push\n", "on: [\n")
    scope = "program"  # A workflow is checked against those that it calls.
    markers = (".github",)
    config_files = _CONFIGS
    ignores = ("actionlint.{yaml,yml}:paths.*.ignore",)
    suppressions = (r"#\s*shellcheck\s[^#\n]*\bdisable=",)

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path]:
        """The metadata of each local action that it uses."""
        for action in re.findall(r"""\buses["']?\s*:\s*["']?(\./[^\s"',}]*)""", batch.text(file)):
            yield from (batch.cwd / action / name for name in ("action.yml", "action.yaml"))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        # Left alone, it finds its config only in a git repository.
        configs = [
            f".github/{name}" for name in _CONFIGS if (batch.cwd / ".github" / name).exists()
        ]
        defaults = [f"-config-file={path}" for path in configs[:1]]
        for helper in _HELPERS:
            try:
                defaults.append(f"-{helper}={batch.which(helper)}")
            except NotInstalled:
                continue
        flags = ("-verbose", "-no-color", "-format={{json .}}")
        env = {"SHELLCHECK_OPTS": batch.settings.env.get("SHELLCHECK_OPTS")}
        done = batch.run(*defaults, *batch.settings.args, *flags, *batch.args, env=env)
        said = [_diagnostic(batch, entry) for entry in batch.json(done)]
        if done.code == 1 and not said:
            raise ToolFault("actionlint exited 1 and reported nothing")
        said += [
            Diagnostic(
                f"{helper} is not installed, so scripts were not checked",
                severity="warning",
                file=file,
            )
            for helper, script in _HELPERS.items()
            if f'Rule "{helper}" was disabled: ' in done.stderr
            for file in batch.files
            if re.search(script, batch.text(file))
        ]
        finished = re.findall(r"Found total \d+ errors in \d+ ms for (.+)", done.stderr)
        return batch.judge(said, examined=filter(None, map(batch.find, finished)))


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    file, line, col = batch.locate(entry["filepath"]), entry["line"], entry["column"]
    if col and entry["kind"] == "expression":
        col = batch.column(file, line, col, "utf-8")
    # Its end is that of an underline, which is as wide as the characters are on a screen.
    ended = col and entry.get("snippet", "").isascii() and entry.get("end_column", 0) >= col
    return Diagnostic(
        msg=entry["message"],
        line=line or None,
        col=col or None,
        code=entry["kind"],
        file=file,
        end_line=line if ended else None,
        end_col=entry["end_column"] + 1 if ended else None,
        see_also=ActionLint.rule_url,
    )
