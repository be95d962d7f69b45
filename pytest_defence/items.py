"""Defines the collectors and the items, and what each verdict becomes in pytest."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import pytest

from pytest_defence.engine.run import Run
from pytest_defence.model import Finding, NoVerdict, Pair, Result, Skipped
from pytest_defence.pytest_internals import Failure, HooksAbove, Lean
from pytest_defence.reports import summary, text
from pytest_defence.system.paths import realpath, relpath, slashed
from pytest_defence.text import flatten, plural

GATE = "defence::gate"
EXCUSING_MARKS = ("skip", "skipif", "xfail")


class Verdicts(Protocol):
    """The source of the items' verdicts, which are computed for many at once."""

    run: Run

    def result_of(self, pair: Pair) -> Result: ...

    def insists_on(self, pair: Pair) -> str | None:
        """Return the reason that no mark may excuse this pair, or ``None`` if one may."""

    def explain(self, result: Result, reason: str) -> str:
        """Return the text that reports a missing verdict."""


class Validators(pytest.Collector):
    """The parent of every file in the sweep. Its marker reaches all the items."""

    def __init__(self, *, verdicts: Verdicts, **kwargs: Any) -> None:
        # Editors file the gate under this path, which must not be their root directory's.
        kwargs["path"] = kwargs["parent"].config.rootpath / "defence"
        super().__init__(name="defence", nodeid="defence", **kwargs)
        self.verdicts = verdicts
        self.add_marker("defence")

    def collect(self) -> Iterator[CheckedFile]:
        plan = self.verdicts.run.plan
        root, rootdir = plan.tree.root, realpath(self.config.rootpath)
        by_age = self.config.getoption("newfirst", False)
        for file, pairs in groupby(plan.pairs, key=lambda pair: pair.path):
            path = root / file
            name = flatten(file if slashed(root) == rootdir else relpath(path, rootdir))
            name = text.inert(name)  # pytest starts lines with it.
            if by_age and not os.path.exists(path):  # `--nf` would crash on a dangling link.
                path = root
            yield CheckedFile.from_parent(
                self, name=name, nodeid=name, path=path, pairs=(*pairs,), verdicts=self.verdicts
            )


class CheckedFile(Lean, pytest.Collector):
    """A file, which collecting neither opens nor imports."""

    def __init__(self, *, pairs: Sequence[Pair], verdicts: Verdicts, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._pairs = pairs
        self._verdicts = verdicts
        self.shed()

    def collect(self) -> Iterator[PairItem]:
        for pair in self._pairs:
            # Left to itself pytest makes the same id, in less memory, unless the name misleads it.
            nodeid = f"{self.name}::{pair.validator}" if "::" in self.name else None
            yield PairItem.from_parent(
                self, name=pair.validator, nodeid=nodeid, pair=pair, verdicts=self._verdicts
            )


class DefenceItem(pytest.Item):
    """The base of a pair's item and of the gate."""

    # Hooks that were written for test functions read these without asking.
    cls = instance = None
    module = sys.modules[__name__]
    fixturenames = ()
    funcargs = property(lambda _: {})
    function = obj = property(lambda self: type(self).runtest)
    originalname = property(lambda self: self.name)

    raised: BaseException | None = None
    """The exception by which ``runtest`` stated its verdict, as opposed to a plugin's."""

    def __init__(self, *, verdicts: Verdicts, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.verdicts = verdicts

    @cached_property
    def ihook(self) -> Any:
        return HooksAbove(self)

    def is_excusable(self) -> bool:
        """Tell whether a skip or xfail mark applies to this item."""
        return False

    def iter_markers_with_node(self, name: str | None = None) -> Iterator[tuple[Any, pytest.Mark]]:
        for node, mark in super().iter_markers_with_node(name):
            if mark.name not in EXCUSING_MARKS or self.is_excusable():
                yield node, mark

    def fail_with(self, lines: Sequence[str]) -> None:
        self.raised = AssertionError("\n".join(lines))
        raise self.raised

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if excinfo.value is not self.raised:
            return super().repr_failure(excinfo, style)
        return Failure.at(self, str(excinfo.value))


class PairItem(Lean, DefenceItem):
    """A (file, validator) pair."""

    def __init__(self, *, pair: Pair, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pair = pair
        file = kwargs["parent"].name
        self.location = file, 0, f"[{self.name}] {file}"
        self.shed()

    def runtest(self) -> None:
        __tracebackhide__ = True
        result = self.verdicts.result_of(self.pair)
        verdict = result.verdict
        if isinstance(verdict, Finding):
            self.locate(result)
            run = self.verdicts.run
            validator = run.plan.validator(self.pair)
            self.fail_with(text.describe(result, run.shown, validator=validator))
        elif isinstance(verdict, Skipped):
            self.raised = pytest.skip.Exception(text.inert(f"{self.name}: {verdict.reason}"))
            raise self.raised
        elif isinstance(verdict, NoVerdict):
            reason = self.verdicts.explain(result, verdict.reason)
            self.raised = pytest.xfail.Exception(
                text.inert(f"NOT CHECKED: {reason}"), pytrace=False
            )
            raise self.raised

    def locate(self, result: Result) -> None:
        """Move the item's location to its first error, where editors and CI will point."""
        if not isinstance(result.verdict, Finding):
            return
        placed = [
            (diagnostic.severity, diagnostic.line)
            for diagnostic in result.verdict.diagnostics
            if diagnostic.line and not diagnostic.file
        ]
        _, line = min(placed, key=lambda place: place[0] != "error", default=("error", 1))
        self.location = self.location[0], line - 1, self.location[2]

    def reportinfo(self) -> tuple[Path, int | None, str]:
        return self.path, *self.location[1:]

    def is_excusable(self) -> bool:
        return not self.verdicts.insists_on(self.pair)


class Gate(DefenceItem):
    """The item that fails if a verdict is missing, since pytest exits 0 on an xfail."""

    def __init__(self, *, parent: Validators, **kwargs: Any) -> None:
        kwargs |= {"name": "gate", "nodeid": GATE, "verdicts": parent.verdicts}
        super().__init__(parent=parent, **kwargs)
        self.location = "defence", None, GATE

    def runtest(self) -> None:
        """Every pair that was selected has a verdict."""
        __tracebackhide__ = True
        run = self.verdicts.run
        if unchecked := run.unexcused:
            validators = ", ".join(sorted({result.pair.validator for result in unchecked}))
            count = plural(len(unchecked), "pair")
            heading = f"NOT CHECKED: no verdict from {validators} for {count}"
            self.fail_with([heading, "", *summary.not_checked(run)])

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, GATE
