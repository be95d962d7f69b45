"""Gives PHPStan the settings in its variables, and reads what its report leaves implicit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, unconfigured
from pytest_defence.adapters.readers import Remark
from pytest_defence.adapters.recipe import Recipe, files_with
from pytest_defence.catalogue.php._common import configured, refusal
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Fix, Verdict
from pytest_defence.system.process import Completed

_NO_CONFIG = "phpstan has no config. Add phpstan.neon, or set PHPSTAN_LEVEL"
# A trait is analysed once for each class that uses it, and its file's name then says which.
_CONTEXT = re.compile(r" \(in context of .*\)$")


class PhpStan(Recipe):
    name = "phpstan"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        given = option(self.arguments(batch), "-c", "--configuration", "-l", "--level")
        if not (given or configured(batch)):
            return unconfigured(batch, _NO_CONFIG, self.markers)
        return super().check(batch)

    def arguments(self, batch: Batch) -> list[str]:
        options = []
        if config := batch.getenv("PHPSTAN_CONFIG"):
            options.append(f"--configuration={batch.root / batch.settings.cwd / config}")
        if level := batch.getenv("PHPSTAN_LEVEL"):
            options.append(f"--level={level}")
        return [*options, *super().arguments(batch)]

    def read(self, batch: Batch, done: Completed) -> Iterator[Remark]:
        if skip := refusal(batch, "PHPSTAN_SKIP_PATTERNS", done.stderr, done.stdout):
            yield Remark("skipped", Diagnostic(skip.reason))
            return
        remarks = list(super().read(batch, done))
        yield from (remark._replace(halts=_is_syntax_error(remark)) for remark in remarks)
        if not any(map(batch.has, files_with(remarks, "opened"))):
            raise ToolFault(f"phpstan showed no sign of analysing a file. It {done.describe()}")

    def path_of(self, batch: Batch, printed: str) -> str:
        return without_context(printed)

    def refine(self, batch: Batch, remark: Remark) -> Diagnostic:
        found = super().refine(batch, remark)
        return with_details(found, remark.look_up("@"), remark.look_up("tip"))


def without_context(printed: str) -> str:
    """Return the path in a name that PHPStan printed."""
    return _CONTEXT.sub("", printed)


def with_details(found: Diagnostic, printed: str, tip: str | None) -> Diagnostic:
    """Add PHPStan's tip to a finding, and the class that follows the name of a trait's file."""
    context = printed.removeprefix(without_context(printed))
    return replace(found, msg=found.msg + context, suggestions=(Fix(tip),) if tip else ())


def _is_syntax_error(remark: Remark) -> bool:
    found = remark.diagnostic
    return found.code == "phpstan.parse" or found.msg.startswith("Syntax error")
