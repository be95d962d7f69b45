"""The clauses about an adapter that has ``fix``."""

from __future__ import annotations

from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import AdapterRunner, Fixing
from pytest_defence.contracts.trials import (
    Trials,
    errors,
    numbered,
    refuse,
    same_errors,
    status_and_places,
    with_number,
)
from pytest_defence.model import POSSIBLE_FIX
from pytest_defence.payload import Payload

with_fixes = when(lambda _, validator: validator.adapter.fixes)


class FixClauses(Clauses):
    """Checks the patches that an adapter makes."""

    @when(lambda contract, _: contract.fixed is not None)
    def test_fix_makes_fixed(self, run_adapter: AdapterRunner) -> None:
        got, wanted = self._trials(run_adapter).fixed_bad(), with_number(self.fixed or b"")
        if got != wanted:
            raise AssertionError(f"Expected fix to make {wanted!r} of bad, but got {got!r}.")

    @with_fixes
    def test_patch_fits_its_own_file(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        files, (patches, _) = self._fix_batch(trials)
        for name, patch in patches.items():
            if not patch.fits(files.get(name) or b""):
                raise AssertionError(
                    f"The patch for {name} was made for other content. "
                    "Use Patch.between with that file's bytes, or batch.rewriting."
                )
        for name in (self.filename, self.name_for("f4")):
            together = patches[name].data if name in patches else None
            # Elsewhere the result may differ, by the file's name or number.
            alike = name != self.filename and together and trials.fixed_bad()
            if together != trials.fixed_bad() and not alike:
                raise AssertionError(
                    f"Alone, bad became {trials.fixed_bad()!r}, but in a batch {together!r}. "
                    "Return a patch for each file, under the name of the one that it was made from."
                )

    @with_fixes
    def test_fix_leaves_good_alone(self, run_adapter: AdapterRunner) -> None:
        self._assert_fix_leaves_alone(self._trials(run_adapter), "f1", "the good example")

    @with_fixes
    def test_second_fix_changes_nothing(self, run_adapter: AdapterRunner) -> None:
        self._assert_fix_leaves_alone(self._trials(run_adapter), "f2", "its own result")

    @with_fixes
    def test_fix_only_returns_patches(self, run_adapter: AdapterRunner) -> None:
        _, fixing = self._fix_batch(self._trials(run_adapter))
        if fixing.touched:
            name = fixing.touched[0]
            raise AssertionError(f"fix left {name} changed. Run the tool inside batch.rewriting.")

    @with_fixes
    def test_fix_mends_the_finding(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        before, after = self._before_and_after_fix(trials)
        advice = "Give a finding a fix only if Adapter.fix mends it."
        refuse(after, ["no_verdict", "skipped"], "the fixed file", advice)
        promised = any(_promises_a_fix(error) for error in errors(after))
        in_vain = trials.fixed_bad() is not None and status_and_places(before) == status_and_places(
            after
        )
        if promised or in_vain:
            raise AssertionError(f"The finding is still there after fix. {advice}\n{after!r:.1000}")

    @with_fixes
    def test_mended_finding_says_so(self, run_adapter: AdapterRunner) -> None:
        before, after = self._before_and_after_fix(self._trials(run_adapter))
        gone = [error for error in errors(before) if not same_errors(error, after)]
        promise = "suggestions" if self._trials(run_adapter).validator.adapter.guesses else "fix"
        if gone and not any(promise in error for error in gone):
            raise AssertionError(
                f"fix mends {gone[0]['msg']!r}, but that finding has no fix, so the file would "
                "never be given to it. Set Diagnostic.fix (in a recipe, fixable)."
            )

    def _fix_batch(self, trials: Trials) -> tuple[dict[str, bytes | None], Fixing]:
        """Fix a mixed batch. Its last bad file differs, so that a swapped patch cannot fit."""
        __tracebackhide__ = True
        good, bad = trials.good, trials.bad
        texts = {"f1": good, "f2": trials.fixed_bad() or good, "f4": bad, "f5": bad + b"\n"}
        files = {self.filename: bad} | {self.name_for(n): text for n, text in texts.items()}
        return numbered(files), trials.fix(files)

    def _assert_fix_leaves_alone(self, trials: Trials, stem: str, what: str) -> None:
        __tracebackhide__ = True
        files, (patches, _) = self._fix_batch(trials)
        name = self.name_for(stem)
        if name in patches and patches[name].data != files[name]:
            raise AssertionError(
                f"fix changed {what}, {files[name]!r}, into {patches[name].data!r}. "
                "It must change only what the check objects to, and all of that at once."
            )

    def _before_and_after_fix(self, trials: Trials) -> tuple[Payload, Payload]:
        __tracebackhide__ = True
        before, fixed = trials.alone(trials.bad).only, trials.fixed_bad()
        if fixed is None:
            return before, before
        return before, trials.alone(fixed, canaries=False).only


def _promises_a_fix(error: Payload) -> bool:
    return "fix" in error and error["fix"]["description"] != POSSIBLE_FIX.description
