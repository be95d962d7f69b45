"""Verdicts kept in SQLite. Whatever goes wrong here costs time, never a verdict."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from pytest_defence import payload
from pytest_defence.adapters.base import Batch
from pytest_defence.config.settings import Config
from pytest_defence.engine.keys import Keys, Unkeyable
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
from pytest_defence.system.directories import cache_directory
from pytest_defence.tree import Tree, snapshot
from pytest_defence.tree.snapshot import Snapshot

MAX_BYTES = 128 * 2**20
_MAX_ENTRY_BYTES = 2**20
_LOCK_WAIT_SECONDS = 1
_KEYS_PER_QUERY = 900
_CLEAN = Clean()
_VANISHED = NoVerdict("the file was removed while it was being checked")
_SCHEMA = """CREATE TABLE IF NOT EXISTS verdicts
    (key BLOB PRIMARY KEY, stored REAL, checksum INTEGER, verdict BLOB) WITHOUT ROWID"""


class Cache:
    """The cache's part in one run: what is known already, and what is safe to remember."""

    def __init__(self, config: Config, tree: Tree, *, enabled: bool) -> None:
        self._config = config
        self._root = str(tree.root)
        turned_off = not config.cache or os.environ.get("SUPERTOOL_NO_VALIDATOR_CACHE")
        self._store = Store(config.cache_ttl_hours) if enabled and not turned_off else None
        self._snapshots: dict[str, Snapshot] = {}
        self._keys: dict[str, dict[Path, Keys]] = {}
        """By validator, and by where its tool runs."""
        self._awaited: dict[Pair, tuple[bytes, Snapshot]] = {}
        self._fresh: dict[str, dict[bytes, Verdict]] = {}

    def look_up(self, validator: Validator, files: Sequence[str]) -> tuple[list[Result], list[str]]:
        """The results that need no tool, and the files that do."""
        name = validator.name
        store = self._store if validator.cacheable else None
        known: list[Result] = []
        readable: dict[str, Snapshot] = {}
        for file in files:
            seen = self._snapshot(file, digest=bool(store))
            if isinstance(seen, Snapshot):
                readable[file] = seen
            else:
                known.append(Result(Pair(file, name), seen))
        keys = self._keys_for(validator, readable) if store else {}
        stored = store.get(list(keys.values())) if store and keys else {}
        missing = []
        for file, seen in readable.items():
            key = keys.get(file, b"")
            if key in stored:
                known.append(Result(Pair(file, name), stored[key], 0.0, True))
                continue
            missing.append(file)
            if key:
                self._awaited[Pair(file, name)] = key, seen
        return known, missing

    def size(self, files: Iterable[str]) -> int:
        return sum(self._snapshots[file].stamp[0] for file in files)

    def note(self, result: Result) -> Result:
        """Pass a new result on, keeping it if one unchanged file fully accounts for it."""
        pair, verdict = result.pair, result.verdict
        if not _is_lasting(verdict):
            return result
        key, seen = self._awaited.pop(pair, (b"", None))
        if seen and snapshot.is_current(self._root, pair.path, seen):
            if not any(each.file for each in diagnostics_of(verdict)):
                self._fresh.setdefault(pair.validator, {})[key] = verdict
        elif not os.path.exists(f"{self._root}/{pair.path}"):
            return result._replace(verdict=_VANISHED)
        return result

    def canaries(self, batch: Batch) -> dict[str, Verdict]:
        """What canaries have shown of these paths, under this tool and config."""
        keys = self._canary_keys(batch)
        stored = self._store.get(list(keys.values())) if self._store and keys else {}
        return {file: stored[key] for file, key in keys.items() if key in stored}

    def note_canaries(self, batch: Batch, verdicts: Mapping[str, Verdict]) -> None:
        for file, key in self._canary_keys(batch.only(verdicts)).items():
            if _is_lasting(verdicts[file]):
                self._fresh.setdefault(batch.settings.name, {})[key] = verdicts[file]

    def _canary_keys(self, batch: Batch) -> dict[str, bytes]:
        keys = self._keys.get(batch.settings.name, {}).get(batch.cwd)
        with contextlib.suppress(Unkeyable):
            return {file: keys.key(file, b"canary") for file in batch.files} if keys else {}
        return {}

    def save(self) -> None:
        """Store what was noted, unless the tool or its config changed meanwhile."""
        current = [
            verdicts
            for name, verdicts in self._fresh.items()
            if all(keys.are_current() for keys in self._keys[name].values())
        ]
        if self._store:
            self._store.put({key: verdict for each in current for key, verdict in each.items()})

    def _snapshot(self, file: str, *, digest: bool) -> Snapshot | Skipped | NoVerdict:
        earlier = self._snapshots.get(file)
        if earlier and (earlier.digest or not digest):
            return earlier
        seen = snapshot.take(self._root, file, self._config.max_file_bytes, digest=digest)
        if isinstance(seen, Snapshot):
            self._snapshots[file] = seen
        return seen

    def _keys_for(self, validator: Validator, files: dict[str, Snapshot]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for directory, members in validator.programs(files).items():
            # If the tool is absent or its inputs are unreadable, the check will say so.
            with contextlib.suppress(Exception):
                batch = validator.batch((), directory)
                keys = Keys(batch, self._config.fingerprint_paths)
                self._keys.setdefault(validator.name, {})[batch.cwd] = keys
                found |= {file: keys.key(file, files[file].digest) for file in members}
        return found


def _is_lasting(verdict: Verdict) -> bool:
    """Other skips have causes that no key covers, such as a tool that is missing."""
    return isinstance(verdict, Clean | Finding) or (
        isinstance(verdict, Skipped) and verdict.ignored
    )


@lru_cache(16)  # Thousands of files may have the same few verdicts.
def _loads(text: bytes) -> Verdict:
    return payload.loads(text.decode())


class Store:
    """The database. It holds no connection between calls, so any thread may use it."""

    def __init__(self, ttl_hours: float) -> None:
        self._path = cache_directory() / "verdicts.sqlite"
        self._ttl_seconds = ttl_hours * 3600 or float("inf")
        self._usable = True

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Verdict]:
        """The fresh, undamaged entries among ``keys``."""
        found: dict[bytes, Verdict] = {}
        if not (self._usable and os.path.isfile(self._path)):
            return found
        now = time.time()
        with self._guard(), contextlib.closing(self._connect()) as database:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"""SELECT key, checksum, verdict FROM verdicts
                    WHERE stored BETWEEN ? AND ? AND key IN ({",".join("?" * len(some))})"""
                for key, checksum, text in database.execute(
                    query, (now - self._ttl_seconds, now, *some)
                ):
                    if isinstance(text, bytes) and checksum == zlib.crc32(key + text):
                        found[key] = _loads(text) if text else _CLEAN
        return found

    def put(self, verdicts: Mapping[bytes, Verdict]) -> None:
        if not (self._usable and verdicts):
            return
        now = time.time()
        texts = {k: b"" if v == _CLEAN else payload.dumps(v).encode() for k, v in verdicts.items()}
        rows = [
            (key, now, zlib.crc32(key + text), text)
            for key, text in sorted(texts.items())
            if len(text) <= _MAX_ENTRY_BYTES
        ]
        with self._guard():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with contextlib.closing(self._connect()) as database, database:
                database.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)", rows)
                _trim(database)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path, timeout=_LOCK_WAIT_SECONDS)
        try:
            database.execute("PRAGMA synchronous = OFF")  # The checksums catch a torn write.
            database.execute(_SCHEMA)
        except sqlite3.Error:
            database.close()
            raise
        return database

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """Give up on a cache that is locked, read-only or full. Remove one that is corrupt."""
        try:
            yield
        except (sqlite3.OperationalError, OSError):
            self._usable = False
        except sqlite3.Error:
            with contextlib.suppress(OSError):
                self._path.unlink()


def _trim(database: sqlite3.Connection) -> None:
    """Drop the older half of the entries for as long as they take more than ``MAX_BYTES``."""
    size = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    older_half = """DELETE FROM verdicts WHERE key IN
        (SELECT key FROM verdicts ORDER BY stored LIMIT (SELECT count(*) / 2 FROM verdicts))"""
    while (
        database.execute(size).fetchone()[0] > MAX_BYTES and database.execute(older_half).rowcount
    ):
        pass
