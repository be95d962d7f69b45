"""Ends a session: writes the report files, the list of last failures and the summary."""

from __future__ import annotations

import os
import shlex
from collections.abc import Generator, Sequence

import pytest

from pytest_defence import pytest_internals as internals
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.engine.run import Run
from pytest_defence.errors import UsageError
from pytest_defence.items import GATE
from pytest_defence.plugin.arguments import TestArguments
from pytest_defence.plugin.collection import HELD, Pairs
from pytest_defence.reports import Destination, summary, text
from pytest_defence.system.paths import relpath
from pytest_defence.text import plural

_IDS_IN_A_RERUN = 10


class Summary:
    def __init__(
        self, run: Run, pairs: Pairs, tests: TestArguments, destinations: Sequence[Destination]
    ) -> None:
        self._tests = tests
        self.run = run
        self._pairs = pairs
        self._config = pairs.gate.config
        self._destinations = destinations
        self._failed_before = internals.last_failed(self._config)
        self._started = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        self._started = not self._config.option.collectonly
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        nothing_to_check = self._tests.paths == [] and not self._pairs.collected
        if nothing_to_check and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        yield
        if not self._started:
            return
        items, unchecked = self._pairs.selected, {result.pair for result in self.run.unexcused}
        internals.rewrite_junit(self._config, items, GATE)
        still_failed = [nodeid for nodeid in self._held() if nodeid in self._failed_before]
        failed = [*still_failed, *(item.nodeid for item in items if item.pair in unchecked)]
        internals.correct_last_failed(self._config, failed, remove=GATE)
        if unchecked and session.exitstatus == pytest.ExitCode.OK:  # Someone skipped the gate.
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        try:
            for destination in self._destinations:
                destination.write(self.run)
        except UsageError as error:
            self.run.warn(str(error))
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._started:
            return
        paint = text.coloured if terminalreporter.hasmarkup else text.plain
        terminalreporter.write_sep("=", "defence")
        if self.run.failed or self._config.get_verbosity() > 0:
            lines = [*text.warnings(self.run, paint), *summary.summary(self.run, paint)]
        else:
            warnings = text.warnings(summary.without_information(self.run), paint)
            lines = [*warnings, *summary.brief(self.run, paint, "pytest -v")]
        if self._config.option.tbstyle in ("no", "line") or not self._pairs.gate.raised:
            lines[:0] = summary.not_checked(self.run, paint)  # The gate's text was not shown.
        lines.append(summary.closing_line(self.run, paint))
        if held := self._held():
            tests = plural(len(held), "test")
            lines.append(f"{tests} skipped after a finding; --defence-keep-going runs tests anyway")
        if self.run.failed:
            lines.append(text.inert(f"rerun: {self._rerun_command()}"))
        for line in lines:
            terminalreporter.write_line(line)

    def _held(self) -> list[str]:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        skipped = terminal.stats.get("skipped", ()) if terminal else ()
        return [report.nodeid for report in skipped if HELD in str(report.longrepr)]

    def _rerun_command(self) -> str:
        option = self._config.option
        words = ["pytest", "--defence-only"]
        if option.defence_staged:
            words.append("--defence-staged")
        words += [f"--defence-require={names}" for names in option.defence_require or ()]
        words += [f"--defence-skip={names}" for names in option.defence_skip or ()]
        results = (*self.run.having("finding"), *self.run.unexcused)
        failed = {result.pair for result in results}
        red = [pair for pair in self.run.plan.pairs if pair in failed]
        # Only a full sweep can judge the record.
        if any(os.path.basename(path) == RECORD_FILE and name == "record" for path, name in red):
            return shlex.join([*words, self.run.shown(".")])
        if len(red) > _IDS_IN_A_RERUN and hasattr(self._config, "cache"):
            words += [f"--defence-select={names}" for names in option.defence_select or ()]
            if option.defence_affected:
                words.append("--defence-affected")
            # `--lf` passes over failures that lie outside the paths that it is given.
            root = self.run.plan.tree.root
            targets = self.run.plan.request.targets or ()
            words += [self._argument(relpath(path, root), validator) for path, validator in targets]
            return shlex.join([*words, "--lf"])
        return shlex.join([*words, *(self._argument(*pair) for pair in red[:_IDS_IN_A_RERUN])])

    def _argument(self, path: str, validator: str | None) -> str:
        return text.argument(self.run.shown(path), validator)
