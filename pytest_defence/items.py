"""The collector and the items, and what each verdict becomes in pytest."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pytest

from pytest_defence.engine.run import Run
from pytest_defence.model import Clean, Finding, Pair, Result, Skipped
from pytest_defence.reports.text import describe
from pytest_defence.text import flatten

GATE = "defence::gate"
Location = tuple[str, None, str]


class Names:
    """A pair's names in pytest, whose root directory need not be the project's."""

    def __init__(self, root: Path, config: pytest.Config) -> None:
        self.root = root
        self._rootdir = os.path.realpath(config.rootpath)
        self._same_root = str(root) == self._rootdir

    def file(self, path: str) -> str:
        return flatten(
            path if self._same_root else os.path.relpath(self.root / path, self._rootdir)
        )

    def nodeid(self, pair: Pair) -> str:
        return f"{self.file(pair.path)}::{pair.validator}"

    def location(self, pair: Pair) -> Location:
        file = self.file(pair.path)
        return file, None, f"[{pair.validator}] {file}"


class Sweep(pytest.Collector):
    """The parent of every file in the sweep. Its marker reaches all the items."""

    def __init__(self, *, pairs: Sequence[Pair], names: Names, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._pairs = pairs
        self._names = names
        self.add_marker("defence")

    def collect(self) -> Iterator[CheckedFile]:
        by_age = self.config.getoption("newfirst", False)
        for file, pairs in groupby(self._pairs, key=lambda pair: pair.path):
            name, path = self._names.file(file), self._names.root / file
            if by_age and not os.path.exists(path):  # `--nf` would crash on a dangling link.
                path = self._names.root
            yield CheckedFile.from_parent(
                self, name=name, nodeid=name, path=path, pairs=list(pairs)
            )


class CheckedFile(pytest.Collector):
    """A file, which collecting neither opens nor imports."""

    def __init__(self, *, pairs: Sequence[Pair], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._pairs = pairs

    def collect(self) -> Iterator[PairItem]:
        for pair in self._pairs:
            nodeid = f"{self.name}::{pair.validator}"
            yield PairItem.from_parent(self, name=pair.validator, nodeid=nodeid, pair=pair)


class PairItem(pytest.Item):
    """A (file, validator) pair, there to be listed and selected like any test.

    The selected pairs are checked together, and their reports are sent as verdicts arrive.
    """

    def __init__(self, *, pair: Pair, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pair = pair

    def runtest(self) -> None:
        pytest.fail("NOT CHECKED: another plugin ran this item outside the sweep", pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"[{self.name}] {flatten(self.pair.path)}"


class _Crash(NamedTuple):
    path: str
    lineno: int
    message: str

    def __str__(self) -> str:
        return self.message


class Failure:
    """A failure's text. pytest shows ``message`` in its short summary and the lines in full."""

    def __init__(self, path: str, message: str, lines: Sequence[str]) -> None:
        self.reprcrash = _Crash(path, 1, message)
        self._lines = lines

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def toterminal(self, writer: Any) -> None:
        for line in self._lines:
            writer.line(line, bold=not line.startswith(" "))


class Outcome(NamedTuple):
    """The fields of a call report that state a verdict."""

    outcome: Literal["passed", "failed", "skipped"]
    longrepr: Any = None
    wasxfail: str | None = None


PASSED = Outcome("passed")


def outcome_of(result: Result, run: Run) -> Outcome:
    verdict = result.verdict
    if isinstance(verdict, Clean):
        return PASSED
    if isinstance(verdict, Finding):
        lines = describe(result, run.shown)
        return Outcome("failed", Failure(run.shown(result.pair.path), lines[0], lines))
    if isinstance(verdict, Skipped):
        # pytest folds skips by place, so the place is the one that all its files share.
        place = run.plan.tree.root
        return Outcome("skipped", (str(place), 1, f"{result.pair.validator}: {verdict.reason}"))
    return not_checked(verdict.reason + (" (the record expects this)" if result.excused else ""))


def not_checked(reason: str) -> Outcome:
    message = f"NOT CHECKED: {reason}"
    return Outcome("skipped", message, message)


def send(
    config: pytest.Config,
    nodeid: str,
    location: Location,
    outcome: Outcome,
    seconds: float = 0.0,
    **extra: Any,
) -> None:
    """Send the three reports of one item, which is all that other plugins see of any test."""
    hook = config.hook
    keywords: dict[str, Literal[1]] = {"defence": 1, nodeid.rpartition("::")[2]: 1}
    now = time.time()

    def report(when: Literal["setup", "call", "teardown"], of: Outcome, took: float) -> None:
        sent = pytest.TestReport(
            nodeid,
            location,
            keywords,
            of.outcome,
            of.longrepr,
            when,
            (),
            took,
            now - took,
            now,
            **extra,
        )
        if of.wasxfail:
            sent.wasxfail = of.wasxfail
        hook.pytest_runtest_logreport(report=sent)

    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    report("setup", PASSED, 0.0)
    report("call", outcome, seconds)
    report("teardown", PASSED, 0.0)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
