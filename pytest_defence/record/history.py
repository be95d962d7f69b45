"""Asks git what became of the files that a baseline names and the tree lacks."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from pytest_defence.engine.comparison.moves import find_moves
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.tree import LARGEST_COPY, Tree
from pytest_defence.tree.overlay import Overlay


class History:
    """Traces missing files. It asks git only when it must, and git need not have an answer."""

    def __init__(self, tree: Tree, paths: Collection[str]) -> None:
        self._tree, self._paths = tree, paths

    @cached_property
    def sparse(self) -> frozenset[str]:
        """The files that the repository has, and a sparse checkout leaves out."""
        tagged = git.records(self._ask("ls-files", "-zv"))
        hidden = (line[2:] for line in tagged if line[0] in "Ss")
        return frozenset(file for file in hidden if not self._tree.exists(file))

    @cached_property
    def moved(self) -> Mapping[str, str]:
        """Each renamed file's old name, by its new one."""
        found: dict[str, str] = {}
        for commit, gone in self._last_seen.items():
            names = self._committed_moves(commit, gone) if commit != "HEAD" else {}
            found = {new: old for new, old in names.items() if new in self._present} | found
            if gone_again := sorted(names.keys() - self._present - self.sparse):
                moves = self._moves("HEAD", gone_again, found)
                found |= {new: names[old] for new, old in moves.items()}
            if unexplained := sorted(set(gone).difference(found.values())):
                found |= self._moves(commit, unexplained, found)
        return found

    @cached_property
    def untraced(self) -> frozenset[str]:
        """The files that are gone, and of which git knows nothing, as in a shallow clone."""
        return self._gone.difference(*self._last_seen.values())

    def may_be_elsewhere(self, path: str) -> bool:
        """Tell whether a sparse checkout lacks this file, or one that may be it renamed."""
        if path in self.sparse:
            return True
        return bool(self.sparse) and path in self._in_doubt_while_sparse

    @cached_property
    def _in_doubt_while_sparse(self) -> frozenset[str]:
        doubtful = (
            gone for commit, gone in self._last_seen.items() if self.sparse - self._files_in(commit)
        )
        return self.untraced.union(*doubtful).difference(self.moved.values())

    @cached_property
    def _gone(self) -> frozenset[str]:
        absent = frozenset(path for path in self._paths if not self._tree.exists(path))
        if not absent:
            return absent  # This spares asking git.
        return absent - self.sparse

    @cached_property
    def _present(self) -> set[str]:
        return self._tree.files().files

    @cached_property
    def _last_seen(self) -> dict[str, list[str]]:
        """The files that are gone, by the newest commit that has them."""
        found: dict[str, list[str]] = {}
        left, commits = set(self._gone), ["HEAD"]
        while left and commits and commits[0] not in found:
            for commit in commits:
                found[commit] = sorted(left & self._files_in(commit))
                left.difference_update(found[commit])
            commits = self._log(left, "-1", "--format=%P").split() if left else []
        return {commit: gone for commit, gone in found.items() if gone}

    def _committed_moves(self, commit: str, gone: Sequence[str]) -> dict[str, str]:
        """Map the name that later commits gave each file to its name in ``commit``."""
        names, seen = {file: file for file in gone}, [f"^{commit}"]
        oldest_first = ("--diff-filter=D", "--no-renames", "--format=%H", "--reverse")
        flags = ("-r", "-z", "-M", "--relative", "--name-status", "--diff-filter=RD")
        while later := self._log(names, *oldest_first, "--topo-order", *seen).split():
            seen.append(f"^{later[0]}")
            fields = iter(git.records(self._ask("diff-tree", *flags, f"{later[0]}^", later[0])))
            for status in fields:
                original = names.pop(next(fields), None)
                if status != "D":
                    new_name = next(fields)
                    if original:
                        names[new_name] = original
        return {new: old for new, old in names.items() if new != old}

    def _moves(self, commit: str, gone: Sequence[str], taken: Collection[str]) -> dict[str, str]:
        """Find renames by content. Of several copies, the one that git has had longest is taken."""
        added = self._present.difference(self._files_in(commit), taken)
        old_versions = dict.fromkeys(added, ABSENT) | dict(self._contents(commit, gone))
        moves = find_moves(Overlay(self._tree, old_versions), self._tree, old_versions)
        unmatched_by_digest: dict[str, list[str]] = {}
        if moves:
            for file in sorted(added - moves.keys()):
                unmatched_by_digest.setdefault(self._tree.digest(file, LARGEST_COPY), []).append(
                    file
                )
        for new in list(moves):
            if copies := unmatched_by_digest.get(self._tree.digest(new, LARGEST_COPY)):
                copies.insert(0, new)
                oldest = self._oldest(copies)
                copies.remove(oldest)
                moves[oldest] = moves.pop(new)
        return moves

    def _oldest(self, files: Sequence[str]) -> str:
        flags = ("--reverse", "--format=", "--name-only", "--no-renames", "--relative", "-z")
        committed = git.records(self._log(files, "--diff-filter=A", *flags))
        staged = git.records(self._ask("ls-files", "-z", "--", *files))
        return next(file for file in (*committed, *staged, *files) if file in files)

    def _files_in(self, commit: str) -> set[str]:
        return set(git.records(self._ask("ls-tree", "-r", "-z", "--name-only", commit)))

    def _contents(self, commit: str, files: Sequence[str]) -> Iterator[tuple[str, Version]]:
        files = [file for file in files if file.isprintable()]
        request = "".join(f"{commit}:./{file}\n" for file in files)
        answer = self._ask("cat-file", "--batch=%(objectsize)", stdin=request)
        data, start = answer.encode(errors="surrogateescape"), 0
        if not data:
            return
        for file in files:
            end_of_header = data.index(b"\n", start) + 1
            size, start = data[start:end_of_header].strip(), end_of_header
            if size.isdigit():
                yield file, Version("file", data[start : start + int(size)])
                start += int(size) + 1

    def _log(self, files: Collection[str], *flags: str) -> str:
        paths = "".join(f"{file}\n" for file in files if file.isprintable())
        args = ("log", "--no-show-signature", "--no-follow", *flags, "--stdin")
        return self._ask(*args, stdin=f"HEAD\n--\n{paths}") if paths else ""

    def _ask(self, *args: str, stdin: str = "") -> str:
        with contextlib.suppress(UsageError):
            return git.ask("record", self._tree.root, "--literal-pathspecs", *args, stdin=stdin)
        return ""
