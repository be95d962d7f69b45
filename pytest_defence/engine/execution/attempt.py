"""Calling an adapter without trusting it, and finding the file that crashes or hangs a batch."""

from __future__ import annotations

import contextlib
import re
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pytest_defence.adapters.base import Batch, halves, parse_version
from pytest_defence.engine import impostors
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import NotInstalled, ToolFault, ToolTimeout
from pytest_defence.model import Clean, Diagnostic, Finding, Fix, NoVerdict, Skipped, Verdict
from pytest_defence.payload import read_reply, to_payload
from pytest_defence.redaction import Secrets, secrets_in
from pytest_defence.system.paths import without_directory
from pytest_defence.text import flatten, split_lines, tidy

Attempt = Callable[[Batch], dict[str, Verdict]]

_RUNS_PER_DOUBLING = 8
_MAX_CONTEXT_LINES = 20
_MAX_DIFF_LINES = 200
_MAX_FILES_OF_A_FAULT = 50


def attempt(batch: Batch) -> dict[str, Verdict]:
    """A well-formed, printable verdict for each file. Raises only ``ToolFault``."""
    return contained(_check, batch)


def unread(batch: Batch) -> dict[str, Verdict]:
    """As ``attempt``, but no one is to read the findings, so they are left as they come."""
    return contained(partial(_check, as_they_come=Finding), batch)


def _check(batch: Batch, as_they_come: type | None = None) -> dict[str, Verdict]:
    declined = _warm_unsafe(batch) | impostors.declined(batch)
    asked = batch.only(f for f in batch.files if f not in declined) if declined else batch
    answers = batch.adapter.check(asked) if asked.files else {}
    return {
        file: answers[file]
        if type(answers.get(file)) is as_they_come
        else sanitised(answers.get(file), batch, file)
        for file in asked.files
    } | declined


def contained(work: Attempt, batch: Batch) -> dict[str, Verdict]:
    """``work(batch)``, with a missing tool as a skip and any other error as a ``ToolFault``."""
    name = batch.settings.name
    try:
        return work(batch)
    except NotInstalled as absence:
        return dict.fromkeys(batch.files, Skipped(tidy(str(absence)), unavailable=True))
    except ToolFault:
        raise
    except (Exception, SystemExit) as error:
        raise ToolFault(f"{name}'s adapter raised {type(error).__name__}: {error}") from None


def reason(text: str, batch: Batch, file: str) -> str:
    """A reason without the file's own name, so that files which share a cause share its text."""
    text = text.replace(batch.path(file), "<file>").replace(batch.arg(file), "<file>")
    return tidy(without_directory(text, batch.root))


def _warm_unsafe(batch: Batch) -> dict[str, Verdict]:
    return {
        file: Skipped(tidy(f"it matches the warm_unsafe pattern /{pattern}/"))
        for pattern in batch.settings.warm_unsafe
        for file in batch.files
        if re.search(pattern, batch.text(file))
    }


def sanitised(answer: object, batch: Batch, file: str) -> Verdict:
    if isinstance(answer, Clean) and not (answer.diagnostics or answer.metrics):
        return answer
    if isinstance(answer, Clean | Finding):
        read = read_reply(to_payload(answer))
        if isinstance(read, Clean) and isinstance(answer, Clean):
            read = replace(read, evidence=answer.evidence)
        elif isinstance(read, Finding) and isinstance(answer, Finding):
            read = replace(read, must_fix=answer.must_fix)
        answer = read
    if isinstance(answer, Skipped):
        return replace(answer, reason=reason(answer.reason, batch, file))
    if isinstance(answer, NoVerdict):
        elsewhere = tuple(_printable(each, batch, file) for each in answer.elsewhere)
        return NoVerdict(_failure(answer.reason, batch, [file]), answer.timeout, elsewhere)
    if not isinstance(answer, Clean | Finding):
        return NoVerdict(f"{batch.settings.name} gave no verdict for this file")
    secrets = _secrets_of(batch, file)
    said = tuple(_printable(each, batch, file, secrets) for each in answer.diagnostics)
    answer = replace(answer, metrics=_redacted_json(answer.metrics, secrets))
    if isinstance(answer, Clean):
        return replace(answer, diagnostics=said)
    if said and all(each.file for each in said):
        why = f"{batch.settings.name} refused the file, but only for errors in other files"
        return NoVerdict(why, elsewhere=said)
    diff = answer.diff and "\n".join(_lines(split_lines(answer.diff)[:_MAX_DIFF_LINES], secrets))
    return replace(answer, diagnostics=said, diff=diff)


def _secrets_of(batch: Batch, file: str) -> Secrets:
    """A tool may name any path, so of other files only the project's own are read."""
    try:
        return secrets_in(batch.text(file) if batch.has(file) else batch.tree.text(file), file)
    except (OSError, ValueError):
        return secrets_in("", "")


def _failure(text: str, batch: Batch, files: Sequence[str]) -> str:
    """Make a reason of a tool's last words, which may quote the files that it was given."""
    text = reason(text, batch, files[0])
    for file in files[:_MAX_FILES_OF_A_FAULT]:
        text = _secrets_of(batch, file).redact(text)
    return text


def _printable(
    said: Diagnostic, batch: Batch, file: str, secrets: Secrets | None = None
) -> Diagnostic:
    if secrets is None or said.file not in (None, file):
        secrets = _secrets_of(batch, said.file or file)
    return replace(
        said,
        msg=tidy(secrets.redact(said.msg[:40_000]), 2000),
        code=said.code and flatten(said.code[:200]),
        file=None if said.file == file else said.file,
        see_also=said.see_also and flatten(secrets.redact(said.see_also)[:500]),
        fix=said.fix and _printable_fix(said.fix, secrets),
        suggestions=tuple(_printable_fix(fix, secrets) for fix in said.suggestions),
        source_context=_lines(said.source_context[:_MAX_CONTEXT_LINES], secrets),
        context_unavailable=said.context_unavailable and tidy(said.context_unavailable),
    )


def _printable_fix(fix: Fix, secrets: Secrets) -> Fix:
    """Drop edits that hold a secret: one that was redacted would damage the file if applied."""
    is_safe = all(secrets.redact(edit.new_text) == edit.new_text for edit in fix.edits)
    return Fix(secrets.redact(fix.description), fix.edits if is_safe else ())


def _lines(lines: Sequence[str], secrets: Secrets) -> tuple[str, ...]:
    """Redact them as one text, since a private key is known by its first line."""
    if not lines:
        return ()
    text = secrets.redact("\n".join(line[:4000].replace("\n", "\\n") for line in lines))
    return tuple(flatten(line.expandtabs(4))[:200] for line in text.split("\n"))


def _redacted_json(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, dict):
        return {key: _redacted_json(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted_json(item, secrets) for item in value]
    return secrets.redact(value) if isinstance(value, str) else value


def check_batch(attempt: Attempt, validator: Validator, batch: Batch) -> dict[str, Verdict]:
    """Run a batch, and on a fault run parts of it: at most about ``8 log2(n)`` more times."""
    search = _Search(attempt, batch)
    ran = search.run(batch.files)
    if batch.adapter.oldest and (outdated := _outdated(batch, search.verdicts.values())):
        return dict.fromkeys(batch.files, outdated)
    if ran or len(batch.files) == 1 or validator.program_scoped:
        return search.verdicts
    # A broken config file fails every file below it, and no other.
    groups = validator.by_nearest(batch.adapter.config_files, batch.files).values()
    for files in groups:
        if len(groups) == 1 or not search.run(files):
            search.narrow(files)
    return search.verdicts


def _outdated(batch: Batch, verdicts: Collection[Verdict]) -> NoVerdict | None:
    """The tool's version is asked only when it has judged no file, and has not hung."""
    if any(isinstance(v, Clean | Finding) or getattr(v, "timeout", False) for v in verdicts):
        return None
    tool, oldest = batch.adapter.tool, str(batch.adapter.oldest)
    with contextlib.suppress(NotInstalled, ToolFault):
        if (found := batch.version()) and found < (parse_version(oldest) or ()):
            version = ".".join(map(str, found))
            return NoVerdict(f"{tool} {version} is too old. Install {tool} {oldest} or newer")
    return None


class _Search:
    def __init__(self, attempt: Attempt, batch: Batch) -> None:
        self._attempt = attempt
        self._batch = batch
        self.verdicts: dict[str, Verdict] = {}
        """Always complete: a file keeps the fault of its last run until a run succeeds."""

    def run(self, files: Sequence[str]) -> bool:
        batch = self._batch
        if self.verdicts and batch.cancelled and batch.cancelled.is_set():
            return False
        try:
            self.verdicts.update(self._attempt(batch.only(files)))
        except ToolFault as fault:
            why = NoVerdict(_failure(str(fault), batch, files), isinstance(fault, ToolTimeout))
            self.verdicts.update(dict.fromkeys(files, why))
            return False
        return True

    def narrow(self, files: Sequence[str]) -> None:
        """Halve files that failed together, unless the tool fails whatever it is given."""
        rest = list(files)
        if len(rest) > 4:
            for probe in (files[0], files[len(files) // 2], files[-1]):
                rest.remove(probe)
                if self.run([probe]):
                    break
            else:
                self.verdicts.update(dict.fromkeys(rest, self.verdicts[files[0]]))
                return
        failed: deque[Sequence[str]] = deque([rest] if len(files) > 1 else [])
        for _ in range(_RUNS_PER_DOUBLING * len(files).bit_length() // 2):
            if not failed:
                return
            group = failed.popleft()
            for half in halves(group):
                if not self.run(half) and len(half) > 1:
                    failed.append(half)
