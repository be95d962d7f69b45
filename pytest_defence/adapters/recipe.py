"""A tool as data: a TOML file that is loaded as an ordinary adapter. See docs/recipes.md."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter, Batch, idle
from pytest_defence.adapters.command import failing_severities, is_crash, with_doubts_settled
from pytest_defence.adapters.definition import declare, patterns
from pytest_defence.adapters.exclusions import excluded, exclusion_from
from pytest_defence.adapters.formatting import UNSAFELY, change_verdict, changed
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.manuals import docstring
from pytest_defence.adapters.readers import Said, read_output, reader_from
from pytest_defence.config.commands import Command
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.errors import ToolFault
from pytest_defence.model import (
    PERHAPS,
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
from pytest_defence.system.paths import relpath
from pytest_defence.system.process import Completed
from pytest_defence.tree import Tree

_KEYS = (
    *("check", "read", "fix", "explain", "args", "drop_args", "skips", "idle_if"),
    *("one_config", "excludes", "reads", "follows", "uncached_if"),
)
"""Those of a recipe, beyond the ones that any tool's file may have."""
_MANY = {"{files}", "{names}", "{globs}", "{paths}"}
_PLACEHOLDERS = {"{file}", *_MANY, "{args}", "{cache}"}


class _Step(NamedTuple):
    """One way to run the tool."""

    command: Command
    ok: Sequence[int]
    env: Mapping[str, str | None]
    stdin: bytes | None
    tracebacks: bool


class _Manual(NamedTuple):
    """Where the tool's offline documentation is."""

    run: Command | None = None
    pattern: str | None = None
    docstring: str | None = None


class Recipe(Adapter):
    libraries = (f"{__package__}.readers",)

    @classmethod
    def load(cls, path: Path, tree: Tree | None = None) -> Recipe:
        return cls(parse_toml(path, read_text(path, tree)))

    def __init__(self, table: Table) -> None:
        """Raises ``UsageError``, naming the file and the key, if the recipe has a mistake."""
        declare(self, table, _KEYS)
        self.parse_errors = (*self.parse_errors, r"defence\.(?:syntax|encoding)")
        self._args = table.strings("args")
        self._reads = table.strings("reads")
        self._follows = patterns(table, "follows")
        self._uncached_if = patterns(table, "uncached_if")
        self._dropped = patterns(table, "drop_args")
        skips = table.table("skips")
        self._skips = {why: it for why in skips.data if (it := skips.regex(why, re.MULTILINE))}
        self._idle_if = patterns(table, "idle_if")
        self._one_config = bool(table.flag("one_config"))
        self._exclusions = [exclusion_from(each) for each in table.rows("excludes")]
        self._readers = [reader_from(each) for each in table.rows("read")]
        check, fix = table.table("check"), table.table("fix")
        self._check = _step(check, "run", "rewrites")
        self.tool = self.tool or self._check.command.words[0]
        self.rewrites = bool(check.flag("rewrites"))
        self.batch_size = 1 if self._check.command.per_file else self.batch_size
        self._fix = _step(fix, "run", "unsafe") if fix.data else None
        self._fix = self._fix or (self._check if self.rewrites else None)
        self._unsafe = _step(fix, "unsafe", "run") if "unsafe" in fix.data else None
        self._manual = _manual(table)
        self._check_whole(table)

    def _check_whole(self, table: Table) -> None:
        command, examples = self._check.command, table.table("examples")
        if not (command.per_file or _MANY & {*command.words} or self.scope == "program"):
            table.fail("check.run", 'needs {file} or {files}, or scope = "program"')
        if not (self.rewrites or any(each.means == "finding" for each in self._readers)):
            table.fail("read", "is required, to say what a finding looks like")
        for key in ("filename", "good", "bad"):
            if not examples.strings(key):
                examples.fail(key, "is required, since the examples are the recipe's proof")

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        for file in batch.files:  # Many tools pass over a file that they cannot open.
            if not os.access(batch.path(file), os.R_OK):
                batch.read(file)
        left_out = {f: why for each in self._exclusions for f, why in excluded(each, batch)}
        rest = batch.only(file for file in batch.files if file not in left_out)
        parts = map(self._check_once, self._parts(self._check, rest) if rest.files else ())
        verdicts = {file: verdict for each in parts for file, verdict in each.items()}
        for why, pattern in self._skips.items():
            silent = (file for file, each in verdicts.items() if isinstance(each, Clean))
            verdicts |= {file: Skipped(why) for file in silent if pattern.search(batch.text(file))}
        for file in self._idle(rest) if self._idle_if and not batch.settings.args else ():
            if file in verdicts and says_nothing(verdicts[file]):
                verdicts[file] = idle(self)
        return verdicts | left_out

    def _idle(self, batch: Batch) -> list[str]:
        """The files for which the config where it runs, and no nearer one, turns every rule off."""
        configs = (batch.cwd / name for name in self.config_files)
        if any(
            pattern.search(path.read_text("utf-8", "replace"))
            for path in filter(Path.is_file, configs)
            for pattern in self._idle_if
        ):
            here = relpath(batch.cwd, batch.root)
            return batch.by_nearest(self.config_files).get(here, [])
        return []

    def _parts(self, step: _Step, batch: Batch) -> list[Batch]:
        if step.command.per_file:
            return [batch.only([file]) for file in batch.files]
        if not self._one_config:
            return [batch]
        return [batch.only(files) for files in batch.by_nearest(self.config_files).values()]

    def _check_once(self, batch: Batch) -> dict[str, Verdict]:
        with batch.only(batch.files if self.would_write(batch) else ()).rewriting() as patches:
            done = self._run(self._check, batch)
        heard = self._heard(batch, done)
        found = [self._finding(each) for each in heard if each.reader.means == "finding"]
        declined = _declined(batch, heard)
        if done.code and not (found or declined or patches):
            raise ToolFault(
                f"{self.name} reported nothing that could be read. It {done.describe()}"
            )
        opened = {str(each.diagnostic.file) for each in heard if each.reader.means == "opened"}
        failing = (
            failing_severities(found) if done.code and not (declined or patches) else ("error",)
        )
        examined = opened | {str(each.file) for each in found}
        verdicts = batch.judge(found, examined=examined, otherwise=SILENT, failing=failing)
        for said in heard:
            if said.diff and isinstance(it := verdicts.get(str(said.diagnostic.file)), Finding):
                verdicts[str(said.diagnostic.file)] = replace(it, diff=said.diff)
        for file, patch in patches.items():
            if not isinstance(verdicts[file], Finding):
                verdicts[file] = change_verdict(batch, file, patch)
        verdicts |= declined
        cut_short = any(each.reader.halts for each in heard) or bool(done.code and patches)
        return with_doubts_settled(batch, verdicts, done, cut_short=cut_short)

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        step = (unsafe and self._unsafe) or self._fix
        if step is None:
            return {}
        with batch.rewriting() as patches:
            for part in self._parts(step, batch):
                self._run(step, part)
        return patches

    @property
    def fixes(self) -> bool:
        return self._fix is not None

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        if config is None:
            yield from (batch.cwd / _expanded(batch, each) for each in self._reads)
        args = " ".join(batch.settings.args)
        text = config.read_text("utf-8", "replace") if config else args
        if any(each.search(text) for each in self._uncached_if):
            yield UNKNOWN
        for match in (match for each in self._follows for match in each.finditer(text)):
            for name in re.findall(r"""[^\s,"'\[\]]+""", match[match.lastindex or 0]):
                tops = {batch.cwd, config.parent if config else batch.cwd}
                yield from (top / os.path.expanduser(name) for top in sorted(tops))

    def explain(self, code: str, batch: Batch) -> str | None:
        run, pattern, glob = self._manual
        if glob:
            return docstring(batch, glob, code) if re.fullmatch(self.codes, code) else None
        if not (run and re.fullmatch(r"\w[\w./-]*", code)):
            return None
        name = code.rpartition("/")[2]
        program, *words = (w.replace("{code}", code).replace("{name}", name) for w in run.words)
        done = batch.run(*words, tool=program, ok=None)
        if pattern:
            part = re.search(pattern.replace("{code}", re.escape(code)), done.stdout, re.MULTILINE)
            return part[0] if part else None
        return done.stdout if done.code == 0 and code.lower() in done.stdout.lower() else None

    def explains(self, code: str, batch: Batch) -> bool:
        if self._manual.run:
            return bool(re.fullmatch(self.codes, code))
        return bool(self.explain(code, batch))

    def _run(self, step: _Step, batch: Batch) -> Completed:
        """An exit code that it does not list, or a crash, is a ``ToolFault``."""
        words = list(step.command.words)
        if "{args}" not in words:
            words.insert(
                next((n for n, w in enumerate(words) if w in _MANY or "{file}" in w), len(words)),
                "{args}",
            )
        args = batch.settings.args or self._args
        names = [each if each[2] in "-@" else each[2:] for each in batch.args]
        lists = {
            "{args}": [word for word in args if not any(p.fullmatch(word) for p in self._dropped)],
            "{files}": batch.args,
            "{names}": names,
            "{paths}": [batch.path(file) for file in batch.files],
            "{globs}": [re.sub(r"[][*?]", r"[\g<0>]", name) for name in names],
        }
        values = {"{file}": batch.arg(batch.files[0]), "{cache}": str(batch.cache_dir)}

        def filled(word: str) -> str:
            return re.sub(r"\{file\}|\{cache\}", lambda name: values[name[0]], word)

        program, *argv = (each for word in words for each in lists.get(word, [filled(word)]))
        env = {name: value and filled(value) for name, value in step.env.items()}
        done = batch.run(*argv, tool=program, ok=step.ok, env=env, stdin=step.stdin)
        if is_crash(done) and not step.tracebacks:
            raise ToolFault(f"{self.name} {done.describe()}")
        return done

    def _heard(self, batch: Batch, done: Completed) -> list[Said]:
        heard = []
        for said in read_output(self._readers, batch, done):
            if said.reader.means == "fault":
                raise ToolFault(f"{self.name} failed: {said.diagnostic.msg or done.describe()}")
            heard.append(said)
        return heard

    def _finding(self, said: Said) -> Diagnostic:
        found = said.diagnostic
        if said.diff is not None and not found.msg:
            found = replace(changed(self), line=found.line, file=found.file, fix=found.fix)
        is_parse_error = any(re.fullmatch(code, found.code or "") for code in self.parse_errors)
        fixable = self.fixes and not is_parse_error
        linked = self.rule_url and found.code != self.name and "defence." not in str(found.code)
        link = (
            self.rule_url.replace("{code}", str(found.code)) if self.rule_url and linked else None
        )
        if self.guesses and found.fix and fixable:
            return replace(found, see_also=found.see_also or link, fix=None, suggestions=UNSAFELY)
        return replace(
            found,
            see_also=found.see_also or link,
            fix=(PERHAPS if found.fix == PERHAPS else Fix("run defence fix"))
            if found.fix and fixable
            else None,
            suggestions=UNSAFELY if found.suggestions and fixable and self._unsafe else (),
        )


def _declined(batch: Batch, heard: Sequence[Said]) -> dict[str, Skipped | NoVerdict]:
    """The files that the tool says it left out or could not read. With no name, it means all."""
    verdicts: dict[str, Skipped | NoVerdict] = {}
    for reader, said, _ in heard:
        files = [f for f in ([said.file] if said.file else batch.files) if batch.has(f)]
        if reader.means == "skipped":
            verdicts |= dict.fromkeys(
                files, Skipped(said.msg or f"{batch.adapter.name} left it out")
            )
        elif reader.means == "unread":
            why = (
                f"{batch.adapter.name} could not check the file: {said.msg or 'it did not say why'}"
            )
            if said.file is None:
                raise ToolFault(why)
            verdicts |= dict.fromkeys(files, NoVerdict(why))
    return verdicts


def _step(table: Table, key: str, *others: str) -> _Step:
    table.allow({key, *others, "ok", "unset", "stdin", "tracebacks"})
    command = table.command(key) or table.fail(key, "is required: the command to run")
    ok = table.data.get("ok", [0, 1])
    if not isinstance(ok, list) or not all(type(each) is int for each in ok):
        table.fail("ok", f"must be a list of exit codes, not {ok!r}")
    for name in set(re.findall(r"(?<!\{)\{\w+\}", " ".join(command.words))) - _PLACEHOLDERS:
        table.fail(key, f"{name} is not one of {', '.join(sorted(_PLACEHOLDERS))}")
    env = {**dict.fromkeys(table.strings("unset")), **dict(command.env)}
    stdin = (table.string("stdin") or "").encode() or None
    return _Step(command, ok, env, stdin, bool(table.flag("tracebacks")))


def _manual(table: Table) -> _Manual:
    if not isinstance(table.data.get("explain"), dict):
        return _Manual(table.command("explain"))
    keys = table.table("explain")
    keys.allow(_Manual._fields)
    keys.regex("pattern")
    if ("run" in keys.data) == ("docstring" in keys.data):
        keys.fail("", "needs either run or docstring")
    if not re.fullmatch(r"\w[^\0]*", glob := keys.string("docstring") or "_") or "**" in glob:
        keys.fail("docstring", "must be a glob such as tool/rules/{code}.py")
    return _Manual(keys.command("run"), keys.string("pattern"), keys.string("docstring"))


def _expanded(batch: Batch, path: str) -> str:
    """``~`` is the user's home, and ``$NAME`` a variable."""
    defaults = {"XDG_CONFIG_HOME": "~/.config"}
    filled = re.sub(r"\$(\w+)", lambda n: batch.getenv(n[1]) or defaults.get(n[1], n[0]), path)
    return os.path.expanduser(filled)
