"""The clauses about a tool that checks a whole program, and not one file at a time."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest import mock

from pytest_defence.adapters.base import Batch
from pytest_defence.contracts import variants
from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import AdapterRunner, Files
from pytest_defence.contracts.shape import assert_finding
from pytest_defence.contracts.stage import Stage
from pytest_defence.contracts.trials import numbered, refuse, status
from pytest_defence.model import Clean, Verdict
from pytest_defence.system.process import Completed

_PANIC = 101
"""An exit code that no checker uses for a finished run."""
with_a_program = when(lambda _, validator: validator.program_scoped)


class ProgramClauses(Clauses):
    """Checks where a program's tool runs, and what becomes of its findings over several runs."""

    @with_a_program
    def test_nested_project_gets_its_own_verdicts(self, run_adapter: AdapterRunner) -> None:
        self._need_tool(run_adapter.root)
        texts = {"one": self.good, "two": self.bad}
        files = numbered({f"{top}/{self.filename}": text for top, text in texts.items()})
        usual = self.support_for([self.filename])
        support = {f"{top}/{name}": text for top in texts for name, text in usual.items()}
        run, payloads = run_adapter.without_canaries(), {}
        keys = {"inner_s": self.inner_s, **self.settings, "support": {**support, **files}}
        if self._markers(run_adapter):
            payloads = run(self.adapter, files, **keys)
        else:
            for top, name in zip(texts, files, strict=True):
                cwd = f"{top}/{self.settings.get('cwd', '.')}"
                payloads |= run(self.adapter, {name: files[name]}, **{**keys, "cwd": cwd})
        good, bad = (payloads[name] for name in files)
        advice = "Run the tool in batch.cwd, and pass each path that it prints to batch.locate."
        refuse(bad, ["clean", "skipped", "no_verdict"], "bad in a nested project", advice)
        refuse(good, ["finding", "skipped", "no_verdict"], "good in a nested project", advice)
        assert_finding(bad, self.line, self.code)

    @with_a_program
    def test_each_run_judges_the_files_as_they_are(self, run_adapter: AdapterRunner) -> None:
        first, second = self.filename, self.name_for("f0")
        files = numbered({first: self.bad, second: self.good})
        edit = {second: numbered({first: None, second: self.bad})[second]}
        _, after = self._before_and_after(run_adapter, files, edit)
        for name, history in ((first, "was bad in the last run too"), (second, "has become bad")):
            if isinstance(after[name], Clean):
                raise AssertionError(
                    f"{name} is clean, though it {history}. Keep nothing between runs, and turn "
                    "off any cache of the tool's that does not repeat its findings."
                )

    @when(lambda contract, _: contract.breaks_good)
    def test_change_in_a_sibling_is_seen(self, run_adapter: AdapterRunner) -> None:
        files, change = numbered({self.filename: self.good}), self.breaks_good or {}
        before, after = self._before_and_after(run_adapter, files, change)
        if not isinstance(before[self.filename], Clean):
            raise AssertionError(f"Before the change, good got {before[self.filename]!r:.1000}")
        if isinstance(after[self.filename], Clean):
            raise AssertionError(
                f"{self.filename} is still clean after a change to {', '.join(change)}. Set scope "
                'to "program", and give batch.consulted all that the tool read or looked for.'
            )

    @when(lambda contract, _: contract.breaks_good)
    def test_sibling_that_appears_is_seen(self, run_adapter: AdapterRunner) -> None:
        files, usual = numbered({self.filename: self.good}), self.support_for([self.filename])
        siblings = {name: usual[name] for name in self.breaks_good or () if name in usual}
        if not siblings:
            return
        _, after = self._before_and_after(run_adapter, files, siblings, lacking=siblings)
        if not isinstance(after[self.filename], Clean):
            raise AssertionError(
                f"{self.filename} is not clean, though {', '.join(siblings)} is there now. Give "
                "batch.consulted the paths that the tool looked for in vain, too."
            )

    @with_a_program
    def test_tool_that_fails_after_its_report_is_never_clean(
        self, run_adapter: AdapterRunner
    ) -> None:
        start, started = Batch._start, []

        def failing_at_the_end(*args: Any) -> Completed:
            started.append(args)
            return start(*args)._replace(code=_PANIC)

        run = run_adapter.without_canaries()
        with mock.patch.object(Batch, "_start", failing_at_the_end):
            payload = self.check(run, {self.filename: self.good})[self.filename]
        if started:  # A server has no exit code.
            advice = "It may have stopped halfway, so give batch.run the codes that are ok."
            refuse(payload, ["clean"], f"a tool that exits {_PANIC}", advice)

    @when(lambda contract, validator: contract.bad_marker or validator.adapter.markers)
    def test_finding_about_the_marker_is_kept(self, run_adapter: AdapterRunner) -> None:
        trials, markers = self._trials(run_adapter), self._markers(run_adapter)
        spoiled = self.bad_marker or dict.fromkeys(markers, variants.UNPARSABLE)
        if not spoiled:
            return
        matched = {name: spoiled[name] for name in trials.validator.match.filter(spoiled)}
        trial = trials.check({self.filename: self.good, **matched}, spoiled, canaries=False)
        if {"finding", "no_verdict"} & set(map(status, trial.payloads.values())):
            return
        # A marker's content may mean nothing, so stray brackets count only if the tool objects.
        usual = trials.alone(trials.good)
        if self.bad_marker or any(trial.mentions(name) > usual.mentions(name) for name in spoiled):
            raise AssertionError(
                f"The tool objects to {', '.join(spoiled)}, but nothing fails. Add that file to "
                "match and give its findings to batch.judge, or raise ToolFault."
            )

    def _markers(self, run: AdapterRunner) -> list[str]:
        """List the files of the support that mark the top of a program."""
        markers = self._validator(run.root).adapter.markers
        return [name for name in self.support_for([self.filename]) if name in markers]

    def _before_and_after(
        self, run: AdapterRunner, files: Files, change: Files, lacking: Iterable[str] = ()
    ) -> tuple[dict[str, Verdict], dict[str, Verdict]]:
        """Check one project twice with the cache on, and make a change in between."""
        __tracebackhide__ = True
        self._need_tool(run.root)
        top = Path(tempfile.mkdtemp(dir=run.directory)).resolve()
        settings = {"timeout": self.inner_s, **self.settings}
        with Stage(top / "project", top / "cache", self.adapter, settings) as stage:
            stage.write({**self.support_for(list(files)), **files, **dict.fromkeys(lacking)})
            before = stage.check(list(files))
            stage.write(change)
            return before, stage.check(list(files))
