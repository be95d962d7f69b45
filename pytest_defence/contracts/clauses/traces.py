"""The clauses that hold an adapter's declarations against what its tool does under strace."""

from __future__ import annotations

import sys

import pytest

from pytest_defence.contracts import tracing
from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import AdapterRunner
from pytest_defence.contracts.trials import numbered, stop_for_lack_of
from pytest_defence.engine.validators import Validator
from pytest_defence.model import NoVerdict
from pytest_defence.system import programs


def _is_traceable(validator: Validator) -> bool:
    return sys.platform == "linux" and not validator.adapter.in_process


class TraceClauses(Clauses):
    """Checks the claims that a tool may be cached, and that it may run in the project."""

    @when(lambda _, validator: _is_traceable(validator) and validator.cacheable)
    def test_cache_key_holds_all_that_is_read(self, run_adapter: AdapterRunner) -> None:
        unkeyed = self._trace(run_adapter).unkeyed
        if unkeyed is None:
            pytest.skip("nothing was cached, since the inputs of this project cannot be listed")
        if unexplained := [glob for glob, reason in self.harmless.items() if not reason.strip()]:
            raise AssertionError(f"harmless gives no reason for {unexplained[0]}.")
        if missing := [name for name in unkeyed if not tracing.is_excused(name, [*self.harmless])]:
            raise AssertionError(
                f"The tool read or looked for {', '.join(missing)}, and the cache does not notice "
                "a change there. Declare each in config_files, landmarks or inputs() (in a recipe, "
                "reads). If one cannot sway a verdict, say why in harmless."
            )

    @when(lambda _, validator: _is_traceable(validator) and validator.writes == "nothing")
    def test_tool_writes_nothing_in_the_project(self, run_adapter: AdapterRunner) -> None:
        if written := self._trace(run_adapter).written:
            raise AssertionError(
                f"The tool wrote {', '.join(written)} in the project. Send that to "
                "batch.cache_dir (in a recipe, {cache}), or declare writes_files."
            )

    def _trace(self, run: AdapterRunner) -> tracing.Trace:
        """Trace a check of two files, beside a neighbour that is not to be checked."""
        __tracebackhide__ = True
        self._need_tool(run.root)
        program = programs.find("strace") or stop_for_lack_of("strace is not installed")
        trials = self._trials(run)
        if trials.validator.program_scoped:  # A build that fails stops reading, and is not cached.
            texts = {self.filename: self.good, self.name_for("f0"): self.good}
        else:  # Configs may be sought from each file's own directory.
            _, nested = trials.twins(False)
            texts = {self.filename: self.bad, nested: self.good}
        files = numbered({**texts, self.name_for("f1"): self.good})
        support = {**self.support_for(list(files)), **files}
        checked = {name: files[name] for name in texts}
        settings = {"timeout": self.inner_s, **self.settings}
        trace = trials.once(
            lambda: tracing.trace(program, run.directory, self.adapter, checked, support, settings),
            "trace",
        )
        if isinstance(verdict := trace.verdicts[self.filename], NoVerdict):
            raise AssertionError(
                f"Under strace and with an empty home there was no verdict: {verdict.reason}. "
                "If the tool is installed in the home, name that place in the settings' env."
            )
        return trace
