"""Runs a tool that a TOML file describes, as an ordinary adapter. See docs/recipes.md."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch, idle
from pytest_defence.adapters.command import failing_severities, recheck_doubtful_passes
from pytest_defence.adapters.configs import names_in, text_of
from pytest_defence.adapters.definition import check_patterns, declare, patterns
from pytest_defence.adapters.exclusions import excluded, exclusion_from
from pytest_defence.adapters.formatting import (
    UNSAFE_SUGGESTIONS,
    change_verdict,
    changed,
    formatting_verdict,
)
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.manuals import manual_from
from pytest_defence.adapters.readers import Output, Remark, reader_from
from pytest_defence.adapters.steps import Step, original_of, run_on_copies, run_step, step_from
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    POSSIBLE_FIX,
    RUN_FIX,
    SILENT,
    Clean,
    Diagnostic,
    Finding,
    Fix,
    NoVerdict,
    Patch,
    Skipped,
    Verdict,
    says_nothing,
)
from pytest_defence.payload import SEVERITIES
from pytest_defence.system.paths import relpath
from pytest_defence.system.process import Completed
from pytest_defence.text import decode
from pytest_defence.tree import Tree

_KEYS = (
    *("check", "read", "fix", "explain", "args", "drop_args", "skips", "idle_if"),
    *("one_config", "excludes", "reads", "follows", "uncached_if"),
)
"""The keys of a recipe, beyond those that any tool's file may have."""
_CHECK_KEYS = ("rewrites", "copies", "report", "unopened", "failing")


class Recipe(Adapter):
    """An adapter that takes its commands, and how to read their output, from a table.

    For what data cannot say, a bundled tool's subclass extends ``arguments``, ``run``, ``read``,
    ``path_of``, ``refine``, ``reasons_to_skip`` or ``is_idle``.
    """

    libraries = (f"{__package__}.readers", f"{__package__}.steps")

    @classmethod
    def load(cls, path: Path, tree: Tree | None = None) -> Recipe:
        recipe = cls(parse_toml(path, read_text(path, tree)))
        check_patterns(recipe)
        return recipe

    def __init__(self, table: Table) -> None:
        """Load a recipe. A mistake in it raises ``UsageError``, with the file and the key."""
        declare(self, table, _KEYS)
        self.parse_errors = (*self.parse_errors, r"defence\.(?:syntax|encoding)")
        self._args = table.strings("args")
        self._reads = table.strings("reads")
        self._follows = patterns(table, "follows")
        self._uncached_if = patterns(table, "uncached_if")
        self._dropped = patterns(table, "drop_args")
        skips = table.table("skips")
        self._skips = {reason: skips.regex(reason, re.MULTILINE) for reason in skips.data}
        self._idle_if = patterns(table, "idle_if")
        self._one_config = bool(table.flag("one_config"))
        self._exclusions = [exclusion_from(row) for row in table.rows("excludes")]
        self._load_check(table.table("check"))
        self._load_fix(table.table("fix"))
        self._readers = [reader_from(row, self._check.per_file) for row in table.rows("read")]
        self._manual = manual_from(table)
        self._require_essentials(table)

    def _load_check(self, table: Table) -> None:
        self._check = step_from(table, "run", *_CHECK_KEYS)
        self.tool = self.tool or self._check.command.words[0]
        if self._check.per_file:
            self.batch_size = 1
        self.rewrites = bool(table.flag("rewrites"))
        self._copies = table.string("copies")
        if self._copies is not None and not re.fullmatch(r"\.[\w.-]+", self._copies):
            table.fail("copies", "must be an extension, such as .go")
        self._report = table.regex("report", re.MULTILINE)
        self._unopened = table.string("unopened")
        self._failing = table.choices("failing", SEVERITIES)

    def _load_fix(self, table: Table) -> None:
        self._fix: Step | None = None
        if table.data:
            self._fix = step_from(table, "run", "unsafe")
        elif self.rewrites or self._copies:
            self._fix = self._check
        self._unsafe = step_from(table, "unsafe", "run") if "unsafe" in table.data else None

    def _require_essentials(self, table: Table) -> None:
        if not (self._check.takes_files or self.scope == "program"):
            table.fail("check.run", 'needs {file} or {files}, or scope = "program"')
        reads_findings = any(reader.means == "finding" for reader in self._readers)
        if not (reads_findings or self.rewrites or self._copies):
            table.fail("read", "is required, to say what a finding looks like")
        examples = table.table("examples")
        for key in ("filename", "good", "bad"):
            if not examples.strings(key):
                examples.fail(key, "is required, since the examples are the recipe's proof")

    # What a subclass may extend

    def arguments(self, batch: Batch) -> list[str]:
        """Return the words that ``{args}`` stands for."""
        args = batch.settings.args or self._args
        return [word for word in args if not any(drop.fullmatch(word) for drop in self._dropped)]

    def run(self, step: Step, batch: Batch) -> Completed:
        """Run the command of a check or a fix."""
        return run_step(step, batch, self.arguments(batch))

    def read(self, batch: Batch, done: Completed) -> Iterator[Remark]:
        """Yield what the readers find in the output of a check."""
        output = Output(batch, done, self._report, partial(self.path_of, batch))
        for remark in output.remarks(self._readers):
            if remark.means == "finding":
                yield remark._replace(diagnostic=self.refine(batch, remark))
            else:
                yield remark

    def path_of(self, batch: Batch, printed: str) -> str:
        """Return the path that the tool means by a name that it printed."""
        return original_of(batch, printed) if self._copies else printed

    def refine(self, batch: Batch, remark: Remark) -> Diagnostic:
        """Complete a finding with its link, and with how it can be fixed."""
        found = remark.diagnostic
        if remark.diff is not None and not found.msg:
            found = replace(changed(self), line=found.line, file=found.file, fix=found.fix)
        code = found.code or ""
        if self.rule_url and not found.see_also and code != self.name and "defence." not in code:
            found = replace(found, see_also=self.rule_url.replace("{code}", code))
        if not self.fixes or any(re.fullmatch(pattern, code) for pattern in self.parse_errors):
            return replace(found, fix=None, suggestions=())
        if found.fix and self.guesses:
            return replace(found, fix=None, suggestions=UNSAFE_SUGGESTIONS)
        if found.fix and found.fix != POSSIBLE_FIX:
            found = replace(found, fix=Fix(RUN_FIX))
        return replace(
            found, suggestions=UNSAFE_SUGGESTIONS if found.suggestions and self._unsafe else ()
        )

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str | None]:
        """Say why the tool would leave a file out in a walk, though not if it were named."""
        return {}

    def is_idle(self, config: Path) -> bool:
        """Tell whether a config turns every rule off."""
        return any(pattern.search(text_of(config)) for pattern in self._idle_if)

    # Checking

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        for file in batch.files:  # Many tools pass over a file that they cannot open.
            if not os.access(batch.path(file), os.R_OK):
                batch.read(file)
        left_out: dict[str, Verdict] = {}
        for file, why in self.reasons_to_skip(batch).items():
            if why:
                left_out[file] = Skipped(why, ignored=True)
        for exclusion in self._exclusions:
            left_out.update(excluded(exclusion, batch))
        rest = batch.only(file for file in batch.files if file not in left_out)
        if not rest.files:
            return left_out
        verdicts: dict[str, Verdict] = {}
        for part in self._parts(self._check, rest):
            verdicts |= self._check_once(part)
        for reason, pattern in self._skips.items():
            for file, verdict in verdicts.items():
                if isinstance(verdict, Clean) and pattern and pattern.search(batch.text(file)):
                    verdicts[file] = Skipped(reason)
        for file in self._idle_files(rest):
            if says_nothing(verdicts[file]):
                verdicts[file] = idle(self)
        return verdicts | left_out

    def _idle_files(self, batch: Batch) -> list[str]:
        """List the files whose nearest config is where the tool runs, and turns every rule off."""
        configs = (batch.cwd / name for name in self.config_files)
        if batch.settings.args or not any(map(self.is_idle, filter(Path.is_file, configs))):
            return []
        return batch.by_nearest(self.config_files).get(relpath(batch.cwd, batch.root), [])

    def _parts(self, step: Step, batch: Batch) -> list[Batch]:
        """Split a batch into those that one run of a step can take."""
        if step.per_file:
            return [batch.only([file]) for file in batch.files]
        if self._one_config:
            return [batch.only(files) for files in batch.by_nearest(self.config_files).values()]
        return [batch]

    def _run_check(self, batch: Batch) -> tuple[Completed, list[Remark], dict[str, Patch]]:
        """Run the check, and return how it ended, what it said and what it changed."""
        if self._copies:
            done, patches = run_on_copies(self.run, self._check, batch, self._copies)
        else:
            with batch.only(batch.files if self.would_write(batch) else ()).rewriting() as patches:
                done = self.run(self._check, batch)
        remarks = []
        for remark in self.read(batch, done):
            if remark.means == "fault":
                raise ToolFault(f"{self.name} failed: {remark.diagnostic.msg or done.describe()}")
            remarks.append(remark)
        return done, remarks, patches

    def _check_once(self, batch: Batch) -> dict[str, Verdict]:
        done, remarks, patches = self._run_check(batch)
        declined = _declined(batch, remarks)
        found = [remark.diagnostic for remark in remarks if remark.means == "finding"]
        exit_is_explained = bool(not done.code or declined or patches)
        is_mute = self._unopened and not (remarks or done.stdout.strip())
        if is_mute or not (found or exit_is_explained):
            raise ToolFault(
                f"{self.name} reported nothing that could be read. It {done.describe()}"
            )
        failing = ("error",) if exit_is_explained else failing_severities(found)
        verdicts = batch.judge(
            found,
            examined=batch.files if self._copies else files_with(remarks, "opened", "finding"),
            otherwise=Skipped(self._unopened, ignored=True) if self._unopened else SILENT,
            failing=self._failing or failing,
        )
        for remark in remarks:
            file = str(remark.diagnostic.file)
            verdict = verdicts.get(file)
            if remark.diff and isinstance(verdict, Finding):
                verdicts[file] = replace(verdict, diff=remark.diff)
        for file, patch in patches.items():
            verdict = verdicts[file]
            if not isinstance(verdict, Finding):
                verdict = self._change_verdict(batch, file, patch)
            verdicts[file] = replace(verdict, patch=patch if self._fix is self._check else None)
        verdicts |= declined
        may_have_stopped = bool(done.code and patches and not self._copies)
        cut_short = may_have_stopped or any(remark.halts for remark in remarks)
        if self._failing and not cut_short:  # No verdict then hangs on the exit code.
            return verdicts
        return recheck_doubtful_passes(batch, verdicts, done, cut_short=cut_short)

    def _change_verdict(self, batch: Batch, file: str, patch: Patch) -> Finding:
        if self._copies:
            formatted = decode(patch.data, "replace")
            verdict = formatting_verdict(batch.text(file), formatted)
            if isinstance(verdict, Finding):  # Else only the byte order mark has changed.
                return verdict
        return change_verdict(batch, file, patch)

    # The rest of the interface

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        step = self._unsafe if unsafe and self._unsafe else self._fix
        if step is None:
            return {}
        if step is self._check:  # A run that is no use as a check is not trusted as a fix.
            changes: dict[str, Patch] = {}
            for part in self._parts(step, batch):
                _, _, patches = self._run_check(part)
                changes |= patches
            return changes
        with batch.rewriting() as patches:
            for part in self._parts(step, batch):
                self.run(step, part)
        return patches

    @property
    def fixes(self) -> bool:
        return self._fix is not None

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from (batch.cwd / _expand_variables(batch, path) for path in self._reads)
        text = config.read_text("utf-8", "replace") if config else " ".join(batch.settings.args)
        if any(pattern.search(text) for pattern in self._uncached_if):
            yield UNKNOWN
        directories = sorted({batch.cwd, config.parent if config else batch.cwd})
        for pattern in self._follows:
            for match in pattern.finditer(text):
                for name in names_in(match):
                    yield from (directory / os.path.expanduser(name) for directory in directories)

    def explain(self, code: str, batch: Batch) -> str | None:
        return self._manual.page(batch, code, self.codes)

    def explains(self, code: str, batch: Batch) -> bool:
        if self._manual.run:
            return bool(re.fullmatch(self.codes, code))
        return bool(self.explain(code, batch))


def files_with(remarks: Sequence[Remark], *meanings: str) -> set[str]:
    """Return the files that have a remark with one of these meanings."""
    return {str(remark.diagnostic.file) for remark in remarks if remark.means in meanings}


def _declined(batch: Batch, remarks: Sequence[Remark]) -> dict[str, Verdict]:
    """Return a verdict for each file that the tool says it left out or could not read."""
    name = batch.adapter.name
    verdicts: dict[str, Verdict] = {}
    for remark in remarks:
        file, message = remark.diagnostic.file, remark.diagnostic.msg
        if remark.means == "skipped":
            files = filter(batch.has, [file] if file else batch.files)
            verdicts |= dict.fromkeys(files, Skipped(message or f"{name} left it out"))
        elif remark.means == "unread":
            reason = f"{name} could not check the file: {message or 'it did not say why'}"
            if file is None:
                raise ToolFault(reason)
            if batch.has(file):
                verdicts[file] = NoVerdict(reason)
    return verdicts


def _expand_variables(batch: Batch, path: str) -> str:
    """Replace ``~`` with the user's home, and ``$NAME`` with that variable if it is set."""
    defaults = {"XDG_CONFIG_HOME": "~/.config"}

    def value(match: re.Match[str]) -> str:
        return batch.getenv(match[1]) or defaults.get(match[1], match[0])

    return os.path.expanduser(re.sub(r"\$(\w+)", value, path))
