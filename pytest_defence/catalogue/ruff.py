"""``ruff check``, with the project's own rules."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Edit, Fix, NoVerdict, Skipped, Verdict
from pytest_defence.system.process import Completed

_LOG_START = r"(?m)^\[[\d-]+\]\[[\d:]+\]\[[\w:]+\]\[DEBUG\] "
_IMPORTABLE = re.compile(r"(?!__pycache__)\w+(?:\.pyi?)?")
EXCLUDED = Skipped("excluded by ruff's configuration")


class RuffTool(ReadOnlyTool):
    """What ruff's subcommands share."""

    match = ("*.py", "*.pyi")
    tool = "ruff"
    install = "pip install ruff"
    parallel = True
    cacheable = True
    config_files: tuple[str, ...] = ("ruff.toml", ".ruff.toml", "pyproject.toml")
    env_prefixes = ("RUFF_",)

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path | str]:
        if config is None:
            home = Path(batch.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
            yield from (home / "ruff" / name for name in RuffTool.config_files)
        elif config.suffix == ".toml":
            text = config.read_text(errors="replace")
            for base in re.findall(r"""\bextend["']?\s*=\s*["']+([^"'\n]+)""", text):
                yield config.parent / os.path.expandvars(os.path.expanduser(base))

    def run(self, batch: Batch, *args: str, ok: Container[int] = (0, 1)) -> Completed:
        """Run verbosely and uncached, since the log is the only proof of what ruff opened."""
        flags = ("--output-format=json", "--force-exclude", "--no-cache", "--verbose")
        unset = {"RUFF_OUTPUT_FILE": None, "RUFF_OUTPUT_FORMAT": None}
        done = batch.run(*args, *flags, *batch.args, ok=None, env=unset)
        if done.code not in ok or (done.code and not done.stdout):
            words = re.sub(_LOG_START + r".*\n", "", done.stderr)
            raise ToolFault(f"ruff {done._replace(stderr=words).describe()}")
        return done


class Ruff(RuffTool):
    name = "ruff"
    summary = "Python files must pass ruff's lint rules."
    suppressions = (
        r"(?i)#\s*(?:(?:ruff|flake8)\s*:\s*)?noqa\b",
        r"#\s*ruff\s*:\s*(?:ignore|disable|file-ignore)\b",
        r"#\s*(?:ruff\s*:\s*)?isort\s*:\s*(?:skip|off)",
    )
    landmarks = ("__init__.py",)  # Some rules ask whether a directory is a package.

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path | str]:
        yield from super().inputs(batch, config)
        if config is None or config.suffix == ".toml":
            for root in _first_party_roots(config, batch.cwd):
                names = os.listdir(root) if root.is_dir() else []
                yield " ".join(sorted(filter(_IMPORTABLE.fullmatch, names)))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        no_edits = ("--no-fix", "--no-fix-only")
        done = self.run(batch, "check", *batch.settings.args, *no_edits, "--extend-select=E902")
        report = batch.json(done)
        opened = logged(batch, done, "Checking: ")
        if "Identified files to lint" not in done.stderr:
            raise ToolFault("ruff did not log which files it checked")
        said = [diagnostic(batch, entry) for entry in report]
        if done.code == 1 and not said:
            raise ToolFault("ruff exited 1 and reported nothing")
        verdicts = batch.judge(said, examined=opened, otherwise=EXCLUDED)
        unread = [(each.file, each.msg) for each in said if each.code in ("E902", "panic")]
        for path, cause in re.findall(r"(?m)Failed to lint (.+?): (.*)", done.stderr):
            unread.append((batch.find(path), cause))
        return verdicts | {
            file: NoVerdict(f"ruff could not read the file: {cause}")
            for file, cause in unread
            if file in verdicts
        }

    def explain(self, code: str, batch: Batch) -> str | None:
        if not re.fullmatch(r"[A-Z]+\d+", code):
            return None
        done = batch.run("rule", code, ok=None, env={"RUFF_OUTPUT_FORMAT": None})
        return done.stdout if done.code == 0 else None


def logged(batch: Batch, done: Completed, prefix: str) -> set[str]:
    """The files that ruff's log names after ``prefix``. A name may hold a line break."""
    files = set()
    for record in re.split(_LOG_START, done.stderr):
        if record.startswith(prefix):
            name = record[len(prefix) :]
            files.add(batch.find(name.removesuffix("\n")) or batch.find(name.partition("\n")[0]))
    return {file for file in files if file}


def diagnostic(batch: Batch, entry: Mapping[str, Any]) -> Diagnostic:
    start, end = entry.get("location") or {}, entry.get("end_location") or {}
    fix = _fix(entry["fix"]) if entry.get("fix") else None
    safe = bool(fix) and entry["fix"].get("applicability") == "safe"
    return Diagnostic(
        msg=entry["message"],
        line=start.get("row"),
        col=start.get("column"),
        code=entry.get("code") or "invalid-syntax",
        severity="warning" if entry.get("severity") in ("warning", "info") else "error",
        file=batch.locate(entry["filename"]),
        end_line=end.get("row"),
        end_col=end.get("column"),
        see_also=entry.get("url"),
        fix=fix if safe else None,
        suggestions=(fix,) if fix and not safe else (),
    )


def _fix(fix: Mapping[str, Any]) -> Fix:
    spans = [(edit["location"], edit["end_location"], edit["content"]) for edit in fix["edits"]]
    edits = [Edit(a["row"], a["column"], b["row"], b["column"], text) for a, b, text in spans]
    return Fix(fix.get("message") or "", tuple(edits))


def _first_party_roots(config: Path | None, cwd: Path) -> Iterator[Path]:
    """The directories whose contents decide how ruff sorts an import."""
    base = config.parent if config else cwd
    listed = config and re.search(r"\bsrc\s*=\s*\[([^\]]*)", config.read_text(errors="replace"))
    for name in re.findall(r"""["']([^"']+)["']""", listed[1]) if listed else (".", "src"):
        yield from base.glob(name) if "*" in name and name[0] != "/" else [base / name]
