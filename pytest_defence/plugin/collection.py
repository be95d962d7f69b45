"""Putting the pairs through pytest's selection, and holding the tests back after a finding."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Generator, Iterator, Sequence

import pytest

from pytest_defence.items import Names, PairItem, Sweep
from pytest_defence.model import Pair
from pytest_defence.plugin import SWEEP_ITEMS
from pytest_defence.plugin.arguments import TestArguments

HELD = "not run, since a validator has a finding (--defence-keep-going runs it anyway)"
_KEYWORD = "defence_sweep_item"


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Thousands of items and reports live to the end, so looking for garbage in them is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Collection:
    def __init__(self, pairs: Sequence[Pair], names: Names, tests: TestArguments) -> None:
        self._pairs = pairs
        self._names = names
        self._tests = tests
        self.hold_tests = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        if self._tests.paths is not None:
            session.config.args = list(self._tests.paths)
        with collector_paused() if self._tests.paths == [] else contextlib.nullcontext():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, config: pytest.Config
    ) -> Generator[None, None, None]:
        sweep = Sweep.from_parent(
            session, name="defence", nodeid="defence", pairs=self._pairs, names=self._names
        )
        with collector_paused():
            ours: list[pytest.Item] = [item for file in sweep.collect() for item in file.collect()]
        report = pytest.CollectReport(f"{sweep.nodeid}::sweep", "passed", None, list(ours))
        config.hook.pytest_collectreport(report=report)
        config.stash[SWEEP_ITEMS] = ours
        with self._exempt(sweep, config):
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Validators first, whatever order other plugins have chosen."""
        session.items.sort(key=lambda item: not isinstance(item, PairItem))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if self.hold_tests:
            pytest.skip(HELD)

    @contextlib.contextmanager
    def _exempt(self, sweep: Sweep, config: pytest.Config) -> Iterator[None]:
        """Widen each ``-k`` and ``-m`` that came from ``addopts`` to take in the whole sweep."""
        ours = {"keyword": _KEYWORD, "markexpr": "defence"}
        originals = {name: getattr(config.option, name) for name in self._tests.own_filters}
        for name, expression in originals.items():
            if expression.strip():
                setattr(config.option, name, f"({expression}) or {ours[name]}")
        if originals.get("keyword"):
            sweep.extra_keyword_matches.add(_KEYWORD)
        try:
            yield
        finally:
            vars(config.option).update(originals)


def take_pairs(session: pytest.Session) -> list[Pair]:
    """The selected pairs. Their items leave ``session.items``, which then holds only tests."""
    pairs = [item.pair for item in session.items if isinstance(item, PairItem)]
    session.items = [item for item in session.items if not isinstance(item, PairItem)]
    return list(dict.fromkeys(pairs))
