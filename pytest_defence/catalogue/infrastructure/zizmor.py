"""Runs zizmor's recipe on the files that it collects from a repository."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.model import NoVerdict, Skipped, Verdict

_NESTED = re.compile(r"^\./.+/\.github/(?:workflows/|dependabot\.)")


class Zizmor(Recipe):
    name = "zizmor"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        verdicts = dict(super().check(batch))
        for file, verdict in verdicts.items():
            if isinstance(verdict, NoVerdict) and _is_other_yaml(batch, file, verdict):
                verdicts[file] = Skipped("it is not a workflow or an action", ignored=True)
        return verdicts

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        nested = (file for file in batch.files if _NESTED.search(batch.arg(file)))
        reason = "zizmor takes workflows and Dependabot's config only at the top of a repository"
        return dict.fromkeys(nested, reason) if walks(batch) else {}


def _is_other_yaml(batch: Batch, file: str, verdict: NoVerdict) -> bool:
    """Tell a file that zizmor only took for a workflow, such as an issue form, from a bad one."""
    is_elsewhere = "/.github/workflows/" not in f"/{file}"
    return (
        "not a valid workflow" in verdict.reason and is_elsewhere and "jobs" not in batch.text(file)
    )
