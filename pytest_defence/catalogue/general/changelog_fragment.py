"""Changelog fragments, judged by the project's own release script so that the two cannot drift."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import unconfigured
from pytest_defence.adapters.parser import verdict_of
from pytest_defence.model import Diagnostic, Verdict

_DEFAULT_SCRIPT = ".github/scripts/assemble_changelog.py"
_DRIVER = Path(__file__).with_name("_changelog_driver.py")


class ChangelogFragment(Adapter):
    name = "changelog-fragment"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        wanted = batch.getenv("SUPERTOOL_CHANGELOG_ASSEMBLER") or _DEFAULT_SCRIPT
        by_script: dict[Path | None, list[str]] = {}
        for file in batch.files:
            above = (batch.root / parent / wanted for parent in Path(file).parents)
            by_script.setdefault(next(filter(Path.is_file, above), None), []).append(file)
        verdicts: dict[str, Verdict] = {}
        for script, files in by_script.items():
            if script is None:
                reason = f"there is no {wanted} above it"
                verdicts |= unconfigured(batch.only(files), reason, [wanted])
                continue
            command = ("-B", str(_DRIVER), str(script), *map(batch.path, files))
            replies = batch.json(batch.run(*command, tool=sys.executable, ok=(0,)))
            verdicts |= {
                file: _verdict(file, messages)
                for file, messages in zip(files, replies, strict=True)
            }
        return verdicts


def _verdict(file: str, messages: Sequence[str]) -> Verdict:
    """Return a fragment's verdict. A message that starts with ``NAME:LINE:`` gets that line."""
    located = re.compile(rf"(?s)(?:\S*/)?{re.escape(os.path.basename(file))}:([1-9]\d*): *(.+)")
    diagnostics = []
    for message in messages:
        match = located.match(message)
        diagnostics.append(Diagnostic(match[2], int(match[1])) if match else Diagnostic(message))
    return verdict_of(diagnostics)
