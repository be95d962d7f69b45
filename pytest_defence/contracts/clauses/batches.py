"""The clauses about several files in one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import pytest

from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import AdapterRunner
from pytest_defence.contracts.trials import (
    LONG,
    ODD_STEMS,
    Roles,
    Trial,
    refuse,
    same_errors,
)

with_batches = when(lambda _, validator: validator.adapter.batch_size != 1)


class BatchClauses(Clauses):
    """Checks that each file of a batch gets its own verdict."""

    @pytest.mark.parametrize("position", range(3), ids=["first", "middle", "last"])
    def test_bad_is_found_anywhere_in_a_batch(
        self, run_adapter: AdapterRunner, position: int
    ) -> None:
        roles = {self.name_for(f"f{n}"): n == position for n in range(3)}
        advice = "If the tool reads only its first file, set batch_size = 1 or use {file}."
        self._trials(run_adapter).judge(roles, _expect_roles(advice), mostly_bad=position < 2)

    @with_batches
    def test_every_bad_file_of_a_batch_is_found(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        advice = "Keep every finding, and lift any limit on how many the tool prints."
        verify = _expect_roles(advice, excused=["no_verdict"])
        trials.judge(trials.long(True), verify, mostly_bad=True)

    @when(lambda _, validator: (validator.adapter.batch_size or LONG) >= LONG)
    def test_long_batch_is_read_to_its_end(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        advice = "If the tool takes only so many files, set batch_size."
        trials.judge(trials.long(False), _expect_roles(advice), mostly_bad=False)

    @with_batches
    def test_files_with_one_base_name_are_told_apart(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)

        def told_apart(trial: Trial, roles: Roles) -> None:
            (name, is_bad), *_ = roles.items()
            payload = trial.payloads[name]
            # The tool may object to the name itself, but not with the other file's finding.
            fault = trials.fault()
            wrong = []
            if is_bad:
                wrong = ["clean", "skipped"]
            elif fault and same_errors(fault, payload):
                wrong = ["finding"]
            case = f"the {'bad' if is_bad else 'good'} one of two files with one base name"
            refuse(payload, wrong, case, "Find a file by its whole path, with batch.locate.")

        for first_is_bad in (True, False):
            twins = trials.twins(first_is_bad)
            trials.judge(twins, told_apart, mostly_bad=first_is_bad, canaries=False)

    def test_odd_name_works(self, run_adapter: AdapterRunner) -> None:
        advice = "Pass each name as one argument, spelled by batch.arg, and never through a shell."
        trials = self._trials(run_adapter)
        for is_bad in (True, False):
            roles = {self.name_for(stem): is_bad for stem in ODD_STEMS}
            trials.judge(roles, _expect_roles(advice), mostly_bad=is_bad)

    @with_batches
    def test_broken_file_hides_no_other(self, run_adapter: AdapterRunner) -> None:
        payload = self._after_broken(self._trials(run_adapter)).payloads[self.name_for("f1")]
        wrong = ["clean", "skipped"] if self.broken else ["clean"]
        advice = "If the tool stops there, run the rest again (in a recipe, halts = true)."
        refuse(payload, wrong, "a bad file after one that does not parse", advice)

    def test_checked_file_is_not_modified(self, run_adapter: AdapterRunner) -> None:
        def untouched(trial: Trial, _: Roles) -> None:
            if trial.modified:
                advice = "Pass the tool's flag that turns fixing off."
                raise AssertionError(f"{trial.modified[0]} was modified. {advice}")

        roles = {self.name_for("f0"): False, self.name_for("f2"): True}
        self._trials(run_adapter).judge(roles, untouched, mostly_bad=False)


def _expect_roles(advice: str, excused: Sequence[str] = ()) -> Callable[[Trial, Roles], None]:
    """Return a check that each bad file has a finding, and that each good one is clean."""

    def verify(trial: Trial, roles: Roles) -> None:
        __tracebackhide__ = True
        for name, is_bad in roles.items():
            wrong = {"skipped", "no_verdict", "clean" if is_bad else "finding"} - {*excused}
            case = f"the {'bad' if is_bad else 'good'} file {name!r}"
            refuse(trial.payloads[name], list(wrong), case, advice)

    return verify
