"""Asks git about a repository, without taking any of its optional locks."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

from pytest_defence.errors import ToolFault, UsageError
from pytest_defence.system import observing, process
from pytest_defence.system.paths import from_bytes, joinpath, realpath, relpath
from pytest_defence.system.process import Completed
from pytest_defence.text import tidy

_TIMEOUT = 600
_UNTRACKED = ("--others", "--exclude-standard")
_TOP_LEVEL = ("rev-parse", "--show-toplevel")
# A submodule that is at another commit has changed, even if .gitmodules says to ignore it.
WITH_SUBMODULES = "--ignore-submodules=dirty"
STATUS = ("status", "--porcelain", "-z", "--no-renames", "-unormal", WITH_SUBMODULES)
_EACH_FILES_STATUS = ("status", "--porcelain", "-z", "--no-renames", "-uall")
ENTRIES = ("ls-files", "-zv", "--stage")
# To write a split index of our own would expire the shared part of the user's.
_OWN_INDEX = ("-c", "core.splitIndex=false", "-c", "splitIndex.sharedIndexExpire=never")
_UNREADABLE = r"(?m)^warning: could not open directory '(.*)': "

_asked_early: dict[tuple[object, ...], Callable[[], Completed]] = {}
_early_commands = contextlib.ExitStack()


@contextlib.contextmanager
def asking_early(*, staged: bool, since: bool) -> Iterator[None]:
    """Start the commands that listing the disk or the index will need, while we import the rest.

    Each answer serves once. ``forget_early`` must be called before anything is written.
    """
    cwd = Path.cwd()
    top = repository_root(cwd)
    questions: list[tuple[Path, Sequence[str], str | None]]
    if staged:
        index = _index_in_use(top)
        questions = [(top, STATUS, index), (top, ENTRIES, index), (cwd, _TOP_LEVEL, index)]
    else:
        questions = [
            (cwd, ("ls-files", "-z", *which), None) for which in (_UNTRACKED, ["--cached"])
        ]
        if since:
            questions.append((top, _EACH_FILES_STATUS, _index_in_use(top)))
    with contextlib.suppress(ToolFault):  # It will fail again when the answer is wanted.
        for directory, args, index in questions:
            wait = _early_commands.enter_context(
                _start(directory, args, None, index, is_early=True)
            )
            _asked_early[directory, tuple(args), index] = cache(wait)
    try:
        yield
    finally:
        forget_early()


def forget_early() -> None:
    """End the commands of ``asking_early`` whose answers nobody has wanted."""
    _asked_early.clear()
    _early_commands.close()


def listed_files(
    directory: str | Path,
    unreadable: Callable[[str], object],
    narrow: Callable[[str | Path, list[str]], list[str]],
) -> Iterator[str]:
    """Yield the files that git does not ignore, or raise ``ToolFault`` if it cannot say.

    Finding the untracked ones takes git a walk of the tree, which goes on while the caller
    looks at the tracked ones. ``unreadable`` is told each directory that git could not open, and
    ``narrow`` chooses among the untracked files.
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

    walk = threading.Thread(target=list_untracked, daemon=True)
    walk.start()
    try:
        yield from listed("--cached")
    finally:
        walk.join()  # Or ``forget_early`` might close the output that it is reading.
    yield from narrow(directory, answers[0] if answers else listed(*_UNTRACKED))


def filtered_files(top: str) -> list[str]:
    """List the files whose attributes name a filter, such as LFS or one that encrypts."""
    with contextlib.suppress(UsageError):
        if dot_git(Path(top)).exists():
            files = ("--cached", *_UNTRACKED, "--", ".", ":(exclude,attr:!filter)")
            return records(ask("", Path(top), "ls-files", "-z", *files))
    return []


def filter_drivers(top: Path) -> dict[str, dict[str, str]]:
    """Return the settings of each filter that git knows here, by its name."""
    drivers: dict[str, dict[str, str]] = {}
    for record in records(ask("git", top, "config", "-z", "--list")):
        key, _, value = record.partition("\n")
        if named := re.fullmatch(r"filter\.(.+)\.(\w+)", key):
            drivers.setdefault(named[1], {})[named[2]] = value
    return drivers


def attributes(
    top: Path, wanted: Sequence[str], names: Collection[str], *, work_tree: str | None = None
) -> dict[str, dict[str, str]]:
    """Return the wanted attributes that each file has. A value may be ``set`` or ``unset``."""
    if not (names and dot_git(top).exists()):
        return {}
    where = (f"--git-dir={dot_git(top)}", f"--work-tree={work_tree or top}")
    listed = "".join(f"./{name}\0" for name in names)
    asked = ("check-attr", "-z", "--stdin", *wanted)
    fields = records(ask("git", Path(work_tree or top), *where, *asked, stdin=listed))
    found: dict[str, dict[str, str]] = {}
    for name, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if value != "unspecified":
            found.setdefault(name.removeprefix("./"), {})[attribute] = value
    return found


def ignored_among(top: Path, names: Collection[str]) -> list[str]:
    """List the names that git would ignore. They need not exist."""
    with contextlib.suppress(UsageError):  # Git also fails if it ignores none.
        if names and dot_git(top).exists():
            listed = "".join(f"./{name}\0" for name in names)
            output = ask("", top, "check-ignore", "-z", "--no-index", "--stdin", stdin=listed)
            return [name.removeprefix("./") for name in records(output)]
    return []


def changed_files(directory: Path, base: str, *, staged: bool) -> dict[str, bool]:
    """Map the absolute path of each file that differs from a commit to whether it came or went.

    It is the index that is compared if ``staged``, and otherwise the disk and the index both.
    """
    top = top_level("since", directory)
    changes = _changed_names("since", top, base, staged)
    # The name of an untracked clone ends in a slash.
    return {joinpath(top, name.rstrip("/")): came_or_went for name, came_or_went in changes.items()}


def _changed_names(asking: str, top: Path, base: str, staged: bool, *more: str) -> dict[str, bool]:
    flags = ("--name-status", "--no-renames", "-z", WITH_SUBMODULES, *more)
    diff = ("diff", "--cached", *flags, base, "--")
    fields = records(ask(asking, top, *diff))
    changes = {name: status != "M" for status, name in zip(fields[::2], fields[1::2], strict=True)}
    if not staged:  # To compare the disk, `git diff` would rewrite the index.
        for line in records(ask(asking, top, *_EACH_FILES_STATUS, *more)):
            on_disk, name = line[1], line[3:]
            if on_disk != " ":
                changes[name] = changes.get(name, False) or on_disk != "M"
    return changes


def is_submodule(directory: Path) -> bool:
    """Return whether the repository around a directory has a submodule at that path."""
    with contextlib.suppress(UsageError):
        listed = ask("", directory.parent, "ls-files", "-z", "--stage", "--", directory.name)
        return any(
            record.startswith("160000 ") and record.partition("\t")[2] == directory.name
            for record in records(listed)
        )
    return False


def head(top: Path) -> str | None:
    """Return the commit that is checked out, if there is a repository here and it has one."""
    with contextlib.suppress(UsageError):
        if dot_git(top).exists():
            return ask("", top, "rev-parse", "--verify", "--quiet", "HEAD").strip()
    return None


def differing_from(top: Path, commit: str) -> set[str]:
    """Return the files on disk that may differ from a commit's, except those that git ignores."""
    names = set(_changed_names("git", top, commit, False, "--ignore-submodules"))
    # Git does not look at a file that is marked assume-unchanged or skip-worktree.
    for entry in records(ask("git", top, "ls-files", "-zv")):
        tag, name = entry[0], entry[2:]
        if tag == "h" or (tag in "Ss" and os.path.lexists(top / name)):
            names.add(name)
    return names


def content_in(commit: str, path: Path, cwd: Path) -> bytes:
    """Return a file as a commit has it. It is empty if the commit has none."""
    with contextlib.suppress(UsageError):
        blob = ask("", cwd, "cat-file", "blob", f"{commit}:./{relpath(path, cwd)}")
        return blob.encode("utf-8", "surrogateescape")
    return b""


def merge_base(cwd: Path, since: str) -> str:
    """Return the commit at which HEAD left a ref. In a shallow clone, say what to fetch."""
    asking, args = f"since {since!r}", ("merge-base", "--end-of-options", since, "HEAD")
    try:
        return ask(asking, cwd, *args, if_silent="it shares no commit with HEAD").strip()
    except UsageError as error:
        if ask(asking, cwd, "rev-parse", "--is-shallow-repository").strip() != "true":
            raise
        command = "git fetch --unshallow"
        remote, _, branch = since.partition("/")
        if re.fullmatch(r"[\w./-]+", branch) and remote in ask(asking, cwd, "remote").split():
            command += f" {remote} +refs/heads/{branch}:refs/remotes/{since}"
        advice = f"The clone is shallow, so fetch its history: {tidy(command)}"
        raise UsageError(f"{str(error).rstrip('.')}. {advice}") from None


def merge_parents(start: Path) -> tuple[str, ...]:
    """Return the parents of the next commit, HEAD first, if it is a merge. Otherwise run no git."""
    top = repository_root(start)
    others = _recorded_merge_heads(top) or _announced_merge_heads(top)
    first = head(top) if others else None
    return (first, *others) if first else ()


def is_merging_unattended(start: Path) -> bool:
    """Tell whether this is the hook of a merge that git is about to conclude by itself."""
    top = repository_root(start)
    return not _recorded_merge_heads(top) and bool(_announced_merge_heads(top))


def _recorded_merge_heads(top: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return (_git_directories(dot_git(top))[0] / "MERGE_HEAD").read_text("ascii").split()
    return []


def _announced_merge_heads(top: Path) -> list[str]:
    """Read the variables of ``git merge``, which writes MERGE_HEAD only after its hook.

    They are still set after the merge, and in any other repository that a hook works in.
    """
    heads = []
    for name in os.environ:
        if name.startswith("GITHEAD_"):
            commit = name.removeprefix("GITHEAD_").lower()
            is_merged = _git(top, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
            if is_merged.code == 1:
                heads.append(commit)
    return heads


def top_level(asking: str, directory: Path) -> Path:
    """Return the directory from which git names files."""
    return Path(records(ask(asking, directory, *_TOP_LEVEL), "\n")[0])


def git_path(asking: str, directory: Path, name: str) -> Path:
    """Return where git keeps something, such as ``hooks``, for the work tree at ``directory``."""
    top = repository_root(directory)
    return top / records(ask(asking, top, "rev-parse", "--git-path", name), "\n")[0]


def user_settings(directory: Path, key: str) -> list[str]:
    """List the paths that a key is given from outside the repository, the one that wins last."""
    with contextlib.suppress(ToolFault):
        done = _git(directory, "config", "--show-scope", "--type=path", "-z", "--get-all", key)
        fields = records(done.stdout)
        rows = zip(fields[::2], fields[1::2], strict=True)
        return [value for scope, value in rows if scope not in ("local", "worktree")]
    return []


def is_safe_directory(top: Path) -> bool:
    """Tell whether ``safe.directory`` vouches for a directory that another user owns."""
    is_safe = False
    for value in user_settings(top, "safe.directory"):
        place = Path(realpath(value.removesuffix("*")))
        if not value:  # An empty value resets the list.
            is_safe = False
        elif value == "*" or (place in top.parents if value.endswith("/*") else place == top):
            is_safe = True
    return is_safe


def common_directory(start: Path) -> Path | None:
    """Find the ``.git`` that all work trees of the repository around ``start`` share, if any."""
    marker = dot_git(repository_root(start))
    return Path(realpath(_git_directories(marker)[1])) if marker.exists() else None


def _git_directories(marker: Path) -> tuple[Path, Path]:
    """Follow a ``.git`` to the directory of its work tree, and to the one with the history."""
    private = marker
    if marker.is_file():  # It belongs to a linked work tree or a submodule.
        target = os.fsdecode(marker.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
        private = marker.parent / target
    pointer = private / "commondir"
    if not pointer.exists():
        return private, private
    return private, private / os.fsdecode(pointer.read_bytes()).rstrip("\n")


def repository_root(start: Path) -> Path:
    """Return the top of the git repository around ``start``, or ``start`` itself outside one."""
    above = (start, *start.parents)
    return next((directory for directory in above if os.path.exists(dot_git(directory))), start)


def dot_git(top: Path) -> Path:
    """Return a work tree's ``.git``, or the ``GIT_DIR`` that stands for it, as for dotfiles."""
    git_directory, work_tree = os.environ.get("GIT_DIR"), os.environ.get("GIT_WORK_TREE")
    if git_directory and work_tree and realpath(work_tree) == realpath(top):
        return Path(realpath(git_directory))
    return top / ".git"


def repository_prefix(root: Path) -> str:
    """Return the prefix that makes a name relative to ``root`` relative to its repository."""
    return "".join(f"{part}/" for part in root.relative_to(repository_root(root)).parts)


def ask(
    asking: str,
    cwd: Path,
    *args: str,
    stdin: str | bytes = "",
    if_silent: str = "git failed",
    index: Path | None = None,
) -> str:
    """Return git's output, or raise a ``UsageError`` that starts with ``asking``, the topic.

    For ``git commit -a`` or ``git commit PATH`` git gives its hooks another index, which is used
    unless ``index`` names one.
    """
    chosen = _index_in_use(cwd, index)
    if index:
        args = (*_OWN_INDEX, *args)
    try:
        done = _git(cwd, *args, stdin=os.fsencode(stdin) or None, index=chosen)
    except ToolFault as fault:
        raise UsageError(f"{asking}: {fault}") from None
    if done.code:
        raise UsageError(f"{asking}: {tidy(done.stderr) or if_silent}")
    return done.stdout


def _index_in_use(cwd: Path, index: Path | None = None) -> str | None:
    named = index or os.getenv("GIT_INDEX_FILE")
    return str(repository_root(cwd) / named) if named else None  # Git may change directory.


def blob_names(data: bytes) -> Iterator[str]:
    """Yield the name that git gives some content: in a SHA-1 repository, then in a SHA-256 one."""
    import hashlib

    blob = b"blob %d\0%b" % (len(data), data)
    for kind in ("sha1", "sha256"):
        yield hashlib.new(kind, blob, usedforsecurity=False).hexdigest()


def records(output: str, end: str = "\0") -> list[str]:
    """Split git's output, with names spelled as the file system's are."""
    if sys.getfilesystemencoding() != "utf-8":
        output = from_bytes(output.encode("utf-8", "surrogateescape"))
    return output.split(end)[:-1]


def _git(
    cwd: str | Path, *args: str, stdin: bytes | None = None, index: str | None = None
) -> Completed:
    try:
        with observing.paused():
            done = _answer(cwd, args, stdin, index)
    except ToolFault:
        observing.spoil()
        raise
    finally:
        _asked_early.pop((Path(cwd), args, index), None)
    if observing.current():
        question = str(cwd), args, stdin and os.fsdecode(stdin), index
        observing.note_answer(question, _as_text(done))
    return done


def ask_again(cwd: str, args: Sequence[str], stdin: str | None, index: str | None) -> str:
    """Return what git now answers to a question that an observation has noted."""
    return _as_text(_answer(cwd, tuple(args), os.fsencode(stdin or "") or None, index))


def _as_text(done: Completed) -> str:
    return f"{done.code} {len(done.stdout)} {done.stdout}{done.stderr}"


def _answer(
    cwd: str | Path, args: tuple[str, ...], stdin: bytes | None, index: str | None
) -> Completed:
    if wait := _asked_early.get((Path(cwd), args, index)):
        return wait()
    with _start(cwd, args, stdin, index) as wait:
        return wait()


def _start(
    cwd: str | Path,
    args: Sequence[str],
    stdin: bytes | None,
    index: str | None,
    is_early: bool = False,
) -> contextlib.AbstractContextManager[Callable[[], Completed]]:
    variables = {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en", "GIT_INDEX_FILE": index}
    if "GIT_WORK_TREE" in os.environ and "init" not in args[:1]:
        top = repository_root(Path(cwd))
        if dot_git(top) != top / ".git":
            variables |= {"GIT_DIR": str(dot_git(top)), "GIT_WORK_TREE": str(top)}
    env = process.environment(variables)
    return process.start(
        ["git", *args], cwd=cwd, env=env, stdin=stdin, timeout=_TIMEOUT, is_read_later=is_early
    )
