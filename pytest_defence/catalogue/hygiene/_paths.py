"""The checks of where a file stands: its name, kind, mode and history.

Each yields the paths to which it applies, with a complaint or ``None``. They read the tree that
is being checked, and ask git about the project itself.
"""

from __future__ import annotations

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from pytest_defence.adapters.survey import Scene
from pytest_defence.catalogue.hygiene._document import HEAD_BYTES, is_text, kind_by_name
from pytest_defence.system import git
from pytest_defence.system.files import HAS_MODES
from pytest_defence.tree import LARGEST_COPY
from pytest_defence.tree.names import directories_of

Complaints = Iterator[tuple[str, str | None]]

TEST_NAMES = {"pytest": "*_test.py", "pytest-test-first": "test_*.py", "unittest": "test*.py"}
_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_LONGEST_LINK = 4096


def case_conflict(files: Sequence[str], scene: Scene) -> Complaints:
    """Every file below a directory that conflicts is reported, so a run of any one shows it."""
    everything = scene.everything()
    first: dict[str, str] = {}
    rivals: dict[str, str] = {}
    for name in sorted({*everything, *directories_of(everything)}):
        folded = (name if name.isascii() else unicodedata.normalize("NFC", name)).lower()
        if (other := first.setdefault(folded, name)) != name:
            rivals[name] = other
            rivals.setdefault(other, name)
    for file in files:
        name = min(rivals.keys() & {file, *directories_of([file])}, default="") if rivals else ""
        yield (
            file,
            f"{name} and {rivals[name]} are one name where case is ignored" if name else None,
        )


def large_file(
    files: Sequence[str], scene: Scene, max_kb: int = 500, added_only: bool = True
) -> Complaints:
    regular = _regular(files, scene)
    large = {file for file in regular if scene.tree.size(file) > max_kb * 1024}
    if large and _in_git(scene):
        names = "".join(f"{file}\0" for file in large)
        said = git.records(_ask(scene, "check-attr", "-z", "--stdin", "filter", stdin=names))
        large -= {file for file, value in zip(said[::3], said[2::3], strict=True) if value == "lfs"}
        before = _base(scene) if added_only else {}
        blobs = {blob for _, blob in before.values()}
        large = {f for f in large if f not in before and not (blobs and _is_among(blobs, f, scene))}
    complaint = f"the file is larger than {max_kb} KiB"
    return ((file, complaint if file in large else None) for file in regular)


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
        was_link = text is not None and links[file] in _blob_names(text)
        yield file, "a symbolic link became a file that holds its target" if was_link else None


def submodule(files: Sequence[str], scene: Scene, added_only: bool = False) -> Complaints:
    """With none, the one item is the project's own directory."""
    if not _in_git(scene):
        return
    found = set(filter(scene.covers, _indexed(scene, _SUBMODULE)))
    before = _base(scene) if found and added_only else {}
    for path in found:
        yield path, None if before.get(path, " ")[0] == _SUBMODULE else "this is a git submodule"
    if not found and scene.covers("."):
        yield ".", None


def protected_branch(
    files: Sequence[str],
    scene: Scene,
    branches: Sequence[str] = ("main", "master"),
    patterns: Sequence[str] = (),
) -> Complaints:
    """Only a commit can be to the wrong branch, so it applies only to git's index."""
    if scene.staged:
        branch = _ask(scene, "branch", "--show-current").strip()
        protected = branch and (branch in branches or any(re.match(p, branch) for p in patterns))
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
    return [f for f in files if f not in scene.links and scene.tree.kind(f) == "file"]


def _heads(files: Iterable[str], scene: Scene) -> Iterator[tuple[str, bytes]]:
    """How each text file starts."""
    for file in files:
        if kind_by_name(file) != "binary":
            head = scene.tree.read(file, HEAD_BYTES)
            if head.startswith(b"#!") or (is_text(file, head) and b"\0" not in head):
                yield file, head


def _executables(files: Sequence[str], scene: Scene) -> set[str]:
    """Where git does not trust the file system's modes, its index has them."""
    regular = _regular(files, scene)
    if _in_git(scene) and (not HAS_MODES or _is_off(scene, "core.fileMode")):
        return _indexed(scene, _EXECUTABLE).intersection(regular)
    return set(filter(scene.tree.is_executable, regular if HAS_MODES else ()))


def _in_git(scene: Scene) -> bool:
    return os.path.exists(git.repository_root(scene.tree.root) / ".git")


def _ask(scene: Scene, *args: str, stdin: str = "") -> str:
    return git.ask(f"git {args[0]}", scene.tree.root, *args, stdin=stdin)


def _is_off(scene: Scene, setting: str) -> bool:
    return _ask(scene, "config", "--type=bool", "--default=true", setting).strip() == "false"


def _indexed(scene: Scene, mode: str) -> set[str]:
    entries = git.records(_ask(scene, "ls-files", "-z", "--stage"))
    return {each.partition("\t")[2] for each in entries if each.startswith(mode)}


def _base(scene: Scene) -> dict[str, tuple[str, str]]:
    """Each path's mode and object in the commit that changes are measured from."""
    if scene.since is not None:
        commit = git.merge_base(scene.tree.root, scene.since)
    else:
        commit = _ask(scene, "rev-list", "--ignore-missing", "-1", "HEAD", "--").strip()
    entries = git.records(_ask(scene, "ls-tree", "-r", "-z", commit)) if commit else []
    rows = (each.partition("\t") for each in entries)
    return {name: (about[:6], about.rpartition(" ")[2]) for about, _, name in rows}


def _is_among(blobs: set[str], file: str, scene: Scene) -> bool:
    """Whether git holds its content already, as when it was only renamed."""
    if scene.tree.size(file) > LARGEST_COPY:
        return False
    return not blobs.isdisjoint(_blob_names(scene.tree.read(file)))


def _blob_names(data: bytes) -> list[str]:
    blob = b"blob %d\0%b" % (len(data), data)
    return [
        hashlib.new(kind, blob, usedforsecurity=False).hexdigest() for kind in ("sha1", "sha256")
    ]
