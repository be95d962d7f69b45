"""The clauses about a tool that misbehaves."""

from __future__ import annotations

import pytest

from pytest_defence.adapters.command import CommandAdapter
from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.fakes import Behaviour, FakeTool
from pytest_defence.contracts.runner import AdapterRunner
from pytest_defence.contracts.trials import (
    refuse,
)

_HANG_SECONDS = 0.3
with_a_tool = when(lambda contract, validator: contract.tool or validator.adapter.tool)


class FaultClauses(Clauses):
    """Checks that a fake tool, which examines nothing, is never believed."""

    @with_a_tool
    def test_absent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "Report a skip that says how to install it."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "absent", advice)

    @with_a_tool
    def test_silent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "A pass needs proof that it read the file."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "silent", advice)

    @with_a_tool
    def test_noisy_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "Output that cannot be read is no verdict."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "noise", advice)

    @with_a_tool
    def test_crashing_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "Look at the exit code, and let ToolFault by."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "crash", advice)

    @with_a_tool
    def test_hanging_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "A timeout is no verdict; let ToolFault by."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "hang", advice)

    def _assert_fake_is_not_trusted(
        self, run: AdapterRunner, fake: FakeTool, behaviour: Behaviour, advice: str
    ) -> None:
        __tracebackhide__ = True
        adapter = self._validator(run.root).adapter
        if isinstance(adapter, CommandAdapter) and not self.tool:
            self._need_tool(run.root)
            pytest.skip("declare `tool`, the program that the command wraps, to have it faked")
        env = {**self.settings.get("env", {}), **fake(str(self.tool or adapter.tool), behaviour)}
        settings = {**self.settings, "env": env}
        inner_s = self.inner_s
        if behaviour == "hang" and inner_s == Clauses.inner_s:
            inner_s = settings["timeout"] = _HANG_SECONDS
        payload = self._run(run, {self.filename: self.good}, None, inner_s, settings)[self.filename]
        wrong = ["clean", "finding"]
        if behaviour in ("hang", "crash"):
            wrong.append("skipped")
        refuse(payload, wrong, f"a fake tool ({behaviour})", advice)
