"""Verdicts that need no tool, since all that they depend on is as it was.

``keys`` hashes that, from the ``snapshots`` of the files, the ``state`` and ``digests`` of the
declared inputs, and the identity of ``tools``. A ``Store`` keeps the entries. Some inputs are known
only once a file has been read or a program checked. Their listing is an entry too, and the verdict
is kept under whatever was true of the things listed. A sweep also keeps each validator's
``answers`` whole, and the ``layout`` of the directories.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from pytest_defence import payload
from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.inputs import Input, Since
from pytest_defence.config.settings import Config
from pytest_defence.engine.cache.answers import FEWEST_FILES, MOST_FILES, Answer, has_whole_answers
from pytest_defence.engine.cache.digests import Digests
from pytest_defence.engine.cache.keys import Keys, digest
from pytest_defence.engine.cache.layout import Layout
from pytest_defence.engine.cache.snapshots import Snapshots
from pytest_defence.engine.cache.state import Unkeyable
from pytest_defence.engine.impostors import helm_template_reason
from pytest_defence.engine.settle import holds_secret, quote, unquoted
from pytest_defence.engine.validators import Validator
from pytest_defence.model import (
    Clean,
    Finding,
    NoVerdict,
    Pair,
    Result,
    Skipped,
    Verdict,
    diagnostics_of,
)
from pytest_defence.system import observing
from pytest_defence.system.files import HAS_CHANGE_TIME
from pytest_defence.system.paths import slashed
from pytest_defence.system.store import Namespace, Store
from pytest_defence.tree import Tree
from pytest_defence.tree.names import DirectoryCache
from pytest_defence.tree.snapshot import Snapshot

_VANISHED = NoVerdict("the file was removed while it was being checked")
_CANARY, _INPUTS = "canary ", "inputs "
_TIMES = Namespace(b"seconds that the longest job took")


class _Noted(NamedTuple):
    """An entry that waits until it is known which files hold secrets, and so are not quoted."""

    keys: Keys
    name: str
    quoted: Sequence[Result]


class _LookUp(NamedTuple):
    """What asking the store about each of some files has shown."""

    texts: dict[str, str]
    """The stored verdicts, by file."""
    names: Mapping[str, str]
    """The name under which each file's verdict is stored, or is to be."""
    listings: Mapping[str, str]
    """Each file's dependencies, if its adapter has any."""


class Cache:
    """The cache's part in one run: what is known already, and what is safe to remember."""

    def __init__(
        self,
        config: Config,
        tree: Tree,
        work: Sequence[tuple[Validator, Sequence[str]]],
        *,
        enabled: bool,
    ) -> None:
        self._config, self._tree = config, tree
        self._root, self._home = slashed(tree.root), slashed(tree.home)
        self._home_in_json = json.dumps(self._home)[1:-1]
        self._is_on = enabled and config.uses_cache
        self._store = Store()
        self._digests = Digests(tree, self._store)
        self._adapters = {validator.name: validator.adapter for validator, _ in work}
        keyed: set[str] = set()
        for validator, files in work:
            if self._is_on and validator.cacheable:
                keyed.update(files)
        self._keyed = keyed
        others = set[str]().union(*(files for _, files in work)) - keyed
        self.snapshots = Snapshots(tree, self._digests, keyed, others, config.max_file_bytes)
        self._keys: dict[tuple[str, Path], Keys] = {}
        """The keys for each validator's name and each directory in which its tool runs."""
        self._awaited: dict[Pair, tuple[Keys, str]] = {}
        self._programs: dict[Keys, str] = {}
        self._fresh: dict[Keys, dict[str, str]] = defaultdict(dict)
        self._noted: list[_Noted] = []
        self._look_ups: dict[Keys, tuple[Answer, _LookUp]] = {}
        self._unobserved: set[Pair] = set()
        """The pairs that were checked out of sight, and whose verdicts no key yet accounts for."""
        self._with_secrets: set[str] = set()
        self._times: dict[str, float] = {}

    @cached_property
    def listings(self) -> DirectoryCache:
        tree = self._tree
        if len(self._keyed) >= FEWEST_FILES and tree.root == tree.home:
            return Layout.recalled(tree.root, self._store, self._keyed)
        return DirectoryCache(tree.root)

    def look_up(self, validator: Validator, files: Sequence[str]) -> tuple[list[Result], list[str]]:
        """Return the results that need no tool, and the files that do need one."""
        name, seen = validator.name, self.snapshots.of(files)
        digests = {f: taken.digest for f in files if isinstance(taken := seen[f], Snapshot)}
        stored: dict[str, Verdict] = {}
        # What a program read is known only afterwards, and then only change times can date it.
        if (
            self._is_on
            and validator.cacheable
            and (HAS_CHANGE_TIME or not validator.program_scoped)
        ):
            for directory, members in validator.programs(digests, self.listings).items():
                member_digests = (
                    digests if len(members) == len(digests) else {f: digests[f] for f in members}
                )
                # If the tool is absent or its inputs are unreadable, the check will say so.
                with contextlib.suppress(Exception):
                    stored |= self._stored(validator.batch((), directory), member_digests)
        known = [Result(Pair(file, name), verdict, 0.0, True) for file, verdict in stored.items()]
        if len(known) == len(files):
            missing = []
        else:
            missing = [file for file in digests if file not in stored]
            refused = ((f, taken) for f in files if not isinstance(taken := seen[f], Snapshot))
            known += (Result(Pair(file, name), verdict) for file, verdict in refused)
        self._note_secrets(known, validator.adapter)
        return known, missing

    def time(self, validator: str, otherwise: float) -> float:
        """Return the seconds that a validator's longest job took when it last ran here."""
        return float(self._earlier_times.get(self._home + validator, otherwise))

    @cached_property
    def _earlier_times(self) -> Mapping[str, str]:
        return self._store.get(_TIMES, [self._home + n for n in self._adapters if self._is_on])

    def note_time(self, validator: str, seconds: float) -> None:
        self._times[validator] = max(seconds, self._times.get(validator, 0))

    def out_of_sight(self, batch: Batch) -> contextlib.AbstractContextManager[None]:
        """Hide a batch's work from an observation, if keys may come to stand for all of it."""
        pairs = [Pair(file, batch.settings.name) for file in batch.files if observing.current()]
        is_keyed = self.awaits_program(batch) or all(map(self._awaited.__contains__, pairs))
        if is_keyed:
            self._unobserved.update(pairs)
        return observing.paused(is_keyed)

    def note(self, result: Result) -> Result:
        """Pass a new result on, keeping it if one unchanged file fully accounts for it."""
        pair, verdict = result.pair, result.verdict
        if isinstance(verdict, NoVerdict) and self._has_vanished(pair.path):
            return result._replace(verdict=_VANISHED)  # Its tool had a less clear way to say so.
        if not _is_lasting(verdict):
            return result
        diagnostics, quoted = diagnostics_of(verdict), result
        if diagnostics:
            self._note_secrets([result], self._adapters[pair.validator])
        awaited = self._awaited.pop(pair, None)
        is_storable = awaited and not any(diagnostic.file for diagnostic in diagnostics)
        if is_storable:
            quoted = self._quoted(result)
        if awaited and self.snapshots.is_current(pair.path):
            keys, name = awaited
            if is_storable:
                self._unobserved.discard(pair)
            if is_storable and diagnostics:
                self._noted.append(_Noted(keys, name, [quoted]))
            elif is_storable:
                self._fresh[keys][name] = self._tag_with_home(payload.dumps(verdict))
        elif self._has_vanished(pair.path):
            return result._replace(verdict=_VANISHED)
        return quoted

    def awaits_program(self, batch: Batch) -> bool:
        return self._keys.get((batch.settings.name, batch.cwd)) in self._programs

    def note_program(
        self, batch: Batch, verdicts: Mapping[str, Verdict], read: list[Input], started_ns: int
    ) -> None:
        """Keep a program's verdicts, if nothing that its tool ``read`` has changed since then."""
        keys = self._keys[batch.settings.name, batch.cwd]
        if not (read and all(map(_holds_for_a_program, verdicts.values()))):
            return
        name, state = self._programs[keys], keys.new_state(watches=True)
        with contextlib.suppress(Unkeyable, OSError), observing.paused(False):
            started_ns = min(
                [started_ns, *(entry.moment_ns for entry in read if isinstance(entry, Since))]
            )
            listing = state.listing(entry for entry in read if not isinstance(entry, Since))
            found = digest(listing, state.of_listing(listing))
            raw = [
                Result(Pair(file, batch.settings.name), verdict)
                for file, verdict in verdicts.items()
            ]
            quoted = list(map(self._quoted, raw))
            if state.is_older_than(started_ns) and all(map(self.snapshots.is_current, batch.files)):
                self._fresh[keys][_INPUTS + name] = listing
                self._noted.append(_Noted(keys, found + name, quoted))
                self._unobserved.difference_update(result.pair for result in raw)

    def canaries(self, batch: Batch) -> dict[str, Verdict]:
        """Return what canaries have shown of these paths, under this tool and config."""
        keys, names = self._canary_names(batch)
        return _verdicts(self._texts(keys, names)) if keys else {}

    def telling_canary(self, batch: Batch) -> str | None:
        """Return the bad example that this tool last objected to, under this config.

        It is ``None`` if the tool has never needed canaries, and empty if it objected to none.
        """
        keys = self._keys.get((batch.settings.name, batch.cwd))
        return self._store.get(keys.namespace, [_CANARY]).get(_CANARY) if keys else None

    def note_canaries(self, batch: Batch, verdicts: Mapping[str, Verdict], telling: str) -> None:
        keys, names = self._canary_names(batch.only(verdicts))
        if keys:
            self._fresh[keys][_CANARY] = telling
        for file, name in names.items():
            if keys and _is_lasting(verdicts[file]):
                self._fresh[keys][name] = self._tag_with_home(payload.dumps(verdicts[file]))

    def save(self) -> None:
        """Store what was noted, unless the tool or its config changed meanwhile."""
        is_timed = len(self.snapshots) > 1 or self._programs  # One file says little.
        self.snapshots.close()  # To save a large sweep is its peak in memory.
        for keys, name, quoted in self._noted:
            safe = (
                unquoted(result) if result.pair.path in self._with_secrets else result
                for result in quoted
            )
            texts = {result.pair.path: payload.dumps(result.verdict) for result in safe}
            text = json.dumps(texts) if keys in self._programs else "".join(texts.values())
            self._fresh[keys][name] = self._tag_with_home(text)
        fresh = {self._digests.namespace: self._digests.fresh}
        for keys, (answer, look_up) in self._look_ups.items():
            entries = self._fresh[keys]
            new = {file: entries[name] for file, name in look_up.names.items() if name in entries}
            with contextlib.suppress(Unkeyable, OSError):
                entries |= answer.entry(look_up.texts | new, look_up.listings.values())
        listings = self.listings.relisted() if self._fresh else self.listings
        for keys, entries in self._fresh.items():
            if entries and keys.are_current(listings):
                fresh.setdefault(keys.namespace, entries).update(entries)
                observing.note_expiry(time.time() + keys.namespace.hours * 3600)
            elif entries:
                observing.spoil()
        if self._unobserved:
            observing.spoil()
        if len(fresh) > 1 and is_timed:
            fresh[_TIMES] = {self._home + name: str(took) for name, took in self._times.items()}
        if isinstance(self.listings, Layout):
            fresh[self.listings.namespace] = self.listings.fresh
        self._store.save(fresh if self._is_on else {})

    def _stored(self, batch: Batch, digests: Mapping[str, str]) -> dict[str, Verdict]:
        keys = Keys(batch, self._config, self._digests, self.listings)
        self._keys[batch.settings.name, batch.cwd] = keys
        if batch.is_program:
            return self._stored_program(keys, keys.names(digests))
        answer = self._last_answer(keys, digests)
        texts = answer.texts if answer else {}
        if len(texts) < len(digests):
            rest = {file: digests[file] for file in digests.keys() - texts}
            look_up = self._look_up_each(keys, keys.names(rest))
            texts = texts | look_up.texts
            if answer:
                self._look_ups[keys] = answer, look_up
            for file in look_up.names.keys() - texts:
                self._awaited[Pair(file, batch.settings.name)] = keys, look_up.names[file]
        return _verdicts(texts)

    def _last_answer(self, keys: Keys, digests: Mapping[str, str]) -> Answer | None:
        # To store a verdict again would put off its expiry.
        is_lasting = keys.namespace.hours == math.inf and has_whole_answers(keys.batch.adapter)
        is_worth_it = FEWEST_FILES <= len(digests) <= MOST_FILES
        if not (isinstance(self.listings, Layout) and is_lasting and is_worth_it):
            return None
        return Answer(keys, self.listings, self._store, digests)

    def _look_up_each(self, keys: Keys, names: Mapping[str, str]) -> _LookUp:
        """Look files up by their names. Those with dependencies get a name that covers them."""
        adapter = keys.batch.adapter
        if type(adapter).depends_on is Adapter.depends_on:
            return _LookUp(self._texts(keys, names), names, {})
        listings: dict[str, str] = {}
        if adapter.depends_by_content:
            labels = {_INPUTS + name: file for file, name in names.items()}
            stored = self._store.get(keys.namespace, labels)
            listings = {labels[label]: listing for label, listing in stored.items()}
        whole = {f: _name_with_inputs(keys, listing, names[f]) for f, listing in listings.items()}
        texts = self._texts(keys, whole)
        # What a file depends on may have brought in more since, so that is listed anew.
        relisted = {}
        for file in names.keys() - texts:
            with contextlib.suppress(Unkeyable, OSError):
                listing = keys.state.listing(adapter.depends_on(keys.batch, file))
                relisted[file] = _name_with_inputs(keys, listing, names[file])
                is_new = adapter.depends_by_content and listing != listings.get(file)
                if is_new and self.snapshots.is_current(file):
                    self._fresh[keys][_INPUTS + names[file]] = listing
                listings[file] = listing
        return _LookUp(texts | self._texts(keys, relisted), relisted, listings)

    def _stored_program(self, keys: Keys, names: Mapping[str, str]) -> dict[str, Verdict]:
        charted = sorted(file for file in names if helm_template_reason(self._tree, file))
        name = self._programs[keys] = digest(sorted(names.values()), charted)
        for listing in self._store.get(keys.namespace, [_INPUTS + name]).values():
            found = digest(listing, keys.new_state(watches=False).of_listing(listing))
            for text in self._store.get(keys.namespace, [found + name]).values():
                if texts := self._untag(text):
                    return {file: _loads(stored) for file, stored in json.loads(texts).items()}
        return {}

    def _canary_names(self, batch: Batch) -> tuple[Keys | None, dict[str, str]]:
        keys = self._keys.get((batch.settings.name, batch.cwd))
        if keys:
            with contextlib.suppress(Unkeyable):
                return keys, keys.names(dict.fromkeys(batch.files, _CANARY))
        return None, {}

    def _texts(self, keys: Keys, names: Mapping[str, str]) -> dict[str, str]:
        """Return the stored verdict of each file that has one which holds in this place."""
        stored = self._store.get(keys.namespace, names.values())
        here = {text for text in set(stored.values()) if self._untag(text)}
        return {file: stored[name] for file, name in names.items() if stored.get(name) in here}

    def _has_vanished(self, file: str) -> bool:
        return not os.path.exists(f"{self._root}/{file}")

    def _quoted(self, result: Result) -> Result:
        """Quote the source now, so that a hit need not open it. Other files' lines are not kept."""
        is_own = not any(diagnostic.file for diagnostic in diagnostics_of(result.verdict))
        return quote(result, self._tree) if is_own else result

    def _tag_with_home(self, text: str) -> str:
        """Prefix the project's path to a text that names it, since the text holds only there."""
        return f"{self._home_in_json}\n{text}" if self._home_in_json in text else text

    def _untag(self, stored: str) -> str | None:
        """Undo ``_tag_with_home``. Return ``None`` for a text that was stored for another place."""
        home, _, text = stored.rpartition("\n")
        return None if home and home != self._home_in_json else text

    def _note_secrets(self, results: Iterable[Result], adapter: Adapter) -> None:
        if adapter.finds_secrets or adapter.secret_codes:
            found = (result for result in results if isinstance(result.verdict, Finding))
            self._with_secrets |= {r.pair.path for r in found if holds_secret(r.verdict, adapter)}


def _verdicts(texts: Mapping[str, str]) -> dict[str, Verdict]:
    """Load stored verdicts, which may be tagged with this project's path."""
    loaded = {text: _loads(text.rpartition("\n")[2]) for text in set(texts.values())}
    return dict(zip(texts, map(loaded.__getitem__, texts.values()), strict=True))


def _name_with_inputs(keys: Keys, listing: str, name: str) -> str:
    return digest(listing, keys.state.of_listing(listing)) + name if listing else name


def _is_lasting(verdict: Verdict) -> bool:
    """Return whether a verdict may be stored. No key covers a skip for, say, a missing tool."""
    if isinstance(verdict, Finding) and verdict.must_fix is not None:  # No payload holds that.
        return False
    return isinstance(verdict, Clean | Finding) or (
        isinstance(verdict, Skipped) and verdict.ignored
    )


def _holds_for_a_program(verdict: Verdict) -> bool:
    """Return whether a program's key covers a verdict: a skip, but no path outside the project."""
    if isinstance(verdict, Skipped):
        return not verdict.unavailable
    outside = (
        diagnostic
        for diagnostic in diagnostics_of(verdict)
        if str(diagnostic.file).startswith("../")
    )
    return not (isinstance(verdict, NoVerdict) or any(outside))


@lru_cache(16)  # Thousands of files may have the same few verdicts.
def _loads(text: str) -> Verdict:
    return payload.loads(text)
