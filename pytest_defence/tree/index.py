"""Shows what the next commit would hold: the disk, with all that is not staged taken back."""

from __future__ import annotations

import contextlib
import copy
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Version, read_version, stamp_at
from pytest_defence.system.paths import joinpath, normpath, realpath, relpath, slashed
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.text import flatten
from pytest_defence.tree import LARGEST_COPY, Listing, Name, Tree
from pytest_defence.tree.disk import Disk, is_environment
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.overlay import Overlay

_SETTINGS = ("core.autocrlf=false", "core.eol=lf", "core.symlinks=true", "core.fsmonitor=")
_LINK, _SUBMODULE, _EXECUTABLE = "120000", "160000", "100755"
_MOST_NAMED_TO_GIT = 50
_CONVERTING_ATTRIBUTE = rb"crlf|filter|ident|encoding"


class Entry(NamedTuple):
    tag: str
    """Git's tag: ``H``, unless it does not look at the disk, as with ``S`` in a sparse checkout."""
    mode: str
    blob: str


class Entries(Mapping[str, Entry]):
    """The files in an index, by git's names. Each is parsed only when it is asked for."""

    def __init__(self, top: Path, index: Path | None = None, only: Collection[str] = ()) -> None:
        """Read an index. If ``only`` a few names are wanted, the others may be left out."""
        args = _narrowed(git.ENTRIES, only)
        lines = git.records(git.ask("staged", top, *args, index=index))
        start = lines[0].index("\t") + 1 if lines else 0  # The fields before a name never vary.
        self._lines = {line[start:]: line for line in lines}
        self.unusual = [line[start:] for line in lines if not line.startswith("H 100")]
        """The links, and the files that git does not compare with the disk."""
        self.submodules = {name for name in self.unusual if self[name].mode == _SUBMODULE}
        self.drop(self.submodules)

    def __getitem__(self, name: str) -> Entry:
        return Entry(*self._lines[name].split(" ", 3)[:3])

    def __contains__(self, name: object) -> bool:
        return name in self._lines

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)

    def updated(self, fresh: Entries) -> Entries:
        """Return these entries, with the content that some of them now have."""
        updated = copy.copy(self)
        updated._lines = self._lines | fresh._lines
        updated.unusual = list({*self.unusual, *fresh.unusual})
        return updated

    def among(self, names: Iterable[str]) -> dict[str, Entry]:
        """Return the entries of those names that have one."""
        return {name: self[name] for name in names if name in self._lines}

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            self._lines.pop(name, None)
        self.unusual = [name for name in self.unusual if name in self._lines]


_Known = tuple[Path, list[str], Entries]
"""A repository's top, its status and its index's entries."""


class Index(Overlay):
    """The staged files, as a checkout of the commit would have them on any machine.

    So ``.gitattributes`` applies, and this user's ``core.autocrlf`` does not. What git ignores
    stays, as do environments: tools need them, and they are no part of any commit.
    """

    def __init__(self, cwd: Path, index: Path | None = None, known: _Known | None = None) -> None:
        """Read an index, by default the one in use here, unless it is ``known`` already."""
        top = self.repository = known[0] if known else git.top_level("staged", cwd)
        self._index, self._ask = index, partial(git.ask, "staged", top, index=index)
        entries = self.entries = known[2] if known else Entries(top, index)
        self._lines = known[1] if known else git.records(self._ask(*git.STATUS))
        # As in git's manual, x is a file's status in the index and y its status in the work tree.
        status = [(line[0], line[1], line[3:]) for line in self._lines]
        if conflicts := [name for x, y, name in status if "U" in x + y or x + y in ("AA", "DD")]:
            raise UsageError(f"staged: {flatten(conflicts[0])} has an unresolved merge conflict")
        self._staged = {name: x for x, _, name in status if x not in " ?"}
        untracked = {name.removesuffix("/") for _, y, name in status if y in "?A"}
        untracked |= self._only_intended([name for x, y, name in status if x + y == " D"])
        entries.drop(untracked)
        # What a sparse checkout lacks is left out, as in a sweep, unless the commit changes it.
        sparse = (name for name in entries.unusual if entries[name].tag == "S")
        entries.drop([n for n in sparse if n not in self._staged and not stamp_at(f"{top}/{n}")])
        doubtful = {name for _, y, name in status if y != " "}
        doubtful |= {name for name in entries.unusual if entries[name].tag != "H"}
        doubtful |= {name for name in self._staged if _size(f"{top}/{name}") <= LARGEST_COPY}
        changes = {name: ABSENT for name in untracked if not is_environment(joinpath(top, name))}
        staged_files = self._staged.keys() - entries.submodules
        changes |= {name: ABSENT for name in staged_files if name not in entries}
        changes |= self._versions(entries.among(doubtful), changes.keys() | doubtful)
        super().__init__(Disk(top), changes)
        self._examined = set(self.changes)
        self.root = self.home = self.top = cwd
        if chosen := index or os.environ.get("GIT_INDEX_FILE"):
            self.index_file = slashed(top / chosen)

    @cached_property
    def path(self) -> Path:
        """The file of the index that git uses here."""
        named = self.index_file if self._index is None else None  # A hook is told of it.
        return Path(realpath(named or git.git_path("staged", self.repository, "index")))

    def after_edits(self, files: Collection[str]) -> Index:
        """Return the index as it is now, given that only the content of these files has changed."""
        names = {relpath(self.root / file, self.repository) for file in files}
        fresh = git.records(self._ask(*_narrowed(git.STATUS, names)))
        others = [line for line in self._lines if line[3:] not in names]
        lines = [*others, *(line for line in fresh if line[3:] in names)]
        entries = self.entries.updated(Entries(self.repository, self._index, names))
        return Index(self.root, self._index, (self.repository, lines, entries))

    def files(self, name: str = ".") -> Listing:
        root, wanted = self._prefix_of(self.root), self._prefix_of(self.root / name)
        files: Iterable[str] = self.entries
        if wanted[:-1] in self.entries:
            files = [wanted[:-1]]
        elif wanted:
            files = [file for file in self.entries if file.startswith(wanted)]
        listed = {file[len(root) :] for file in files} if root else set(files)
        links = (file for file in self.entries.unusual if self.entries[file].mode == _LINK)
        named = {link[len(root) :] for link in links if link.startswith(root)}
        return Listing(listed, named & listed, {})

    def examine(self, files: Iterable[str]) -> None:
        """Check out the files that may have gained a CR for each line, which git calls no change.

        A far larger one is the work of a filter such as LFS, and is already what a checkout gives.
        """
        top = joinpath(self.repository, "")
        paths = {joinpath(self.root, file) for file in files} - self._examined
        self._examined |= paths
        entries = self.entries.among(path.removeprefix(top) for path in paths)
        entries = {name: entry for name, entry in entries.items() if entry.mode != _LINK}
        if not entries:
            return
        blobs = "".join(f"{entry.blob}\n" for entry in entries.values())
        sizes = self._ask("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=blobs)
        converted = {
            name: entries[name]
            for name, size in zip(entries, git.records(sizes, "\n"), strict=True)
            if not size.isdigit() or int(size) < _size(top + name) <= 2 * int(size)
        }
        for name, version in checked_out(self.repository, self._index, converted).items():
            self.changes[top + name] = version

    def _prefix_of(self, directory: Path) -> str:
        """Return what git's names for the files below a directory start with."""
        name = relpath(directory, self.repository)
        return "" if name == "." else f"{name}/"

    def _only_intended(self, deleted: Collection[str]) -> set[str]:
        """Return the deleted files that had only ``git add -N``, which the status does not tell."""
        added = ("diff", "--cached", "--name-only", "-z", "--no-renames", "--ita-visible-in-index")
        return set(git.records(self._ask(*added))).intersection(deleted) if deleted else set()

    def _versions(
        self, entries: Mapping[str, Entry], unsaved: Collection[str]
    ) -> dict[str, Version]:
        """Return what a checkout would make of some entries. Usually the disk holds just that.

        ``unsaved`` are the names at which the disk may not be as the index has it.
        """
        versions = {}
        if not self._may_convert(entries, unsaved):
            for name, entry in entries.items():
                if version := _saved_version(self.repository / name, entry):
                    versions[name] = version
        rest = {name: entry for name, entry in entries.items() if name not in versions}
        return versions | checked_out(self.repository, self._index, rest)

    def _may_convert(self, names: Collection[str], unsaved: Collection[str]) -> bool:
        """Tell whether an attribute could make a checkout of these files differ from the blobs."""
        for directory in ("", *(f"{name}/" for name in directories_of(names))):
            name = f"{directory}.gitattributes"
            if name in unsaved:
                return True
            if name in self.entries:
                saved = _saved_version(self.repository / name, self.entries[name])
                if not saved or re.search(_CONVERTING_ATTRIBUTE, saved.data):
                    return True
        return False

    def staged_paths(self) -> dict[str, bool]:
        """Map the absolute path of each file that the commit changes to whether it came or went."""
        return {
            joinpath(self.repository, name): status != "M" for name, status in self._staged.items()
        }

    def for_settings(self, name: Name) -> Tree:
        """Return the disk for settings that are not tracked, unless the commit removes them."""
        path = joinpath(normpath(self.root / name), "")
        removed = any(
            joinpath(self.repository, staged, "").startswith(path) for staged in self._staged
        )
        return self if removed or self.exists(name) else Disk(self.root)


def _narrowed(command: Sequence[str], names: Collection[str]) -> Sequence[str]:
    """Limit a git command to some files, if there are few enough for any command line."""
    if not 0 < len(names) <= _MOST_NAMED_TO_GIT:
        return command
    return ["--literal-pathspecs", *command, "--", *names]


def _size(path: str) -> int:
    stamp = stamp_at(path)
    return stamp[0] if stamp else 0


def _saved_version(path: Path, entry: Entry) -> Version | None:
    """Return the file on disk, if it holds exactly an entry's blob."""
    with contextlib.suppress(OSError):
        if entry.mode != _LINK and _size(str(path)) <= LARGEST_COPY:
            saved = read_version(path)
            if saved.kind == "file" and entry.blob in git.blob_names(saved.data):
                return saved._replace(mode=0o755 if entry.mode == _EXECUTABLE else 0o644)
    return None


def conversion_options(
    top: Path, direction: Literal["clean", "smudge"], drivers: Mapping[str, Mapping[str, str]]
) -> list[str]:
    """Return git's options to convert files in another work tree, as every checkout has them.

    Filters still run in the real one, where their keys are, and one that fails is an error.
    """
    settings = list(_SETTINGS)
    enter = f"cd {shlex.quote(slashed(top))} && export GIT_WORK_TREE=. || exit\n"
    for name, driver in drivers.items():
        for key, start in {direction: enter.replace("%", "%%"), "process": enter}.items():
            if command := driver.get(key):
                settings += [
                    f"filter.{name}.{key}={start}{command}",
                    f"filter.{name}.required=true",
                ]
    return [word for setting in settings for word in ("-c", setting)]


def checked_out(top: Path, index: Path | None, entries: Mapping[str, Entry]) -> dict[str, Version]:
    """Check out entries into an empty work tree, where ``.gitattributes`` is the index's too."""
    if not entries:
        return {}
    flags = ["-z", "--stdin"]
    if any(entry.tag in "Ss" for entry in entries.values()):
        flags.append("--ignore-skip-worktree-bits")
    try:
        with temporary_directory() as empty:
            names = "".join(f"{name}\0" for name in entries)
            options = (
                *conversion_options(top, "smudge", git.filter_drivers(top)),
                f"--work-tree={empty}",
            )
            options += ("-c", "core.symlinks=false")  # On Windows, few users may make a link.
            git.ask("staged", top, *options, "checkout-index", *flags, stdin=names, index=index)
            versions = {name: read_version(Path(empty, name)) for name in entries}
    except OSError as error:
        raise UsageError(f"staged: the index cannot be copied: {error}") from None
    links = (name for name, entry in entries.items() if entry.mode == _LINK)
    return versions | {name: Version("link", versions[name].data) for name in links}
