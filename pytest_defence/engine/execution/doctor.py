"""Whether each validator can work in this project: which program would run, and does it see?"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence.adapters.base import Batch, parse_version
from pytest_defence.adapters.bridge import Bridge
from pytest_defence.adapters.server import ServerAdapter
from pytest_defence.engine import inputs
from pytest_defence.engine.execution.canaries import Canaries
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Finding, NoVerdict, Skipped, diagnostics_of
from pytest_defence.system.paths import joinpath, slashed
from pytest_defence.text import tidy
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.sandbox import Sandboxes

Health = Literal["ok", "untested", "missing", "unsupported", "blind", "idle"]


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


def diagnose(validator: Validator, files: Sequence[str], is_idle: bool) -> Iterator[Diagnosis]:
    """Diagnose each copy of the tool that would run. ``files`` are all that the validator takes."""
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
        elif is_idle:
            health = (
                "idle",
                "it matches no file. Correct its match, include or exclude, or remove it",
            )
        else:
            health = _sight(validator, largest)
        yield Diagnosis(
            validator.name,
            *health,
            files=sum(len(batch.files) for batch in batches),
            program=program,
            version=".".join(map(str, version)) if version else None,
            configs=sorted({config for batch in batches for config in _configs(batch)}),
        )


def _version(batch: Batch) -> tuple[int, ...] | None:
    with contextlib.suppress(ToolFault):
        return batch.version() if batch.adapter.tool else None
    return None


def _configs(batch: Batch) -> Iterator[str]:
    directories = directories_of([joinpath(batch.cwd, ""), *map(batch.path, batch.files)])
    found = [entry for directory in directories for entry in inputs.in_directory(batch, directory)]
    for entry in (*inputs.shared(batch), *found):
        if isinstance(entry, Path) and os.path.isfile(entry):
            yield slashed(entry).removeprefix(joinpath(batch.root, ""))


def _readiness(validator: Validator, batch: Batch) -> tuple[Health, str]:
    """Test whether a tool that has no bad example can at least start."""
    adapter = validator.adapter
    try:
        if isinstance(adapter, Bridge):
            adapter.require_installed(batch)
        elif isinstance(adapter, ServerAdapter):
            adapter.try_starting(batch)
    except NotInstalled as absence:
        return "missing", tidy(str(absence))
    except (ToolFault, OSError) as fault:
        return "blind", tidy(str(fault))
    return "untested", f"it has no bad example. Set validators.{validator.name}.bad"


def _sight(validator: Validator, batch: Batch) -> tuple[Health, str]:
    """Test whether the tool objects to a bad example in place of one of the project's files."""
    if validator.adapter.in_process and not validator.bad:
        return "ok", "it runs in process, and reads each file itself"
    if not validator.bad:
        return _readiness(validator, batch)
    by_status = validator.settings.output == "exit-code"
    reason = "it passes a bad example in place of each of its files"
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
                    if isinstance(verdict, Skipped | NoVerdict):
                        reason = verdict.reason
                if canaries.rules_are_off(places):
                    return "untested", (
                        "the rules that its bad examples break are turned off. "
                        f"Set validators.{validator.name}.bad"
                    )
    except (ToolFault, OSError) as fault:
        reason = tidy(str(fault))
    return "blind", reason
