"""Gives yesqa only the files that have a noqa comment, since it starts flake8 for each."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.model import Clean, Verdict

_COMMENT = re.compile(r"(?i)#.*noqa")


class Yesqa(Recipe):
    name = "yesqa"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        commented = batch.only(file for file in batch.files if _COMMENT.search(batch.text(file)))
        return {**dict.fromkeys(batch.files, Clean()), **super().check(commented)}
