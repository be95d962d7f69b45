"""ShellCheck, with the project's own ``.shellcheckrc``."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option, text_of
from pytest_defence.adapters.inputs import Input
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Clean, Diagnostic, Edit, Fix, Severity, Skipped, Verdict
from pytest_defence.system.paths import normpath

_WIKI = "https://www.shellcheck.net/wiki/"
_MOST_RUN_SINGLY = 8
_RC_FILES = (".shellcheckrc", "shellcheckrc")
_SEVERITIES: Mapping[str, Severity] = {"error": "error", "warning": "warning"}
_OTHER_SHELL, _BROKEN_RC = "SC1071", "SC1134"
_DISABLE_ALL = r"""disable=["']?(?:[\w-]+,)*all\b"""
_OFF_IN_RC = re.compile(rf"(?m)^[^#\n]*\b{_DISABLE_ALL}")
_OFF_IN_FILE = re.compile(rf"(?:[ \t]*(?:#.*)?\n)*?[ \t]*#\s*shellcheck\s[^#\n]*\b{_DISABLE_ALL}")
_SOURCED = re.compile(
    r"""(?:(?<![\w./-])(?:source|\.)["']?[ \t]+(?:--[ \t]+)?|\bsource=)"""
    r"""(?=((?:"\$\(.*\)[^"\n]*"|\$\(.*\)|`.*`|"[^"\n]*"|'[^'\n]*'|\\.|[^\s;&|)<>`])+))"""
)
_SOURCE_PATH = re.compile(r"""(?:source-path[= ]|(?<!\S)-P ?)(?:"([^"]*)"|'([^']*)'|(\S+))""")


class ShellCheck(Adapter):
    name = "shellcheck"
    depends_by_content = True

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from (
                path.read_text("utf-8", "replace")
                for path in _user_configs(batch)
                if path.is_file()
            )

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path]:
        """Yield each path at which ShellCheck may look for a sourced file, recursively."""
        script, rc = Path(batch.path(file)), _rc_file(batch, file)
        options = [*batch.settings.args, batch.settings.env.get("SHELLCHECK_OPTS", "")]
        settings = " ".join([*options, text_of(rc)])
        waiting, seen, places = [script], {script}, {""} | _source_paths(settings)
        while waiting:
            source = waiting.pop()
            text = source.read_text("utf-8", "replace")
            places |= _source_paths(text)
            homes = {str(script.parent), str(source.parent)}
            tops = {
                batch.cwd / place.replace("SCRIPTDIR", home) for place in places for home in homes
            }
            for name in sourced(text):
                for path in {Path(normpath(top / name)) for top in tops} - seen:
                    seen.add(path)
                    if not os.path.isdir(path):
                        yield path
                        if os.path.isfile(path):
                            waiting.append(path)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        """Run ShellCheck. It names no clean file, but exits 2 if it cannot open a lone one."""
        options = " ".join([*batch.settings.args, batch.settings.env.get("SHELLCHECK_OPTS", "")])
        narrow = re.search(r"(?<!\S)(?:-i|--include)", options)  # It would pass any canary.
        if len(batch.files) > _MOST_RUN_SINGLY and not narrow:
            return self._run(batch, SILENT)
        return {file: self._run(batch.only([file]), Clean())[file] for file in batch.files}

    def _run(self, batch: Batch, quiet: Clean) -> dict[str, Verdict]:
        # By default it follows `source` only into the batch, which would then sway a verdict.
        flags = ("--format=json1", "--external-sources")
        env = {"SHELLCHECK_OPTS": batch.settings.env.get("SHELLCHECK_OPTS")}
        done = batch.run(*batch.settings.args, *flags, *batch.args, env=env)
        diagnostics = [_diagnostic(batch, entry) for entry in batch.json(done)["comments"]]
        if broken := next(
            (diagnostic for diagnostic in diagnostics if diagnostic.code == _BROKEN_RC), None
        ):
            raise ToolFault(f"shellcheck's configuration is wrong: {broken.msg}")
        if done.code == 1 and not diagnostics:
            raise ToolFault("shellcheck exited 1 and reported nothing")
        diagnostics.sort(key=lambda diagnostic: (diagnostic.line, diagnostic.col))
        failing: tuple[Severity, ...] = ("error", "warning", "info")
        verdicts = batch.judge(diagnostics, examined=(), otherwise=quiet, failing=failing)
        for file in batch.files:
            if verdicts[file] is quiet and _is_off(batch, file):
                verdicts[file] = Skipped("disable=all turns shellcheck off for the whole file")
        other = Skipped("shellcheck does not read this shell's scripts")
        return verdicts | {
            str(diagnostic.file): other
            for diagnostic in diagnostics
            if diagnostic.code == _OTHER_SHELL
        }


def sourced(text: str) -> Iterator[str]:
    """Yield the names that a script may source, and perhaps a few more."""
    for word in {*_SOURCED.findall(text), *_SOURCED.findall(text.replace("\\\n", ""))}:
        plain = re.sub("[\"'\0]", "", word)
        # It takes an expansion in front of the first slash for the current directory.
        name = re.sub(r"^(?:\$(?:\(.*\)|\{.*\}|\w+)|`.*`)/", "", plain)
        yield from {name, name.lstrip("/"), re.sub(r"\\(.)", r"\1", name)}


def _source_paths(text: str) -> set[str]:
    return {path for value in _SOURCE_PATH.findall(text) for path in "".join(value).split(":")}


def _diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    code = f"SC{entry['code']}"
    edits = sorted(
        Edit(edit["line"], edit["column"], edit["endLine"], edit["endColumn"], edit["replacement"])
        for edit in (entry.get("fix") or {}).get("replacements", ())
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
        see_also=_WIKI + code,
        suggestions=(Fix("apply shellcheck's fix", tuple(edits)),) if edits else (),
    )


def _is_off(batch: Batch, file: str) -> bool:
    if _OFF_IN_FILE.match(batch.text(file)):
        return True
    rc = _rc_file(batch, file)
    return bool(rc and _OFF_IN_RC.search(rc.read_text("utf-8", "replace")))


def _rc_file(batch: Batch, file: str) -> Path | None:
    if "--norc" in batch.settings.args:
        return None
    if named := option(batch.settings.args, "--rcfile"):
        places = [batch.cwd / named]
    else:
        above = (parent / name for parent in Path(batch.path(file)).parents for name in _RC_FILES)
        places = [*above, *_user_configs(batch)]
    return next(filter(os.path.isfile, places), None)


def _user_configs(batch: Batch) -> tuple[Path, Path]:
    """Return the user's own configs, which serve where a project has none."""
    home = Path(os.path.expanduser("~"))
    shared = Path(batch.getenv("XDG_CONFIG_HOME") or home / ".config")
    return home / ".shellcheckrc", shared / "shellcheckrc"
