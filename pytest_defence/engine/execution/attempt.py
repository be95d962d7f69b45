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
from pytest_defence.adapters.formatting import is_rewrite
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
    """Return a well-formed, printable verdict for each file. Raise only ``ToolFault``."""
    return contained(_check, batch)


def unread(batch: Batch) -> dict[str, Verdict]:
    """Check a batch as ``attempt`` does, but leave findings unsanitised: no one will read them."""
    return contained(partial(_check, unsanitised=Finding), batch)


def _check(batch: Batch, unsanitised: type | None = None) -> dict[str, Verdict]:
    declined = _warm_unsafe(batch) | impostors.declined(batch)
    asked = batch.only(f for f in batch.files if f not in declined) if declined else batch
    answers = batch.adapter.check(asked) if asked.files else {}
    verdicts = {}
    for file in asked.files:
        if type(answers.get(file)) is unsanitised:
            verdicts[file] = answers[file]
        else:
            verdicts[file] = sanitised(answers.get(file), batch, file)
    return verdicts | declined


def contained(work: Attempt, batch: Batch) -> dict[str, Verdict]:
    """Call ``work``, turning a missing tool into a skip and other errors into ``ToolFault``."""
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
    """Word a reason without the file's name, so that files with one cause share its text."""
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
    """Turn whatever an adapter answered into a verdict that is safe to print and to store."""
    if isinstance(answer, Clean) and not (answer.diagnostics or answer.metrics):
        return answer
    if isinstance(answer, Clean | Finding):
        read = read_reply(to_payload(answer))
        if isinstance(read, Clean) and isinstance(answer, Clean):
            read = replace(read, evidence=answer.evidence)
        elif isinstance(read, Finding) and isinstance(answer, Finding):
            read = replace(read, must_fix=answer.must_fix, patch=answer.patch)
        answer = read
    if isinstance(answer, Skipped):
        return replace(answer, reason=reason(answer.reason, batch, file))
    if isinstance(answer, NoVerdict):
        elsewhere = tuple(_printable(diagnostic, batch, file) for diagnostic in answer.elsewhere)
        return NoVerdict(_failure(answer.reason, batch, [file]), answer.timeout, elsewhere)
    if not isinstance(answer, Clean | Finding):
        return NoVerdict(f"{batch.settings.name} gave no verdict for this file")
    secrets = _secrets_of(batch, file)
    diagnostics = tuple(
        _printable(_with_extent(diagnostic, answer, batch, file, secrets), batch, file, secrets)
        for diagnostic in answer.diagnostics
    )
    answer = replace(answer, metrics=_redacted_json(answer.metrics, secrets))
    if isinstance(answer, Clean):
        return replace(answer, diagnostics=diagnostics)
    if diagnostics and all(diagnostic.file for diagnostic in diagnostics):
        message = f"{batch.settings.name} refused the file, but only for errors in other files"
        return NoVerdict(message, elsewhere=diagnostics)
    diff = answer.diff and "\n".join(_lines(split_lines(answer.diff)[:_MAX_DIFF_LINES], secrets))
    return replace(answer, diagnostics=diagnostics, diff=diff)


def _with_extent(
    diagnostic: Diagnostic, answer: Clean | Finding, batch: Batch, file: str, secrets: Secrets
) -> Diagnostic:
    """Note the lines that a formatter would change, while its diff and edits are still whole."""
    if not is_rewrite(diagnostic, batch.adapter) or diagnostic.file not in (None, file):
        return diagnostic
    from pytest_defence.engine.comparison.extent import extent_of

    diff = answer.diff if isinstance(answer, Finding) else None
    edits = diagnostic.fix.edits if diagnostic.fix else ()
    if file.endswith(".ipynb"):  # Those are about a single cell.
        diff, edits = None, ()
    text = batch.tree.text_if_any(file)
    return replace(diagnostic, extent=extent_of(diff, edits, text, secrets.redact))


def _secrets_of(batch: Batch, file: str) -> Secrets:
    """Find a file's secrets. A tool may name any path, so only the project's own are read."""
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
    diagnostic: Diagnostic, batch: Batch, file: str, secrets: Secrets | None = None
) -> Diagnostic:
    if secrets is None or diagnostic.file not in (None, file):
        secrets = _secrets_of(batch, diagnostic.file or file)
    return replace(
        diagnostic,
        msg=tidy(secrets.redact(diagnostic.msg[:40_000]), 2000),
        code=diagnostic.code and flatten(diagnostic.code[:200]),
        file=None if diagnostic.file == file else diagnostic.file,
        see_also=diagnostic.see_also and flatten(secrets.redact(diagnostic.see_also)[:500]),
        fix=diagnostic.fix and _printable_fix(diagnostic.fix, secrets),
        suggestions=tuple(_printable_fix(fix, secrets) for fix in diagnostic.suggestions),
        source_context=_lines(diagnostic.source_context[:_MAX_CONTEXT_LINES], secrets),
        context_unavailable=diagnostic.context_unavailable and tidy(diagnostic.context_unavailable),
    )


def _printable_fix(fix: Fix, secrets: Secrets) -> Fix:
    """Drop edits that hold a secret: one that was redacted would damage the file if applied."""
    is_safe = all(secrets.redact(edit.new_text) == edit.new_text for edit in fix.edits)
    return Fix(secrets.redact(fix.description), fix.edits if is_safe else ())


def _lines(lines: Sequence[str], secrets: Secrets) -> tuple[str, ...]:
    """Redact lines as one text, since a private key is known by its first line."""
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
    """Report a tool that is too old. Ask its version only if it judged nothing and did not hang."""
    if any(isinstance(v, Clean | Finding) or getattr(v, "timeout", False) for v in verdicts):
        return None
    if batch.cancelled and batch.cancelled.is_set():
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
            failure = NoVerdict(_failure(str(fault), batch, files), isinstance(fault, ToolTimeout))
            self.verdicts.update(dict.fromkeys(files, failure))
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
