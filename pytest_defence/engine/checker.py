"""One validator's batches in one run: on copies if it rewrites, with canaries if it is silent."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.engine.attempt import Attempt, check_batch
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.model import Clean, NoVerdict, Verdict, says_nothing
from pytest_defence.tree import Tree

if TYPE_CHECKING:
    from pytest_defence.engine.canaries import Canaries
    from pytest_defence.tree.scratch import Scratch


class Checker(contextlib.ExitStack):
    """``validator`` is on the tree that is being checked, which need not be on disk."""

    def __init__(
        self, validator: Validator, batches: Sequence[Batch], cache: Cache | None = None
    ) -> None:
        super().__init__()
        self._validator, self._cache = validator, cache
        self._stopped: NoVerdict | None = None
        self._rewrites = any(
            map(validator.adapter.would_rewrite, {b.cwd: b for b in batches}.values())
        )
        if self._rewrites or validator.settings.cmd:
            files = [file for batch in batches for file in batch.files]
            self._copies = self._scratch(files if self._rewrites else ())
        self._canaries: Canaries | None = None
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._unfinished = Counter(() if validator.settings.resolve else (b.cwd for b in batches))
        self._silent: dict[Path, dict[str, Verdict]] = {}
        self._unanswered = len(batches)

    def check(self, call: Attempt, batch: Batch) -> dict[str, Verdict]:
        """The verdicts that are final by now.

        Canaries cost least all at once, so a directory's last batch brings all that need them.
        """
        read: list[Input] = []
        is_kept = bool(self._cache and self._cache.awaits_program(batch))
        started = time.time_ns()
        try:
            verdicts = self._run(call, replace(batch, _consulted=read) if is_kept else batch)
        except (UsageError, OSError) as error:
            verdicts = _uncopied(batch.files, error)
        with self._lock:
            silent = self._silent.setdefault(batch.cwd, {})
            silent |= {f: verdicts.pop(f) for f in batch.files if self._is_unproven(verdicts[f])}
            self._unfinished[batch.cwd] -= 1
            silent = {} if self._unfinished[batch.cwd] > 0 else self._silent.pop(batch.cwd)
        for file, proven in self._proven(batch.only(sorted(silent))).items() if silent else ():
            # A pass keeps its metrics, and what the tool said of other files.
            if isinstance(proven, Clean) and isinstance(passed := silent[file], Clean):
                proven = replace(passed, evidence=proven.evidence)
            verdicts[file] = proven
        if self._cache and is_kept:
            self._cache.note_program(batch, verdicts, read, started)
        with self._lock:
            self._unanswered -= 1
            if not self._unanswered:
                self.close()  # Its copies take long to remove, and other validators are at work.
        return verdicts

    def _run(self, call: Attempt, batch: Batch) -> dict[str, Verdict]:
        validator = self._validator
        if self._rewrites:
            with self._copies.lent(batch.files, watched=validator.adapter.generates) as copies:
                return at_home(copies, check_batch(call, validator, batch.on(copies)))
        if not validator.settings.cmd:
            return at_home(batch.tree, check_batch(call, validator, batch))
        from pytest_defence.engine.stray_writes import Watch

        if not self._stopped:
            watch = Watch(batch)
            verdicts = at_home(batch.tree, check_batch(call, validator, batch))
            with self._turn:
                self._stopped = watch.verdict(self._copies) or self._stopped
        return dict.fromkeys(batch.files, self._stopped) if self._stopped else verdicts

    def _is_unproven(self, verdict: Verdict) -> bool:
        if not (self._validator.bad and isinstance(verdict, Clean) and says_nothing(verdict)):
            return False
        return verdict.evidence == "assumed" or bool(self._validator.settings.bad)

    def _proven(self, silent: Batch) -> dict[str, Verdict]:
        known = self._cache.canaries(silent) if self._cache else {}
        if not (unknown := silent.only(file for file in silent.files if file not in known)).files:
            return known
        from pytest_defence.engine.canaries import Canaries

        with self._turn:  # They take turns, since each changes the mirror.
            self._canaries = self._canaries or Canaries(self._validator, self._scratch(()))
            try:
                found = self._canaries.judge(unknown)
            except UsageError as error:
                found = _uncopied(unknown.files, error)
        if self._cache:
            self._cache.note_canaries(silent, found)
        return known | found

    def _scratch(self, files: Collection[str]) -> Scratch:
        from pytest_defence.tree.scratch import Scratch

        return self.enter_context(Scratch(self._validator.tree, self._validator.needs(files)))


def _uncopied(files: Sequence[str], error: Exception) -> dict[str, Verdict]:
    return dict.fromkeys(files, NoVerdict(f"no copy could be made: {error}"))


def at_home(mirror: Tree, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """The verdicts, with every path in the mirror turned back into the real one."""

    def spelled(value: Any) -> Any:
        if isinstance(value, str):
            return mirror.at_home(value)
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: spelled(getattr(value, f.name)) for f in fields(value)}
            )
        if isinstance(value, Mapping):
            return {spelled(key): spelled(each) for key, each in value.items()}
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(spelled, value))
        return value

    return verdicts if mirror.root == mirror.home else {f: spelled(v) for f, v in verdicts.items()}
