"""The tool ``validate_code``, apart from the protocol."""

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
    """The request or the config is wrong, so nothing was tried."""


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
        why = f"a bug in defence, which no retry will mend: {error!r}"
        answers = [call.declined("internal_error", why)] * len(files)
    paths = None if arguments.get("files") is None else [each.path for each in files]
    return Reply(render(answers, paths, cache(call.source)), refused)


class _Placed(NamedTuple):
    """What was sent of a file, with the subjects of each step."""

    steps: list[tuple[Step, list[Subject]]]
    subjects: list[Subject]
    """The file, and then the one that it moves to."""

    @property
    def name(self) -> str:
        """Of the file that is checked, as it was named."""
        return (self.subjects[-1].name, *self.subjects[-1].links)[-1]


@dataclass
class _Call:
    options: Options
    stop: Cancellation
    workspace: Workspace = field(init=False)
    tree: Tree = field(init=False)
    """With the change."""

    def declined(self, reason: Reason, why: object) -> Answer:
        impact = Impact("not_applicable" if self.options.impact else "disabled")
        advice = tidy(str(why), 500)
        advice += "" if advice.endswith((".", "?")) else "."
        return Answer(impact=impact, reason=reason, advice=advice)

    def answer(self, files: Sequence[Sent]) -> list[Answer]:
        if self.stop.is_set():
            return [self.declined("timed_out", f"{self.stop.reason}. Try again")] * len(files)
        total = sum(each.size for each in files)
        if len(files) > 1 and total > MAX_REQUEST_BYTES:
            why = f"the call holds {total:,} bytes, over the limit of {MAX_REQUEST_BYTES:,}"
            return [self.declined("too_large", f"{why}. Send fewer files")] * len(files)
        self.workspace = self.options.workspace()
        fates = [self._place(each) for each in files]
        placed = [each for each in fates if isinstance(each, _Placed)]
        subjects = [subject for each in placed for subject in each.subjects]
        self.workspace = workspace = self.workspace.covering(each.name for each in subjects)
        draft = self._draft(placed, subjects)
        self.tree = Overlay(workspace.tree, draft.changes)
        plan = workspace.plan_edit(self.tree, (e.name for e in placed if self.tree.exists(e.name)))
        if all(plan.validator(pair).adapter.in_process for pair in plan.pairs):
            # For new text, a visit to the cache costs a third as much as the whole call.
            plan = plan._replace(request=plan.request._replace(no_cache=True))
        found = review(workspace, workspace.tree, plan, draft.moves, self.stop)
        impacts = self._impacts([each for each in placed if each.steps])
        judged = list(zip(found.run.results, found.changes, strict=True))
        return [
            replace(self._judged(fate, plan, judged, draft), impact=impacts[fate.name])
            if isinstance(fate, _Placed)
            else fate
            for fate in fates
        ]

    def source(self, file: str) -> Positions:
        """The text as it was sent, with any byte order mark."""
        try:
            return Positions(self.tree.read(file).decode(errors="surrogatepass"))
        except (OSError, UnicodeError):
            return Positions(self.tree.text_if_any(file))

    def _place(self, sent: Sent) -> _Placed | Answer:
        root, limit = self.workspace.root, file_limit(self.workspace)
        try:
            steps = [(step, step.subjects(root, root)) for step in sent.steps]
            own = [Subject.locate(root, root, sent.path, "edit")]
            subjects = merged(each for _, some in steps for each in some) or own
        except OutsideProject as error:
            return self.declined("outside_project", error)
        except UsageError as error:
            return self.declined("internal_error", error)
        if sent.size > limit:
            why = f"the file has {sent.size:,} bytes, over the limit of {limit:,}"
            return self.declined("too_large", why)
        if not (steps or self.workspace.tree.exists(own[0].name)):
            return self.declined("internal_error", f"{flatten(sent.path)}: no such file")
        return _Placed(steps, subjects)

    def _draft(self, placed: Sequence[_Placed], subjects: Sequence[Subject]) -> Draft:
        """A step that does not fit refuses the call, since the files depend on each other."""
        for name, count in Counter(each.name for each in subjects).items():
            if count > 1:
                raise UsageError(f"{flatten(name)} is named twice, and can have only one content")
        draft = Draft({each.name: self._saved(each) for each in merged(subjects)})
        for step, own in (step for each in placed for step in each.steps):
            draft.take(step, own)
        return draft

    def _saved(self, subject: Subject) -> Version:
        try:
            return read_version(self.workspace.root / subject.name)
        except OSError as error:
            if subject.operations == ("paste",):  # It needs nothing of the old text.
                return ABSENT
            raise UsageError(f"{flatten(subject.name)} cannot be read: {error.strerror}") from None

    def _impacts(self, changed: Sequence[_Placed]) -> Mapping[str, Impact]:
        otherwise = Impact("not_applicable" if self.options.impact else "disabled")
        groups = {e.name: [e.name, *(each.name for each in e.subjects)] for e in changed}
        found: Mapping[str, Impact] = {}
        try:
            if self.options.impact:
                found = impacts_of(self.workspace, self.tree, groups, cancelled=self.stop)
        except UsageError as error:  # The files' own verdicts stand.
            otherwise = Impact("unavailable", reason=str(error))
        return defaultdict(lambda: otherwise, found)

    def _judged(
        self, file: _Placed, plan: Plan, judged: Sequence[tuple[Result, Change]], draft: Draft
    ) -> Answer:
        name = file.name
        if not self.tree.exists(name):
            return self.declined("deleted", "the change deletes it. Read impact")
        own = [result for result, _ in judged if result.pair.path == name]
        validators = plan.part_for(name).validators
        real = [result for result in own if not validators[result.pair.validator].bookkeeping]
        failed = [r for r in own if isinstance(r.verdict, Finding)]
        if not (failed or any(isinstance(result.verdict, Clean) for result in real)):
            return replace(self.declined(*self._why_unchecked(name, real)), results=own)
        is_new = draft.old[file.subjects[0].name] == ABSENT
        fresh = {
            change.validator: change.new
            for result, change in judged
            if result.pair.path == name and file.steps and (change.before or is_new)
            if change.new or not change.regressed  # Else it counted more than it listed.
        }
        blockers = [r.pair.validator for r in failed if blocks(plan.validator(r.pair), r)]
        return Answer(own, blockers, fresh)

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
