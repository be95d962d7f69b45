"""Tells docformatter's failures from a run in which it excluded all that it was given."""

from __future__ import annotations

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.adapters.steps import Step
from pytest_defence.errors import ToolFault
from pytest_defence.system.process import Completed


class Docformatter(Recipe):
    name = "docformatter"

    def run(self, step: Step, batch: Batch) -> Completed:
        done = super().run(step, batch)
        if done.code != 1:
            return done
        if done.stderr.strip():
            raise ToolFault(f"docformatter {done.describe()}")
        return done._replace(code=0)
