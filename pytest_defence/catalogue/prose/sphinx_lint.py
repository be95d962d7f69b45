"""Runs Sphinx Lint's recipe, also on the other files that it finds in a project."""

from __future__ import annotations

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.recipe import Recipe


class SphinxLint(Recipe):
    name = "sphinx-lint"

    def also_checks(self, batch: Batch) -> list[str]:
        return [file for file in batch.files if walks(batch) and file.endswith((".po", ".py"))]
