"""Checking with a tool that may write: in a sandbox, with all that it did there reported."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.command import CommandAdapter, run_command
from pytest_defence.adapters.formatting import with_revisions
from pytest_defence.adapters.inputs import Input, Inventory, Landmark, Since
from pytest_defence.config.commands import Command
from pytest_defence.engine.execution.attempt import Attempt, check_batch, reason, sanitised
from pytest_defence.engine.placement import needs_of
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import ToolFault
from pytest_defence.model import Finding, Fix, NoVerdict, Verdict
from pytest_defence.system.links import is_link
from pytest_defence.system.paths import joinpath, normpath, relpath, slashed
from pytest_defence.system.process import Completed
from pytest_defence.text import flatten
from pytest_defence.tree import Tree
from pytest_defence.tree.overlay import Overlay
from pytest_defence.tree.sandbox import Sandboxes
from pytest_defence.tree.sandbox.box import Sandbox

_T = TypeVar("_T")
_MOST_NAMED_AS_LEFT_OUT = 3
_MOST_TRIES = 5


def isolated(
    validator: Validator, batch: Batch, sandboxes: Sandboxes, work: Callable[[Batch, Sandbox], _T]
) -> _T:
    """Do some work with the batch in a sandbox of its own, which shows the validator's tree.

    If the tool opens a stand-in, the work is done again with the real thing. Raises ``ToolFault``
    if that is too large.
    """
    tree = validator.tree
    command = validator.adapter.command if isinstance(validator.adapter, CommandAdapter) else None
    if not batch.is_program and (command is None or command.per_file or command.takes_many):
        tree = _with_links_as_files(tree, batch.files)
    needs = needs_of(validator, batch.files, writes=True)
    opened: list[str] = []
    for _ in range(_MOST_TRIES):
        with sandboxes.lend(tree, needs._replace(opened=tuple(opened))) as sandbox:
            try:
                result = work(batch.inside(sandbox, tree), sandbox)
                if not sandbox.opened():
                    return result
            except ToolFault:
                if not sandbox.opened():
                    raise
            wanted = sandbox.opened()
        if refused := wanted.intersection(opened):
            wanted = refused
            break
        opened += sorted(wanted)
    raise ToolFault(
        f"{validator.name} reads {flatten(relpath(min(wanted), tree.root))}, which is too large "
        "for the sandbox. Name it in fingerprint_paths, or set writes_files = false"
    )


def check(
    call: Attempt, validator: Validator, batch: Batch, sandboxes: Sandboxes
) -> dict[str, Verdict]:
    """Check a batch in a sandbox. It may hold more files than one run of the tool takes."""

    def check_inside(inside: Batch, sandbox: Sandbox) -> dict[str, Verdict]:
        read: list[Input] = []
        inside = replace(inside, _consulted=read if batch.is_kept else None)
        size = validator.adapter.batch_size or len(batch.files)
        runs = [
            inside.only(batch.files[start : start + size])
            for start in range(0, len(batch.files), size)
        ]
        verdicts = _check_runs(call, validator, runs, sandbox)
        verdicts = _with_left_out(verdicts, validator, sandbox.left_out)
        if read:
            batch.consulted([Since(sandbox.contents.surveyed_ns)])
            batch.consulted(_moved(entry, inside.tree, batch.tree) for entry in read)
        return at_home(inside.tree, verdicts)

    try:
        return isolated(validator, batch, sandboxes, check_inside)
    except ToolFault as fault:
        return dict.fromkeys(batch.files, NoVerdict(str(fault)))


def output_of(
    command: Command, validator: Validator, batch: Batch, sandboxes: Sandboxes
) -> Completed:
    """Run one of the user's commands for what it prints, with its paths as the real ones."""

    def run(placed: Batch, _: Sandbox | None = None) -> Completed:
        try:
            code, *streams = run_command(command, placed)
        except ToolFault as fault:
            raise type(fault)(placed.tree.at_home(str(fault))) from None
        return Completed(code, *map(placed.tree.at_home, streams))

    if validator.writes == "anything":
        return isolated(validator, batch, sandboxes, run)
    return run(batch)


def at_home(copy: Tree, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """Return the verdicts with every path in a sandbox turned back into the real one."""

    def spelled(value: Any) -> Any:
        if isinstance(value, str):
            return copy.at_home(value)
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: spelled(getattr(value, f.name)) for f in fields(value)}
            )
        if isinstance(value, Mapping):
            return {spelled(key): spelled(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(spelled, value))
        return value

    return verdicts if copy.root == copy.home else {f: spelled(v) for f, v in verdicts.items()}


def _with_links_as_files(tree: Tree, files: Sequence[str]) -> Tree:
    """Return the tree with a file for each of these links. Many tools refuse or replace a link."""
    versions = {}
    for file in files:
        changed = tree.changes.get(path := joinpath(tree.root, file))
        if (changed.kind == "link" if changed else is_link(path)) and tree.kind(file) == "file":
            versions[file] = tree.version(file)
    return Overlay(tree, versions) if versions else tree


def _check_runs(
    call: Attempt, validator: Validator, runs: Sequence[Batch], sandbox: Sandbox
) -> dict[str, Verdict]:
    """Look for writes once after all the runs, and after each only if there were any."""
    adapter = validator.adapter

    def attempt(batch: Batch) -> dict[str, Verdict]:
        if adapter.rewrites and validator.is_bundled:  # Its arguments may name other files.
            sandbox.reset()
        return call(batch)

    verdicts: dict[str, Verdict] = {}
    for run in runs:
        verdicts |= check_batch(attempt, validator, run)
    if validator.is_bundled:
        return verdicts
    try:
        revisions = runs[0].take_back()
    except ToolFault as fault:
        return {file: NoVerdict(reason(str(fault), runs[0], file)) for file in verdicts}
    if revisions and len(runs) > 1:
        singly = (_check_runs(call, validator, [run], sandbox) for run in runs)
        return {file: verdict for by_file in singly for file, verdict in by_file.items()}
    if not revisions:
        return verdicts
    changed = with_revisions(runs[0], verdicts, revisions)
    return {file: sanitised(verdict, runs[0], file) for file, verdict in changed.items()}


def _with_left_out(
    verdicts: dict[str, Verdict], validator: Validator, left_out: Sequence[str]
) -> dict[str, Verdict]:
    """Say what the sandbox lacked, wherever that may be why a run failed."""
    if not left_out:
        return verdicts
    names = [flatten(relpath(path, validator.tree.root)) for path in left_out]

    def note_for(words: str) -> str:
        likely = sorted(names, key=lambda name: name.rpartition("/")[2] not in words)
        more = " and more" if len(names) > _MOST_NAMED_AS_LEFT_OUT else ""
        shown = ", ".join(likely[:_MOST_NAMED_AS_LEFT_OUT]) + more
        return f"its sandbox left out {shown}, for their size. fingerprint_paths brings them in"

    noted = dict(verdicts)
    for file, verdict in verdicts.items():
        if isinstance(verdict, NoVerdict):
            noted[file] = replace(verdict, reason=f"{verdict.reason} ({note_for(verdict.reason)})")
        elif isinstance(verdict, Finding) and verdict.diagnostics:
            first, *rest = verdict.diagnostics
            if not (first.fix or first.suggestions or validator.is_bundled):
                first = replace(first, suggestions=(Fix(note_for(first.msg)),))
                noted[file] = replace(verdict, diagnostics=(first, *rest))
    return noted


def _moved(read: Input, source: Tree, target: Tree) -> Input:
    """Return an input that was read in one copy of the project, as it lies in another."""

    def path_in_target(path: str) -> str:
        if (real := source.at_home(path)) == path:
            return path
        moved = normpath(joinpath(target.root, relpath(real, target.home)))
        return joinpath(moved, "") if path.endswith("/") else moved

    if isinstance(read, Path):
        return Path(path_in_target(slashed(read)))
    if isinstance(read, Landmark | Inventory):
        return read._replace(path=path_in_target(read.path))
    return source.at_home(read) if isinstance(read, str) else read
