"""Correcting pytest's list of last failures, so that ``--lf`` cannot go green unchecked."""

from __future__ import annotations

from collections.abc import Iterable

import pytest

from pytest_defence.items import GATE
from pytest_defence.plugin.collection import HELD

_KEY = "cache/lastfailed"


class LastFailed:
    """pytest forgets whatever is skipped or xfailed, and would remember the gate."""

    def __init__(self, config: pytest.Config) -> None:
        self._cache: pytest.Cache | None = getattr(config, "cache", None)
        self._before = self._cache.get(_KEY, {}) if self._cache else {}
        self._held: list[str] = []
        if self._before:
            config.pluginmanager.register(self, "defence-lastfailed")

    @property
    def is_kept(self) -> bool:
        return self._cache is not None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.skipped and report.nodeid in self._before and HELD in str(report.longrepr):
            self._held.append(report.nodeid)

    def correct(self, unchecked: Iterable[str]) -> None:
        """Call after pytest has written its own list."""
        if self._cache:
            written = self._cache.get(_KEY, {})
            right = {**written, **dict.fromkeys([*unchecked, *self._held], True)}
            right.pop(GATE, None)
            if right != written:
                self._cache.set(_KEY, right)
