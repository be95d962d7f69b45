"""Loads a recipe's ``[check]`` and ``[fix]`` commands, and runs them on a batch."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.command import is_crash
from pytest_defence.config.commands import FILE_VARIABLE, Command
from pytest_defence.config.table import Table
from pytest_defence.errors import ToolFault
from pytest_defence.model import Patch
from pytest_defence.system.process import Completed

_TARGETS = {"{files}", "{names}", "{globs}", "{paths}", "{dir}", "{copies}"}
"""The placeholders that say what to check, each as a word of its own."""
_PLACEHOLDERS = {"{file}", *_TARGETS, "{args}", "{cache}"}


class Step(NamedTuple):
    """One command of a recipe."""

    command: Command
    ok: Sequence[int]
    env: Mapping[str, str | None]
    stdin: bytes | None
    tracebacks: bool

    @property
    def per_file(self) -> bool:
        return self.command.per_file or "{dir}" in self.command.words

    @property
    def takes_files(self) -> bool:
        return self.per_file or any(map(_is_target, self.command.words))

    def with_words(self, words: Sequence[str]) -> Step:
        return self._replace(command=self.command._replace(words=tuple(words)))


def step_from(table: Table, key: str, *other_keys: str) -> Step:
    """Load the command at ``key``, with the settings beside it."""
    table.allow({key, *other_keys, "ok", "unset", "stdin", "tracebacks"})
    command = table.command(key) or table.fail(key, "is required: the command to run")
    ok = table.data.get("ok", [0, 1])
    if not isinstance(ok, list) or not all(type(code) is int for code in ok):
        table.fail("ok", f"must be a list of exit codes, not {ok!r}")
    for word in command.words:
        for name in re.findall(r"(?<!\{)\{\w+\}", word):
            if name not in _PLACEHOLDERS and name != f"{{{FILE_VARIABLE}}}":
                table.fail(key, f"{name} is not one of {', '.join(sorted(_PLACEHOLDERS))}")
            if name in ("{dir}", "{copies}") and name != word:
                table.fail(key, f"{name} must be a word of its own")
    if ("{copies}" in command.words) != ("copies" in table.data):
        table.fail(key, "{copies} and the key copies go together, in [check]")
    env = {**dict.fromkeys(table.strings("unset")), **dict(command.env)}
    stdin = (table.string("stdin") or "").encode() or None
    return Step(command, ok, env, stdin, bool(table.flag("tracebacks")))


def run_step(step: Step, batch: Batch, args: Sequence[str]) -> Completed:
    """Run a step. A crash, or an exit code that it does not list, is a ``ToolFault``."""
    first_file = batch.files[0]
    names = [arg if arg[2] in "-@" else arg[2:] for arg in batch.args]
    lists = {
        "{args}": args,
        "{files}": batch.args,
        "{names}": names,
        "{paths}": [batch.path(file) for file in batch.files],
        "{globs}": [re.sub(r"[][*?]", r"[\g<0>]", name) for name in names],
        "{dir}": [os.path.dirname(batch.path(first_file))],
    }
    values = {"{file}": batch.arg(first_file), "{cache}": str(batch.cache_dir)}

    def fill(text: str) -> str:
        return re.sub(r"\{file\}|\{cache\}", lambda name: values[name[0]], text)

    argv: list[str] = []
    for word in _with_args_placeholder(step.command.words):
        argv += lists.get(word, [fill(word)])
    env = {name: value and fill(value) for name, value in step.env.items()}
    if step.command.per_file:  # A shell script reads {file} from there.
        env[FILE_VARIABLE] = values["{file}"]
    done = batch.run(*argv[1:], tool=argv[0], ok=step.ok, env=env, stdin=step.stdin)
    if is_crash(done) and not step.tracebacks:
        raise ToolFault(f"{batch.adapter.name} {done.describe()}")
    return done


def run_on_copies(
    run: Callable[[Step, Batch], Completed], step: Step, batch: Batch, extension: str
) -> tuple[Completed, dict[str, Patch]]:
    """Have a formatter rewrite a directory of numbered copies, and return its changes.

    The first bad example sorts last in there, so a change to it proves that the run got through.
    """
    originals = [batch.read(file) for file in batch.files]
    bad = batch.adapter.bad[0].encode()
    import tempfile

    with tempfile.TemporaryDirectory() as directory:
        copies = [Path(directory, f"{number}{extension}") for number in range(len(originals))]
        for copy, original in zip(copies, originals, strict=True):
            copy.write_bytes(original)
        canary = Path(directory, f"z{extension}")
        canary.write_bytes(bad)
        words = _with_args_placeholder(step.command.words)
        words[words.index("{copies}")] = directory
        done = run(step.with_words(words), batch)
        if canary.read_bytes() == bad:
            tool = batch.adapter.tool
            raise ToolFault(f"{tool} did not get through its files. It {done.describe()}")
        results = [copy.read_bytes() for copy in copies]
    versions = zip(batch.files, originals, results, strict=True)
    return done, {file: Patch.between(old, new) for file, old, new in versions if old != new}


def original_of(batch: Batch, copy: str) -> str:
    """Return the path of the file that ``run_on_copies`` copied to this path."""
    number = os.path.basename(copy).partition(".")[0]
    if number.isdecimal() and int(number) < len(batch.files):
        return batch.path(batch.files[int(number)])
    raise ToolFault(f"{batch.adapter.tool} reported on {copy!r}, which it was not given")


def _with_args_placeholder(words: Sequence[str]) -> list[str]:
    """Put ``{args}`` just before the files, or else at the end, unless it is there already."""
    if "{args}" in words:
        return list(words)
    index = next((n for n, word in enumerate(words) if _is_target(word)), len(words))
    return [*words[:index], "{args}", *words[index:]]


def _is_target(word: str) -> bool:
    return word in _TARGETS or "{file}" in word
