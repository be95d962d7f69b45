"""One validator's batches in one run: in a sandbox if it writes, with canaries if it is silent."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.execution.attempt import Attempt, check_batch
from pytest_defence.engine.placement import Differences, would_write
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import Cancelled, UsageError
from pytest_defence.model import SILENT, Clean, NoVerdict, Verdict, says_nothing
from pytest_defence.system.links import is_link
from pytest_defence.system.paths import relpath
from pytest_defence.tree.sandbox import Sandboxes

if TYPE_CHECKING:
    from pytest_defence.engine.execution.canaries import Canaries

_MOST_PROVEN_EARLY = 16


class Checker:
    """Checks one validator's batches. The validator's tree need not be on disk."""

    def __init__(
        self,
        validator: Validator,
        batches: Sequence[Batch],
        sandboxes: Sandboxes,
        cache: Cache | None = None,
    ) -> None:
        self._validator, self._sandboxes, self._cache = validator, sandboxes, cache
        by_directory = {batch.cwd: batch for batch in batches}
        self._writes = any(would_write(validator, batch) for batch in by_directory.values())
        self._canaries: Canaries | None = None
        self._lock, self._turn = threading.Lock(), threading.Lock()
        self._unfinished = Counter(() if validator.settings.resolve else (b.cwd for b in batches))
        self._silent: dict[Path, dict[str, Verdict]] = {}
        self._proofs: dict[str, Verdict] = {}

    def check(self, call: Attempt, batch: Batch) -> dict[str, Verdict]:
        """Check a batch, and return the verdicts that are final by now.

        Canaries cost least all at once, so a directory's last batch brings all that need them.
        """
        read: list[Input] = []
        is_kept = bool(self._cache and self._cache.awaits_program(batch))
        is_watched = is_kept or (batch.is_program and bool(batch.tree.unsaved))
        started = time.time_ns()
        try:
            verdicts = self._run(call, replace(batch, _consulted=read) if is_watched else batch)
        except (UsageError, OSError, Cancelled) as error:
            verdicts = _uncopied(batch.files, error)
        if misread := self._misread(batch, read):
            verdicts = dict.fromkeys(batch.files, misread)
        verdicts |= self._unreached(batch, verdicts)
        with self._lock:
            silent = self._silent.setdefault(batch.cwd, {})
            silent |= {f: verdicts.pop(f) for f in batch.files if self._is_unproven(verdicts[f])}
            self._unfinished[batch.cwd] -= 1
            silent = {} if self._unfinished[batch.cwd] > 0 else self._silent.pop(batch.cwd)
        by_canaries = self._proven(batch.only(sorted(silent))) if silent else {}
        for file, proven in by_canaries.items():
            # A pass keeps its metrics, and what the tool said of other files.
            if isinstance(proven, Clean) and isinstance(passed := silent[file], Clean):
                proven = replace(passed, evidence=proven.evidence)
            verdicts[file] = proven
        if self._cache and is_kept:
            self._cache.note_program(batch, verdicts, read, started)
        return verdicts

    def new_paths(self, batch: Batch) -> Batch | None:
        """Return a few files whose canaries are not cached, if this tool is known to need any."""
        cache = self._cache
        if not (cache and self._validator.bad and len(batch.files) <= _MOST_PROVEN_EARLY):
            return None
        if cache.telling_canary(batch) is None:
            return None
        known = cache.canaries(batch)
        new = batch.only(file for file in batch.files if file not in known)
        return new if new.files else None

    def prove_early(self, batch: Batch) -> None:
        """Run the canaries of some paths, while the real run may yet turn out not to need them."""
        self._proven(batch)

    def _run(self, call: Attempt, batch: Batch) -> dict[str, Verdict]:
        # Some of the tools that can rewrite a file pass over a link, or refuse it.
        takes_copies = batch.adapter.formatter and any(map(is_link, map(batch.path, batch.files)))
        writes = self._writes or takes_copies
        if not writes and batch.root == batch.home:
            return check_batch(call, self._validator, batch)
        from pytest_defence.engine.execution import isolation

        if writes:
            return isolation.check(call, self._validator, batch, self._sandboxes)
        return isolation.at_home(batch.tree, check_batch(call, self._validator, batch))

    def _misread(self, batch: Batch, read: Iterable[Input]) -> NoVerdict | None:
        """Return no verdict if the tool left its sandbox and read a file that differs on disk."""
        if not batch.tree.unsaved:
            return None
        differences = Differences(self._validator.tree)
        for path in read:
            if isinstance(path, Path) and path.is_file() and differences.include(path):
                return NoVerdict(
                    f"{batch.settings.name} read the saved {relpath(path, batch.home)}, which is "
                    "not the version being checked. It reaches the project by an absolute path"
                )
        return None

    def _is_unproven(self, verdict: Verdict) -> bool:
        validator = self._validator
        if not isinstance(verdict, Clean) or not (
            verdict.evidence == "assumed" or validator.settings.bad
        ):
            return False
        return bool(validator.bad) and says_nothing(verdict)

    def _unreached(self, batch: Batch, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
        """Withdraw a tool's silent passes if it does not examine all of a batch like this."""
        validator, command = self._validator, batch.settings.cmd
        # A bundled tool's own tests show that it does.
        is_in_doubt = (
            command.takes_many if command else not (validator.is_bundled or batch.is_program)
        )
        if not (is_in_doubt and validator.bad):
            return {}
        silent = [file for file in batch.files if verdicts[file] == SILENT]
        # A batch that fails by its status is halved, so these passed without the rest.
        passed = batch.only(silent) if batch.settings.output in ("exit-code", "rewrite") else batch
        if not silent or len(passed.files) == 1:
            return {}
        try:
            with self._canaries_in_turn(batch) as canaries:
                doubt = canaries.doubt_about(passed)
        except (UsageError, Cancelled) as error:
            return _uncopied(silent, error)
        return dict.fromkeys(silent, doubt) if doubt else {}

    def _proven(self, silent: Batch) -> dict[str, Verdict]:
        from pytest_defence.engine.execution import blind_spots

        by_content = {file for file in silent.files if blind_spots.may_skip_content(silent, file)}
        verdicts = self._cache.canaries(silent) if self._cache else {}
        for file in by_content:  # What is cached holds for the path, whatever was in the file.
            if isinstance(verdicts.get(file), Clean):
                del verdicts[file]
        unknown = silent.only(file for file in silent.files if file not in verdicts)
        if unknown.files:
            verdicts |= self._judged(unknown, by_content)
        for file in blind_spots.named_absolutely(silent):
            if isinstance(verdicts[file], Clean):
                verdicts[file] = SILENT
        return verdicts

    def _judged(self, batch: Batch, by_content: Container[str]) -> dict[str, Verdict]:
        """Run the canaries, and cache the answers that hold for a path."""
        try:
            with self._canaries_in_turn(batch) as canaries:
                found = {file: self._proofs[file] for file in batch.files if file in self._proofs}
                if rest := [file for file in batch.files if file not in found]:
                    found |= canaries.judge(batch.only(rest), by_content)
                # A failure may be due to a finding in a file that was proved early.
                self._proofs |= {f: v for f, v in found.items() if not isinstance(v, NoVerdict)}
        except (UsageError, Cancelled) as error:
            return _uncopied(batch.files, error)
        if self._cache:
            lasting = (f for f in found if not (f in by_content and found[f] == SILENT))
            self._cache.note_canaries(
                batch, {file: found[file] for file in lasting}, canaries.telling
            )
        return found

    @contextlib.contextmanager
    def _canaries_in_turn(self, batch: Batch) -> Iterator[Canaries]:
        """Lend the canaries to one batch at a time, since each learns from the last."""
        from pytest_defence.engine.execution.canaries import Canaries

        with self._turn:
            if self._canaries is None:
                telling = self._cache.telling_canary(batch) if self._cache else None
                self._canaries = Canaries(self._validator, self._sandboxes, telling or "")
            yield self._canaries


def _uncopied(files: Sequence[str], error: Exception) -> dict[str, Verdict]:
    return dict.fromkeys(files, NoVerdict(f"no copy could be made: {error}"))
