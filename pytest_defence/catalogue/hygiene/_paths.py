"""Checks a file's name, kind, mode and history.

Each check yields the paths that it covers, with a complaint, a skip or ``None``. They read the
tree that is being checked, and ask git about the project itself.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_defence.adapters.survey import Scene
from pytest_defence.catalogue.hygiene._document import HEAD_BYTES, is_text, kind_by_name
from pytest_defence.model import Skipped
from pytest_defence.system import git
from pytest_defence.system.files import HAS_MODES
from pytest_defence.tree import LARGEST_COPY
from pytest_defence.tree.names import directories_of

Complaints = Iterator[tuple[str, str | Skipped | None]]

TEST_NAMES = {"pytest": "*_test.py", "pytest-test-first": "test_*.py", "unittest": "test*.py"}
_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_MOST_SOUGHT_ALONE = 16
_LONGEST_LINK = 4096


def case_conflict(files: Sequence[str], scene: Scene) -> Complaints:
    """Report every file below a conflicting directory, so that a run of any one shows it."""
    everything = scene.everything() if files else ()
    if len(files) <= _MOST_SOUGHT_ALONE and _are_spelled_one_way(files, everything):
        everything = ()
    first: dict[str, str] = {}
    rivals: dict[str, str] = {}
    for name in sorted({*everything, *directories_of(everything)}):
        folded = (name if name.isascii() else unicodedata.normalize("NFC", name)).lower()
        if (other := first.setdefault(folded, name)) != name:
            rivals[name] = other
            rivals.setdefault(other, name)
    for file in files:
        conflicts = rivals.keys() & {file, *directories_of([file])} if rivals else ()
        if conflicts:
            name = min(conflicts)
            yield file, f"{name} and {rivals[name]} are one name where case is ignored"
        else:
            yield file, None


def _are_spelled_one_way(files: Sequence[str], everything: Iterable[str]) -> bool:
    """Tell, by searching all names at once, that nothing rivals these files or their parents."""
    exact = "/\0".join(["", *everything, ""])
    folded = unicodedata.normalize("NFC", exact).lower()
    needles = (f"\0{name}/" for name in {*files, *directories_of(files)})
    return all(
        exact.count(needle) == folded.count(unicodedata.normalize("NFC", needle).lower())
        for needle in needles
    )


def large_file(
    files: Sequence[str], scene: Scene, max_kb: int = 500, added_only: bool = True
) -> Complaints:
    regular = _regular(files, scene)
    large = {file for file in regular if scene.tree.size(file) > max_kb * 1024}
    before: dict[str, tuple[str, str]] = {}
    if large and _in_git(scene):
        names = "".join(f"{file}\0" for file in large)
        fields = git.records(_git(scene, "check-attr", "-z", "--stdin", "filter", stdin=names))
        large -= {
            file for file, value in zip(fields[::3], fields[2::3], strict=True) if value == "lfs"
        }
        before = _base(scene) if added_only else {}
        blobs = {blob for _, blob in before.values()}
    size = f"larger than {max_kb} KiB"
    for file in regular:
        if file not in large:
            yield file, None
        elif file in before or (before and _is_among(blobs, file, scene)):
            yield file, Skipped(f"large-file: it is {size}, but only added files are judged")
        else:
            yield file, f"the file is {size}"


def broken_symlink(files: Sequence[str], scene: Scene) -> Complaints:
    for link in filter(scene.links.__contains__, files):
        yield link, None if scene.tree.exists(link) else "the symbolic link leads to nothing"


def destroyed_symlink(files: Sequence[str], scene: Scene) -> Complaints:
    if not _in_git(scene):
        return
    links = {name: blob for name, (mode, blob) in _base(scene).items() if mode == _LINK}
    if links and _is_off(scene, "core.symlinks"):  # Git itself writes such files, and knows them.
        links = {name: links[name] for name in links.keys() - _indexed(scene, _LINK)}
    for file in _regular(files, scene):
        text = scene.tree.read(file, _LONGEST_LINK).rstrip() if file in links else None
        was_link = text is not None and links[file] in git.blob_names(text)
        yield file, "a symbolic link became a file that holds its target" if was_link else None


def submodule(files: Sequence[str], scene: Scene, added_only: bool = False) -> Complaints:
    """Report each submodule. If there is none, the project's directory is the one clean item."""
    if not _in_git(scene):
        return
    found = set(filter(scene.covers, _indexed(scene, _SUBMODULE)))
    before = _base(scene) if found and added_only else {}
    for path in found:
        is_old = path in before and before[path][0] == _SUBMODULE
        yield path, None if is_old else "this is a git submodule"
    if not found and scene.covers("."):
        yield ".", None


def protected_branch(
    files: Sequence[str],
    scene: Scene,
    branches: Sequence[str] = ("main", "master"),
    patterns: Sequence[str] = (),
) -> Complaints:
    """Report a commit to a protected branch. Only a run on git's index is such a commit.

    A merge that git concludes by itself is no direct commit, as under pre-commit.
    """
    if scene.staged and not git.is_merging_unattended(scene.tree.root):
        branch = _git(scene, "branch", "--show-current").strip()
        protected = branch and (
            branch in branches or any(re.match(regex, branch) for regex in patterns)
        )
        yield ".", f"the branch {branch} takes no direct commits" if protected else None


def missing_shebang(files: Sequence[str], scene: Scene) -> Complaints:
    for file, head in _heads(_executables(files, scene), scene):
        yield file, None if head.startswith(b"#!") else "the file is executable, but has no shebang"


def not_executable(files: Sequence[str], scene: Scene) -> Complaints:
    if not (HAS_MODES or _in_git(scene)):
        return
    executables = _executables(files, scene)
    for file, head in _heads(_regular(files, scene), scene):
        is_attribute = file.endswith(".rs") and head.startswith(b"#![")
        wrong = head.startswith(b"#!") and not is_attribute and file not in executables
        yield file, "the file has a shebang, but is not executable" if wrong else None


def name_of_test(files: Sequence[str], scene: Scene, style: str = "pytest") -> Complaints:
    for file in files:
        name, wanted = file.rpartition("/")[2], TEST_NAMES[style]
        fits = fnmatchcase(name, wanted) or name in ("__init__.py", "conftest.py")
        yield file, None if fits else f"a test's file must be named {wanted}"


def _regular(files: Iterable[str], scene: Scene) -> list[str]:
    return [file for file in files if file not in scene.links and scene.tree.kind(file) == "file"]


def _heads(files: Iterable[str], scene: Scene) -> Iterator[tuple[str, bytes]]:
    """Yield each text file with its first bytes."""
    for file in files:
        if kind_by_name(file) != "binary":
            head = scene.tree.read(file, HEAD_BYTES)
            if head.startswith(b"#!") or (is_text(file, head) and b"\0" not in head):
                yield file, head


def _executables(files: Sequence[str], scene: Scene) -> set[str]:
    """Return the executable files, from git's index if git does not trust the disk's modes."""
    regular = _regular(files, scene)
    if _in_git(scene) and (not HAS_MODES or _is_off(scene, "core.fileMode")):
        return _indexed(scene, _EXECUTABLE).intersection(regular)
    return scene.tree.executables(regular if HAS_MODES else ())


def _in_git(scene: Scene) -> bool:
    return os.path.exists(git.dot_git(git.repository_root(scene.tree.root)))


def _git(scene: Scene, *args: str, stdin: str = "") -> str:
    index = Path(scene.tree.index_file) if scene.tree.index_file else None
    return git.ask(f"git {args[0]}", scene.tree.root, *args, stdin=stdin, index=index)


def _is_off(scene: Scene, setting: str) -> bool:
    return _git(scene, "config", "--type=bool", "--default=true", setting).strip() == "false"


def _indexed(scene: Scene, mode: str) -> set[str]:
    entries = git.records(_git(scene, "ls-files", "-z", "--stage"))
    return {entry.partition("\t")[2] for entry in entries if entry.startswith(mode)}


def _base(scene: Scene) -> dict[str, tuple[str, str]]:
    """Return each path's mode and object in the commits that changes are measured from."""
    entries = []
    for commit in scene.starting_points():
        entries += git.records(_git(scene, "ls-tree", "-r", "-z", commit))
    rows = (entry.partition("\t") for entry in entries)
    return {name: (about[:6], about.rpartition(" ")[2]) for about, _, name in rows}


def _is_among(blobs: set[str], file: str, scene: Scene) -> bool:
    """Tell whether a file's content is one of these blobs, as when it was only renamed."""
    if scene.tree.size(file) > LARGEST_COPY:
        return False
    return not blobs.isdisjoint(git.blob_names(scene.tree.read(file)))
