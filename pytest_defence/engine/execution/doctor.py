"""Whether each validator can work in this project: which program would run, and does it see?"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence.adapters.base import Batch, parse_version
from pytest_defence.engine import inputs
from pytest_defence.engine.execution.canaries import Canaries
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Finding, NoVerdict, Skipped, diagnostics_of
from pytest_defence.system.paths import joinpath, slashed
from pytest_defence.text import tidy
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.sandbox import Sandboxes

Health = Literal["ok", "untested", "missing", "unsupported", "blind"]


class Diagnosis(NamedTuple):
    validator: str
    status: Health
    reason: str
    files: int
    program: str | None = None
    version: str | None = None
    configs: Sequence[str] = ()

    @property
    def is_unfit(self) -> bool:
        return self.status not in ("ok", "untested")


def diagnose(validator: Validator, files: Sequence[str]) -> Iterator[Diagnosis]:
    """One for each copy of its tool that would run. ``files`` are all that it takes."""
    server = validator.settings.server
    tool = server.argv()[0] if server else validator.adapter.tool
    copies: dict[str | None, list[Batch]] = {}
    for directory, members in (validator.programs(files) or {validator.settings.cwd: []}).items():
        batch = validator.batch(members, directory)
        try:
            copies.setdefault(tool and batch.which(tool), []).append(batch)
        except NotInstalled as absence:
            yield Diagnosis(validator.name, "missing", tidy(str(absence)), len(members))
    for program, batches in copies.items():
        largest = max(batches, key=lambda batch: len(batch.files))
        version, oldest = _version(largest), validator.adapter.oldest
        if version and oldest and version < (parse_version(oldest) or ()):
            health: tuple[Health, str] = "unsupported", f"it needs {oldest} or newer"
        else:
            health = _sight(validator, largest)
        yield Diagnosis(
            validator.name,
            *health,
            files=sum(len(each.files) for each in batches),
            program=program,
            version=".".join(map(str, version)) if version else None,
            configs=sorted({config for each in batches for config in _configs(each)}),
        )


def _version(batch: Batch) -> tuple[int, ...] | None:
    with contextlib.suppress(ToolFault):
        return batch.version() if batch.adapter.tool else None
    return None


def _configs(batch: Batch) -> Iterator[str]:
    directories = directories_of([joinpath(batch.cwd, ""), *map(batch.path, batch.files)])
    found = [each for at in directories for each in inputs.in_directory(batch, at)]
    for each in (*inputs.shared(batch), *found):
        if isinstance(each, Path) and os.path.isfile(each):
            yield slashed(each).removeprefix(joinpath(batch.root, ""))


def _sight(validator: Validator, batch: Batch) -> tuple[Health, str]:
    """Whether it objects to a bad example in place of one of the project's own files."""
    if validator.adapter.in_process and not validator.bad:
        return "ok", "it runs in process, and reads each file itself"
    if not validator.bad:
        return "untested", f"it has no bad example. Set validators.{validator.name}.bad"
    by_status = validator.settings.output == "exit-code"
    why = "it passes a bad example in place of each of its files"
    try:
        with Sandboxes() as sandboxes:
            canaries = Canaries(validator, sandboxes)
            places = canaries.sample(batch)
            places = places if places.files else canaries.controls(batch)[0]
            with canaries.in_a_sandbox(places):
                for planted, verdict in canaries.answers(places):
                    failed = isinstance(verdict, Finding) or (
                        by_status and isinstance(verdict, NoVerdict)
                    )
                    if failed or diagnostics_of(verdict):
                        return "ok", f"it catches a bad example at {tidy(next(iter(planted)))}"
                    if isinstance(verdict, Skipped) and verdict.unavailable:
                        return "missing", verdict.reason
                    why = verdict.reason if isinstance(verdict, Skipped | NoVerdict) else why
    except (ToolFault, OSError) as fault:
        why = tidy(str(fault))
    return "blind", why
