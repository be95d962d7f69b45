"""Runs zizmor's recipe on the files that it collects from a repository."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.recipe import Recipe

_NESTED = re.compile(r"^\./.+/\.github/(?:workflows/|dependabot\.)")


class Zizmor(Recipe):
    name = "zizmor"

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        nested = (file for file in batch.files if _NESTED.search(batch.arg(file)))
        reason = "zizmor takes workflows and Dependabot's config only at the top of a repository"
        return dict.fromkeys(nested, reason) if walks(batch) else {}
