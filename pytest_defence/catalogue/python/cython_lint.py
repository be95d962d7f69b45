"""Lets cython-lint find its pycodestyle, and notices the files that it passes over in silence."""

from __future__ import annotations

import os
from collections.abc import Iterator

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.readers import Remark
from pytest_defence.adapters.recipe import Recipe, files_with
from pytest_defence.adapters.steps import Step
from pytest_defence.model import Diagnostic
from pytest_defence.system.paths import realpath
from pytest_defence.system.process import Completed


class CythonLint(Recipe):
    name = "cython-lint"

    def run(self, step: Step, batch: Batch) -> Completed:
        beside = os.path.dirname(realpath(batch.which()))
        path = os.pathsep.join([beside, batch.getenv("PATH") or os.defpath])
        return super().run(step._replace(env={**step.env, "PATH": path}), batch)

    def read(self, batch: Batch, done: Completed) -> Iterator[Remark]:
        remarks = list(super().read(batch, done))
        for file in batch.files:
            if not _is_utf8(batch.read(file)):
                remarks.append(Remark("unread", Diagnostic("it is not UTF-8", file=file)))
        # It checks the style of a file that it cannot parse, and those findings stand.
        faulty = files_with(remarks, "finding")
        for remark in remarks:
            if remark.means == "finding" or remark.diagnostic.file not in faulty:
                yield remark


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
