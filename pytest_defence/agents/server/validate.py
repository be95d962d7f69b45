"""The tool ``validate_code``, apart from the protocol."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from pytest_defence.agents.server.answer import Answer, Reason, render, size
from pytest_defence.agents.server.diagnostics import Json, Positions
from pytest_defence.agents.server.options import (
    MAX_FILES,
    MAX_PATH_LENGTH,
    MAX_REQUEST_BYTES,
    Options,
    file_limit,
)
from pytest_defence.edits.impact import Impact, impact_of
from pytest_defence.engine.compare import blocks
from pytest_defence.engine.plan import Plan
from pytest_defence.errors import UsageError, suggest
from pytest_defence.model import Clean, Finding, NoVerdict, Result, Skipped
from pytest_defence.system.process import Cancellation
from pytest_defence.text import tidy
from pytest_defence.tree.names import OutsideProject, writable_name
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


class Reply(NamedTuple):
    document: Json
    refused: bool = False
    """The request or the config is wrong, so nothing was tried."""


def validate(options: Options, arguments: Mapping[str, object], stop: Cancellation) -> Reply:
    call = _Call(options, stop)
    try:
        texts = _read_texts(arguments)
    except UsageError as error:
        reason: Reason = "too_large" if isinstance(error, TooMany) else "internal_error"
        return Reply(render([call.declined(reason, error)], call.source, 0)[0], refused=True)
    refused = False
    try:
        answers = call.answer(texts)
    except UsageError as error:
        answers, refused = [call.declined("internal_error", error)] * len(texts), True
    except Exception as error:  # An agent must be told that its text was not checked.
        logging.getLogger(__name__).exception("validate_code failed")
        why = f"a bug in defence, which no retry will mend: {error!r}"
        answers = [call.declined("internal_error", why)] * len(texts)
    files: list[Json] = [{"file_path": text.path, "result": None} for text in texts]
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
    workspace: Workspace = field(init=False)
    admitted: dict[str, bytes] = field(default_factory=dict)

    def declined(self, reason: Reason, why: object) -> Answer:
        impact = Impact("not_applicable" if self.options.impact else "disabled")
        advice = tidy(str(why), 500)
        advice += "" if advice.endswith((".", "?")) else "."
        return Answer(impact=impact, reason=reason, advice=advice)

    def answer(self, texts: Sequence[Unsaved]) -> list[Answer]:
        if self.stop.is_set():
            return [self.declined("timed_out", f"{self.stop.reason}. Try again")] * len(texts)
        total = sum(len(text.data) for text in texts)
        if len(texts) > 1 and total > MAX_REQUEST_BYTES:
            why = f"the call holds {total:,} bytes, over the limit of {MAX_REQUEST_BYTES:,}"
            return [self.declined("too_large", f"{why}. Send fewer files")] * len(texts)
        self.workspace = self.options.workspace()
        names = [self._name(text) for text in texts]
        self.workspace = self.workspace.covering(each for each in names if isinstance(each, str))
        fates = [self._admit(*each) for each in zip(names, texts, strict=True)]
        named = [(n, each.data) for n, each in zip(fates, texts, strict=True) if isinstance(n, str)]
        plan = self.workspace.plan_edit(Overlay.of_texts(self.workspace.tree, named), self.admitted)
        if all(plan.validator(pair).adapter.in_process for pair in plan.pairs):
            # For new text, a visit to the cache costs a third as much as the whole call.
            plan = plan._replace(request=plan.request._replace(no_cache=True))
        results = self.workspace.run(plan, self.stop).results
        impacts = self._impacts(plan)
        return [
            replace(self._judged(fate, plan, results), impact=impacts[fate])
            if isinstance(fate, str)
            else fate
            for fate in fates
        ]

    def source(self, file: str) -> Positions:
        if file in self.admitted:
            return Positions(self.admitted[file].decode(errors="surrogatepass"))
        return Positions(self.workspace.tree.text_if_any(file))

    def _name(self, text: Unsaved) -> str | Answer:
        try:
            return writable_name(self.workspace.root, self.workspace.root, text.path)
        except OutsideProject as error:
            return self.declined("outside_project", error)
        except UsageError as error:
            return self.declined("internal_error", error)

    def _admit(self, name: str | Answer, text: Unsaved) -> str | Answer:
        if isinstance(name, str):
            if len(text.data) > (limit := file_limit(self.workspace)):
                why = f"the file has {len(text.data):,} bytes, over the limit of {limit:,}"
                return self.declined("too_large", why)
            self.admitted[name] = text.data
        return name

    def _impacts(self, plan: Plan) -> dict[str, Impact]:
        if not self.options.impact:
            return dict.fromkeys(self.admitted, Impact("disabled"))
        try:
            return impact_of(self.workspace, plan, self.stop)
        except UsageError as error:  # The files' own verdicts stand.
            return dict.fromkeys(self.admitted, Impact("unavailable", reason=str(error)))

    def _judged(self, name: str, plan: Plan, results: Sequence[Result]) -> Answer:
        own = [result for result in results if result.pair.path == name]
        validators = plan.part_for(name).validators
        real = [result for result in own if not validators[result.pair.validator].bookkeeping]
        failed = [r for r in own if isinstance(r.verdict, Finding)]
        if failed or any(isinstance(result.verdict, Clean) for result in real):
            return Answer(
                own, [r.pair.validator for r in failed if blocks(plan.validator(r.pair), r)]
            )
        return replace(self.declined(*self._why_unchecked(name, real)), results=own)

    def _why_unchecked(self, name: str, results: Sequence[Result]) -> tuple[Reason, str]:
        verdicts = [result.verdict for result in results]
        project, own = self.workspace.locate(name)
        if self.workspace.main.config.exclude.matches(name) or project.config.exclude.matches(own):
            return "ignored", "the config excludes this path"
        if not verdicts:
            matched = [v for v in project.validators.values() if v.match.matches(own)]
            if excluding := [v.name for v in matched if v.settings.exclude.matches(own)]:
                return "ignored", f"the config excludes this path from {', '.join(excluding)}"
            return "unsupported_type", "no validator matches this path"
        if late := [each for each in verdicts if isinstance(each, NoVerdict) and each.timeout]:
            return "timed_out", f"{late[0].reason}. Try again"
        if all(isinstance(each, Skipped) and not each.unavailable for each in verdicts):
            return "ignored", "each validator declined the file; not_checked says why"
        return "internal_error", "no validator gave a verdict; not_checked says why"


class TooMany(UsageError):
    """There are more files than one call takes."""


class Unsaved(NamedTuple):
    path: str
    """As the client spelled it."""
    data: bytes


def _read_texts(arguments: Mapping[str, object]) -> list[Unsaved]:
    """The files of either form. Some clients send null for what they leave out."""
    given = {key: value for key, value in arguments.items() if value is not None}
    allow_only(given, "file_path", "content", "files")
    files = given.pop("files", None)
    if (files is None) != bool(given):
        raise UsageError("give either file_path with content, or files")
    if files is None:
        return [_read_text(given, "")]
    if not isinstance(files, list) or not files:
        raise UsageError("files must be a list of at least one file")
    if len(files) > MAX_FILES:
        raise TooMany(f"{len(files)} files were sent, and one call takes {MAX_FILES}")
    return [_read_text(each, f"files[{index}].") for index, each in enumerate(files)]


def allow_only(arguments: Mapping[str, object], *keys: str) -> None:
    for key in arguments:
        if key not in keys:
            raise UsageError(f"unknown argument {tidy(key, 80)!r}. {suggest(key[:80], keys)}")


def _read_text(entry: object, where: str) -> Unsaved:
    if not isinstance(entry, dict):
        raise UsageError(f"{where[:-1]} must be an object with file_path and content")
    allow_only(entry, "file_path", "content")
    path, content = entry.get("file_path"), entry.get("content")
    if not isinstance(path, str) or not path.strip() or len(path) > MAX_PATH_LENGTH:
        raise UsageError(f"{where}file_path must be a path of 1 to {MAX_PATH_LENGTH} characters")
    if not isinstance(content, str):
        raise UsageError(f"{where}content must be a string")
    return Unsaved(path, content.encode(errors="surrogatepass"))
