"""Runs one guarded edit: baseline, write, format, validate, compare, and keep it or undo it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pytest_defence.edits.commit import commit
from pytest_defence.edits.impact import Impact, impact_between
from pytest_defence.edits.journal import Journal
from pytest_defence.edits.receipt import FileReceipt, Formatted, Interrupted, Receipt, action_of
from pytest_defence.edits.review import Review, review
from pytest_defence.edits.subjects import Subject, plan_for
from pytest_defence.edits.undo import undo
from pytest_defence.engine.comparison.compare import Change
from pytest_defence.engine.comparison.moves import Moves, find_moves
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.run import Run
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict, Result
from pytest_defence.system import signals
from pytest_defence.system.files import Revision, Version, read_version
from pytest_defence.text import flatten
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace

_OVERTAKEN = NoVerdict("someone else changed the file while it was being checked")


class Abort(Exception):
    """The edit cannot go on, and is to be undone. The message says why."""


def commit_or_abort(journal: Journal, revisions: Mapping[str, Revision]) -> None:
    try:
        overtaken = commit(journal, revisions)
    except OSError as error:
        name = flatten(str(error.filename))
        raise Abort(f"{name} could not be written: {error.strerror}") from None
    if overtaken:
        raise Abort(f"someone else changed {flatten(overtaken[0])} just now")


class Transaction:
    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        subjects: Sequence[Subject],
        old: Mapping[str, Version],
        *,
        defer_slow: bool = False,
        moves: Moves | None = None,
    ) -> None:
        """If ``moves`` is not given, moves are detected from what the write leaves."""
        self._workspace = workspace
        self._journal = journal
        self._subjects = subjects
        self._old = old
        self._before = Overlay(workspace.tree, old)
        self._defer_slow = defer_slow
        self._moves = moves
        self._link_targets = {link: subject.name for subject in subjects for link in subject.links}
        self._files = {subject.name: FileReceipt(subject.name, "unchanged") for subject in subjects}

    def run(self, write: Callable[[], object], planned: Mapping[str, Version]) -> Receipt:
        """Guard ``write``. ``planned`` is what it will write, if that is known."""
        existing = [subject for subject in self._subjects if self._old[subject.name].kind == "file"]
        expected = [subject for subject in existing if not planned or subject.name in planned]
        baseline = self._workspace.run(self._plan(expected, deferred=False))
        # The baseline's findings are matched by their lines, which the write is about to replace.
        baseline.plan = baseline.plan._replace(tree=self._before)
        self._begin(planned)
        try:
            write()
            impact = self._judge(baseline, planned)
            self._journal.remove()
        except Abort as reason:
            return self._undo(str(reason))
        except OSError as error:
            return self._undo(f"the edit could not be completed: {error.strerror or error}")
        except KeyboardInterrupt:
            raise Interrupted(self._undo("interrupted")) from None
        except BaseException:
            undo(self._journal)
            raise
        return replace(self._receipt(None), impact=impact)

    def _begin(self, planned: Mapping[str, Version]) -> None:
        old = {
            name: version for name, version in self._old.items() if not planned or name in planned
        }
        if overtaken := [name for name, version in old.items() if not self._holds(name, version)]:
            raise UsageError(f"someone else changed {flatten(overtaken[0])} just now. Try again")
        self._journal.begin(old, planned)

    def _judge(self, baseline: Run, planned: Mapping[str, Version]) -> Impact | None:
        """Format and validate what was written. Raises ``Abort`` if it may not stay."""
        new = dict(planned) or {name: seen[0] for name, seen in self._journal.seen.items()}
        changed = self._record_changes(new)
        subjects = [subject for subject in changed if new[subject.name].kind != "absent"]
        if any(project.config.formatters for project in self._workspace.projects.values()):
            self._format([subject for subject in subjects if new[subject.name].kind == "file"], new)
        reviewed = self._review(subjects, baseline)
        names = [subject.name for subject in changed]
        self._record_review(changed, reviewed.with_settings(names, is_written=True))
        culprits = [
            f"{change.validator} regressed on {flatten(file.path)}"
            for file in self._files.values()
            for change in file.comparisons
            if change.rolls_back
        ]
        if culprits:
            more = f", and {len(culprits) - 3:,} more" if len(culprits) > 3 else ""
            raise Abort(", ".join(culprits[:3]) + more)
        if self._defer_slow:
            self._record_review(subjects, self._review(subjects, None), is_deferred=True)
        impact = self._impact(changed) if changed else None
        for subject in subjects:
            self._finish(subject, new[subject.name])
        return impact

    def _record_changes(self, new: Mapping[str, Version]) -> list[Subject]:
        """Record and return the changed subjects, with any link that a command replaced."""
        changed = {name for name, version in new.items() if version != self._old[name]}
        subjects = []
        for subject in self._subjects:
            # A link that was replaced, as by `sed -i`, is now a file of its own.
            intact = tuple(link for link in subject.links if link not in changed)
            replaced = [link for link in subject.links if link in changed]
            subjects.append(subject._replace(links=intact))
            subjects += [Subject(link, subject.operations) for link in replaced]
        if self._moves is None:
            self._moves = find_moves(self._before, self._workspace.tree, changed)
        subjects = [subject for subject in subjects if subject.name in changed]
        for subject in subjects:
            name = subject.name
            action = action_of(self._old[name], new[name])
            self._files[name] = FileReceipt(name, action, moved_from=self._moves.get(name))
        return subjects

    def _format(self, subjects: Sequence[Subject], new: dict[str, Version]) -> None:
        """Have each formatter take its turn, and write what it makes of the files."""
        from pytest_defence.edits.formatters import format_in_turn

        for formatter, outcomes in format_in_turn(self._workspace, subjects):
            revisions = {}
            for name, outcome in outcomes.items():
                if isinstance(outcome, bytes):
                    mode = read_version(self._workspace.root / name).mode
                    written = new[name]._replace(mode=mode)
                    revisions[name] = Revision(written, written._replace(data=outcome))
            self._journal.take_back({name: revision.new for name, revision in revisions.items()})
            commit_or_abort(self._journal, revisions)
            new |= {name: revision.new for name, revision in revisions.items()}
            for name, outcome in outcomes.items():
                failure = outcome if isinstance(outcome, str) else None
                file, row = self._files[name], Formatted(formatter, name in revisions, failure)
                self._files[name] = replace(file, formatted=(*file.formatted, row))

    def _plan(self, subjects: Sequence[Subject], *, deferred: bool) -> Plan:
        def is_due(validator: Validator) -> bool:
            return deferred == self._is_deferred(validator)

        return plan_for(self._workspace, self._workspace.tree, subjects, is_due)

    def _is_deferred(self, validator: Validator) -> bool:
        return self._defer_slow and validator.settings.tier == "slow"

    def _impact(self, changed: Sequence[Subject]) -> Impact:
        left_out = set()

        def is_wanted(validator: Validator) -> bool:
            hooked = any(subject.hooked(validator.settings.hooks_into) for subject in changed)
            if hooked and self._is_deferred(validator):
                left_out.add(validator.name)
            return hooked and not self._is_deferred(validator)

        names = [name for subject in changed for name in subject.names]
        workspace = self._workspace
        impact = impact_between(workspace, self._before, workspace.tree, names, is_wanted)
        if left_out and not impact.reason:
            reason = f"{min(left_out)}: in a batch the slow tier has no baseline to compare with"
            status = impact.status if impact.status == "computed" else "unavailable"
            return replace(impact, status=status, reason=reason)
        return impact

    def _review(self, subjects: Sequence[Subject], before: Run | None) -> Review:
        """Review the subjects against a run, or with the deferred validators if there is none."""
        plan = self._plan(subjects, deferred=before is None)
        return review(self._workspace, before, plan, self._moves or {})

    def _record_review(
        self, subjects: Sequence[Subject], reviewed: Review, *, is_deferred: bool = False
    ) -> None:
        for subject in subjects:
            file, changes = self._files[subject.name], reviewed.of(subject)
            if is_deferred:  # With no baseline, only a new file is known to be worse.
                changes = tuple(
                    replace(change, regressed=change.regressed and file.is_new, rolls_back=False)
                    for change in changes
                )
            self._files[file.path] = replace(file, comparisons=(*file.comparisons, *changes))

    def _finish(self, subject: Subject, new: Version) -> None:
        """Add a file's advice, and void its verdicts if someone else has changed it since."""
        file = self._files[subject.name]
        project, local = subject.in_project(self._workspace)
        if project.config.advice:
            from pytest_defence.edits.advice import advise

            old = self._old[file.moved_from or self._link_targets.get(subject.name, subject.name)]
            file = replace(file, advice=tuple(advise(project, local, old, new.data)))
        if not self._holds(subject.name, new):
            voided = [Result(change.after.pair, _OVERTAKEN) for change in file.comparisons]
            file = replace(file, comparisons=tuple(Change(None, result) for result in voided))
        self._files[subject.name] = file

    def _holds(self, name: str, version: Version) -> bool:
        try:
            return read_version(self._workspace.root / name).reads_as(version)
        except OSError:
            return False

    def _undo(self, reason: str) -> Receipt:
        receipt = None
        try:
            with signals.deferred():
                receipt = self._roll_back(reason)
        except KeyboardInterrupt:  # It came meanwhile, or just before the rollback began.
            raise Interrupted(receipt or self._undo(reason)) from None
        return receipt

    def _roll_back(self, reason: str) -> Receipt:
        for name, undone in undo(self._journal).items():
            file = self._files.get(name, FileReceipt(name, "unchanged"))
            if file.change == "unchanged" and undone.outcome != "untouched":
                created = self._old[name].kind == "absent"
                file = replace(file, change="created" if created else "edited")
            if file.change != "unchanged":
                self._files[name] = replace(file, advice=(), undone=undone)
        return self._receipt(reason)

    def _receipt(self, undone_because: str | None) -> Receipt:
        return Receipt(self._workspace.root, tuple(self._files.values()), undone_because)
