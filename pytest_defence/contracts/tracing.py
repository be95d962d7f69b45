"""Runs a check under strace, and asks the real cache about each path that the tool touched.

No model of the cache key is used. A path is in the key if the cache stops answering once that path
is created, changed or removed.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import site
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from pytest_defence.adapters.base import Batch
from pytest_defence.contracts import strace
from pytest_defence.contracts.runner import Files, Subject
from pytest_defence.contracts.stage import Stage
from pytest_defence.contracts.strace import Access
from pytest_defence.engine import inputs
from pytest_defence.model import Verdict
from pytest_defence.system import git, process
from pytest_defence.system.paths import relpath, slashed
from pytest_defence.tree.globs import Globs

_PROBE = b"\n[probe\n"
_USER_DIRECTORIES = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_HARMLESS_TO_ANY_TOOL = (
    "~/.cache",  # By convention, what is there changes no result.
    r"re:(^|/)\.git$",  # A key says where the project lies in its repository.
)


class Trace(NamedTuple):
    """What a tool did. Names are relative to the project, or start with ``~/``."""

    verdicts: Mapping[str, Verdict]
    written: Sequence[str]
    """What it wrote in the project itself, and not in a sandbox."""
    unkeyed: Sequence[str] | None
    """What it read or looked for that the key lacks, or ``None`` if nothing was cached."""


def trace(
    program: str,
    directory: Path,
    adapter: Subject,
    files: Files,
    support: Files,
    settings: Mapping[str, Any],
) -> Trace:
    """Check ``files`` in a new repository and a new home, under the strace at ``program``."""
    top = Path(tempfile.mkdtemp(dir=directory)).resolve()
    root, home = top / "above" / "project", top / "home"
    home.mkdir()
    with _living_in(home), Stage(root, top / "cache", adapter, settings) as stage:
        stage.write({**support, **files})
        if shutil.which("git"):  # Many tools look for ignore files only in a repository.
            git.ask("git init", root, "init", "--quiet")
        with _traced(program, top) as accesses:
            verdicts = stage.check(list(files), canaries=False)

        def name_of(path: Path) -> str:
            return f"~/{relpath(path, home)}" if path.is_relative_to(home) else relpath(path, root)

        written = {Path(access.path) for access, _ in accesses if access.kind == "written"}
        in_project = sorted(name_of(path) for path in written if path.is_relative_to(root))
        if not (cached := stage.cached(list(files))):
            return Trace(verdicts, in_project, None)
        unkeyed = [
            name_of(path)
            for path, is_read in _lookups(accesses, (root.parent, home)).items()
            if name_of(path) not in files and not _is_keyed(stage, cached, path, is_read)
        ]
        if stage.cached(cached) != cached:
            raise AssertionError("The cache key changes though no file does. Look at inputs().")
    return Trace(verdicts, in_project, sorted(unkeyed))


def is_excused(name: str, globs: Sequence[str]) -> bool:
    """Tell whether one of these globs, or one that holds for any tool, matches a traced name."""
    return Globs([*globs, *_HARMLESS_TO_ANY_TOOL]).matches(name)


@contextlib.contextmanager
def _living_in(home: Path) -> Iterator[None]:
    """Give tools an empty home, while those that are installed in the real one still start."""
    installations = {
        "PYTHONUSERBASE": site.getuserbase(),
        "RUSTUP_HOME": os.path.expanduser("~/.rustup"),
    }
    with mock.patch.dict(os.environ, {**installations, **os.environ, "HOME": str(home)}):
        for name in (*_USER_DIRECTORIES, "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):
            os.environ.pop(name, None)
        yield


@contextlib.contextmanager
def _traced(program: str, directory: Path) -> Iterator[list[tuple[Access, Path]]]:
    """Collect each access of each tool that is started, with its path as in the project itself."""
    start, accesses = Batch._start, list[tuple[Access, Path]]()

    def start_traced(batch: Batch, argv: list[str], *args: Any) -> process.Completed:
        logs = Path(tempfile.mkdtemp(dir=directory))
        done = start(batch, [*strace.command(program, logs), *argv], *args)
        found = set(strace.accesses(logs, slashed(batch.cwd)))
        if not found:
            raise AssertionError(f"strace could not trace {argv[0]}. It {done.describe()}")
        accesses.extend((access, Path(batch.tree.at_home(access.path))) for access in found)
        shutil.rmtree(logs)
        return done

    with mock.patch.object(Batch, "_start", start_traced):
        yield accesses


def _lookups(accesses: Sequence[tuple[Access, Path]], tops: Sequence[Path]) -> dict[Path, bool]:
    """Return each path below ``tops`` that is a file or could be one, and whether it was read."""
    read = {path for access, path in accesses if access.kind == "read"}
    written = {path for access, path in accesses if access.kind == "written"}
    lookups = {}
    for path in {path for _, path in accesses}:
        if not any(top in path.parents for top in tops) or path.is_dir():
            continue
        is_temporary = path in written and not path.exists()
        if not (is_temporary or any(parent.is_file() for parent in path.parents)):
            lookups[path] = path in read
    return lookups


def _is_keyed(stage: Stage, files: Sequence[str], path: Path, is_read: bool) -> bool:
    """Tell whether the cache notices a change at a path that a tool read, or only looked for."""
    changes: list[tuple[Path, bytes | None]] = [(path, _PROBE)]
    if path.exists():
        changes = [(path, path.read_bytes() + _PROBE if is_read else None)]
    elif _leads_to_an_input(stage, path):
        return True
    elif not is_read:  # The tool may have wanted a directory.
        changes.append((path / "probe", _PROBE))
    for place, content in changes:
        with _changed(place, content):
            if stage.cached(files) != files:
                return True
    return False


def _leads_to_an_input(stage: Stage, path: Path) -> bool:
    """Tell whether a declared input lies in this missing directory, where the tool gave up."""
    validator = stage.validator()
    if any(name.startswith(f"{path.name}/") for name in validator.setup_files):
        return True
    declared = inputs.shared(validator.batch())
    return any(isinstance(entry, Path) and path in entry.parents for entry in declared)


@contextlib.contextmanager
def _changed(path: Path, content: bytes | None) -> Iterator[None]:
    """Give a file this content for a while. ``None`` removes it."""
    new_directories = [parent for parent in path.parents if not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as aside:
        original = shutil.move(path, aside) if os.path.lexists(path) else None
        if content is not None:
            path.write_bytes(content)
        yield
        path.unlink(missing_ok=True)
        if original:
            shutil.move(original, path)
    for directory in new_directories:
        directory.rmdir()
