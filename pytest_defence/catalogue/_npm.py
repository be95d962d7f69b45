"""What the linters that come from npm share."""

from __future__ import annotations

import contextlib
import json
import re
import tempfile
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, ReadOnlyTool
from pytest_defence.catalogue._source import edit_at
from pytest_defence.errors import ToolFault
from pytest_defence.model import Fix
from pytest_defence.system.process import Completed

LOCK_FILES = ("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock")
INSTALLED = (*LOCK_FILES, "node_modules/.package-lock.json")
"""Files that change when a plugin or a shared config does."""

_NAME = re.compile(r"[\w@./-]+")
_DATA = (".json", ".jsonc", ".yaml", ".yml", ".toml")
_LOADABLE = (".js", ".cjs", ".mjs", ".ts", *_DATA)


class NpmTool(ReadOnlyTool):
    """A tool whose config may load other files and packages."""

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Path | str]:
        if config is None or config.name.endswith((*LOCK_FILES, *self.baselines, "ignore")):
            return
        text = config.read_text(errors="replace")
        if config.name == "package.json":
            with contextlib.suppress(ValueError, AttributeError):
                text = json.dumps(json.loads(text).get(self.tool))
        for name in dict.fromkeys(_NAME.findall(text)):
            yield from _loaded(config.parent, name)


def _loaded(directory: Path, name: str) -> Iterator[Path]:
    """What a word in a config could load, apart from packages that a lock file covers."""
    if len(name) > 200 or name.startswith("/"):
        return
    if name.startswith(("./", "../")) or name.endswith(_DATA):
        endings = ("", *_LOADABLE, "/index.js")
        yield from filter(Path.is_file, (directory / f"{name}{each}" for each in endings))
    if name.startswith("."):
        return
    package = "/".join(name.split("/")[: 2 if name.startswith("@") else 1])
    for above in (directory, *directory.parents):  # A workspace links to its own packages.
        link = above / "node_modules" / package
        if link.is_symlink() and link.is_dir() and "node_modules" not in link.resolve().parts:
            yield from sorted(each for each in link.iterdir() if each.suffix in _LOADABLE)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="defence-") as directory:
        yield Path(directory)


def run_to_file(batch: Batch, *args: str) -> tuple[Completed, str | None]:
    """Run with ``-o``, since configs and plugins print too. ``None`` if no report was written."""
    with scratch() as directory:
        report = directory / "report.json"
        done = batch.run(*batch.settings.args, *args, "-o", str(report), *batch.args, ok=None)
        return done, report.read_text("utf-8", "replace") if report.exists() else None


def parsed(batch: Batch, done: Completed, report: str | None, ok: Container[int]) -> Any:
    if report is None or done.code not in ok:
        words = re.sub(r"(?m)^ +at .*\n?", "", done.stderr)  # Not the stack.
        raise ToolFault(f"{batch.adapter.tool} {done._replace(stderr=words).describe()}")
    return batch.json(done, report)


def range_fix(text: str, fix: Any, description: str) -> Fix | None:
    """A fix as ESLint and stylelint write one. A range from -1 is about the byte order mark."""
    if not fix or fix["range"][0] < 0:
        return None
    start, end = fix["range"]
    return Fix(description, (edit_at(text, start, end, fix["text"], "utf-16"),))
