"""Finding the file that crashes or hangs a batch, so that it costs only its own verdict."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

from pytest_defence.adapters.batch import Batch
from pytest_defence.engine.attempt import reason
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.model import NoVerdict, Verdict

Attempt = Callable[[Batch], dict[str, Verdict]]

_RUNS_PER_DOUBLING = 8


def isolating(attempt: Attempt, validator: Validator, batch: Batch) -> dict[str, Verdict]:
    """Run a batch, and on a fault run parts of it: at most about ``8 log2(n)`` more times."""
    search = _Search(attempt, batch)
    if search.run(batch.files) or len(batch.files) == 1 or validator.program_scoped:
        return search.verdicts
    # A broken config file fails every file below it, and no other.
    groups = validator.by_nearest(batch.adapter.config_files, batch.files).values()
    for files in groups:
        if len(groups) == 1 or not search.run(files):
            search.narrow(files)
    return search.verdicts


class _Search:
    def __init__(self, attempt: Attempt, batch: Batch) -> None:
        self._attempt = attempt
        self._batch = batch
        self.verdicts: dict[str, Verdict] = {}
        """Always complete: a file keeps the fault of its last run until a run succeeds."""

    def run(self, files: Sequence[str]) -> bool:
        batch = self._batch
        if self.verdicts and batch.cancelled and batch.cancelled.is_set():
            return False
        try:
            self.verdicts.update(self._attempt(batch.only(files)))
        except ToolFault as fault:
            why = NoVerdict(reason(str(fault), batch, files[0]), isinstance(fault, ToolTimeout))
            self.verdicts.update(dict.fromkeys(files, why))
            return False
        return True

    def narrow(self, files: Sequence[str]) -> None:
        """Halve files that failed together, unless the tool fails whatever it is given."""
        rest = list(files)
        if len(rest) > 4:
            for probe in (files[0], files[len(files) // 2], files[-1]):
                rest.remove(probe)
                if self.run([probe]):
                    break
            else:
                self.verdicts.update(dict.fromkeys(rest, self.verdicts[files[0]]))
                return
        failed = deque([rest] if len(files) > 1 else [])
        for _ in range(_RUNS_PER_DOUBLING * len(files).bit_length() // 2):
            if not failed:
                return
            group = failed.popleft()
            for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                if not self.run(half) and len(half) > 1:
                    failed.append(half)
