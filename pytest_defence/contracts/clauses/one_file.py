"""The clauses about what an adapter says of a single file."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import PurePosixPath

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue import is_parse_failure
from pytest_defence.contracts import variants
from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import AdapterRunner, as_bytes
from pytest_defence.contracts.shape import assert_finding, assert_ok
from pytest_defence.contracts.trials import (
    Trials,
    errors,
    refuse,
    same_errors,
    status,
    with_number,
)
from pytest_defence.model import Diagnostic
from pytest_defence.payload import Payload
from pytest_defence.text import decode, split_lines

_FORGED_LINE = 977
with_lines = when(lambda contract, _: contract.line)


class OneFileClauses(Clauses):
    """Checks the verdict on one file, and the place and number of its findings."""

    def test_good_is_clean(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        assert_ok(trials.alone(trials.good).only)

    def test_bad_is_found_at_its_line(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        assert_finding(trials.alone(trials.bad).only, self.line, self.code)

    @with_lines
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
            if {error["line"] for error in same_errors(fault, payload)} != {fault["line"]}:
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

    @with_lines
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
            columns = [error["col"] for error in same_errors(fault, got) if error["line"] == line]
            # The wide letter takes one more UTF-16 unit, or three more bytes.
            miscounted = {expected - 3, expected - 1, expected + 1, expected + 3}
            if expected not in columns and miscounted & set(columns):
                raise AssertionError(
                    f"col: after a letter outside ASCII, expected {expected}, not {columns}. "
                    f"{advice}"
                )

    @with_lines
    def test_end_is_in_the_file(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        last_line = trials.bad.count(b"\n") + 2  # A tool may point just past the last line break.
        for error in filter(self._has_real_position, errors(trials.alone(trials.bad).only)):
            if not (error["line"] and error.get("end_line")):
                continue
            start = error["line"], error["col"] or 1
            end = error["end_line"], error.get("end_col") or start[1]
            if end < start or error["end_line"] > last_line:
                raise AssertionError(
                    f"The finding at {start} ends at {end}, which is before that or outside the "
                    "file. Count end_line and end_col from 1, or leave them out."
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
        lost = same_errors(fault, twice.only) and twice.only["count"] <= count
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

    def test_undecodable_byte_hides_no_finding(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)

        def ending_with(word: bytes) -> Payload:
            remark = as_bytes(self.comment).replace(b"{}", word)
            text = trials.bad.removesuffix(b"\n") + b"\n" + remark + b"\n"
            return trials.alone(text, canaries=False).only

        payload = ending_with("café".encode("latin-1"))
        # The added line may itself mend the fault, or be more than the tool can parse.
        if status(payload) == "clean" and status(ending_with(b"cafe")) == "finding":
            advice = "If the tool passes over such a file, leave it out of examined."
            refuse(payload, ["clean"], "a bad file with a byte that is not UTF-8", advice)

    def test_missing_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        payload = self.check(run_adapter, {self.filename: None})[self.filename]
        refuse(payload, ["clean"], "a file that does not exist", "Ask the tool what it opened.")

    def test_check_leaves_no_file_behind(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        for text in (trials.bad, trials.good):
            if created := trials.alone(text).created:
                raise AssertionError(
                    f"The check left {', '.join(created)} in the project. Send reports and caches "
                    "to batch.cache_dir, or to a temporary directory."
                )

    @when(lambda contract, _: contract.broken)
    def test_broken_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = self._after_broken(trials).payloads[self.name_for("f0")]
        if not re.search("(?i)pars|syntax", trials.validator.adapter.clean_means or ""):
            advice = "If the tool passes over a file that it cannot parse, say so in clean_means."
            refuse(payload, ["clean"], "a file that does not parse", advice)

    @when(lambda _, validator: validator.bad)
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

    def _source(self, line: int | None) -> str:
        """Return one line of ``bad``, or all of it if ``line`` is ``None``."""
        text = decode(with_number(self.bad), "replace")
        return "".join(split_lines(text)[line - 1 : line]) if line else text

    def _has_real_position(self, error: Payload) -> bool:
        """Tell whether an error's position is in the file's own text, and not a notebook's cell."""
        return not (error.get("context_unavailable") or self.filename.endswith(".ipynb"))


def _is_own_adapter(trials: Trials) -> bool:
    """Tell whether the program that runs is itself the adapter, so its output proves nothing."""
    settings = trials.validator.settings
    return bool(settings.cmd) and settings.output == "adapter"


def _has_findings(payload: Payload) -> bool:
    return bool(payload.get("count"))


def _stops_the_parser(error: Payload, adapter: Adapter) -> bool:
    """Tell whether this is a syntax error, whose later echoes an adapter may drop."""
    return adapter.syntax or is_parse_failure(Diagnostic("", code=error["code"]), adapter)
