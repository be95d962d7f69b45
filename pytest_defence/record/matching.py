"""Finds a finding's entry in a baseline, which may know the file by an earlier name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import TypeAlias

from pytest_defence.engine.comparison.extent import covers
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
    """Matches one run's findings to the baselines, which know a validator by its family."""

    def __init__(
        self, tree: Tree, entries: Iterable[Entry], summaries: Mapping[str, str | None]
    ) -> None:
        """``summaries`` has the summary that the project wrote for each rule and validator."""
        self._tree, self._summaries = tree, summaries
        self._adopted: dict[Pair, set[Entry]] = {}
        for entry in entries:
            self._adopted.setdefault(_pair(entry), set()).add(entry)
        self._paths = {pair.path for pair in self._adopted}
        self.history = History(tree, self._paths)
        self._followed: dict[Pair, str] = {}
        """The new name of each pair of the baselines that this run has met under one."""
        self._restated: dict[Entry, Entry] = {}

    def entries(self, pair: Pair, family: str, diagnostics: Sequence[Diagnostic]) -> list[Entry]:
        """Return the entries that adopting these findings would write."""
        return self._entries(pair, family, self._without_summaries(diagnostics), pair.path)

    def known(self, pair: Pair, family: str, diagnostics: Sequence[Diagnostic]) -> _Found:
        """Return each finding's entry in the baselines, or ``None`` where it has none."""
        found: _Found = [None] * len(diagnostics)
        bare = self._without_summaries(diagnostics)
        self._look_up(pair, family, bare, found)
        if None in found and bare != list(diagnostics):  # An older baseline has the summaries.
            self._look_up(pair, family, diagnostics, found)
            for stored, entry in zip(found, self.entries(pair, family, diagnostics), strict=True):
                if stored:
                    self._restated[stored] = entry
        return found

    @property
    def renames(self) -> list[tuple[str, str]]:
        """The old and the new name of each file that was met under a new one."""
        return sorted({(pair.path, new) for pair, new in self._followed.items()})

    def name_met(self, entry: Entry) -> str:
        """Return the name under which this run has seen an entry's file, or else the entry's."""
        return self._followed.get(_pair(entry), entry.path)

    def name_now(self, entry: Entry) -> str:
        """Return the current name of an entry's file, which git may know if the run does not."""
        return self._new_names.get(entry.path) or self.name_met(entry)

    def current(self, entry: Entry) -> Entry:
        """Return the entry as it would be adopted today, under its file's current name."""
        return self._restated.get(entry, entry)._replace(path=self.name_now(entry))

    def may_be_elsewhere(self, entry: Entry, unsure: Collection[Pair]) -> bool:
        """Tell whether an entry's file may be one with unknown findings, as in ``unsure``."""
        if self.history.may_be_elsewhere(entry.path):
            return True
        return entry.path in self.history.untraced and any(
            pair.validator == entry.validator and pair.path not in self._paths for pair in unsure
        )

    @cached_property
    def _new_names(self) -> dict[str, str]:
        return {old: new for new, old in self.history.moved.items()}

    def _without_summaries(self, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
        """Blank each message that is only its rule's summary, which the project may reword."""
        return [
            replace(d, msg="") if d.msg == self._summaries.get(d.code or "") else d
            for d in diagnostics
        ]

    def _look_up(
        self, pair: Pair, family: str, diagnostics: Sequence[Diagnostic], found: _Found
    ) -> None:
        """Fill the gaps in ``found`` from the file's entries, under its name or an earlier one."""
        self._look_under(pair.path, pair, family, diagnostics, found)
        if None in found and (old := self._old_name(pair, family, diagnostics, found)):
            self._look_under(old, pair, family, diagnostics, found)

    def _look_under(
        self, name: str, pair: Pair, family: str, diagnostics: Sequence[Diagnostic], found: _Found
    ) -> None:
        """Fill the gaps in ``found`` from the entries that have this name for the file."""
        if not (unmatched := set(self._adopted.get(Pair(name, family), ()))):
            return
        entries = self._entries(pair, family, diagnostics, name)
        for index, diagnostic in enumerate(diagnostics):
            if diagnostic.extent and not found[index]:
                alike = (entry for entry in sorted(unmatched) if entry.id == entries[index].id)
                wider = (entry for entry in alike if covers(entry.identity, diagnostic.extent))
                if stored := next(wider, None):
                    found[index], self._restated[stored] = stored, entries[index]
        others = self._other_spellings(pair, family, diagnostics, name, unmatched)
        for spelling in chain([entries], others):
            for index, entry in enumerate(spelling):
                if entry in unmatched and not found[index]:
                    found[index], self._restated[entry] = entry, entries[index]
                    unmatched.remove(entry)
            if all(found) or not unmatched:
                break
        if name != pair.path:
            self._followed[Pair(name, family)] = pair.path

    def _old_name(
        self, pair: Pair, family: str, diagnostics: Sequence[Diagnostic], found: _Found
    ) -> str | None:
        if old := self.history.moved.get(pair.path):
            return old
        if not self._untraced:
            return None
        entries = zip(self._entries(pair, family, diagnostics, ""), found, strict=True)
        return self._by_findings(pair, [entry for entry, known in entries if not known])

    def _by_findings(self, pair: Pair, entries_now: Sequence[Entry]) -> str | None:
        """Guess a file's old name without history: a missing file with half the same findings.

        Any two files may share a finding, so it must also have that file's base name, or all of
        several findings. A missing file is matched to one new file only.
        """
        shared = Counter(
            old
            for entry in entries_now
            for old in self._untraced.get(entry, ())
            if self._followed.get(old, pair.path) == pair.path
        )

        def similarity(old: Pair) -> tuple[float, bool]:
            in_either = len(entries_now) + len(self._adopted[old]) - shared[old]
            return shared[old] / in_either, _base_name(old.path) == _base_name(pair.path)

        def is_plausible(old: Pair) -> bool:
            has_all = shared[old] == len(self._adopted[old]) >= _SEVERAL
            return has_all or _base_name(old.path) == _base_name(pair.path)

        best = max(filter(is_plausible, shared), key=similarity, default=None)
        return best.path if best and similarity(best)[0] >= 0.5 else None

    @cached_property
    def _untraced(self) -> dict[Entry, list[Pair]]:
        """The pairs that git cannot follow, by each of their entries without its path."""
        holders: dict[Entry, list[Pair]] = defaultdict(list)
        untraced = [pair for pair in self._adopted if pair.path in self.history.untraced]
        for pair in sorted(untraced):
            for entry in self._adopted[pair]:
                holders[entry._replace(path="")].append(pair)
        return holders

    def _other_spellings(
        self,
        pair: Pair,
        family: str,
        diagnostics: Sequence[Diagnostic],
        old: str,
        unmatched: set[Entry],
    ) -> Iterator[list[Entry]]:
        """Yield the entries as older baselines hold them, and with the old name in messages."""
        if any(diagnostic.extent for diagnostic in diagnostics):
            diagnostics = [replace(diagnostic, extent=None) for diagnostic in diagnostics]
            yield self._entries(pair, family, diagnostics, old)
        for earlier in unredacted(diagnostics, self._tree.text_if_any(pair.path), pair.path):
            yield self._entries(pair, family, earlier, old, literal_identities)
            if any(len(entry.identity) == USUAL_LENGTH for entry in unmatched):
                yield self._entries(pair, family, earlier, old, older_identities)
        if old != pair.path:
            rewordings = [reworded(diagnostic.msg, pair.path, old) for diagnostic in diagnostics]
            for messages in zip_longest(*rewordings):
                as_before = [
                    replace(d, msg=message or d.msg)
                    for d, message in zip(diagnostics, messages, strict=True)
                ]
                yield self._entries(pair, family, as_before, old)

    def _entries(
        self,
        pair: Pair,
        family: str,
        diagnostics: Sequence[Diagnostic],
        path: str,
        identify: Callable[[Sequence[Diagnostic], str], list[str]] | None = None,
    ) -> list[Entry]:
        """Build the entries for some findings, under ``path``.

        ``resolve`` may have had another file checked, and the lines are then that file's.
        """
        by_file: dict[str | None, list[Diagnostic]] = defaultdict(list)
        for diagnostic in diagnostics:
            by_file[diagnostic.file].append(diagnostic)
        found = {}
        for file, group in by_file.items():
            name = file or pair.path
            text = self._tree.text_if_any(name)
            if identify:
                found[file] = iter(identify(group, text))
            else:
                found[file] = iter(identities(group, text, name))
        entries = []
        for diagnostic in diagnostics:
            identity = next(found[diagnostic.file])
            identifier = diagnostic.code or pair.validator
            entries.append(Entry(path, family, identifier, diagnostic.extent or identity))
        return entries


def _pair(entry: Entry) -> Pair:
    return Pair(entry.path, entry.validator)


def _base_name(path: str) -> str:
    return path.rpartition("/")[2]
