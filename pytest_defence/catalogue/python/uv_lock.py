"""``uv lock --locked``: whether a lock file still answers its project's requirements."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.parser import SYNTAX
from pytest_defence.errors import ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, Fix, Patch, Skipped, Verdict
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.system.process import Completed
from pytest_defence.tree.globs import literal

# With these, the verdict would follow the index or say nothing, or uv would refuse our own flags.
_DROPPED = re.compile(r"-U|-q+|--(?:upgrade|refresh|quiet|check(?:-exists)?|locked|frozen|dry-run)")
_ENV = dict.fromkeys(("UV_FROZEN", "UV_LOCKED", "UV_PROJECT", "UV_WORKING_DIR"))
_STALE = re.compile(r"lockfile(?: at \S+)? needs to be updated.*(?:\n +cause: (.*))?")
_UNPARSED = re.compile(r"error: Failed to parse `uv\.lock`\n.*?(?:line (\d+), column (\d+))?\n")
_UNSOLVABLE = re.compile(r"No solution found when resolving dependencies.*\n((?: .*\n?)*)")
_UNREACHED = re.compile(r"network\s+was\s+disabled|could\s+not\s+be\s+queried|\b40[13]\s+[FU]")
_LOCAL_SOURCE = re.compile(r'^source = \{ (?:editable|virtual|directory) = "(.+)" \}', re.MULTILINE)


class UvLock(Adapter):
    name = "uv-lock"
    rewrites = True  # To learn dynamic metadata it runs the build backend, which writes.

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        (file,) = batch.files
        if not Path(batch.path(file)).with_name("pyproject.toml").is_file():
            return {file: Skipped("no pyproject.toml is beside it")}  # uv would look further up.
        batch.read(file)
        done = _lock(batch, file, "--locked")
        if done.code == 0 and re.search(r"(?m)^Resolved \d+ package", done.stderr):
            return {file: Clean()}
        return {file: Finding((_finding(done),))}

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        with batch.rewriting() as patches:
            for file in batch.files:
                if (done := _lock(batch, file)).code:
                    raise ToolFault(f"uv {done.describe()}")
        return patches

    def keys_for_hook(self, hook_id: str, keys: dict[str, Any]) -> dict[str, Any]:
        """The hook locks one project, and the validator would take every lock file."""
        project, kept, words = ".", [], iter(keys["args"])
        for word in words:
            flag, equals, value = word.partition("=")
            if flag in ("--project", "--directory"):
                project = joinpath(project, value if equals else next(words, ""))
            else:
                kept.append(word)
        return {"args": kept, "include": f"/{literal(normpath(f'{project}/uv.lock'))}"}

    def depends_on(self, batch: Batch, file: str) -> Iterable[Path]:
        top = os.path.dirname(batch.path(file))
        members = _LOCAL_SOURCE.findall(batch.text(file))
        return [Path(normpath(f"{top}/{each}/pyproject.toml")) for each in members]


def _lock(batch: Batch, file: str, *flags: str) -> Completed:
    """uv asks no index while the lock is current."""
    args = [each for each in batch.settings.args if not _DROPPED.fullmatch(each)]
    place = f"--directory={os.path.dirname(batch.path(file))}"
    env = {**_ENV, "UV_PYTHON_DOWNLOADS": "never"}
    return batch.run("lock", place, *args, *flags, ok=(0, 1, 2), env=env)


def _finding(done: Completed) -> Diagnostic:
    if stale := _STALE.search(done.stderr):
        said = "the lock file is out of date" + (f": {stale[1]}" if stale[1] else "")
        return Diagnostic(said, code="uv-lock", fix=Fix("run defence fix"))
    if broken := _UNPARSED.search(done.stderr):
        line, col = (int(each) if each else None for each in broken.groups())
        return Diagnostic("uv cannot parse the lock file", line, col, code=SYNTAX)
    if (why := _UNSOLVABLE.search(done.stderr)) and not _UNREACHED.search(done.stderr):
        said = " ".join(why[1].split()).removeprefix("cause: ").removeprefix("╰─▶ ")
        return Diagnostic(f"the project cannot be locked: {said}", code="uv-lock")
    raise ToolFault(f"uv {done.describe()}")
