"""cython-lint, which starts the pycodestyle that was installed with it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.command import is_crash
from pytest_defence.errors import ToolFault
from pytest_defence.model import SILENT, Diagnostic, Finding, NoVerdict, Verdict
from pytest_defence.system.paths import realpath

_FOUND = re.compile(r"(?m)^(/.+?):(\d+):(\d+): (?:([EW]\d{3}) )?(.*)")
_UNPARSED = re.compile(r"(?m)^Skipping file (.+?), as (it cannot be parsed.*)")


class CythonLint(Adapter):
    name = "cython-lint"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        # It takes one config for a whole run, from above the files' common parent.
        parts = map(batch.only, batch.by_nearest(self.config_files).values())
        return {file: verdict for part in parts for file, verdict in _check(part).items()}


def _check(batch: Batch) -> dict[str, Verdict]:
    beside = os.path.dirname(realpath(batch.which()))
    path = os.pathsep.join([beside, batch.getenv("PATH") or os.defpath])
    # --ignore takes any number of words, so the options follow the files.
    done = batch.run(*batch.args, *batch.settings.args, env={"PATH": path})
    said = [
        # Its own rules count columns from 0 or from 1, so only pycodestyle's are kept.
        Diagnostic(
            msg, int(line), int(col) if code else None, code or "cython-lint", file=batch.locate(at)
        )
        for at, line, col, code, msg in _FOUND.findall(done.stdout)
    ]
    if is_crash(done) or (done.code and not said):
        raise ToolFault(f"cython-lint {done.describe()}")
    unread = {batch.locate(at): why for at, why in _UNPARSED.findall(done.stdout)}
    unread |= {file: "it is not UTF-8" for file in batch.files if not _is_utf8(batch.read(file))}
    verdicts = batch.judge(said, examined=(), otherwise=SILENT)
    return verdicts | {
        file: NoVerdict(f"cython-lint could not check the file: {why}")
        for file, why in unread.items()
        if not isinstance(verdicts.get(file), Finding)
    }


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
