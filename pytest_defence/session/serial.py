"""The sweep without xdist: all the pairs, and then pytest's own loop over the tests."""

from __future__ import annotations

import contextlib
from collections.abc import Generator

import pytest

from pytest_defence.session.collection import Collection, collector_paused, take_pairs
from pytest_defence.session.reporter import Reporter


class Serial:
    def __init__(self, reporter: Reporter, collection: Collection) -> None:
        self._reporter = reporter
        self._collection = collection

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.config.option.collectonly:
            return (yield)
        reporter, tally = self._reporter, self._reporter.tally
        everything = session.items
        pairs = take_pairs(session)
        reporter.expect(pairs)
        try:
            results = tally.project.check(tally.plan, pairs, eager=reporter.stops_early)
            with collector_paused(), contextlib.closing(results):
                for result in results:
                    reporter.report(result)
            self._collection.hold_tests = reporter.holds_tests
            return (yield)
        finally:
            session.items = everything
            reporter.close_gate()
