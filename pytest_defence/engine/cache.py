"""Verdicts kept in SQLite. Whatever goes wrong here costs time, never a verdict."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence

from pytest_defence import payload
from pytest_defence.model import Clean, Finding, Verdict
from pytest_defence.system.directories import cache_directory

MAX_BYTES = 128 * 2**20
_MAX_ENTRY_BYTES = 2**20
_LOCK_WAIT_SECONDS = 1
_KEYS_PER_QUERY = 900
_CLEAN = Clean()
_SCHEMA = """CREATE TABLE IF NOT EXISTS verdicts
    (key BLOB PRIMARY KEY, stored REAL, checksum INTEGER, verdict BLOB) WITHOUT ROWID"""


class Cache:
    """Holds no connection between calls, so any thread may use it."""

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
                        found[key] = payload.loads(text.decode()) if text else _CLEAN
        return found

    def put(self, verdicts: Mapping[bytes, Clean | Finding]) -> None:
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
