"""The sweep without xdist: all the pairs, and then pytest's own loop over the tests."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Generator, Iterator, Sized

import pytest

from pytest_defence.plugin.collection import Collection, collector_paused, take_pairs
from pytest_defence.plugin.reporter import Reporter

_MANY_PAIRS = 200


class Serial:
    def __init__(self, reporter: Reporter, collection: Collection) -> None:
        self._reporter = reporter
        self._collection = collection

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.config.option.collectonly:
            return (yield)
        reporter, run = self._reporter, self._reporter.run
        everything = session.items
        pairs = take_pairs(session)
        reporter.expect(pairs)
        try:
            settle = reporter.workspace.settler(run.plan, eager=reporter.stops_early)
            raw = reporter.workspace.execute(run.plan)
            results = (r for each in raw for r in settle(each))
            with collector_paused(), _compact(session.config, pairs), contextlib.closing(raw):
                for result in results:
                    reporter.report(result)
            self._collection.hold_tests = reporter.holds_tests
            return (yield)
        finally:
            session.items = everything
            if session.config.option.defence_only and len(pairs) > _MANY_PAIRS:
                gc.freeze()  # The process is about to end, and pytest would sweep it all first.
            reporter.close_gate()


@contextlib.contextmanager
def _compact(config: pytest.Config, pairs: Sized) -> Iterator[None]:
    """Show a large sweep as dots, as xdist does, and not as a line for each of its files."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or len(pairs) <= _MANY_PAIRS or not terminal.showfspath:
        yield
        return
    terminal.showfspath = False
    try:
        yield
    finally:
        terminal.showfspath = True
