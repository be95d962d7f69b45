"""One validator's batches in one run: on copies if it rewrites, with canaries if it is silent."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any

from pytest_defence.adapters.base import Batch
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
        self, validator: Validator, files: Collection[str], cache: Cache | None = None
    ) -> None:
        super().__init__()
        self._validator, self._cache = validator, cache
        self._stopped: NoVerdict | None = None
        if validator.adapter.rewrites or validator.settings.cmd:
            self._copies = self._scratch(files if validator.adapter.rewrites else ())
        self._canaries: Canaries | None = None
        self._lock = threading.Lock()

    def check(self, call: Attempt, batch: Batch) -> dict[str, Verdict]:
        try:
            verdicts = self._run(call, batch)
            silent = [file for file in batch.files if self._is_unproven(verdicts[file])]
            for file, proven in self._proven(batch.only(silent)).items() if silent else ():
                # A pass keeps its metrics, and what the tool said of other files.
                if isinstance(proven, Clean) and isinstance(passed := verdicts[file], Clean):
                    proven = replace(passed, evidence=proven.evidence)
                verdicts[file] = proven
            return verdicts
        except (UsageError, OSError) as error:
            return dict.fromkeys(batch.files, NoVerdict(f"no copy could be made: {error}"))

    def _run(self, call: Attempt, batch: Batch) -> dict[str, Verdict]:
        validator = self._validator
        if validator.adapter.rewrites:
            with self._copies.lent(batch.files, watched=validator.adapter.generates) as copies:
                return at_home(copies, check_batch(call, validator, batch.on(copies)))
        if not validator.settings.cmd:
            return at_home(batch.tree, check_batch(call, validator, batch))
        from pytest_defence.engine.stray_writes import Watch

        if not self._stopped:
            watch = Watch(batch)
            verdicts = at_home(batch.tree, check_batch(call, validator, batch))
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

        with self._lock:  # They take turns, since each changes the mirror.
            self._canaries = self._canaries or Canaries(self._validator, self._scratch(()))
            found = self._canaries.judge(unknown)
        if self._cache:
            self._cache.note_canaries(silent, found)
        return known | found

    def _scratch(self, files: Collection[str]) -> Scratch:
        from pytest_defence.tree.scratch import Scratch

        return self.enter_context(Scratch(self._validator.tree, self._validator.needs(files)))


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
