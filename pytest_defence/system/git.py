"""Asking git, which takes none of its optional locks for us."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_defence.errors import ToolFault, UsageError
from pytest_defence.system import process
from pytest_defence.system.paths import joinpath, relpath, slashed
from pytest_defence.system.process import Completed
from pytest_defence.text import tidy

_TIMEOUT = 600
_UNTRACKED = ("--others", "--exclude-standard")
_UNREADABLE = r"(?m)^warning: could not open directory '(.*)': "


def listed_files(directory: str | Path, unreadable: Callable[[str], object]) -> Iterator[str]:
    """Tracked and untracked files that git does not ignore. ``ToolFault`` if git cannot say.

    Finding the untracked ones takes git a walk of the tree, which goes on while the caller
    looks at the tracked ones. ``unreadable`` is told each directory that git could not open.
    """

    def listed(*args: str) -> list[str]:
        done = _git(directory, "ls-files", "-z", *args)
        if done.code:
            raise ToolFault(tidy(done.stderr) or f"git {done.describe()}")
        for name in re.findall(_UNREADABLE, done.stderr):
            unreadable(name)
        return records(done.stdout)

    answers: list[list[str]] = []

    def list_untracked() -> None:
        with contextlib.suppress(ToolFault):
            answers.append(listed(*_UNTRACKED))

    (walk := threading.Thread(target=list_untracked, daemon=True)).start()
    yield from listed("--cached")
    walk.join()
    yield from answers[0] if answers else listed(*_UNTRACKED)


def changed_files(directory: Path, since: str | None, *, staged: bool) -> dict[str, bool]:
    """What differs from the merge base with ``since``, or else from HEAD, by absolute path.

    It is the index that is compared if ``staged``, and otherwise the disk and the index both.
    The value is whether the file has come or gone.
    """
    asking = "staged" if since is None else f"since {since!r}"
    top = top_level(asking, directory)
    base = [] if since is None else [merge_base(top, since)]
    changes: dict[str, bool] = {}
    for against in [["--cached"]] if staged else [["--cached"], []]:
        diff = ("diff", "--name-status", "--no-renames", "-z", *base, *against, "--")
        fields = records(ask(asking, top, *diff))
        changes |= {name: how != "M" for how, name in zip(fields[::2], fields[1::2], strict=True)}
    if not staged:
        changes |= dict.fromkeys(records(ask(asking, top, "ls-files", "-z", *_UNTRACKED)), True)
    return {joinpath(top, name): how for name, how in changes.items()}


def head(top: Path) -> str | None:
    """The commit that is checked out, if there is a repository here and it has one."""
    with contextlib.suppress(UsageError):
        if (top / ".git").exists():
            return ask("", top, "rev-parse", "--verify", "--quiet", "HEAD").strip()
    return None


def differing_from(top: Path, commit: str) -> set[str]:
    """The files on disk that may differ from a commit's, those that git ignores aside."""
    diff = ("diff", "--name-only", "--no-renames", "--ignore-submodules", "-z", commit, "--")
    untracked = ("ls-files", "-z", *_UNTRACKED)
    return {name for args in (diff, untracked) for name in records(ask("git", top, *args))}


def content_before(path: Path, cwd: Path, since: str | None) -> bytes:
    """A file in the merge base with ``since``, or else in HEAD. It is empty if there was none."""
    with contextlib.suppress(UsageError):
        base = "HEAD" if since is None else merge_base(cwd, since)
        blob = ask("", cwd, "cat-file", "blob", f"{base}:./{relpath(path, cwd)}")
        return blob.encode("utf-8", "surrogateescape")
    return b""


def merge_base(cwd: Path, since: str) -> str:
    unrelated = "it shares no commit with HEAD (is the clone shallow?)"
    args = ("merge-base", "--end-of-options", since, "HEAD")
    return ask(f"since {since!r}", cwd, *args, if_silent=unrelated).strip()


def top_level(asking: str, directory: Path) -> Path:
    """The directory from which git names files."""
    return Path(records(ask(asking, directory, "rev-parse", "--show-toplevel"), "\n")[0])


def git_path(asking: str, directory: Path, name: str) -> Path:
    """Where git keeps something, such as ``hooks``, for the work tree around ``directory``."""
    top = top_level(asking, directory)
    return top / records(ask(asking, top, "rev-parse", "--git-path", name), "\n")[0]


def repository_root(start: Path) -> Path:
    """The top of the git repository around ``start``, or ``start`` itself outside one."""
    above = (start, *start.parents)
    return next((each for each in above if os.path.exists(each / ".git")), start)


def repository_prefix(root: Path) -> str:
    """What turns a name relative to ``root`` into one relative to its repository."""
    return "".join(f"{part}/" for part in root.relative_to(repository_root(root)).parts)


def make_private(real: Path, copy: Path, index: str | None) -> None:
    """Make ``copy`` a ``.git`` that shares the history of ``real``, with an index of its own."""
    import shutil

    if real.is_file():  # A linked work tree's, or a submodule's.
        real = real.parent / os.fsdecode(real.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
    pointer = real / "commondir"
    shared = real / os.fsdecode(pointer.read_bytes()).rstrip("\n") if pointer.exists() else real
    copy.mkdir()
    (copy / "commondir").write_bytes(os.fsencode(slashed(shared)))
    sources = {each.name: each for each in (*real.glob("*HEAD"), *real.glob("sharedindex.*"))}
    for name, source in (sources | {"index": Path(index or real / "index")}).items():
        if source.exists():
            shutil.copy2(source, copy / name)


def ask(
    asking: str,
    cwd: Path,
    *args: str,
    stdin: str = "",
    if_silent: str = "git failed",
    index: Path | None = None,
) -> str:
    """Git's output. Failure is a ``UsageError`` that starts with what we were ``asking`` about.

    For ``git commit -a`` or ``git commit PATH`` git gives its hooks another index, which is used
    unless ``index`` names one.
    """
    named = index or os.getenv("GIT_INDEX_FILE")
    chosen = str(repository_root(cwd) / named) if named else None  # Git may change directory.
    try:
        done = _git(cwd, *args, stdin=os.fsencode(stdin) or None, index=chosen)
    except ToolFault as fault:
        raise UsageError(f"{asking}: {fault}") from None
    if done.code:
        raise UsageError(f"{asking}: {tidy(done.stderr) or if_silent}")
    return done.stdout


def records(output: str, end: str = "\0") -> list[str]:
    """Split git's output, with names spelled as the file system's are."""
    return os.fsdecode(output.encode("utf-8", "surrogateescape")).split(end)[:-1]


def _git(
    cwd: str | Path, *args: str, stdin: bytes | None = None, index: str | None = None
) -> Completed:
    env = process.environment(
        {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en", "GIT_INDEX_FILE": index}
    )
    return process.run(["git", *args], cwd=cwd, env=env, stdin=stdin, timeout=_TIMEOUT)
