"""The tool ``validate_code``, apart from the protocol."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from pytest_defence.agents.server.answer import Answer, Reason, render
from pytest_defence.agents.server.arguments import Buffer, TooMany, read_buffers
from pytest_defence.agents.server.budget import size
from pytest_defence.agents.server.diagnostics import Json, Source
from pytest_defence.agents.server.options import MAX_REQUEST_BYTES, Options, file_limit
from pytest_defence.edits.buffers import Cancellation, Cancelled, check_buffers, distinct_names
from pytest_defence.edits.impact import Impact, impact_of
from pytest_defence.engine.quote import read_inside
from pytest_defence.errors import UsageError
from pytest_defence.model import Clean, Finding, NoVerdict, Result, Skipped
from pytest_defence.text import decode, tidy
from pytest_defence.tree.mirror import OutsideProject, project_name
from pytest_defence.workspace import Project


class Reply(NamedTuple):
    document: Json
    refused: bool = False
    """The request or the config is wrong, so nothing was tried."""


def validate(options: Options, arguments: Mapping[str, object], stop: Cancellation) -> Reply:
    call = _Call(options, stop)
    try:
        buffers = read_buffers(arguments)
    except UsageError as error:
        reason: Reason = "too_large" if isinstance(error, TooMany) else "internal_error"
        return Reply(render([call.declined(reason, error)], call.source, 0)[0], refused=True)
    refused = False
    try:
        answers = call.answer(buffers)
    except UsageError as error:
        answers, refused = [call.declined("internal_error", error)] * len(buffers), True
    except Cancelled as late:
        answers = [call.declined("timed_out", f"{late}. Try again")] * len(buffers)
    except Exception as error:  # An agent must be told that its text was not checked.
        logging.getLogger(__name__).exception("validate_code failed")
        why = f"a bug in defence, which no retry will mend: {error!r}"
        answers = [call.declined("internal_error", why)] * len(buffers)
    files: list[Json] = [{"file_path": buffer.path, "result": None} for buffer in buffers]
    results = render(answers, cache(call.source), size(files))
    if arguments.get("files") is None:
        return Reply(results[0], refused)
    files = [entry | {"result": result} for entry, result in zip(files, results, strict=True)]
    blocked = any(answer.blockers for answer in answers)
    return Reply({"must_fix_before_write": blocked, "files": files}, refused)


@dataclass
class _Call:
    options: Options
    stop: Cancellation
    project: Project = field(init=False)
    admitted: dict[str, bytes] = field(default_factory=dict)

    def declined(self, reason: Reason, why: object) -> Answer:
        impact = Impact("not_applicable" if self.options.impact else "disabled")
        advice = tidy(str(why), 500)
        advice += "" if advice.endswith((".", "?")) else "."
        return Answer(impact=impact, reason=reason, advice=advice)

    def answer(self, buffers: Sequence[Buffer]) -> list[Answer]:
        self.stop.check_in()
        total = sum(len(buffer.data) for buffer in buffers)
        if len(buffers) > 1 and total > MAX_REQUEST_BYTES:
            why = f"the call holds {total:,} bytes, over the limit of {MAX_REQUEST_BYTES:,}"
            return [self.declined("too_large", f"{why}. Send fewer files")] * len(buffers)
        self.project = self.options.project()
        names = [self._name(buffer) for buffer in buffers]
        if len(names) > 1:
            distinct_names(self.project.root, (name for name in names if isinstance(name, str)))
        fates = [self._admit(*each) for each in zip(names, buffers, strict=True)]
        results = check_buffers(self.project, self.admitted, cancellation=self.stop)
        impacts = self._impacts()
        return [
            replace(self._judged(fate, results), impact=impacts[fate])
            if isinstance(fate, str)
            else fate
            for fate in fates
        ]

    def source(self, file: str) -> Source:
        if file in self.admitted:
            return Source(self.admitted[file].decode(errors="surrogatepass"))
        with contextlib.suppress(OSError):
            return Source(decode(read_inside(self.project.root)(file), "replace"))
        return Source("")

    def _name(self, buffer: Buffer) -> str | Answer:
        try:
            return project_name(self.project.root, buffer.path)
        except OutsideProject as error:
            return self.declined("outside_project", error)
        except UsageError as error:
            return self.declined("internal_error", error)

    def _admit(self, name: str | Answer, buffer: Buffer) -> str | Answer:
        if isinstance(name, str):
            if len(buffer.data) > (limit := file_limit(self.project)):
                why = f"the file has {len(buffer.data):,} bytes, over the limit of {limit:,}"
                return self.declined("too_large", why)
            self.admitted[name] = buffer.data
        return name

    def _impacts(self) -> dict[str, Impact]:
        if not self.options.impact:
            return dict.fromkeys(self.admitted, Impact("disabled"))
        try:
            return impact_of(self.project, self.admitted, cancellation=self.stop)
        except UsageError as error:  # The files' own verdicts stand.
            return dict.fromkeys(self.admitted, Impact("unavailable", reason=str(error)))

    def _judged(self, name: str, results: Sequence[Result]) -> Answer:
        own = [result for result in results if result.pair.path == name]
        if any(isinstance(result.verdict, Clean | Finding) for result in own):
            failed = [r.pair.validator for r in own if isinstance(r.verdict, Finding)]
            return Answer(own, [v for v in failed if self.project.validators[v].rolls_back])
        return replace(self.declined(*self._why_unchecked(name, own)), results=own)

    def _why_unchecked(self, name: str, results: Sequence[Result]) -> tuple[Reason, str]:
        verdicts = [result.verdict for result in results]
        if self.project.config.exclude.matches(name):
            return "ignored", "the config excludes this path"
        if not verdicts:
            matched = [v for v in self.project.validators.values() if v.match.matches(name)]
            if excluding := [v.name for v in matched if v.settings.exclude.matches(name)]:
                return "ignored", f"the config excludes this path from {', '.join(excluding)}"
            return "unsupported_type", "no validator matches this path"
        if late := [each for each in verdicts if isinstance(each, NoVerdict) and each.timeout]:
            return "timed_out", f"{late[0].reason}. Try again"
        if all(isinstance(each, Skipped) and not each.unavailable for each in verdicts):
            return "ignored", "each validator declined the file; not_checked says why"
        return "internal_error", "no validator gave a verdict; not_checked says why"
