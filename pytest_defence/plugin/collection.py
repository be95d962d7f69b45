"""Puts the pairs through pytest's selection, and holds the tests back after a finding."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Generator, Iterator, Sequence

import pytest

from pytest_defence import pytest_internals as internals
from pytest_defence.items import DefenceItem, Gate, PairItem, Validators, Verdicts
from pytest_defence.plugin.arguments import TestArguments

HELD = "not run, since a validator has a finding (--defence-keep-going runs it anyway)"


@contextlib.contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the garbage collector, since the many items and reports all live to the end."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Tests:
    """The project's own tests, in whichever process collects and runs them."""

    def __init__(self, arguments: TestArguments) -> None:
        self.arguments = arguments
        self.held = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        if self.arguments.paths is not None:
            session.config.args = list(self.arguments.paths)
        with gc_paused() if self.arguments.paths == [] else contextlib.nullcontext():
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self.held and not isinstance(item, DefenceItem) and not self._was_named(item):
            pytest.skip(HELD)

    def _was_named(self, item: pytest.Item) -> bool:
        test_name = item.nodeid.partition("::")[2]
        return any(
            f"{test_name}::".startswith((f"{name}::", f"{name}["))
            and os.path.samefile(path, item.path)
            for path, name in self.arguments.never_held
        )


class Pairs:
    """The sweep's items, in the process that reports them."""

    def __init__(self, session: pytest.Session, verdicts: Verdicts, exempt: Sequence[str]) -> None:
        self._parent = Validators.from_parent(session, verdicts=verdicts)
        self._exempt = exempt
        self._deselected: set[pytest.Item] = set()
        self.collected: list[PairItem] = []
        self.selected: list[PairItem] = []
        self.gate = Gate.from_parent(self._parent)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        with gc_paused():
            self.collected = [item for file in self._parent.collect() for item in file.collect()]
        for item in self.collected:
            config.hook.pytest_itemcollected(item=item)
        if not config.pluginmanager.has_plugin("dsession"):  # xdist prints a count of its own.
            report = pytest.CollectReport("defence::sweep", "passed", None, list(self.collected))
            config.hook.pytest_collectreport(report=report)
        items[:0] = self.collected
        with internals.exempt_from(self._exempt, self._parent), self._sparing_strict(items):
            return (yield)

    @contextlib.contextmanager
    def _sparing_strict(self, items: list[pytest.Item]) -> Iterator[None]:
        """Apply in pytest's stead each ``--deselect`` in ``addopts`` that would drop ``strict``.

        That item is the one that reports the option.
        """
        config, plan = self._parent.config, self._parent.verdicts.run.plan
        prefixes = config.option.deselect or []
        words = {word.removeprefix("--deselect=") for word in config.getini("addopts")}
        configured = tuple(prefix for prefix in prefixes if prefix in words)
        covered = [item for item in items if configured and item.nodeid.startswith(configured)]
        spared = {
            item
            for item in covered
            if isinstance(item, PairItem)
            and item.name == "strict"
            and plan.validator(item.pair).bookkeeping
        }
        if not spared:
            yield
            return
        dropped = set(covered) - spared
        config.hook.pytest_deselected(items=[item for item in items if item in dropped])
        items[:] = [item for item in items if item not in dropped]
        config.option.deselect = [prefix for prefix in prefixes if prefix not in configured]
        try:
            yield
        finally:
            config.option.deselect = prefixes

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected.update(items)

    def restore(self, items: list[pytest.Item]) -> None:
        """Put back the pairs that a hook written for tests has dropped without saying so."""
        accounted = {*map(id, items), *map(id, self._deselected)}
        items[:0] = [item for item in self.collected if id(item) not in accounted]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Put validators first, whatever order plugins chose. Nothing can deselect the gate."""
        self.select(session.items)
        tests = [item for item in session.items if not isinstance(item, DefenceItem)]
        session.items[:] = [*self.selected, *tests]
        if self.selected:
            session.items.append(self.gate)

    def select(self, items: Sequence[pytest.Item]) -> None:
        by_pair = {item.pair: item for item in items if isinstance(item, PairItem)}
        self.selected = list(by_pair.values())
