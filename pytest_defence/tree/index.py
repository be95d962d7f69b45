"""Shows what the next commit would hold: the disk, with all that is not staged taken back."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Version, read_version, stamp_at
from pytest_defence.system.paths import joinpath, normpath, slashed
from pytest_defence.system.temporary import temporary_directory
from pytest_defence.text import flatten
from pytest_defence.tree import LARGEST_COPY, Listing, Name, Tree
from pytest_defence.tree.disk import Disk, is_environment
from pytest_defence.tree.overlay import Overlay

_SETTINGS = ("core.autocrlf=false", "core.eol=lf", "core.symlinks=true", "core.fsmonitor=")
_LINK, _SUBMODULE = "120000", "160000"
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "-unormal", "--ignore-submodules=all")
_Ask = Callable[..., str]


class Entry(NamedTuple):
    tag: str
    """Git's tag: ``H``, unless it does not look at the disk, as with ``S`` in a sparse checkout."""
    mode: str
    blob: str


class Index(Overlay):
    """The staged files, as a checkout of the commit would have them on any machine.

    So ``.gitattributes`` applies, and this user's ``core.autocrlf`` does not. What git ignores
    stays, as do environments: tools need them, and they are no part of any commit.
    """

    def __init__(self, cwd: Path, index: Path | None = None) -> None:
        """Read an index, by default the one that git would use here."""
        top = self.repository = git.top_level("staged", cwd)
        ask = partial(git.ask, "staged", top, index=index)
        # As in git's manual, x is a file's status in the index and y its status in the work tree.
        status = [(record[0], record[1], record[3:]) for record in git.records(ask(*_STATUS))]
        if conflicts := [name for x, y, name in status if "U" in x + y or x + y in ("AA", "DD")]:
            raise UsageError(f"staged: {flatten(conflicts[0])} has an unresolved merge conflict")
        self._staged = {name: x for x, _, name in status if x not in " ?"}
        untracked = {name.removesuffix("/") for _, y, name in status if y in "?A"}
        untracked |= _only_intended(ask, [name for x, y, name in status if x + y == " D"])
        entries = {name: entry for name, entry in entries_in(top, index) if name not in untracked}
        sizes = {name: stamp[0] for name in entries if (stamp := stamp_at(f"{top}/{name}"))}
        # What a sparse checkout lacks is left out, as in a sweep, unless the commit changes it.
        entries = {
            name: entry
            for name, entry in entries.items()
            if entry.tag != "S" or name in sizes or name in self._staged
        }
        doubtful = {name for _, y, name in status if y != " "}
        doubtful |= {name for name in self._staged if sizes.get(name, 0) <= LARGEST_COPY}
        doubtful |= {name for name, entry in entries.items() if entry.tag != "H"}
        doubtful |= _converted(ask, entries, sizes)
        changes = {name: ABSENT for name in untracked if not is_environment(joinpath(top, name))}
        changes |= dict.fromkeys(self._staged.keys() - entries.keys(), ABSENT)
        changes |= checked_out(
            top, index, {name: entries[name] for name in doubtful & entries.keys()}
        )
        super().__init__(Disk(top), changes)
        self.entries = entries
        self._modes = {joinpath(top, name): entry.mode for name, entry in entries.items()}
        self.root = self.home = self.top = cwd
        if chosen := index or os.environ.get("GIT_INDEX_FILE"):
            self.index_file = slashed(top / chosen)

    def files(self, name: str = ".") -> Listing:
        root, wanted = joinpath(self.root, ""), joinpath(self.root / name, "")
        paths = [wanted[:-1]] if wanted[:-1] in self._modes else self._modes
        modes = {p[len(root) :]: self._modes[p] for p in paths if f"{p}/".startswith(wanted)}
        return Listing(set(modes), {file for file, mode in modes.items() if mode == _LINK}, {})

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


def entries_in(top: Path, index: Path | None = None) -> Iterator[tuple[str, Entry]]:
    for record in git.records(git.ask("staged", top, "ls-files", "-zv", "--stage", index=index)):
        fields, _, name = record.partition("\t")
        entry = Entry(*fields.split()[:3])
        if entry.mode != _SUBMODULE:
            yield name, entry


def _only_intended(ask: _Ask, deleted: Collection[str]) -> set[str]:
    """Return the deleted files that had only ``git add -N``, which the status does not tell."""
    added = ("diff", "--cached", "--name-only", "-z", "--no-renames", "--ita-visible-in-index")
    return set(git.records(ask(*added))).intersection(deleted) if deleted else set()


def _converted(ask: _Ask, entries: Mapping[str, Entry], sizes: Mapping[str, int]) -> set[str]:
    """Return the files that may have gained a CR for each line, which git calls no change.

    A far larger one is the work of a filter such as LFS, and is already what a checkout gives.
    """
    names = [name for name in sizes if entries[name].mode != _LINK]
    blobs = "".join(f"{entries[name].blob}\n" for name in names)
    stored = ask("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=blobs)
    return {
        name
        for name, size in zip(names, git.records(stored, "\n"), strict=True)
        if not size.isdigit() or int(size) < sizes[name] <= 2 * int(size)
    }


def conversion_options(top: Path, direction: Literal["clean", "smudge"]) -> list[str]:
    """Return git's options to convert files in another work tree, as every checkout has them.

    Filters still run in the real one, where their keys are, and one that fails is an error.
    """
    settings = list(_SETTINGS)
    enter = f"cd {shlex.quote(slashed(top))} && export GIT_WORK_TREE=. || exit\n"
    for name, driver in git.filter_drivers(top).items():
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
            options = (*conversion_options(top, "smudge"), f"--work-tree={empty}")
            git.ask("staged", top, *options, "checkout-index", *flags, stdin=names, index=index)
            return {name: read_version(Path(empty, name)) for name in entries}
    except OSError as error:
        raise UsageError(f"staged: the index cannot be copied: {error}") from None
