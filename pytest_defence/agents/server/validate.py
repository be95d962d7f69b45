"""Implements the tool ``validate_code``, apart from the protocol."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from pytest_defence.agents.server.answer import Answer, Reason, render
from pytest_defence.agents.server.arguments import Sent, TooMany, read_files
from pytest_defence.agents.server.diagnostics import Json, Positions
from pytest_defence.agents.server.options import MAX_REQUEST_BYTES, Options, file_limit
from pytest_defence.edits.impact import Impact, impacts_of
from pytest_defence.edits.review import review
from pytest_defence.edits.steps import Draft, Step
from pytest_defence.edits.subjects import Subject, merged
from pytest_defence.engine.comparison.compare import Change, blocks
from pytest_defence.engine.plan import Plan
from pytest_defence.errors import UsageError
from pytest_defence.model import Clean, Finding, NoVerdict, Result, Skipped
from pytest_defence.system.files import ABSENT, Version, read_version
from pytest_defence.system.process import Cancellation
from pytest_defence.text import flatten, tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.names import OutsideProject
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace


class Reply(NamedTuple):
    document: Json
    refused: bool = False
    """Whether the request or the config is wrong, so that nothing was tried."""


def validate(options: Options, arguments: Mapping[str, object], stop: Cancellation) -> Reply:
    call = _Call(options, stop)
    try:
        files = read_files(arguments)
    except UsageError as error:
        reason: Reason = "too_large" if isinstance(error, TooMany) else "internal_error"
        return Reply(render([call.declined(reason, error)], None, call.source), refused=True)
    refused = False
    try:
        answers = call.answer(files)
    except UsageError as error:
        answers, refused = [call.declined("internal_error", error)] * len(files), True
    except Exception as error:  # An agent must be told that its text was not checked.
        logging.getLogger(__name__).exception("validate_code failed")
        message = f"a bug in defence, which no retry will mend: {error!r}"
        answers = [call.declined("internal_error", message)] * len(files)
    paths = None if arguments.get("files") is None else [file.path for file in files]
    return Reply(render(answers, paths, cache(call.source)), refused)


class _Placed(NamedTuple):
    """What was sent of a file, with the subjects of each step."""

    steps: list[tuple[Step, list[Subject]]]
    subjects: list[Subject]
    """The file, and then the one that it moves to."""

    @property
    def name(self) -> str:
        """Return the name of the file that is checked, as the client named it."""
        return self.subjects[-1].names[-1]


@dataclass
class _Call:
    options: Options
    stop: Cancellation
    workspace: Workspace = field(init=False)
    tree: Tree = field(init=False)
    """The files with the change applied."""

    def declined(self, reason: Reason, cause: object) -> Answer:
        impact = Impact("not_applicable" if self.options.impact else "disabled")
        advice = tidy(str(cause), 500)
        if not advice.endswith((".", "?")):
            advice += "."
        return Answer(impact=impact, reason=reason, advice=advice)

    def answer(self, files: Sequence[Sent]) -> list[Answer]:
        if self.stop.is_set():
            return [self.declined("timed_out", f"{self.stop.reason}. Try again")] * len(files)
        total = sum(file.size for file in files)
        if len(files) > 1 and total > MAX_REQUEST_BYTES:
            message = f"the call holds {total:,} bytes, over the limit of {MAX_REQUEST_BYTES:,}"
            return [self.declined("too_large", f"{message}. Send fewer files")] * len(files)
        self.workspace = self.options.workspace()
        outcomes = [self._place(file) for file in files]
        placed = [outcome for outcome in outcomes if isinstance(outcome, _Placed)]
        subjects = [subject for file in placed for subject in file.subjects]
        self.workspace = workspace = self.workspace.covering(subject.name for subject in subjects)
        draft = self._draft(placed, subjects)
        self.tree = Overlay(workspace.tree, draft.changes)
        remaining = [file.name for file in placed if self.tree.exists(file.name)]
        plan = workspace.plan_edit(self.tree, remaining)
        if all(plan.validator(pair).adapter.in_process for pair in plan.pairs):
            # New text is seldom in the cache, and these validators are too quick to gain from it.
            plan = plan._replace(request=plan.request._replace(no_cache=True))
        reviewed = review(workspace, workspace.tree, plan, draft.moves, self.stop)
        impacts = self._impacts([file for file in placed if file.steps])
        judged = list(zip(reviewed.run.results, reviewed.changes, strict=True))
        return [
            replace(self._judged(outcome, plan, judged, draft), impact=impacts[outcome.name])
            if isinstance(outcome, _Placed)
            else outcome
            for outcome in outcomes
        ]

    def source(self, file: str) -> Positions:
        """Return the positions in a file's text as it was sent, with any byte order mark."""
        try:
            return Positions(self.tree.read(file).decode(errors="surrogatepass"))
        except (OSError, UnicodeError):
            return Positions(self.tree.text_if_any(file))

    def _place(self, sent: Sent) -> _Placed | Answer:
        """Locate a file's steps in the project, or return the answer that declines it."""
        root, limit = self.workspace.root, file_limit(self.workspace)
        try:
            steps = [(step, step.subjects(root, root)) for step in sent.steps]
            target = Subject.locate(root, root, sent.path, "edit")
            subjects = merged(subject for _, located in steps for subject in located) or [target]
        except OutsideProject as error:
            return self.declined("outside_project", error)
        except UsageError as error:
            return self.declined("internal_error", error)
        if sent.size > limit:
            message = f"the file has {sent.size:,} bytes, over the limit of {limit:,}"
            return self.declined("too_large", message)
        if not (steps or self.workspace.tree.exists(target.name)):
            return self.declined("internal_error", f"{flatten(sent.path)}: no such file")
        return _Placed(steps, subjects)

    def _draft(self, placed: Sequence[_Placed], subjects: Sequence[Subject]) -> Draft:
        """Apply all steps. One misfit refuses the call, since the files depend on each other."""
        for name, count in Counter(subject.name for subject in subjects).items():
            if count > 1:
                raise UsageError(f"{flatten(name)} is named twice, and can have only one content")
        draft = Draft({subject.name: self._saved(subject) for subject in merged(subjects)})
        for file in placed:
            for step, step_subjects in file.steps:
                draft.take(step, step_subjects)
        return draft

    def _saved(self, subject: Subject) -> Version:
        try:
            return read_version(self.workspace.root / subject.name)
        except OSError as error:
            if subject.operations == ("paste",):  # It needs nothing of the old text.
                return ABSENT
            raise UsageError(f"{flatten(subject.name)} cannot be read: {error.strerror}") from None

    def _impacts(self, changed: Sequence[_Placed]) -> Mapping[str, Impact]:
        default = Impact("not_applicable" if self.options.impact else "disabled")
        groups = {
            file.name: [file.name, *(subject.name for subject in file.subjects)] for file in changed
        }
        impacts: Mapping[str, Impact] = {}
        try:
            if self.options.impact:
                impacts = impacts_of(self.workspace, self.tree, groups, cancelled=self.stop)
        except UsageError as error:  # The files' own verdicts stand.
            default = Impact("unavailable", reason=str(error))
        return defaultdict(lambda: default, impacts)

    def _judged(
        self, file: _Placed, plan: Plan, judged: Sequence[tuple[Result, Change]], draft: Draft
    ) -> Answer:
        name = file.name
        if not self.tree.exists(name):
            return self.declined("deleted", "the change deletes it. Read impact")
        results = [result for result, _ in judged if result.pair.path == name]
        validators = plan.part_for(name).validators
        checks = [result for result in results if not validators[result.pair.validator].bookkeeping]
        failed = [result for result in results if isinstance(result.verdict, Finding)]
        if not (failed or any(isinstance(result.verdict, Clean) for result in checks)):
            return replace(self.declined(*self._why_unchecked(name, checks)), results=results)
        is_new = draft.old[file.subjects[0].name] == ABSENT
        fresh = {}
        for result, change in judged:
            is_comparable = result.pair.path == name and file.steps and (change.before or is_new)
            # A regression with nothing new means that the tool counted more than it listed.
            if is_comparable and (change.new or not change.regressed):
                fresh[change.validator] = change.new
        blockers = [
            result.pair.validator
            for result in failed
            if blocks(plan.validator(result.pair), result)
        ]
        return Answer(results, blockers, fresh)

    def _why_unchecked(self, name: str, results: Sequence[Result]) -> tuple[Reason, str]:
        verdicts = [result.verdict for result in results]
        project, local = self.workspace.locate(name)
        if self.workspace.main.config.exclude.matches(name) or project.config.exclude.matches(
            local
        ):
            return "ignored", "the config excludes this path"
        if not verdicts:
            excluding = [
                validator.name
                for validator in project.validators.values()
                if validator.match.matches(local) and validator.settings.exclude.matches(local)
            ]
            if excluding:
                return "ignored", f"the config excludes this path from {', '.join(excluding)}"
            return "unsupported_type", "no validator matches this path"
        for verdict in verdicts:
            if isinstance(verdict, NoVerdict) and verdict.timeout:
                return "timed_out", f"{verdict.reason}. Try again"
        if all(isinstance(verdict, Skipped) and not verdict.unavailable for verdict in verdicts):
            return "ignored", "each validator declined the file; not_checked says why"
        return "internal_error", "no validator gave a verdict; not_checked says why"
