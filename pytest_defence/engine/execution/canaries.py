"""Proof for a tool that names only the files with faults.

In a sandbox, a bad example is put at the path of each file that the tool was silent about.
If it objects there, it examines that path. If it does not, it ignores it. Silence counts only
beside a *witness*: a path at which the tool does object, under the same conditions.
"""

from __future__ import annotations

import contextlib
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from pytest_defence.adapters.base import Batch
from pytest_defence.engine import inputs
from pytest_defence.engine.execution.attempt import Attempt, attempt, check_batch, reason, unread
from pytest_defence.engine.execution.batching import within_argv
from pytest_defence.engine.execution.blind_spots import LIKE_A_CONFIG
from pytest_defence.engine.placement import config_files, needs_of, would_write
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    SILENT,
    Clean,
    Finding,
    NoVerdict,
    Skipped,
    Verdict,
    diagnostics_of,
    says_nothing,
)
from pytest_defence.system.files import Version
from pytest_defence.system.paths import joinpath, normpath, relpath, slashed
from pytest_defence.tree.overlay import Overlay
from pytest_defence.tree.sandbox import Sandboxes

CAUGHT = Clean(evidence="canary")
_MOST_TRIED_AS_WITNESS = 200
_MOST_TRIED_ONE_BY_ONE = 10
_RUNS_NO_CHECK = frozenset(("-h", "--help", "-V", "--version"))

Planted = Mapping[str, bytes]


class Canaries:
    """One validator's canaries in one run."""

    def __init__(self, validator: Validator, sandboxes: Sandboxes, telling: str = "") -> None:
        self._validator = validator
        self.telling = telling
        """A bad example to which the tool has objected. It is tried first, which saves runs."""
        self._sandboxes = sandboxes
        self._faithful: set[Path] = set()
        self._are_all_findings = True
        self._together: Planted = {}
        """The files that were replaced in the last run, if the tool bore that."""
        self._witnesses: dict[tuple[Path | str, ...], Planted] = {}
        """By where the tool runs, and its arguments. Empty once none has been found."""

    def judge(self, batch: Batch, by_content: Container[str] = ()) -> dict[str, Verdict]:
        """Return what the tool's silence about each of these files means.

        A file in ``by_content`` is proved only by a bad example that follows its real content.
        """
        verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, SILENT)
        try:
            with self.in_a_sandbox(batch):
                for group in self._groups(batch):
                    verdicts |= self._judge_together(batch.only(group), by_content)
        except (ToolFault, OSError) as fault:
            failure = NoVerdict(reason(str(fault), batch, batch.files[0]))
            return {file: failure if v is SILENT else v for file, v in verdicts.items()}
        return verdicts

    def _judge_together(self, batch: Batch, by_content: Container[str]) -> dict[str, Verdict]:
        """A bundled tool's finding names the path, so that needs no test of the sandbox."""
        if not self._validator.is_bundled:
            self._check_sandbox(batch)
        self._are_all_findings = True
        verdicts = self._caught_after_content(batch.only(f for f in batch.files if f in by_content))
        if left := [file for file in batch.files if file not in verdicts]:
            for file, verdict in self._probe(batch.only(left)).items():
                if not (verdict is CAUGHT and file in by_content):
                    verdicts[file] = verdict
        if not self._are_all_findings:
            self._check_sandbox(batch)
        return verdicts

    def doubt_about(self, batch: Batch) -> NoVerdict | None:
        """Return no verdict if a tool misses a bad example at either end of a real batch.

        ``bash -n`` reads only its first file, and a shell's loop has the status of its last.
        """
        try:
            with self.in_a_sandbox(batch):
                for file, data in self._witness(batch).items():
                    others = [other for other in batch.files if other != file]
                    for files in ([*others, file], [file, *others]):
                        if not _objects(unread(self._plant({file: data}, batch.only(files)))[file]):
                            return NoVerdict(
                                f"{batch.settings.name} misses a bad example among other files, "
                                "though it objects to it alone. Use {file} in place of {files}"
                            )
        except (ToolFault, OSError) as fault:
            return NoVerdict(reason(str(fault), batch, batch.files[0]))
        return None

    @contextlib.contextmanager
    def in_a_sandbox(self, batch: Batch) -> Iterator[None]:
        """Hold the sandbox in which bad examples are planted."""
        validator = self._validator
        self._needs = needs_of(validator, batch.files, writes=would_write(validator, batch))
        with self._sandboxes.lend(validator.tree, self._needs) as self._sandbox:
            try:
                yield
            except ToolFault as fault:
                raise ToolFault(self._sandbox.view(validator.tree).at_home(str(fault))) from None

    def answers(self, batch: Batch) -> Iterator[tuple[Planted, Verdict]]:
        """Lazily yield the tool's verdict on each bad example at each of these paths."""
        for run in self._runs(batch):
            for text in self._validator.bad:
                planted = self._bad_examples(run, text)
                verdicts = attempt(self._plant(planted, run))
                yield from (({file: planted[file]}, verdicts[file]) for file in run.files)

    def sample(self, batch: Batch) -> Batch:
        """Pick files from all over the batch that can be replaced together."""
        files = next(iter(self._groups(batch)), [])
        most = _MOST_TRIED_ONE_BY_ONE if self._size() == 1 else _MOST_TRIED_AS_WITNESS
        return batch.only(files[:: -(-len(files) // most) or 1])

    def controls(self, batch: Batch) -> list[Batch]:
        """Return paths that nothing should ignore, for a file like the first of the batch."""
        suffix = PurePosixPath(batch.files[0]).suffix if batch.files else ""
        example = PurePosixPath(self._validator.adapter.example or f"canary{suffix}")
        names = dict.fromkeys([example, example.with_stem("canary"), "canary" / example])
        directory = relpath(batch.cwd, batch.root)
        return [batch.only([normpath(joinpath(directory, name))]) for name in names]

    @property
    def _bad(self) -> list[str]:
        return sorted(self._validator.bad, key=lambda text: text != self.telling)

    def _groups(self, batch: Batch) -> list[list[str]]:
        """Group the files that can be replaced together, leaving out what the tool needs to run.

        A command declares no configs, so whatever may be one has a turn of its own.
        """
        setup, command = self._validator.setup_files, self._validator.settings.cmd
        needed = {slashed(entry) for entry in inputs.shared(batch) if isinstance(entry, Path)}
        named = {normpath(entry) for entry in inputs.named_in_command(batch)}
        configs = setup - {*self._validator.adapter.landmarks}
        groups: dict[str, list[str]] = {"": []}
        for file in batch.files:
            name, path = file.rpartition("/")[2], batch.path(file)
            if path in named or (command and LIKE_A_CONFIG.fullmatch(name)):
                groups.setdefault(name, []).append(file)
            elif command or not (name in configs or path in needed):
                groups[""].append(file)
        return [group for group in groups.values() if group]

    def _plant(self, planted: Planted, batch: Batch, removed: Sequence[str] = ()) -> Batch:
        """Return the batch in the sandbox, which now has these contents in place of the tree's."""
        versions = {file: Version("file", data) for file, data in planted.items()}
        versions |= dict.fromkeys(removed, Version("absent"))
        tree = Overlay(self._validator.tree, versions)
        if self._needs.writes and (self._validator.adapter.rewrites or self._size() != 1):
            self._sandbox.discard_changes()
        # The files are there already, so only what is not one of the project's is named again.
        paths = set(self._needs.paths).difference(self._sandbox.contents.copied)
        self._sandbox.show(tree, self._needs._replace(paths=paths | set(tree.changes)))
        return batch.inside(self._sandbox, tree)

    def _check_sandbox(self, batch: Batch) -> None:
        """An objection proves nothing if the tool also objects there to a file that it passed.

        It may own up to ignoring a file that it is given alone. Then another one is tried.
        """
        if batch.cwd in self._faithful:
            return
        for file in batch.files[:: -(-len(batch.files) // _MOST_TRIED_ONE_BY_ONE)]:
            verdict = attempt(self._plant({}, batch.only([file])))[file]
            if says_nothing(verdict):
                self._faithful.add(batch.cwd)
                return
            if not isinstance(verdict, Skipped) or verdict.unavailable:
                raise ToolFault(
                    f"{batch.settings.name} objects to a good file in a copy of the project, "
                    "so its canaries prove nothing"
                )

    def _caught_after_content(self, batch: Batch) -> dict[str, Verdict]:
        """Return the files in which the tool objects to a bad example at the end."""
        caught: dict[str, Verdict] = {}
        for text in self._bad:
            for run in self._runs(batch.only(file for file in batch.files if file not in caught)):
                answers = self._try(partial(self._attempt, text, appended=True), run)
                caught |= {file: CAUGHT for file in run.files if answers[file] is CAUGHT}
        return caught

    def _try(self, call: Attempt, batch: Batch) -> dict[str, Verdict]:
        answers = check_batch(call, self._validator, batch)
        for answer in answers.values():
            if isinstance(answer, NoVerdict) and answer.timeout:
                raise ToolFault(answer.reason)
        return answers

    def _probe(self, batch: Batch) -> dict[str, Verdict]:
        name = batch.settings.name
        ignored = Skipped(f"{name} ignores this path: it passes a bad example there", ignored=True)
        verdicts: dict[str, Verdict] = dict.fromkeys(batch.files, SILENT)
        for text in self._bad:
            left = batch.only(file for file in batch.files if verdicts[file] is not CAUGHT)
            for run in self._runs(left):
                for file, answer in self._try(partial(self._attempt, text), run).items():
                    if not isinstance(answer, NoVerdict):  # Else the tool cannot run without it.
                        verdicts[file] = CAUGHT if answer is CAUGHT else ignored
        if CAUGHT in verdicts.values() or self._witness(batch):
            return verdicts
        if not self.rules_are_off(batch):
            raise ToolFault(
                f"{name} said nothing of a bad example, even at a path that nothing ignores. "
                f"If the project has turned that check off, set validators.{name}.bad"
            )
        if not (enabled := _with_rules_on(batch)):
            return dict.fromkeys(batch.files, SILENT)
        # This shows which paths are ignored, but is no proof for the project's own rules.
        answers = self._probe(enabled)
        return {file: SILENT if answer is CAUGHT else answer for file, answer in answers.items()}

    def rules_are_off(self, batch: Batch) -> bool:
        """Whether a bundled tool works, and the project has turned off all that our examples break.

        The tool must object once its recipe's ``enable`` is added or, if it has none, by default.
        """
        validator = self._validator
        if not validator.is_bundled or validator.settings.bad or self._witness(batch):
            return False
        if enabled := _with_rules_on(batch):
            return bool(self._witness(enabled))
        if _RUNS_NO_CHECK.intersection(batch.settings.args):
            return False
        control = replace(self.controls(batch)[0], settings=batch.settings._replace(args=()))
        configs = (path for path in config_files(batch) if not path.endswith("ignore"))
        removed = [path for path in configs if Path(path).is_relative_to(batch.root)]
        for text in validator.bad:
            planted = self._plant(self._bad_examples(control, text), control, removed)
            if any(map(diagnostics_of, attempt(planted).values())):
                return True
        return False

    def _attempt(self, text: str, batch: Batch, *, appended: bool = False) -> dict[str, Verdict]:
        """Run one bad example. Raise ``ToolFault`` if replacing these files blinds the tool."""
        planted = self._bad_examples(batch, text)
        if appended:
            planted = {file: _ended(batch.tree.read(file)) + planted[file] for file in planted}
        # To put back thousands for the sake of a few would cost more than the run.
        kept = self._together if self._together.keys() >= planted.keys() else {}
        self._together = {}
        parts = within_argv(self._validator, self._plant({**kept, **planted}, batch))
        answers = {file: verdict for part in parts for file, verdict in unread(part).items()}
        caught = [file for file in batch.files if _objects(answers[file])]
        self._are_all_findings &= all(isinstance(answer, Finding) for answer in answers.values())
        if caught:
            self.telling = text
        if caught and not self._witnesses.get(_conditions(batch)):
            self._witnesses[_conditions(batch)] = {caught[0]: planted[caught[0]]}
        elif not caught and (witness := self._witness(batch)):
            beside = self._plant({**kept, **planted, **witness}, batch.only(witness))
            if not any(map(_objects, attempt(beside).values())):
                raise ToolFault("the tool needs the real content of one of these files")
        self._together = {**kept, **planted}
        return {**dict.fromkeys(batch.files, SILENT), **dict.fromkeys(caught, CAUGHT)}

    def _witness(self, batch: Batch) -> Planted:
        if _conditions(batch) not in self._witnesses:
            answers = (
                answer
                for candidate in self._candidates(batch)
                for answer in self.answers(candidate)
            )
            self._witnesses[_conditions(batch)] = next(
                (planted for planted, verdict in answers if _objects(verdict)), {}
            )
        return self._witnesses[_conditions(batch)]

    def _candidates(self, batch: Batch) -> Iterator[Batch]:
        """A tool may be told to take only some directories, so the project's own files follow."""
        yield from self.controls(batch)
        validator = self._validator
        files = validator.select(sorted(validator.tree.files().files))
        near = validator.programs(files).get(relpath(batch.cwd, batch.root), [])
        yield self.sample(batch.only(near))

    def _size(self) -> int | None:
        """Return the most files for one run. An exit code does not say which path it is about."""
        validator = self._validator
        by_status = validator.settings.output == "exit-code"
        return 1 if by_status else validator.adapter.batch_size

    def _runs(self, batch: Batch) -> list[Batch]:
        files, size = batch.files, self._size() or len(batch.files) or 1
        return [batch.only(files[start : start + size]) for start in range(0, len(files), size)]

    def _bad_examples(self, batch: Batch, text: str) -> dict[str, bytes]:
        """Make each file's bad example. A script with no extension keeps its telling shebang."""
        planted = {}
        for number, file in enumerate(batch.files):
            data = text.replace("__N__", str(number)).encode()
            is_bare = "." not in file.rpartition("/")[2] and batch.tree.kind(file) == "file"
            first = batch.tree.read(file, 200).partition(b"\n")[0] if is_bare else b""
            keeps = first.startswith(b"#!") and not data.startswith(b"#!")
            planted[file] = first + b"\n" + data if keeps else data
        return planted


def _objects(verdict: Verdict) -> bool:
    """Whether the tool answered otherwise than it does for a file that it ignores."""
    return not (isinstance(verdict, Skipped) or says_nothing(verdict))


def _ended(content: bytes) -> bytes:
    """End the last line, without adding an empty one that a tool could object to."""
    return content + b"\n" if content and not content.endswith(b"\n") else content


def _conditions(batch: Batch) -> tuple[Path | str, ...]:
    return batch.cwd, *batch.settings.args


def _with_rules_on(batch: Batch) -> Batch | None:
    """Return the batch with the arguments that turn its examples' rules on, if there are any."""
    enabling = batch.adapter.definition.table("examples").strings("enable")
    if not enabling:
        return None
    return replace(batch, settings=batch.settings._replace(args=(*batch.settings.args, *enabling)))
