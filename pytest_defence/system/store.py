"""Texts kept in SQLite. Whatever goes wrong here costs time, never a verdict."""

from __future__ import annotations

import contextlib
import hashlib
import math
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from pytest_defence.system import observing
from pytest_defence.system.directories import cache_directory

MAX_BYTES = 128 * 2**20
_MAX_ENTRY_BYTES = 2**24
_LOCK_WAIT_SECONDS = 1
_MEMORY_KIB = 2**14
_KEYS_PER_QUERY = 900
_SCHEMA = """CREATE TABLE IF NOT EXISTS verdicts
    (key BLOB PRIMARY KEY, stored REAL, checksum INTEGER, verdict BLOB) WITHOUT ROWID"""


class Namespace(NamedTuple):
    """Entries that were all made under the same conditions, of which ``key`` is the hash."""

    key: bytes
    hours: float = math.inf
    """For how long an entry holds."""

    def row(self, name: str) -> bytes:
        return hashlib.sha256(self.key + name.encode(errors="surrogatepass")).digest()[:20]


class Store:
    """Each entry is a row. Any thread may read, and nothing is written until ``save``."""

    def __init__(self) -> None:
        self._path = cache_directory() / "verdicts.sqlite"
        self._usable = True
        self._database: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get(self, namespace: Namespace, names: Collection[str]) -> dict[str, str]:
        """Return the fresh, undamaged entries of these names."""
        with observing.paused():
            if not (names and os.path.isfile(self._path)):
                return {}
        rows = {namespace.row(name): name for name in names}
        return {rows[row]: text for row, text in self._read(namespace, sorted(rows)).items()}

    def save(self, fresh: Mapping[Namespace, Mapping[str, str]]) -> None:
        """Add these entries, and close the database."""
        with self._guard():
            if self._usable and any(fresh.values()):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(0o600)
                self._path.chmod(0o600)
                with self._connect() as database:
                    rows = self._new_rows(fresh)
                    database.executemany("REPLACE INTO verdicts VALUES (?, ?, ?, ?)", rows)
                    _trim(database)
            self._close()

    def _new_rows(
        self, fresh: Mapping[Namespace, Mapping[str, str]]
    ) -> Iterator[tuple[bytes, float, int, bytes]]:
        now = time.time()
        for namespace, entries in fresh.items():
            for name, text in entries.items():
                if len(data := text.encode()) <= _MAX_ENTRY_BYTES:
                    row = namespace.row(name)
                    yield row, now, zlib.crc32(data, zlib.crc32(namespace.key + row)), data

    def _read(self, namespace: Namespace, rows: list[bytes]) -> dict[bytes, str]:
        found: dict[bytes, str] = {}
        now, oldest = time.time(), math.inf
        # A cache from another machine may seem to come from the future, unless its age counts.
        span = (-math.inf, math.inf)
        if namespace.hours != math.inf:
            span = (now - namespace.hours * 3600, now)
        with self._guard():
            if not (self._usable and os.path.isfile(self._path)):
                return found
            for start in range(0, len(rows), _KEYS_PER_QUERY):
                chunk = rows[start : start + _KEYS_PER_QUERY]
                query = f"""SELECT key, stored, checksum, CAST(verdict AS BLOB) FROM verdicts
                    WHERE stored BETWEEN ? AND ? AND key IN ({",".join("?" * len(chunk))})"""
                for row, stored, checksum, data in self._connect().execute(query, (*span, *chunk)):
                    if checksum == zlib.crc32(data or b"", zlib.crc32(namespace.key + row)):
                        found[row] = (data or b"").decode()
                        oldest = min(oldest, stored)
        observing.note_expiry(oldest + namespace.hours * 3600)
        return found

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            self._database = sqlite3.connect(
                self._path, timeout=_LOCK_WAIT_SECONDS, check_same_thread=False
            )
            self._database.execute("PRAGMA synchronous = OFF")  # The checksums catch a torn write.
            self._database.execute("PRAGMA journal_mode = MEMORY")
            self._database.execute(f"PRAGMA cache_size = -{_MEMORY_KIB}")
            self._database.execute(_SCHEMA)
        return self._database

    def _close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """Give up on a cache that is locked, read-only or full. Remove one that is corrupt."""
        with self._lock, observing.paused():
            try:
                yield
            except (sqlite3.OperationalError, OSError):
                self._close()
                self._usable = False
            except sqlite3.Error:
                self._close()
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
