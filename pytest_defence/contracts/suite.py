"""The conformance suite: one test for each clause of the adapter contract."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import pytest

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.command import CommandAdapter
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue import is_parse_failure
from pytest_defence.contracts import variants
from pytest_defence.contracts.fakes import Behaviour, FakeTool
from pytest_defence.contracts.runner import AdapterRunner, Files, Fixing, as_bytes
from pytest_defence.contracts.shape import assert_finding, assert_ok
from pytest_defence.contracts.trials import (
    LONG,
    ODD_STEMS,
    Declarations,
    Roles,
    Trial,
    Trials,
    errors,
    numbered,
    refuse,
    status,
    with_number,
)
from pytest_defence.engine.validators import Validator
from pytest_defence.model import POSSIBLE_FIX, Diagnostic
from pytest_defence.payload import Payload
from pytest_defence.text import decode, split_lines

_FORGED_LINE = 977
_HANG_SECONDS = 0.3
_KNOWN = pytest.StashKey[dict[str, dict[str, Any]]]()
_Clause = TypeVar("_Clause", bound=Callable[..., None])
_Condition = Callable[[type[Declarations], Validator], object]
_CONDITIONS: dict[str, _Condition] = {}
_NOT_APPLICABLE = False
"""Stands for a clause that does not apply. Unlike a user's ``None``, a subclass may revive it."""


def _when(applies: _Condition) -> Callable[[_Clause], _Clause]:
    """Collect the decorated clause only for contracts that meet a condition."""

    def register(clause: _Clause) -> _Clause:
        _CONDITIONS[clause.__name__] = applies
        return clause

    return register


_with_a_tool = _when(lambda contract, validator: contract.tool or validator.adapter.tool)
_with_batches = _when(lambda _, validator: validator.adapter.batch_size != 1)
_with_lines = _when(lambda contract, _: contract.line)
_with_fixes = _when(lambda _, validator: validator.adapter.fixes)


class AdapterContract(Declarations):
    """Subclass this as ``class TestMine(AdapterContract)``, and declare the first five names.

    A recipe's ``[examples]`` declare all but ``adapter``. In an example, ``__N__`` becomes a number
    that differs between files, for languages in which two files may not define the same thing.
    A clause that does not apply is not collected.
    """

    _known: dict[str, Any] | None = None

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "adapter"):
            return
        if "adapter" in vars(cls):
            if isinstance(cls.adapter, Path):
                cls.adapter = cls.adapter.absolute()
            cls._take_examples(cls._validator(Path.cwd()))
        validator = cls._validator(Path.cwd())
        for name, applies in _CONDITIONS.items():
            clause = vars(AdapterContract)[name]
            if name not in vars(cls) and getattr(cls, name) in (clause, _NOT_APPLICABLE):
                setattr(cls, name, clause if applies(cls, validator) else _NOT_APPLICABLE)

    @classmethod
    def _take_examples(cls, validator: Validator) -> None:
        """Take from the tool's ``[examples]`` whatever the class does not declare itself."""
        examples = validator.adapter.definition.table("examples")
        if "good" in examples.data:
            for key, value in {**examples.data, "bad": validator.adapter.bad[0]}.items():
                if key not in vars(cls):
                    setattr(cls, key, value)
            renamed = str(PurePosixPath(cls.filename).with_stem("f0"))
            cls._keeps_its_name = not validator.match.matches(renamed)

    @pytest.fixture(autouse=True)
    def _share_runs(self, request: pytest.FixtureRequest) -> None:
        """Share runs among a class's tests, unless a fixture's parameter or an override differs."""
        test = request.function
        if vars(AdapterContract).get(test.__name__) in (None, getattr(test, "__func__", test)):
            indices = request.node.callspec.indices if hasattr(request.node, "callspec") else {}
            fixture_params = {key: n for key, n in indices.items() if key != "position"}
            runs_by_params = request.node.parent.stash.setdefault(_KNOWN, {})
            self._known = runs_by_params.setdefault(repr(fixture_params), {})

    def _trials(self, run: AdapterRunner) -> Trials:
        if self._known is None:
            self._known = {}
        return Trials(self, run, self._known)

    # One file

    def test_good_is_clean(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        assert_ok(trials.alone(trials.good).only)

    def test_bad_is_found_at_its_line(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        assert_finding(trials.alone(trials.bad).only, self.line, self.code)

    @_with_lines
    def test_line_moves_with_the_fault(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        fault = trials.fault()
        if not (fault and self._has_real_position(fault)):
            return
        if (fault["line"], fault["col"] or 1) == (1, 1):
            return  # That is where a finding about the whole file goes.
        preambles = variants.preambles(trials.good, fault["line"])
        texts = [variants.joined(*preamble, trials.bad) for preamble in preambles]
        for preamble, payload in zip(preambles, trials.check_texts(texts), strict=True):
            if {error["line"] for error in _same_errors(fault, payload)} != {fault["line"]}:
                continue
            control = trials.alone(variants.joined(*preamble, trials.good), canaries=False).only
            if status(control) != "clean" or errors(control):
                continue
            # A stand-in for the tool may have a fixed reply, which is not the adapter's doing.
            again = trials.alone(variants.joined(*preamble, trials.bad), canaries=False)
            unchanged = {*again.printed} & {*trials.alone(trials.bad).printed}
            is_fixed_reply = any(re.search(rf"\b{fault['line']}\b", out) for out in unchanged)
            if _is_own_adapter(trials) or not is_fixed_reply:
                raise AssertionError(
                    f"The finding stayed at line {fault['line']} when clean text was put above "
                    f"it. Report the tool's own line, or none.\n{payload!r:.1000}"
                )

    @_with_lines
    def test_column_is_right(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        fault, payload = trials.fault(), trials.alone(trials.bad).only
        advice = "Columns count code points from 1; batch.column converts other units."
        columns = [error["col"] for error in filter(trials.is_fault, errors(payload))]
        if self.col and self.col not in columns:
            raise AssertionError(f"col: expected {self.col}, but got {columns}. {advice}")
        if not (fault and fault["col"] and self._has_real_position(fault)):
            return
        line, col = fault["line"], fault["col"]
        if col > len(self._source(line)) + 2:  # A tool may point just past the line break.
            raise AssertionError(f"col: {col} is beyond the end of line {line}. {advice}")
        widened = list(variants.widened(trials.bad, line, col, self.comment))
        payloads = trials.check_texts([text for text, _ in widened])
        for (_, expected), got in zip(widened, payloads, strict=True):
            columns = [error["col"] for error in _same_errors(fault, got) if error["line"] == line]
            if expected not in columns and {expected + 1, expected + 3} & set(columns):
                raise AssertionError(
                    f"col: after a letter outside ASCII, expected {expected}, not {columns}. "
                    f"{advice}"
                )

    def test_every_finding_of_a_file_is_kept(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        fault, once = trials.fault(), trials.alone(trials.bad)
        count, advice = once.only["count"], "List all that the tool reports, or add it to count."
        if self.findings and count < self.findings:
            raise AssertionError(f"count: expected {self.findings}, but got {count}. {advice}")
        # Many tools stop at a file's first fault, so only their own output can show a loss.
        if not fault or _stops_the_parser(fault, trials.validator.adapter):
            return
        words = next(filter(once.mentions, (fault["msg"], fault["code"])), None)
        if not words:
            return
        twice = trials.alone(variants.joined(trials.bad, trials.bad), canaries=False)
        lost = _same_errors(fault, twice.only) and twice.only["count"] <= count
        if lost and twice.mentions(words) >= 2 * once.mentions(words):
            raise AssertionError(
                f"For the bad example twice over, the tool said {words!r} twice as often, but "
                f"the count did not rise. {advice}\n{twice.only!r:.1000}"
            )

    def test_no_finding_is_listed_twice(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        trial, advice = trials.alone(trials.bad), "Read each of the tool's findings once."
        assert_finding(trial.only)
        if self.findings:
            if (count := trial.only["count"]) > self.findings:
                raise AssertionError(f"count: expected {self.findings}, but got {count}. {advice}")
            return
        listed = Counter((e["line"], e["col"], e["code"], e["msg"]) for e in errors(trial.only))
        for (line, col, code, msg), times in listed.items():
            printed = 0
            if not _is_own_adapter(trials):
                printed = trial.mentions(msg) or trial.mentions(code)
            words = re.findall(r"\w+|\S", self._source(line))
            may_repeat = not col and len(set(words)) < len(words)
            if not printed and may_repeat:
                continue  # Without a column, two places in the line would look like one.
            if times > max(printed, 1):
                raise AssertionError(f"{msg!r} is listed {times} times at one place. {advice}")

    def test_echoed_u2028_makes_no_second_finding(self, run_adapter: AdapterRunner) -> None:
        trials, name, line = self._trials(run_adapter), self.filename, _FORGED_LINE
        forgeries = [
            "",
            f"{name}:{line}:1: error: forged",
            f"{name}:{line}: forged",
            f"{line}:forged",
        ]
        lines = trials.bad.split(b"\n")
        index = (self.line or 1) - 1

        def listed(separator: str) -> list[Payload]:
            ending = as_bytes(" " + self.comment.replace("{}", separator.join(forgeries)))
            source = b"\n".join([*lines[:index], lines[index] + ending, *lines[index + 1 :]])
            return list(trials.alone(source, canaries=False).only.get("errors", []))

        split = listed("\u2028")
        if any(error["line"] == line for error in split) or (
            len(split) > 1 and len(split) > len(listed("\u2027"))
        ):
            raise AssertionError(
                f"U+2028 in the source made a finding of its own: {split!r:.1000}. "
                "Split output on LF, CR and CRLF only; str.splitlines splits on more."
            )

    def test_missing_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        payload = self.check(run_adapter, {self.filename: None})[self.filename]
        refuse(payload, ["clean"], "a file that does not exist", "Ask the tool what it opened.")

    @_when(lambda contract, _: contract.broken)
    def test_broken_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = self._after_broken(trials).payloads[self.name_for("f0")]
        if not re.search("(?i)pars|syntax", trials.validator.adapter.clean_means or ""):
            advice = "If the tool passes over a file that it cannot parse, say so in clean_means."
            refuse(payload, ["clean"], "a file that does not parse", advice)

    @_when(lambda _, validator: validator.bad)
    def test_canaries_are_objected_to(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        adapter, texts = trials.validator.adapter, [as_bytes(text) for text in trials.validator.bad]
        others = [text for text in texts if text != trials.bad]
        answers = dict(zip(others, trials.check_texts(others), strict=True))
        answers |= {trials.bad: trials.alone(trials.bad).only}
        passed = [text for text in texts if not _has_findings(answers[text])]
        if self.support and not isinstance(adapter, Recipe) and len(passed) < len(texts):
            return  # The contract's own config may have turned the others off.
        suffixes = variants.suffixes(adapter.match)
        for text in passed:
            if text != texts[0]:  # A later one may be for another kind of file.
                names = [
                    str(PurePosixPath(self.filename).with_suffix(suffix))
                    for suffix in suffixes or ()
                ]
                tried = (trials.check({name: text}, canaries=False).only for name in names)
                if suffixes is None or any(map(_has_findings, tried)):
                    continue
            raise AssertionError(
                f"The tool passes the canary {text!r}, so that can prove nothing. "
                "Replace it with text that the tool objects to."
            )

    # Batches

    @pytest.mark.parametrize("position", range(3), ids=["first", "middle", "last"])
    def test_bad_is_found_anywhere_in_a_batch(
        self, run_adapter: AdapterRunner, position: int
    ) -> None:
        roles = {self.name_for(f"f{n}"): n == position for n in range(3)}
        advice = "If the tool reads only its first file, set batch_size = 1 or use {file}."
        self._trials(run_adapter).judge(roles, _expect_roles(advice), mostly_bad=position < 2)

    @_with_batches
    def test_every_bad_file_of_a_batch_is_found(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        advice = "Keep every finding, and lift any limit on how many the tool prints."
        verify = _expect_roles(advice, excused=["no_verdict"])
        trials.judge(trials.long(True), verify, mostly_bad=True)

    @_when(lambda _, validator: (validator.adapter.batch_size or LONG) >= LONG)
    def test_long_batch_is_read_to_its_end(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        advice = "If the tool takes only so many files, set batch_size."
        trials.judge(trials.long(False), _expect_roles(advice), mostly_bad=False)

    @_with_batches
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
            elif fault and _same_errors(fault, payload):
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

    @_with_batches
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

    # A tool that misbehaves

    @_with_a_tool
    def test_absent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "Report a skip that says how to install it."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "absent", advice)

    @_with_a_tool
    def test_silent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "A pass needs proof that it read the file."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "silent", advice)

    @_with_a_tool
    def test_noisy_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "Output that cannot be read is no verdict."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "noise", advice)

    @_with_a_tool
    def test_crashing_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "Look at the exit code, and let ToolFault by."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "crash", advice)

    @_with_a_tool
    def test_hanging_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        advice = "A timeout is no verdict; let ToolFault by."
        self._assert_fake_is_not_trusted(run_adapter, fake_tool, "hang", advice)

    # Configs and the cache

    @_when(lambda contract, _: contract.ignored)
    def test_ignored_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        wrong, others = ["clean"], {}
        if isinstance(trials.validator.adapter, Recipe):
            # Its silence means a skip only in a project with some path that it does not ignore.
            name = PurePosixPath(self.name_for("witness"))
            names = trials.validator.match.filter([str(name), str(name.with_suffix(".text"))])
            others = {other: with_number(self.good, n) for n, other in enumerate(names, 1)}
            wrong.append("no_verdict")
        payload = trials.alone(trials.bad, {**others, **(self.ignored or {})}).only
        advice = "Report a skip, with the reason."
        refuse(payload, wrong, "a bad file that the tool ignores", advice)

    @_when(lambda contract, _: contract.broken_config)
    def test_broken_config_gives_no_verdict(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = trials.alone(trials.good, self.broken_config).only
        advice = "Raise ToolFault, or reply with an error coded 'adapter'."
        refuse(payload, ["clean", "finding", "skipped"], "a broken config", advice)

    @_when(lambda contract, _: contract.relaxed)
    def test_relaxed_config_is_obeyed(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = trials.alone(trials.bad, self.relaxed, canaries=False).only
        advice = "Let the tool find its own config."
        refuse(payload, ["finding", "no_verdict"], "the bad example under relaxed", advice)

    @_when(
        lambda contract, validator: (
            validator.cacheable
            and not validator.program_scoped
            and (contract.relaxed or contract.ignored or contract.broken_config or contract.support)
        )
    )
    def test_cache_notices_a_config_change(self, run_adapter: AdapterRunner) -> None:
        self._need_tool(run_adapter.root)
        trials, support = self._trials(run_adapter), self.support_for([self.filename])
        declared: dict[str, Files | None] = {
            "relaxed": self.relaxed,
            "ignored": self.ignored,
            "broken_config": self.broken_config,
            "no support": dict.fromkeys(support),
        }
        changes: dict[str, Files] = {"the usual files": {}}
        changes |= {key: more for key, more in declared.items() if more}
        bad = numbered({self.filename: self.bad})
        states = {key: {**support, **more, **bad} for key, more in changes.items()}
        hits = run_adapter.cache_hits(self.adapter, self.filename, states, **self.settings)
        for state, cached_state in hits:
            cached = trials.alone(trials.bad, changes[cached_state]).only
            uncached = trials.alone(trials.bad, changes[state]).only
            is_stale = _status_and_places(cached) != _status_and_places(uncached)
            if status(cached) in ("clean", "finding") and is_stale:
                configs = ", ".join({**changes[cached_state], **changes[state]})
                raise AssertionError(
                    f"With {state}, the cache gave the result for {cached_state}, which differs. "
                    f"Declare {configs} in config_files or inputs()."
                    f"\ncached: {cached!r:.500}\nuncached: {uncached!r:.500}"
                )

    # Fixing

    @_when(lambda contract, _: contract.fixed is not None)
    def test_fix_makes_fixed(self, run_adapter: AdapterRunner) -> None:
        got, wanted = self._trials(run_adapter).fixed_bad(), with_number(self.fixed or b"")
        if got != wanted:
            raise AssertionError(f"Expected fix to make {wanted!r} of bad, but got {got!r}.")

    @_with_fixes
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

    @_with_fixes
    def test_fix_leaves_good_alone(self, run_adapter: AdapterRunner) -> None:
        self._assert_fix_leaves_alone(self._trials(run_adapter), "f1", "the good example")

    @_with_fixes
    def test_second_fix_changes_nothing(self, run_adapter: AdapterRunner) -> None:
        self._assert_fix_leaves_alone(self._trials(run_adapter), "f2", "its own result")

    @_with_fixes
    def test_fix_only_returns_patches(self, run_adapter: AdapterRunner) -> None:
        _, fixing = self._fix_batch(self._trials(run_adapter))
        if fixing.touched:
            name = fixing.touched[0]
            raise AssertionError(f"fix left {name} changed. Run the tool inside batch.rewriting.")

    @_with_fixes
    def test_fix_mends_the_finding(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        before, after = self._before_and_after_fix(trials)
        advice = "Give a finding a fix only if Adapter.fix mends it."
        refuse(after, ["no_verdict", "skipped"], "the fixed file", advice)
        promised = any(_promises_a_fix(error) for error in errors(after))
        in_vain = trials.fixed_bad() is not None and _status_and_places(
            before
        ) == _status_and_places(after)
        if promised or in_vain:
            raise AssertionError(f"The finding is still there after fix. {advice}\n{after!r:.1000}")

    @_with_fixes
    def test_mended_finding_says_so(self, run_adapter: AdapterRunner) -> None:
        before, after = self._before_and_after_fix(self._trials(run_adapter))
        gone = [error for error in errors(before) if not _same_errors(error, after)]
        promise = "suggestions" if self._trials(run_adapter).validator.adapter.guesses else "fix"
        if gone and not any(promise in error for error in gone):
            raise AssertionError(
                f"fix mends {gone[0]['msg']!r}, but that finding has no fix, so the file would "
                "never be given to it. Set Diagnostic.fix (in a recipe, fixable)."
            )

    def _source(self, line: int | None) -> str:
        """Return one line of ``bad``, or all of it if ``line`` is ``None``."""
        text = decode(with_number(self.bad), "replace")
        return "".join(split_lines(text)[line - 1 : line]) if line else text

    def _has_real_position(self, error: Payload) -> bool:
        """Tell whether an error's position is in the file's own text, and not a notebook's cell."""
        return not (error.get("context_unavailable") or self.filename.endswith(".ipynb"))

    def _after_broken(self, trials: Trials) -> Trial:
        __tracebackhide__ = True
        texts = {"f0": self.broken or variants.UNPARSABLE, "f1": self.bad}
        return trials.check({self.name_for(n): text for n, text in texts.items()}, canaries=False)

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
        if behaviour == "hang" and inner_s == AdapterContract.inner_s:
            inner_s = settings["timeout"] = _HANG_SECONDS
        payload = self._run(run, {self.filename: self.good}, None, inner_s, settings)[self.filename]
        wrong = ["clean", "finding"]
        if behaviour in ("hang", "crash"):
            wrong.append("skipped")
        refuse(payload, wrong, f"a fake tool ({behaviour})", advice)


def _expect_roles(advice: str, excused: Sequence[str] = ()) -> Callable[[Trial, Roles], None]:
    """Return a check that each bad file has a finding, and that each good one is clean."""

    def verify(trial: Trial, roles: Roles) -> None:
        __tracebackhide__ = True
        for name, is_bad in roles.items():
            wrong = {"skipped", "no_verdict", "clean" if is_bad else "finding"} - {*excused}
            case = f"the {'bad' if is_bad else 'good'} file {name!r}"
            refuse(trial.payloads[name], list(wrong), case, advice)

    return verify


def _is_own_adapter(trials: Trials) -> bool:
    """Tell whether the program that runs is itself the adapter, so its output proves nothing."""
    settings = trials.validator.settings
    return bool(settings.cmd) and settings.output == "adapter"


def _same_errors(error: Payload, payload: Payload) -> list[Payload]:
    """Return the payload's errors with the same code and message as ``error``, on any line."""
    wanted = error["code"], error["msg"]
    return [other for other in errors(payload) if (other["code"], other["msg"]) == wanted]


def _status_and_places(payload: Payload) -> object:
    return status(payload), [(error["line"], error["code"]) for error in errors(payload)]


def _promises_a_fix(error: Payload) -> bool:
    return "fix" in error and error["fix"]["description"] != POSSIBLE_FIX.description


def _has_findings(payload: Payload) -> bool:
    return bool(payload.get("count"))


def _stops_the_parser(error: Payload, adapter: Adapter) -> bool:
    """Tell whether this is a syntax error, whose later echoes an adapter may drop."""
    return adapter.syntax or is_parse_failure(Diagnostic("", code=error["code"]), adapter)
