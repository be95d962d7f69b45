"""Runs an adapter on files that are made for one test."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar
from unittest import mock

import pytest

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.command import CommandAdapter, replies_in, run_command, subject
from pytest_defence.adapters.plugins import as_adapter
from pytest_defence.config.reading import read_settings
from pytest_defence.config.settings import DEFAULT_TIMEOUT, Config
from pytest_defence.config.table import Table
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.execution.attempt import attempt
from pytest_defence.engine.execution.batching import batches
from pytest_defence.engine.execution.checker import Checker
from pytest_defence.engine.execution.isolation import isolated
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request
from pytest_defence.engine.settle import Settler
from pytest_defence.engine.validators import Validator, configured, find_adapters
from pytest_defence.errors import UsageError
from pytest_defence.model import (
    Clean,
    Diagnostic,
    Finding,
    Pair,
    Patch,
    Result,
    Skipped,
    Verdict,
    diagnostics_of,
)
from pytest_defence.payload import Payload, read_reply, to_payload
from pytest_defence.system import process
from pytest_defence.system.files import Revision
from pytest_defence.system.paths import relpath
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.sandbox import Sandboxes
from pytest_defence.tree.sandbox.box import Sandbox

Subject: TypeAlias = Adapter | type | Path | str | Sequence[str]
"""An adapter, its class, its name or its recipe, or a command with ``{file}`` or ``{files}``."""
Files: TypeAlias = Mapping[str, str | bytes | None]
"""Contents by name. ``None`` is a file that does not exist."""
_T = TypeVar("_T")


def outer_timeout(inner_s: float) -> float:
    """Return a limit that is long enough for an adapter to reach its own and report that."""
    return inner_s * 1.5 + 2


class Fixing(NamedTuple):
    """What one call of ``Adapter.fix`` did."""

    patches: Mapping[str, Patch]
    touched: list[str]
    """The files that it left changed, as copies or in the project."""


class AdapterRunner:
    """The ``run_adapter`` fixture."""

    def __init__(self, directory: Path, *, canaries: bool = True) -> None:
        self.directory, self._canaries = directory, canaries
        self.root = directory
        """The project that the latest call made."""
        self.printed: list[str] = []
        """The output of each program that the latest call started."""
        self.written: list[str] = []
        """The files that the latest call wrote in a sandbox, though it was only to check."""
        self.created: list[str] = []
        """The files that the latest check added to the project, or to its sandbox."""

    def __call__(
        self,
        adapter: Subject,
        files: Files,
        *,
        support: Files | None = None,
        inner_s: float = DEFAULT_TIMEOUT,
        **settings: Any,
    ) -> dict[str, Payload]:
        """Check ``files`` in a new project that also holds ``support``, and return their payloads.

        ``settings`` are a validator's config keys. ``inner_s`` is the adapter's own time limit;
        outlasting it by far fails the test. A command's replies come back as it printed them.
        The engine's own look at each file is left out, so that the adapter is what is tested.
        """
        __tracebackhide__ = True
        self._new_project({**(support or {}), **files})
        validator = validator_for(adapter, self.root, settings, inner_s)
        if not self._canaries:
            validator = without_canaries(validator)
        before = _files_below(self.root)
        with self._watching(validator):
            run = _Run(validator, list(files))
            payloads = run.within(run.payloads, inner_s)
        self.created = sorted(_files_below(self.root).union(self.written) - before)
        return payloads

    def fix(
        self,
        adapter: Subject,
        files: Files,
        *,
        support: Files | None = None,
        inner_s: float = DEFAULT_TIMEOUT,
        **settings: Any,
    ) -> Fixing:
        """Ask the adapter to fix private copies of ``files``, in a new project."""
        __tracebackhide__ = True
        self._new_project({**(support or {}), **files})
        validator = validator_for(adapter, self.root, settings, inner_s)
        with self._watching(validator):
            run = _Run(validator, list(files))
            return run.within(run.fixing, inner_s)

    def cache_hits(
        self, adapter: Subject, file: str, states: Mapping[str, Files], **settings: Any
    ) -> list[tuple[str, str]]:
        """Take one project through ``states``, and store a verdict on ``file`` in each.

        Returns each state in which the cache answered, with the one that its answer came from.
        """
        hits = []
        self._new_project({})
        private = {"DEFENCE_CACHE_DIR": tempfile.mkdtemp(dir=self.directory)}
        for state, files in states.items():
            shutil.rmtree(self.root)
            write_files(self.root, files)
            validator = validator_for(adapter, self.root, settings)
            with self._watching(validator), mock.patch.dict(os.environ, private):
                cache = Cache(
                    Config(self.root), validator.tree, [(validator, [file])], enabled=True
                )
                known, _ = cache.look_up(validator, [file])
                for result in known:
                    hits += [
                        (state, diagnostic.msg) for diagnostic in diagnostics_of(result.verdict)
                    ]
                cache.note(Result(Pair(file, validator.name), Finding((Diagnostic(state),))))
                cache.save()
        return hits

    def without_canaries(self) -> AdapterRunner:
        """Return a runner that takes silence for a pass, to save runs if only findings matter."""
        return AdapterRunner(self.directory, canaries=False)

    def _new_project(self, files: Files) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="project-", dir=self.directory)).resolve()
        write_files(self.root, files)

    @contextlib.contextmanager
    def _watching(self, validator: Validator) -> Iterator[None]:
        start, take_back = process.run, Batch.take_back
        self.printed, self.written = [], []

        def recording_take_back(batch: Batch) -> dict[str, Revision]:
            revisions = take_back(batch)
            if not batch.adapter.rewrites:
                self.written += revisions
            return revisions

        def recording_run(*args: Any, **kwargs: Any) -> process.Completed:
            done = start(*args, **kwargs)
            self.printed.append(f"{done.stdout}\n{done.stderr}")
            return done

        # An adapter that starts its tool by hand must find the same fake one.
        with (
            mock.patch.dict(os.environ, validator.settings.env),
            mock.patch.object(process, "run", recording_run),
            mock.patch.object(Batch, "take_back", recording_take_back),
        ):
            yield


class _WithoutCanaries(Validator):
    """A validator that has no canaries."""

    bad: Sequence[str] = ()


def without_canaries(validator: Validator) -> Validator:
    return _WithoutCanaries(validator.tree, validator.settings, validator.adapter)


def write_files(root: Path, files: Files) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (root / name).unlink(missing_ok=True)
        else:
            (root / name).write_bytes(as_bytes(content))


def _files_below(root: Path) -> set[str]:
    return {relpath(path, root) for path in root.rglob("*") if not path.is_dir()}


def changed_among(files: Files, root: Path) -> list[str]:
    """Return the names of the ``files`` that no longer have this content below ``root``."""
    return [
        name
        for name, content in files.items()
        if content is not None
        and not ((root / name).is_file() and (root / name).read_bytes() == as_bytes(content))
    ]


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def validator_for(
    adapter: Subject, root: Path, keys: Mapping[str, Any], inner_s: float = DEFAULT_TIMEOUT
) -> Validator:
    found: Adapter | None = None
    if not isinstance(adapter, str | Sequence):
        found = as_adapter(adapter)
    elif isinstance(adapter, str) and len(adapter.split()) == 1:
        found = find_adapters([adapter], Disk(root)).get(adapter)
        if found is None:
            raise UsageError(f"no adapter is called {adapter!r}, and a command needs {{file}}")
    if found:
        table = Table({"timeout": inner_s, **keys}, root / "settings")
        settings = read_settings(found.name, table)
        return Validator(Disk(root), settings, configured(found, settings, table.source))
    # A command keeps its own time, so the engine's limit must not be the first to run out.
    cmd = adapter if isinstance(adapter, str) else [str(word) for word in adapter]  # type: ignore[union-attr]
    table = Table({"timeout": outer_timeout(inner_s) * 2, "cmd": cmd, **keys}, root / "settings")
    settings = read_settings("cmd", table)
    assert settings.cmd
    return Validator(
        Disk(root), settings, _Recording("cmd", settings.cmd, rewrites=settings.output == "rewrite")
    )


class _Recording(CommandAdapter):
    """Keeps a command's replies as it printed them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.replies: dict[str | None, Payload] = {}

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if batch.settings.output != "adapter" or batch.tree.unsaved:  # Unsaved files are canaries.
            return super().check(batch)
        done = run_command(self.command, batch, batch.settings.args)
        for reply in replies_in(done.stdout):
            self.replies[subject(batch, reply.get("file"))] = reply
        return self.read(batch, done)


class _Run:
    def __init__(self, validator: Validator, files: list[str]) -> None:
        self.validator = validator
        self._files = files
        self._cancelled = threading.Event()

    def within(self, task: Callable[[], _T], inner_s: float) -> _T:
        """Run a task in a thread that can be abandoned, since hung Python cannot be stopped."""
        __tracebackhide__ = True
        outer_s = outer_timeout(inner_s)
        outcome: Future[_T] = Future()

        def work() -> None:
            try:
                outcome.set_result(task())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        if not wait([outcome], outer_s * len(self._files)).done:
            self._cancelled.set()
            wait([outcome], 1)
            pytest.fail(
                f"the adapter was still running after {outer_s:g} s, though its own limit is "
                f"{inner_s:g} s. Start the tool with batch.run, or give it a timeout.",
                pytrace=False,
            )
        return outcome.result()

    def fixing(self) -> Fixing:
        validator, files = self.validator, self._files
        before = {file: validator.tree.read(file) for file in files}
        patches: dict[str, Patch] = {}
        touched: list[str] = []

        def fix(inside: Batch, _: Sandbox) -> None:
            patches.update(validator.adapter.fix(replace(inside, cancelled=self._cancelled)))
            touched.extend(changed_among({f: before[f] for f in inside.files}, inside.root))

        with Sandboxes() as sandboxes:
            for batch in batches(validator, files, jobs=1):
                isolated(validator, batch, sandboxes, fix)
        return Fixing(patches, touched + changed_among(before, validator.tree.root))

    def payloads(self) -> dict[str, Payload]:
        validator, name = self.validator, self.validator.name
        tree, pairs = validator.tree, [Pair(file, name) for file in self._files]
        settler = Settler(Plan(tree, Request(tree.root), {name: validator}, pairs))
        results: list[Result] = []
        for batch in batches(validator, self._files, jobs=1):
            started = time.monotonic()
            with Sandboxes() as sandboxes:
                checker = Checker(validator, [batch], sandboxes)
                verdicts = checker.check(attempt, replace(batch, cancelled=self._cancelled))
            seconds = time.monotonic() - started
            for file, verdict in verdicts.items():
                results += settler.add(Result(Pair(file, name), verdict, seconds))
        return {result.pair.path: self._payload(result) for result in results}

    def _payload(self, result: Result) -> Payload:
        (file, name), adapter = result.pair, self.validator.adapter
        printed = adapter.replies.get(file) if isinstance(adapter, _Recording) else None
        if printed is not None and read_reply(printed).status == result.verdict.status:
            return printed
        milliseconds = round(result.seconds * 1000)
        payload = {
            "tool": name,
            "file": file,
            **to_payload(result.verdict),
            "duration_ms": milliseconds,
        }
        if isinstance(result.verdict, Skipped) and result.verdict.unavailable:
            payload["not_installed"] = True
        if isinstance(result.verdict, Clean):
            payload["evidence"] = result.verdict.evidence
        return payload
