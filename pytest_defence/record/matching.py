"""From a finding to its entry in a baseline, which may know the file by an earlier name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import TypeAlias

from pytest_defence.engine.comparison.identity import USUAL_LENGTH, identities, literal_identities
from pytest_defence.engine.comparison.moves import reworded
from pytest_defence.model import Diagnostic, Pair
from pytest_defence.record.baseline import Entry
from pytest_defence.record.history import History
from pytest_defence.record.migration import older_identities, unredacted
from pytest_defence.tree import Tree

_Found: TypeAlias = list[Entry | None]
_SEVERAL = 3


class Matching:
    """One run's findings against a project's baselines, which know a validator by its family."""

    def __init__(self, tree: Tree, entries: Iterable[Entry]) -> None:
        self._tree = tree
        self._adopted: dict[Pair, set[Entry]] = {}
        for each in entries:
            self._adopted.setdefault(_pair(each), set()).add(each)
        self._paths = {pair.path for pair in self._adopted}
        self.history = History(tree, self._paths)
        self._followed: dict[Pair, str] = {}
        """The new name of each pair of the baselines that this run has met under one."""
        self._restated: dict[Entry, Entry] = {}

    def entries(self, pair: Pair, family: str, said: Sequence[Diagnostic]) -> list[Entry]:
        """What adopting these findings would write."""
        return self._entries(pair, family, said, pair.path)

    def known(self, pair: Pair, family: str, said: Sequence[Diagnostic]) -> _Found:
        """The entry of each finding that has one."""
        found: _Found = [None] * len(said)
        self._look_under(pair.path, pair, family, said, found)
        if None in found and (old := self._old_name(pair, family, said, found)):
            self._look_under(old, pair, family, said, found)
        return found

    @property
    def renames(self) -> list[tuple[str, str]]:
        """The old and the new name of each file that was met under a new one."""
        return sorted({(pair.path, new) for pair, new in self._followed.items()})

    def name_met(self, entry: Entry) -> str:
        """The name under which this run has met an entry's file, if it has."""
        return self._followed.get(_pair(entry), entry.path)

    def name_now(self, entry: Entry) -> str:
        """As ``name_met``, asking git about a file that the run has not met."""
        return self._new_names.get(entry.path) or self.name_met(entry)

    def current(self, entry: Entry) -> Entry:
        """Return the entry as it would be adopted today, under its file's current name."""
        return self._restated.get(entry, entry)._replace(path=self.name_now(entry))

    def may_be_elsewhere(self, entry: Entry, unsure: Collection[Pair]) -> bool:
        """Whether its file may be one whose findings are not known, such as those ``unsure``."""
        if self.history.may_be_elsewhere(entry.path):
            return True
        return entry.path in self.history.untraced and any(
            pair.validator == entry.validator and pair.path not in self._paths for pair in unsure
        )

    @cached_property
    def _new_names(self) -> dict[str, str]:
        return {old: new for new, old in self.history.moved.items()}

    def _look_under(
        self, name: str, pair: Pair, family: str, said: Sequence[Diagnostic], found: _Found
    ) -> None:
        """Fill the gaps in ``found`` from the entries that have this name for the file."""
        if not (left := set(self._adopted.get(Pair(name, family), ()))):
            return
        entries = self._entries(pair, family, said, name)
        for spelling in chain([entries], self._other_spellings(pair, family, said, name, left)):
            for at, entry in enumerate(spelling):
                if entry in left and not found[at]:
                    found[at], self._restated[entry] = entry, entries[at]
                    left.remove(entry)
            if all(found) or not left:
                break
        if name != pair.path:
            self._followed[Pair(name, family)] = pair.path

    def _old_name(
        self, pair: Pair, family: str, said: Sequence[Diagnostic], found: _Found
    ) -> str | None:
        if old := self.history.moved.get(pair.path):
            return old
        if not self._untraced:
            return None
        entries = zip(self._entries(pair, family, said, ""), found, strict=True)
        return self._by_findings(pair, [each for each, known in entries if not known])

    def _by_findings(self, pair: Pair, own: Sequence[Entry]) -> str | None:
        """Without history, a file is one that is gone if they have half their findings in common.

        Any two files may share a finding, so it must also have that file's base name, or all of
        several findings. Only one file can be.
        """
        shared = Counter(
            old
            for entry in own
            for old in self._untraced.get(entry, ())
            if self._followed.get(old, pair.path) == pair.path
        )

        def likeness(old: Pair) -> tuple[float, bool]:
            in_either = len(own) + len(self._adopted[old]) - shared[old]
            return shared[old] / in_either, _last(old.path) == _last(pair.path)

        def is_telling(old: Pair) -> bool:
            has_all = shared[old] == len(self._adopted[old]) >= _SEVERAL
            return has_all or _last(old.path) == _last(pair.path)

        best = max(filter(is_telling, shared), key=likeness, default=None)
        return best.path if best and likeness(best)[0] >= 0.5 else None

    @cached_property
    def _untraced(self) -> dict[Entry, list[Pair]]:
        """The pairs that git cannot follow, by each of their entries without its path."""
        holders: dict[Entry, list[Pair]] = defaultdict(list)
        for pair in sorted(each for each in self._adopted if each.path in self.history.untraced):
            for entry in self._adopted[pair]:
                holders[entry._replace(path="")].append(pair)
        return holders

    def _other_spellings(
        self, pair: Pair, family: str, said: Sequence[Diagnostic], old: str, left: set[Entry]
    ) -> Iterator[list[Entry]]:
        """As an older baseline holds them, and with messages that name the file as it was."""
        for earlier in unredacted(said, self._tree.text_if_any(pair.path), pair.path):
            yield self._entries(pair, family, earlier, old, literal_identities)
            if any(len(each.identity) == USUAL_LENGTH for each in left):
                yield self._entries(pair, family, earlier, old, older_identities)
        if old != pair.path:
            for messages in zip_longest(*(reworded(each.msg, pair.path, old) for each in said)):
                then = [replace(d, msg=m or d.msg) for d, m in zip(said, messages, strict=True)]
                yield self._entries(pair, family, then, old)

    def _entries(
        self,
        pair: Pair,
        family: str,
        said: Sequence[Diagnostic],
        path: str,
        identify: Callable[[Sequence[Diagnostic], str], list[str]] | None = None,
    ) -> list[Entry]:
        """``resolve`` may have had another file checked, and the lines are then that file's."""
        about: dict[str | None, list[Diagnostic]] = defaultdict(list)
        for each in said:
            about[each.file].append(each)
        found = {}
        for file, some in about.items():
            name = file or pair.path
            text = self._tree.text_if_any(name)
            found[file] = iter(identify(some, text) if identify else identities(some, text, name))
        return [Entry(path, family, d.code or pair.validator, next(found[d.file])) for d in said]


def _pair(entry: Entry) -> Pair:
    return Pair(entry.path, entry.validator)


def _last(path: str) -> str:
    return path.rpartition("/")[2]
