"""Reports, the gate and the closing summary, in the process that prints them."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from pytest_defence import items
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.engine.request import Target
from pytest_defence.engine.run import Run
from pytest_defence.errors import UsageError
from pytest_defence.items import GATE, Failure, Names, Outcome
from pytest_defence.model import NoVerdict, Pair, Result
from pytest_defence.plugin.junit import JUnitNames
from pytest_defence.plugin.lastfailed import LastFailed
from pytest_defence.reports import Destination, text
from pytest_defence.text import plural
from pytest_defence.workspace import Workspace

_EXPLAINED_IN_FULL = 3  # With -rx pytest prints each reason. Past these, a shared one is brief.
_IDS_IN_A_RERUN = 10


class Reporter:
    def __init__(
        self,
        session: pytest.Session,
        workspace: Workspace,
        run: Run,
        names: Names,
        destinations: Sequence[Destination],
        targets: Sequence[Target],
    ) -> None:
        self.session = session
        self.run = run
        self.workspace = workspace
        self.whole = run.plan
        self._config = session.config
        self._names = names
        self._destinations = destinations
        self._targets = targets
        self._causes: Counter[tuple[str, str]] = Counter()
        self._junit = JUnitNames(self._config)
        self._lastfailed = LastFailed(self._config)
        self._started = False

    @property
    def stops_early(self) -> bool:
        return bool(self._config.option.maxfail)

    @property
    def holds_tests(self) -> bool:
        return bool(self.run.having("finding")) and not self._config.option.defence_keep_going

    def expect(self, pairs: Sequence[Pair]) -> None:
        self._started = True
        self.run.plan = self.whole.only(pairs)

    def report(self, result: Result, **extra: Any) -> None:
        """Report one pair. Raises as pytest's own loop does when the session must stop."""
        self.run.results.append(result)
        pair, verdict = result.pair, result.verdict
        outcome = items.outcome_of(result, self.run)
        if isinstance(verdict, NoVerdict) and not result.excused:
            self._causes[pair.validator, verdict.reason] += 1
            if self._causes[pair.validator, verdict.reason] > _EXPLAINED_IN_FULL:
                outcome = items.not_checked(f"{pair.validator} gave no verdict; see {GATE}")
        location = self._names.location(pair)
        self._send(self._names.nodeid(pair), location, outcome, result.seconds, **extra)
        if self.session.shouldfail:
            raise self.session.Failed(self.session.shouldfail)
        if self.session.shouldstop:
            raise self.session.Interrupted(self.session.shouldstop)

    def close_gate(self) -> None:
        """pytest exits 0 on an xfail, so a missing verdict needs one failure of its own."""
        unchecked = self.run.unexcused
        if not unchecked:
            return
        validators = ", ".join(sorted({result.pair.validator for result in unchecked}))
        message = f"{plural(len(unchecked), 'pair')} NOT CHECKED: no verdict from {validators}"
        failure = Failure("defence", message, [message, "", *text.not_checked(self.run)])
        self.session.testscollected += 1
        self._send(GATE, ("defence", None, GATE), Outcome("failed", failure))

    def _send(self, nodeid: str, location: items.Location, *args: Any, **extra: Any) -> None:
        properties = self._junit.properties(nodeid)
        items.send(self._config, nodeid, location, *args, user_properties=properties, **extra)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        nothing_to_check = self._config.option.defence_only and not self.whole.pairs
        if nothing_to_check and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        yield
        if not self._started:
            return
        self._junit.rewrite()
        self._lastfailed.correct(self._names.nodeid(r.pair) for r in self.run.unexcused)
        try:
            for destination in self._destinations:
                destination.write(self.run)
        except UsageError as error:
            self.run.plan = self.run.plan._replace(warnings=(*self.run.plan.warnings, str(error)))
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._started:
            return
        paint = text.coloured if terminalreporter.hasmarkup else text.plain
        terminalreporter.section("defence")
        lines = list(text.summary(self.run, paint))
        if self._config.option.tbstyle in ("no", "line"):  # The gate's text was not shown.
            lines[:0] = text.not_checked(self.run, paint)
        if self.run.failed:
            lines.append(f"rerun: {self._rerun_command()}")
        for line in lines:
            terminalreporter.write_line(line)

    def _rerun_command(self) -> str:
        option = self._config.option
        words = ["pytest", "--defence-only"]
        words += [f"--defence-require={names}" for names in option.defence_require or ()]
        results = (*self.run.having("finding"), *self.run.unexcused)
        failed = {result.pair for result in results}
        red = [pair for pair in self.run.plan.pairs if pair in failed]
        if Pair(RECORD_FILE, "record") in failed:  # Only a full sweep can judge it.
            return shlex.join([*words, self.run.shown(".")])
        if len(red) > _IDS_IN_A_RERUN and self._lastfailed.is_kept:
            words += [f"--defence-select={names}" for names in option.defence_select or ()]
            # `--lf` passes over failures that lie outside the paths that it is given.
            root = self.run.plan.tree.root
            words += [self._argument(os.path.relpath(path, root), v) for path, v in self._targets]
            return shlex.join([*words, "--lf"])
        return shlex.join([*words, *(self._argument(*pair) for pair in red[:_IDS_IN_A_RERUN])])

    def _argument(self, path: str, validator: str | None) -> str:
        name = self.run.shown(path)
        return ("./" if name[0] in "-@" else "") + name + (f"::{validator}" if validator else "")
