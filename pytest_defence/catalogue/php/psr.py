"""Has PHP_CodeSniffer fall back on PSR-12, and finds its fixer and its documentation."""

from __future__ import annotations

import os
import re

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.adapters.steps import Step
from pytest_defence.catalogue.php._common import configured
from pytest_defence.errors import ToolFault
from pytest_defence.system.paths import joinpath
from pytest_defence.system.process import Completed


class Psr(Recipe):
    name = "psr"

    def arguments(self, batch: Batch) -> list[str]:
        args = super().arguments(batch)
        if configured(batch) or option(args, "--standard"):
            return args
        return ["--standard=PSR12", *args]

    def run(self, step: Step, batch: Batch) -> Completed:
        program, *words = step.command.words
        if program != "phpcbf":
            return super().run(step, batch)
        done = super().run(step.with_words([_phpcbf(batch), *words]), batch)
        # Its exit codes changed in 4.0, where 3 is no longer a failure.
        if done.code > 2 and "PHPCBF RESULT SUMMARY" not in done.stdout:
            raise ToolFault(f"phpcbf {done.describe()}")
        return done

    def path_of(self, batch: Batch, printed: str) -> str:
        # phpcs also drops the leading slash of a path that is outside its base path.
        return printed if batch.find(printed) else f"/{printed}"

    def explains(self, code: str, batch: Batch) -> bool:
        return False  # Many sniffs have no page, and only phpcs can say which.

    def explain(self, code: str, batch: Batch) -> str | None:
        parts = re.fullmatch(r"(?P<sniff>(?P<standard>\w+)\.\w+\.\w+)(?:\.\w+)?", code)
        if not parts:
            return None
        options = (f"--standard={parts['standard']}", f"--sniffs={parts['sniff']}")
        done = batch.run(*options, "--generator=Text", ok=None)
        if done.code:
            return None
        return done.stdout.strip() or None


def _phpcbf(batch: Batch) -> str:
    """Return the phpcbf that lies beside phpcs, or else its bare name."""
    directory, name = os.path.split(batch.which())
    sibling = joinpath(directory, name.replace("phpcs", "phpcbf"))
    return sibling if "phpcs" in name and os.path.exists(sibling) else "phpcbf"
