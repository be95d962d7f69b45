"""One call to an adapter, with nothing that it does or returns taken on trust."""

from __future__ import annotations

import re
from dataclasses import replace

from pytest_defence.adapters.batch import Batch
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Clean, Diagnostic, Finding, NoVerdict, Skipped, Verdict
from pytest_defence.payload import read_reply, to_payload
from pytest_defence.text import flatten, redact, split_lines, tidy

_MAX_CONTEXT_LINES = 20
_MAX_DIFF_LINES = 200


def attempt(batch: Batch) -> dict[str, Verdict]:
    """A well-formed, printable verdict for each file. Raises only ``ToolFault``."""
    name = batch.settings.name
    try:
        declined = _warm_unsafe(batch)
        asked = batch.only(f for f in batch.files if f not in declined) if declined else batch
        answers = batch.adapter.check(asked) if asked.files else {}
        return {file: _vetted(answers.get(file), batch, file) for file in asked.files} | declined
    except NotInstalled as absence:
        return dict.fromkeys(batch.files, Skipped(tidy(str(absence)), unavailable=True))
    except ToolFault:
        raise
    except (Exception, SystemExit) as error:
        raise ToolFault(f"{name}'s adapter raised {type(error).__name__}: {error}") from None


def reason(text: str, batch: Batch, file: str) -> str:
    """A reason without the file's own name, so that files which share a cause share its text."""
    text = text.replace(batch.path(file), "<file>").replace(batch.arg(file), "<file>")
    return tidy(text.replace(f"{batch.root}/", ""))


def _warm_unsafe(batch: Batch) -> dict[str, Verdict]:
    return {
        file: Skipped(tidy(f"it matches the warm_unsafe pattern /{pattern}/"))
        for pattern in batch.settings.warm_unsafe
        for file in batch.files
        if re.search(pattern, batch.text(file))
    }


def _vetted(answer: object, batch: Batch, file: str) -> Verdict:
    if isinstance(answer, Clean) and not (answer.diagnostics or answer.metrics):
        return answer
    if isinstance(answer, Clean | Finding):
        answer = read_reply(to_payload(answer))
    if isinstance(answer, Skipped):
        return replace(answer, reason=reason(answer.reason, batch, file))
    if isinstance(answer, NoVerdict):
        elsewhere = tuple(_tidied(each, file) for each in answer.elsewhere)
        return NoVerdict(reason(answer.reason, batch, file), answer.timeout, elsewhere)
    if not isinstance(answer, Clean | Finding):
        return NoVerdict(f"{batch.settings.name} gave no verdict for this file")
    said = tuple(_tidied(each, file) for each in answer.diagnostics)
    if isinstance(answer, Clean):
        return replace(answer, diagnostics=said)
    if said and all(each.file for each in said):
        why = f"{batch.settings.name} refused the file, but only for errors in other files"
        return NoVerdict(why, elsewhere=said)
    diff = answer.diff and "\n".join(_lines(split_lines(answer.diff)[:_MAX_DIFF_LINES]))
    return replace(answer, diagnostics=said, diff=diff)


def _tidied(said: Diagnostic, file: str) -> Diagnostic:
    return replace(
        said,
        msg=tidy(said.msg, 2000),
        code=said.code and flatten(said.code[:200]),
        file=None if said.file == file else said.file,
        see_also=said.see_also and flatten(said.see_also[:500]),
        source_context=_lines(list(said.source_context[:_MAX_CONTEXT_LINES])),
        context_unavailable=said.context_unavailable and tidy(said.context_unavailable),
    )


def _lines(lines: list[str]) -> tuple[str, ...]:
    return tuple(flatten(redact(line[:4000]).expandtabs(4))[:200] for line in lines)
