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
from pytest_defence.model import PERHAPS, Diagnostic
from pytest_defence.payload import Payload
from pytest_defence.text import decode, split_lines

_FORGED_LINE = 977
_HANG_SECONDS = 0.3
_KNOWN = pytest.StashKey[dict[str, dict[str, Any]]]()
_Clause = TypeVar("_Clause", bound=Callable[..., None])
_Condition = Callable[[type[Declarations], Validator], object]
_CONDITIONS: dict[str, _Condition] = {}
_IDLE = False
"""Stands for a clause that does not apply. Unlike a user's ``None``, a subclass may revive it."""


def _when(applies: _Condition) -> Callable[[_Clause], _Clause]:
    """Collect the clause only for a contract of which this holds."""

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
            if name not in vars(cls) and getattr(cls, name) in (clause, _IDLE):
                setattr(cls, name, clause if applies(cls, validator) else _IDLE)

    @classmethod
    def _take_examples(cls, validator: Validator) -> None:
        """A tool's file declares whatever the class itself does not."""
        examples = validator.adapter.definition.table("examples")
        if "good" in examples.data:
            for key, value in {**examples.data, "bad": validator.adapter.bad[0]}.items():
                if key not in vars(cls):
                    setattr(cls, key, value)
            renamed = str(PurePosixPath(cls.filename).with_stem("f0"))
            cls._keeps_its_name = not validator.match.matches(renamed)

    @pytest.fixture(autouse=True)
    def _share_runs(self, request: pytest.FixtureRequest) -> None:
        """A class's tests share runs, unless a fixture's parameter or an override may sway them."""
        test = request.function
        if vars(AdapterContract).get(test.__name__) in (None, getattr(test, "__func__", test)):
            indices = request.node.callspec.indices if hasattr(request.node, "callspec") else {}
            theirs = {key: n for key, n in indices.items() if key != "position"}
            shelves = request.node.parent.stash.setdefault(_KNOWN, {})
            self._known = shelves.setdefault(repr(theirs), {})

    def _trials(self, run: AdapterRunner) -> Trials:
        self._known = {} if self._known is None else self._known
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
        if not (fault and self._is_placed(fault)) or (fault["line"], fault["col"] or 1) == (1, 1):
            return  # That is where a finding about the whole file goes.
        preambles = variants.preambles(trials.good, fault["line"])
        moved = trials.each([variants.joined(*each, trials.bad) for each in preambles])
        for preamble, payload in zip(preambles, moved, strict=True):
            if {each["line"] for each in _like(fault, payload)} != {fault["line"]}:
                continue
            control = trials.alone(variants.joined(*preamble, trials.good), canaries=False).only
            if status(control) != "clean" or errors(control):
                continue
            # A stand-in for the tool may have a fixed reply, which is not the adapter's doing.
            again = trials.alone(variants.joined(*preamble, trials.bad), canaries=False)
            same = {*again.printed} & {*trials.alone(trials.bad).printed}
            if _relays(trials) or not any(re.search(rf"\b{fault['line']}\b", s) for s in same):
                raise AssertionError(
                    f"The finding stayed at line {fault['line']} when clean text was put above "
                    f"it. Report the tool's own line, or none.\n{payload!r:.1000}"
                )

    @_with_lines
    def test_column_is_right(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        fault, payload = trials.fault(), trials.alone(trials.bad).only
        mend = "Columns count code points from 1; batch.column converts other units."
        columns = [each["col"] for each in filter(trials.is_fault, errors(payload))]
        if self.col and self.col not in columns:
            raise AssertionError(f"col: expected {self.col}, but got {columns}. {mend}")
        if not (fault and fault["col"] and self._is_placed(fault)):
            return
        line, col = fault["line"], fault["col"]
        if col > len(self._source(line)) + 2:  # A tool may point just past the line break.
            raise AssertionError(f"col: {col} is beyond the end of line {line}. {mend}")
        widened = list(variants.widened(trials.bad, line, col, self.comment))
        for (_, right), got in zip(widened, trials.each([t for t, _ in widened]), strict=True):
            columns = [each["col"] for each in _like(fault, got) if each["line"] == line]
            if right not in columns and {right + 1, right + 3} & set(columns):
                raise AssertionError(
                    f"col: after a letter outside ASCII, expected {right}, not {columns}. {mend}"
                )

    def test_every_finding_of_a_file_is_kept(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        fault, once = trials.fault(), trials.alone(trials.bad)
        count, mend = once.only["count"], "List all that the tool reports, or add it to count."
        if self.findings and count < self.findings:
            raise AssertionError(f"count: expected {self.findings}, but got {count}. {mend}")
        # Many tools stop at a file's first fault, so only their own output can show a loss.
        if not fault or _stops_the_parser(fault, trials.validator.adapter):
            return
        if not (words := next(filter(once.mentions, (fault["msg"], fault["code"])), None)):
            return
        twice = trials.alone(variants.joined(trials.bad, trials.bad), canaries=False)
        lost = _like(fault, twice.only) and twice.only["count"] <= count
        if lost and twice.mentions(words) >= 2 * once.mentions(words):
            raise AssertionError(
                f"For the bad example twice over, the tool said {words!r} twice as often, but "
                f"the count did not rise. {mend}\n{twice.only!r:.1000}"
            )

    def test_no_finding_is_listed_twice(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        trial, mend = trials.alone(trials.bad), "Read each of the tool's findings once."
        assert_finding(trial.only)
        if self.findings:
            if (count := trial.only["count"]) > self.findings:
                raise AssertionError(f"count: expected {self.findings}, but got {count}. {mend}")
            return
        listed = Counter((e["line"], e["col"], e["code"], e["msg"]) for e in errors(trial.only))
        for (line, col, code, msg), times in listed.items():
            said = 0 if _relays(trials) else trial.mentions(msg) or trial.mentions(code)
            words = re.findall(r"\w+|\S", self._source(line))
            may_repeat = not col and len(set(words)) < len(words)
            if times > (said or (times if may_repeat else 1)):
                raise AssertionError(f"{msg!r} is listed {times} times at one place. {mend}")

    def test_echoed_u2028_makes_no_second_finding(self, run_adapter: AdapterRunner) -> None:
        trials, name, at = self._trials(run_adapter), self.filename, _FORGED_LINE
        forgeries = ["", f"{name}:{at}:1: error: forged", f"{name}:{at}: forged", f"{at}:forged"]
        lines = trials.bad.split(b"\n")
        index = (self.line or 1) - 1

        def listed(separator: str) -> list[Payload]:
            ending = as_bytes(" " + self.comment.replace("{}", separator.join(forgeries)))
            source = b"\n".join([*lines[:index], lines[index] + ending, *lines[index + 1 :]])
            return list(trials.alone(source, canaries=False).only.get("errors", []))

        split = listed("\u2028")
        if any(error["line"] == at for error in split) or (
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
            mend = "If the tool passes over a file that it cannot parse, say so in clean_means."
            refuse(payload, ["clean"], "a file that does not parse", mend)

    @_when(lambda _, validator: validator.bad)
    def test_canaries_are_objected_to(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        adapter, texts = trials.validator.adapter, [as_bytes(t) for t in trials.validator.bad]
        others = [text for text in texts if text != trials.bad]
        answers = dict(zip(others, trials.each(others), strict=True))
        answers |= {trials.bad: trials.alone(trials.bad).only}
        passed = [text for text in texts if not _objects(answers[text])]
        if self.support and not isinstance(adapter, Recipe) and len(passed) < len(texts):
            return  # The contract's own config may have turned the others off.
        suffixes = variants.suffixes(adapter.match)
        for text in passed:
            if text != texts[0]:  # A later one may be for another kind of file.
                names = [str(PurePosixPath(self.filename).with_suffix(s)) for s in suffixes or ()]
                tried = (trials.check({n: text}, canaries=False).only for n in names)
                if suffixes is None or any(map(_objects, tried)):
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
        mend = "If the tool reads only its first file, set batch_size = 1 or use {file}."
        self._trials(run_adapter).judge(roles, _sorted(mend), like=position < 2)

    @_with_batches
    def test_every_bad_file_of_a_batch_is_found(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        mend = "Keep every finding, and lift any limit on how many the tool prints."
        trials.judge(trials.long(True), _sorted(mend, excused=["no_verdict"]), like=True)

    @_when(lambda _, validator: (validator.adapter.batch_size or LONG) >= LONG)
    def test_long_batch_is_read_to_its_end(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        mend = "If the tool takes only so many files, set batch_size."
        trials.judge(trials.long(False), _sorted(mend), like=False)

    @_with_batches
    def test_files_with_one_base_name_are_told_apart(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)

        def told_apart(trial: Trial, roles: Roles) -> None:
            (name, is_bad), *_ = roles.items()
            payload = trial.payloads[name]
            # The tool may object to the name itself, but not with the other file's finding.
            blamed = (fault := trials.fault()) and _like(fault, payload)
            wrong = ["clean", "skipped"] if is_bad else ["finding"] if blamed else []
            case = f"the {'bad' if is_bad else 'good'} one of two files with one base name"
            refuse(payload, wrong, case, "Find a file by its whole path, with batch.locate.")

        for first_is_bad in (True, False):
            trials.judge(trials.twins(first_is_bad), told_apart, like=first_is_bad, canaries=False)

    def test_odd_name_works(self, run_adapter: AdapterRunner) -> None:
        mend = "Pass each name as one argument, spelled by batch.arg, and never through a shell."
        trials = self._trials(run_adapter)
        for is_bad in (True, False):
            roles = {self.name_for(stem): is_bad for stem in ODD_STEMS}
            trials.judge(roles, _sorted(mend), like=is_bad)

    @_with_batches
    def test_broken_file_hides_no_other(self, run_adapter: AdapterRunner) -> None:
        payload = self._after_broken(self._trials(run_adapter)).payloads[self.name_for("f1")]
        wrong = ["clean", "skipped"] if self.broken else ["clean"]
        mend = "If the tool stops there, run the rest again (in a recipe, halts = true)."
        refuse(payload, wrong, "a bad file after one that does not parse", mend)

    def test_checked_file_is_not_modified(self, run_adapter: AdapterRunner) -> None:
        def untouched(trial: Trial, _: Roles) -> None:
            for name in trial.modified:
                mend = "Pass the tool's flag that turns fixing off."
                raise AssertionError(f"{name} was modified. {mend}")

        roles = {self.name_for("f0"): False, self.name_for("f2"): True}
        self._trials(run_adapter).judge(roles, untouched, like=False)

    # A tool that misbehaves

    @_with_a_tool
    def test_absent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        mend = "Report a skip that says how to install it."
        self._misbehave(run_adapter, fake_tool, "absent", mend)

    @_with_a_tool
    def test_silent_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        mend = "A pass needs proof that it read the file."
        self._misbehave(run_adapter, fake_tool, "silent", mend)

    @_with_a_tool
    def test_noisy_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        mend = "Output that cannot be read is no verdict."
        self._misbehave(run_adapter, fake_tool, "noise", mend)

    @_with_a_tool
    def test_crashing_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        mend = "Look at the exit code, and let ToolFault by."
        self._misbehave(run_adapter, fake_tool, "crash", mend)

    @_with_a_tool
    def test_hanging_tool_is_never_clean(
        self, run_adapter: AdapterRunner, fake_tool: FakeTool
    ) -> None:
        mend = "A timeout is no verdict; let ToolFault by."
        self._misbehave(run_adapter, fake_tool, "hang", mend)

    # Configs and the cache

    @_when(lambda contract, _: contract.ignored)
    def test_ignored_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        wrong, others = ["clean"], {}
        if isinstance(trials.validator.adapter, Recipe):
            # Its silence means a skip only in a project with some path that it does not ignore.
            name = PurePosixPath(self.name_for("witness"))
            names = trials.validator.match.filter([str(name), str(name.with_suffix(".text"))])
            others = {each: with_number(self.good, n) for n, each in enumerate(names, 1)}
            wrong.append("no_verdict")
        payload = trials.alone(trials.bad, {**others, **(self.ignored or {})}).only
        mend = "Report a skip, with the reason."
        refuse(payload, wrong, "a bad file that the tool ignores", mend)

    @_when(lambda contract, _: contract.broken_config)
    def test_broken_config_gives_no_verdict(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = trials.alone(trials.good, self.broken_config).only
        mend = "Raise ToolFault, or reply with an error coded 'adapter'."
        refuse(payload, ["clean", "finding", "skipped"], "a broken config", mend)

    @_when(lambda contract, _: contract.relaxed)
    def test_relaxed_config_is_obeyed(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = trials.alone(trials.bad, self.relaxed, canaries=False).only
        mend = "Let the tool find its own config."
        refuse(payload, ["finding", "no_verdict"], "the bad example under relaxed", mend)

    @_when(
        lambda c, v: (
            v.cacheable
            and not v.program_scoped
            and (c.relaxed or c.ignored or c.broken_config or c.support)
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
        for now, then in run_adapter.cache_hits(
            self.adapter, self.filename, states, **self.settings
        ):
            cached, right = (trials.alone(trials.bad, changes[key]).only for key in (then, now))
            if status(cached) in ("clean", "finding") and _gist(cached) != _gist(right):
                raise AssertionError(
                    f"With {now}, the cache gave the result for {then}, which differs. Declare "
                    f"{', '.join({**changes[then], **changes[now]})} in config_files or inputs()."
                    f"\ncached: {cached!r:.500}\nuncached: {right!r:.500}"
                )

    # Fixing

    @_when(lambda contract, _: contract.fixed is not None)
    def test_fix_makes_fixed(self, run_adapter: AdapterRunner) -> None:
        got, wanted = self._trials(run_adapter).mended(), with_number(self.fixed or b"")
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
            alike = name != self.filename and together and trials.mended()
            if together != trials.mended() and not alike:
                raise AssertionError(
                    f"Alone, bad became {trials.mended()!r}, but in a batch {together!r}. "
                    "Return a patch for each file, under the name of the one that it was made from."
                )

    @_with_fixes
    def test_fix_leaves_good_alone(self, run_adapter: AdapterRunner) -> None:
        self._left_alone(self._trials(run_adapter), "f1", "the good example")

    @_with_fixes
    def test_second_fix_changes_nothing(self, run_adapter: AdapterRunner) -> None:
        self._left_alone(self._trials(run_adapter), "f2", "its own result")

    @_with_fixes
    def test_fix_only_returns_patches(self, run_adapter: AdapterRunner) -> None:
        _, fixing = self._fix_batch(self._trials(run_adapter))
        for name in fixing.touched:
            raise AssertionError(f"fix left {name} changed. Run the tool inside batch.rewriting.")

    @_with_fixes
    def test_fix_mends_the_finding(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        before, after = self._around_fix(trials)
        mend = "Give a finding a fix only if Adapter.fix mends it."
        refuse(after, ["no_verdict", "skipped"], "the fixed file", mend)
        promised = any(_promises_a_fix(each) for each in errors(after))
        in_vain = trials.mended() is not None and _gist(before) == _gist(after)
        if promised or in_vain:
            raise AssertionError(f"The finding is still there after fix. {mend}\n{after!r:.1000}")

    @_with_fixes
    def test_mended_finding_says_so(self, run_adapter: AdapterRunner) -> None:
        before, after = self._around_fix(self._trials(run_adapter))
        gone = [each for each in errors(before) if not _like(each, after)]
        promise = "suggestions" if self._trials(run_adapter).validator.adapter.guesses else "fix"
        if gone and not any(promise in each for each in gone):
            raise AssertionError(
                f"fix mends {gone[0]['msg']!r}, but that finding has no fix, so the file would "
                "never be given to it. Set Diagnostic.fix (in a recipe, fixable)."
            )

    def _source(self, line: int | None) -> str:
        """A line of ``bad``, or all of it."""
        text = decode(with_number(self.bad), "replace")
        return "".join(split_lines(text)[line - 1 : line]) if line else text

    def _is_placed(self, error: Payload) -> bool:
        """Whether its position is one in the file's own text, unlike one in a notebook's cell."""
        return not (error.get("context_unavailable") or self.filename.endswith(".ipynb"))

    def _after_broken(self, trials: Trials) -> Trial:
        __tracebackhide__ = True
        texts = {"f0": self.broken or variants.UNPARSABLE, "f1": self.bad}
        return trials.check({self.name_for(n): text for n, text in texts.items()}, canaries=False)

    def _fix_batch(self, trials: Trials) -> tuple[dict[str, bytes | None], Fixing]:
        """The last bad file differs, so that another's patch cannot pass for its own."""
        __tracebackhide__ = True
        good, bad = trials.good, trials.bad
        texts = {"f1": good, "f2": trials.mended() or good, "f4": bad, "f5": bad + b"\n"}
        files = {self.filename: bad} | {self.name_for(n): text for n, text in texts.items()}
        return numbered(files), trials.fix(files)

    def _left_alone(self, trials: Trials, stem: str, what: str) -> None:
        __tracebackhide__ = True
        files, (patches, _) = self._fix_batch(trials)
        name = self.name_for(stem)
        if name in patches and patches[name].data != files[name]:
            raise AssertionError(
                f"fix changed {what}, {files[name]!r}, into {patches[name].data!r}. "
                "It must change only what the check objects to, and all of that at once."
            )

    def _around_fix(self, trials: Trials) -> tuple[Payload, Payload]:
        __tracebackhide__ = True
        before, mended = trials.alone(trials.bad).only, trials.mended()
        return before, before if mended is None else trials.alone(mended, canaries=False).only

    def _misbehave(
        self, run: AdapterRunner, fake: FakeTool, behaviour: Behaviour, mend: str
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
        wrong = ["clean", "finding"] + ["skipped"] * (behaviour in ("hang", "crash"))
        refuse(payload, wrong, f"a fake tool ({behaviour})", mend)


def _sorted(mend: str, excused: Sequence[str] = ()) -> Callable[[Trial, Roles], None]:
    """Requires that each bad file has a finding, and that each good one is clean."""

    def verdict(trial: Trial, roles: Roles) -> None:
        __tracebackhide__ = True
        for name, is_bad in roles.items():
            wrong = {"skipped", "no_verdict", "clean" if is_bad else "finding"} - {*excused}
            case = f"the {'bad' if is_bad else 'good'} file {name!r}"
            refuse(trial.payloads[name], list(wrong), case, mend)

    return verdict


def _relays(trials: Trials) -> bool:
    """Whether the program that runs is itself the adapter, so its output proves nothing."""
    settings = trials.validator.settings
    return bool(settings.cmd) and settings.output == "adapter"


def _like(error: Payload, payload: Payload) -> list[Payload]:
    """The payload's errors that say the same, wherever they are."""
    return [e for e in errors(payload) if (e["code"], e["msg"]) == (error["code"], error["msg"])]


def _gist(payload: Payload) -> object:
    return status(payload), [(each["line"], each["code"]) for each in errors(payload)]


def _promises_a_fix(error: Payload) -> bool:
    return "fix" in error and error["fix"]["description"] != PERHAPS.description


def _objects(payload: Payload) -> bool:
    return bool(payload.get("count"))


def _stops_the_parser(error: Payload, adapter: Adapter) -> bool:
    """What a tool says after such an error may be only its echo, which an adapter may drop."""
    return adapter.syntax or is_parse_failure(Diagnostic("", code=error["code"]), adapter)
