"""Runs the pairs as items, before the tests, from verdicts that are computed in batches.

The process that prints the results runs every item. Under xdist the workers only compute verdicts,
so a parallel run cannot differ from a serial one.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import pytest

from pytest_defence import pytest_internals as internals
from pytest_defence import reports
from pytest_defence.edits.pending import recovery_notice
from pytest_defence.engine.execution.runners import detectors_of, then_runners
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Run
from pytest_defence.errors import UsageError
from pytest_defence.first_use import plan_with_tools
from pytest_defence.items import EXCUSING_MARKS, GATE, DefenceItem, PairItem
from pytest_defence.model import Clean, Finding, NoVerdict, Pair, Result, Skipped
from pytest_defence.plugin.arguments import TestArguments, for_tests, targets_of
from pytest_defence.plugin.collection import Pairs, Tests, gc_paused
from pytest_defence.plugin.host import end_our_processes, expects_tests
from pytest_defence.plugin.summary import Summary
from pytest_defence.system.paths import relpath
from pytest_defence.text import tidy
from pytest_defence.workspace import Workspace, tree_at

_MANY_PAIRS = 200
_NO_TESTS = "no test ran, so pytest exits 5, as it would alone; --defence-only asks for no tests"
_EXPLAINED_IN_FULL = 3  # With -rx pytest prints each reason. Past these, a shared one is brief.


def start(
    session: pytest.Session, parser: pytest.Parser, *, typed: bool, warning: str | None
) -> Callable[[list[pytest.Item]], object]:
    """Register the plugins that carry out the sweep, and return ``Pairs.restore``."""
    config = session.config
    # Collection puts the tests' directories on the path, where a queue.py would pass for Python's.
    import_module("pytest_defence.engine.execution.execute")
    import_module("pytest_defence.engine.execution.dispatch")
    try:
        if sent := internals.channel_of(config):
            from pytest_defence.plugin.worker import Worker

            worker = Worker(*sent)
            _register(config, worker, worker.tests)
            return lambda items: None  # A worker has no pairs to restore.
        cwd = config.invocation_params.dir
        destinations = reports.destinations(config.option.defence_report or (), cwd)
        options = internals.typed_options(config, parser)
        here = tree_at(cwd, staged=config.option.defence_staged)
        paths = targets_of(options.file_or_dir, here, config)
        workspace = Workspace.load(here, list(paths.values()))
        tests, targets = for_tests(options, paths, workspace, config)
        if config.option.defence_all:
            targets = [Target(workspace.root)]
        request = Request.from_options(vars(config.option), cwd, targets, "defence_")
        offline = config.option.defence_offline or config.option.collectonly
        plan = plan_with_tools(workspace, request, partial(_say, config), offline=offline)
        fixes = None
        if config.option.defence_fix and not config.option.collectonly:
            from pytest_defence.edits.fix import write_fixes

            fixes, workspace, plan = write_fixes(workspace, plan)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    sweep = Sweep(session, workspace, plan, tests._replace(never_held=()) if typed else tests)
    sweep.run.fixes = fixes
    for notice in filter(None, (warning, recovery_notice(cwd), _narrowing(sweep.run, tests))):
        sweep.run.warn(notice)
    summary = Summary(sweep.run, sweep.pairs, tests, destinations)
    _register(config, sweep, sweep.tests, sweep.pairs, summary)
    end_our_processes()  # Test modules run code as they are collected.
    if config.pluginmanager.has_plugin("dsession"):
        from pytest_defence.plugin.controller import Controller

        controller = Controller(session, workspace, plan, sweep.tests, sweep.pairs)
        _register(config, controller)
        sweep.executor, sweep.origin = controller.execute, controller.origin
    return sweep.pairs.restore


def _narrowing(run: Run, tests: TestArguments) -> str | None:
    """Return a notice if paths that were typed for the tests have narrowed the sweep too."""
    request, root = run.plan.request, run.plan.tree.root
    paths = dict.fromkeys(target.path for target in request.targets or ())
    if not (tests.paths and paths) or request.affected or any(map(root.is_relative_to, paths)):
        return None
    names = []
    for path in paths:
        name = run.shown(relpath(path, root))
        names.append(f"{name}/" if path.is_dir() else name)
    swept = f"{names[0]} was" if len(names) == 1 else f"the {len(names)} named paths were"
    return f"only {swept} swept; --defence-all sweeps the whole project"


def _say(config: pytest.Config, line: str) -> None:
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        terminal.write_line(line)


def _register(config: pytest.Config, *plugins: object) -> None:
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"defence-{type(plugin).__name__.lower()}")


class Sweep:
    def __init__(
        self, session: pytest.Session, workspace: Workspace, plan: Plan, tests: TestArguments
    ) -> None:
        self._session = session
        self._config = session.config
        self._workspace = workspace
        self._results: dict[Pair, Result] = {}
        self._set_aside: dict[Pair, str] = {}
        """The pairs that a plugin skipped or expected to fail, each with its reason."""
        self._causes: Counter[tuple[str, str]] = Counter()
        self.run = Run(plan, [], workspace.has_record)
        self.tests = Tests(tests)
        self.pairs = Pairs(session, self, tests.own_filters)
        self.executor: Callable[[Plan], Iterable[Generator[Result, None, None]]]
        """The raw results of a plan: once, or under ``--dist each`` once for each worker."""
        self.executor = lambda plan: [workspace.execute(plan)]
        self.origin: Callable[[Pair], dict[str, Any]] = lambda pair: {}
        """The attributes that name, on a pair's reports, the worker that computed it."""

    def result_of(self, pair: Pair) -> Result:
        if pair not in self._results:  # Some other plugin is running the items, ahead of our loop.
            waiting = {item.pair: None for item in self.pairs.selected or self.pairs.collected}
            plan = self.run.plan.only(p for p in waiting | {pair: None} if p not in self._results)
            self._results |= {result.pair: result for result in self._workspace.run(plan).results}
        return self._results[pair]

    def insists_on(self, pair: Pair) -> str | None:
        if self._workspace.locate(pair.path)[0].config.suppressions != "allow":
            return "suppressions are forbidden"
        if self.run.plan.requires(pair):
            return f"{pair.validator} is required"
        return "this run is a gate" if self.run.plan.request.is_at_gate else None

    def explain(self, result: Result, reason: str) -> str:
        if result.excused:
            return f"{reason} (the record expects this)"
        cause = result.pair.validator, reason
        self._causes[cause] += 1
        brief = self._causes[cause] > _EXPLAINED_IN_FULL
        return f"{result.pair.validator} gave no verdict; see {GATE}" if brief else reason

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if self._config.option.collectonly:
            return (yield)
        everything, items = session.items, self.pairs.selected
        if self.pairs.gate in everything[-1:]:  # `_run_gate` decides whether the gate counts.
            session.testscollected -= 1
        lacks_tests = False
        large = len(items) > _MANY_PAIRS
        self.run.plan = self.run.plan.only(item.pair for item in items)
        try:
            with contextlib.ExitStack() as stack, gc_paused():
                if large:
                    stack.enter_context(internals.without_file_names(self._config))
                hurry = large and not internals.passes_are_watched(self._config)
                self._run_pairs(stack, hurry=hurry)
            end_our_processes()
            if self.run.failed:  # pytest would take a failed pair for an error in collection.
                self._config.option.continue_on_collection_errors = True
            keep_going = self._config.option.defence_keep_going
            self.tests.held = bool(self.run.having("finding")) and not keep_going
            if self.tests.held:
                internals.waive_coverage(self._config)
            session.items = [item for item in everything if not isinstance(item, DefenceItem)]
            outcome = yield
            lacks_tests = self._lacks_tests()
            return outcome
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        finally:
            session.items = everything
            if self._config.option.defence_only and large:
                gc.freeze()  # The process is about to end, and pytest would collect garbage first.
            if items and (self.run.unexcused or not self.run.unreached):
                self._run_gate()
            if lacks_tests:
                session.testscollected = 0  # From this pytest, and each plugin, gets status 5.
                self.run.warn(_NO_TESTS)

    def _lacks_tests(self) -> bool:
        """Tell whether only green pairs have run, where there should have been tests too."""
        session, run = self._session, self.run
        if run.failed or session.testsfailed or session.testscollected != len(run.results):
            return False
        return bool(run.results) and expects_tests(
            self._config, self.tests.arguments, run.plan.tree
        )

    def _run_gate(self) -> None:
        counted = bool(self.run.unexcused or self._config.option.verbose > 0)
        if counted:
            self._session.testscollected += 1
        _register(self._config, _Uncounted())
        internals.tear_down(self._session)
        quietly = contextlib.nullcontext() if counted else internals.without_progress(self._config)
        with internals.without_file_names(self._config), quietly:
            self._run_item(self.pairs.gate, None)

    def _run_pairs(self, stack: contextlib.ExitStack, *, hurry: bool) -> None:
        """Run each item. With ``hurry``, a plain pass is reported without the runtest protocol."""
        session, items = self._session, self.pairs.selected
        collection_errors = session.testsfailed
        by_pair = {item.pair: item for item in items}
        marked = {item for item in items if self._is_marked(item)}
        skipped = [item for item in items if item in marked and item.get_closest_marker("skip")]
        for item in skipped:
            self._results[item.pair] = Result(item.pair, Skipped("it is marked skip"))
        for results in self._rounds(stack):
            for number, result in enumerate(results, 1):
                item, is_last = by_pair[result.pair], number == len(items)
                self._results[item.pair] = result
                if hurry and isinstance(result.verdict, Clean) and not (is_last or item in marked):
                    internals.tag_for_junit(item)
                    internals.report_pass(item, result.seconds, **self.origin(item.pair))
                else:
                    item.locate(result)
                    # With the gate as the next item, only what all pairs share stays set up.
                    self._run_item(item, None if is_last else self.pairs.gate)
                self.run.results.append(self._as_reported(result))
                if session.shouldfail and session.testsfailed > collection_errors:
                    raise session.Failed(session.shouldfail)
                if session.shouldstop:
                    raise session.Interrupted(session.shouldstop)

    def _rounds(self, stack: contextlib.ExitStack) -> Iterator[Iterator[Result]]:
        """Yield the final results of each round as they come. Known ones cost no tool run."""
        known = [self._results[pair] for pair in self.run.plan.pairs if pair in self._results]
        plan = self.run.plan.only(p for p in self.run.plan.pairs if p not in self._results)
        first, keep_going = detectors_of(plan), self._config.option.defence_keep_going
        for raw in self.executor(first):
            stack.callback(raw.close)
            if first is not plan:  # Workers know nothing of the findings, so runners run here.
                raw = then_runners(plan, raw, self._workspace.execute, keep_going=keep_going)
                stack.callback(raw.close)
            settle = self._workspace.settler(plan, eager=bool(self._config.option.maxfail))
            settled = itertools.chain.from_iterable(map(settle, raw))
            yield itertools.chain(known, settled)

    def _is_marked(self, item: PairItem) -> bool:
        """Tell whether a mark may excuse an item. If none may, remove them: editors obey them."""
        nodes = item.listchain()
        if not any(mark.name in EXCUSING_MARKS for node in nodes for mark in node.own_markers):
            return False
        if reason := self.insists_on(item.pair):
            item.own_markers[:] = [
                mark for mark in item.own_markers if mark.name not in EXCUSING_MARKS
            ]
            self.run.warn(f"skip and xfail marks do not apply, since {reason}")
        return not reason

    def _run_item(self, item: pytest.Item, following: pytest.Item | None) -> None:
        internals.tag_for_junit(item)
        self._config.hook.pytest_runtest_protocol(item=item, nextitem=following)

    def _as_reported(self, result: Result) -> Result:
        """Return a result as pytest reported it. A pair that a plugin set aside is unchecked."""
        if (reason := self._set_aside.pop(result.pair, None)) is None:
            return result
        insistence = self.insists_on(result.pair)
        if not insistence:
            return Result(result.pair, Skipped(reason))
        if isinstance(result.verdict, Clean | Skipped) or result.excused:
            return result
        return Result(result.pair, NoVerdict(f"{reason}, but {insistence}"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        """Run an item that no mark could excuse, though a hook has skipped it."""
        try:
            yield
        except (pytest.skip.Exception, pytest.xfail.Exception):
            if not isinstance(item, DefenceItem) or item.is_excusable():
                raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not isinstance(item, PairItem) or item.pair not in self._results:
            return report
        result = self._results[item.pair]
        vars(report).update(self.origin(item.pair))
        if call.when == "call":
            report.duration = result.seconds
        if not (report.skipped and call.excinfo):
            return report
        error = call.excinfo.value
        if error is not item.raised or isinstance(result.verdict, Finding):
            reason = getattr(report, "wasxfail", None) if error is item.raised else str(error)
            how = "marked xfail" if hasattr(report, "wasxfail") else "skipped by pytest"
            self._set_aside[item.pair] = tidy(f"it was {how}: {reason or 'no reason is given'}")
        elif hasattr(report, "wasxfail"):
            report.longrepr = report.wasxfail = str(error)
        else:  # pytest folds skips by place, so the place is the one that all its files share.
            config = self._workspace.locate(item.pair.path)[0].config
            report.longrepr = str(config.source or config.root), 1, str(error)
        return report


class _Uncounted:
    """A gate that passes is not counted, so that the count of passes is one of real checks."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(
        self, report: pytest.TestReport, config: pytest.Config
    ) -> tuple[str, str, str] | None:
        if report.nodeid == GATE and report.when == "call" and report.passed:
            return "", "", "PASSED" if config.option.verbose > 0 else ""
        return None
