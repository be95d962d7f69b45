"""The adapter behind a ``hook`` validator: one pre-commit hook, run by prek or pre-commit."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.errors import NotInstalled
from pytest_defence.model import Verdict


class Bridge(Adapter):
    match = "*"

    def __init__(self, name: str, hook: str) -> None:
        self.name = name
        self._hook = hook

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        raise NotInstalled(f"the hook {self._hook} is not installed. Run: defence sync")
