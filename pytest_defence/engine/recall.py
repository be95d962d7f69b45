"""The cache's part in one run: what is known already, and what is safe to remember."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence

from pytest_defence.config.settings import Config
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.keys import Keys
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Clean, Finding, NoVerdict, Pair, Result, Skipped
from pytest_defence.tree import disk as snapshot
from pytest_defence.tree.disk import Snapshot

_VANISHED = NoVerdict("the file was removed while it was being checked")


class Recall:
    def __init__(self, config: Config, *, enabled: bool) -> None:
        self._config = config
        self._root = str(config.root)
        self._cache = Cache(config.cache_ttl_hours) if enabled else None
        self._snapshots: dict[str, Snapshot] = {}
        self._keys: dict[str, Keys] = {}
        self._awaited: dict[Pair, tuple[bytes, Snapshot]] = {}
        self._fresh: dict[str, dict[bytes, Clean | Finding]] = {}

    def look_up(self, validator: Validator, files: Sequence[str]) -> tuple[list[Result], list[str]]:
        """The results that need no tool, and the files that do."""
        name = validator.name
        digest = bool(self._cache) and validator.cacheable
        known: list[Result] = []
        readable: dict[str, Snapshot] = {}
        for file in files:
            seen = self._snapshot(file, digest)
            if isinstance(seen, Snapshot):
                readable[file] = seen
            else:
                known.append(Result(Pair(file, name), seen))
        keys = self._keys_for(validator, readable) if digest else {}
        stored = self._cache.get(list(keys.values())) if self._cache and keys else {}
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
        return sum(self._snapshots[file].size for file in files)

    def note(self, results: Iterable[Result]) -> Iterator[Result]:
        """Pass new results on, keeping those that one unchanged file fully accounts for."""
        for result in results:
            pair, verdict = result.pair, result.verdict
            key, seen = self._awaited.pop(pair, (b"", None))
            if isinstance(verdict, Skipped | NoVerdict):
                yield result
            elif seen and snapshot.is_current(self._root, pair.path, seen):
                if not any(each.file for each in verdict.diagnostics):
                    self._fresh.setdefault(pair.validator, {})[key] = verdict
                yield result
            elif os.path.exists(f"{self._root}/{pair.path}"):
                yield result
            else:
                yield result._replace(verdict=_VANISHED)

    def save(self) -> None:
        """Store what was noted, unless the tool or its config changed meanwhile."""
        current = [each for name, each in self._fresh.items() if self._keys[name].are_current()]
        if self._cache:
            self._cache.put({key: verdict for each in current for key, verdict in each.items()})

    def _snapshot(self, file: str, digest: bool) -> Snapshot | Skipped | NoVerdict:
        earlier = self._snapshots.get(file)
        if earlier and (earlier.digest or not digest):
            return earlier
        seen = snapshot.take(self._root, file, self._config.max_file_bytes, digest=digest)
        if isinstance(seen, Snapshot):
            self._snapshots[file] = seen
        return seen

    def _keys_for(self, validator: Validator, files: dict[str, Snapshot]) -> dict[str, bytes]:
        try:
            keys = Keys(validator.batch(), self._config.fingerprint_paths)
            self._keys[validator.name] = keys
            return {file: keys.key(file, seen.digest) for file, seen in files.items()}
        except Exception:  # The tool is absent or its inputs unreadable. The check will say so.
            return {}
