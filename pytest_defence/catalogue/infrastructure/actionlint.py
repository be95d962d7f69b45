"""actionlint, for GitHub Actions workflows."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.inputs import UNKNOWN, Input, Landmark
from pytest_defence.adapters.survey import joined
from pytest_defence.catalogue.shell.shellcheck import sourced
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Diagnostic, Skipped, Verdict
from pytest_defence.system.paths import normpath, slashed

# The tools that it hands scripts to, and how to tell that a workflow has such scripts.
_HELPERS = {"shellcheck": r"(?m)^[^#\n]*\brun:", "pyflakes": r"""\bshell:\s*["']?python\b"""}
_NESTED = Skipped("actionlint takes only the workflows at the top of a repository", ignored=True)
_LINE = re.compile(r"[^\0\n]+")
_LOCAL = re.compile(r"[.$]/[^\0\n]*")


class ActionLint(Adapter):
    name = "actionlint"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        """Yield the version of each helper that it starts, unless ``args`` choose the helper."""
        if config is not None:
            return
        chosen = (option(batch.settings.args, f"-{helper}", f"--{helper}") for helper in _HELPERS)
        if any(chosen) or batch.settings.env.get("SHELLCHECK_OPTS"):
            yield UNKNOWN
        for helper, program in _helpers(batch):
            yield f"{helper} {batch.run('--version', tool=program, ok=None).stdout}"

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path | Landmark]:
        """Yield the local files that a workflow uses or sources. May raise ``ValueError``."""
        path = Path(batch.path(file))
        values = _scalars(path)
        tops = (
            parent
            for parent in path.parents
            if all((parent / name).exists() for name in self.landmarks)
        )
        top = next(tops, batch.cwd)
        yield from (
            base / ".github" / name for base in (top, batch.cwd) for name in self.config_files
        )
        for local in filter(_LOCAL.fullmatch, values):
            used = Path(normpath(top / local[2:].lstrip("/")))
            yield _as_input(used)
            if not os.path.isdir(used):
                continue
            for metadata in (used / "action.yml", used / "action.yaml"):
                yield _as_input(metadata)
                names = filter(_LINE.fullmatch, _scalars(metadata) if metadata.is_file() else ())
                yield from (Landmark(normpath(f"{used}/{name}")) for name in names)
        yield from _sourced_by(batch, values)

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if walks(batch) and batch.cwd != batch.root / batch.settings.cwd:
            return dict.fromkeys(batch.files, _NESTED)
        # Left alone, it finds its config only in a git repository.
        configs = [
            f".github/{name}"
            for name in self.config_files
            if (batch.cwd / ".github" / name).exists()
        ]
        defaults = [f"-config-file={path}" for path in configs[:1]]
        defaults += (f"-{helper}={program}" for helper, program in _helpers(batch))
        flags = ("-verbose", "-no-color", "-format={{json .}}")
        env = {"SHELLCHECK_OPTS": batch.settings.env.get("SHELLCHECK_OPTS")}
        # The globs under `paths` in its config match no name that starts with "./".
        names = [re.sub(r"^\./(?!-)", "", name) for name in batch.args]
        done = batch.run(*defaults, *batch.settings.args, *flags, *names, env=env)
        diagnostics = [_diagnostic(batch, entry) for entry in batch.json(done)]
        if done.code == 1 and not diagnostics:
            raise ToolFault("actionlint exited 1 and reported nothing")
        batch.consulted(used for file in batch.files for used in self.depends_on(batch, file))
        finished = re.findall(r"Found total \d+ errors in \d+ ms for (.+)", done.stderr)
        verdicts = batch.judge(diagnostics, examined=filter(None, map(batch.find, finished)))
        for helper, script in _HELPERS.items():
            if f'Rule "{helper}" was disabled: ' not in done.stderr:
                continue
            reason = f"{helper} is not installed, so scripts were not checked"
            for file in batch.files:
                if re.search(script, batch.text(file)):
                    verdicts[file] = joined(verdicts[file], Skipped(reason, unavailable=True))
        return verdicts


def _helpers(batch: Batch) -> Iterator[tuple[str, str]]:
    """Yield the name and the path of each helper that is installed."""
    for helper in _HELPERS:
        with contextlib.suppress(NotInstalled):
            yield helper, batch.which(helper)


def _scalars(path: Path) -> list[str]:
    """Return every scalar of a YAML file."""
    import yaml

    try:
        events = yaml.parse(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return [event.value for event in events if isinstance(event, yaml.ScalarEvent)]
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _sourced_by(batch: Batch, scripts: Iterable[str]) -> Iterator[Path | Landmark]:
    """ShellCheck is handed each script as its input, and follows ``source`` from where it runs."""
    texts, seen = list(scripts), set[Path]()
    for text in texts:
        if "source-path" in text:
            raise ValueError("a script tells ShellCheck to search elsewhere")
        for path in sorted({Path(normpath(batch.cwd / name)) for name in sourced(text)} - seen):
            seen.add(path)
            yield _as_input(path)
            if os.path.isfile(path):
                texts.append(path.read_text("utf-8", "replace"))


def _as_input(path: Path) -> Path | Landmark:
    """Return a path as an input. actionlint opens only files, so a directory is a landmark."""
    return path if os.path.isfile(path) else Landmark(slashed(path), ("", "/"))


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
        see_also=batch.adapter.rule_url,
    )
