"""sp-repo-review judges a whole repository. Its findings are put on the ``pyproject.toml``."""

from __future__ import annotations

import os
from collections.abc import Mapping

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.model import Diagnostic, Skipped, Verdict


class SpRepoReview(Adapter):
    name = "sp-repo-review"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {file: self._reviewed(batch.only([file]), file) for file in batch.files}

    def _reviewed(self, batch: Batch, file: str) -> Verdict:
        batch.read(file)
        top = os.path.dirname(batch.path(file))
        done = batch.run(*batch.settings.args, "--format=json", "--show=all", top, ok=(0, 2, 3))
        checks = batch.json(done)["checks"]
        if all(each["result"] is None for each in checks.values()):
            return Skipped("none of the selected checks applies")
        found = [
            Diagnostic(
                f"{each['description']}: {' '.join(each['err_msg'].split())}",
                code=code,
                file=file,
                see_also=each.get("url") or None,
            )
            for code, each in checks.items()
            if each["result"] is False
        ]
        return batch.judge(found, examined=[file])[file]
