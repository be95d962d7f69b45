"""Running pairs: from the cache where it can answer, and else in batches on every core."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pytest_defence.adapters.batch import Batch
from pytest_defence.adapters.parser import InProcess
from pytest_defence.config.settings import Config
from pytest_defence.engine.attempt import attempt
from pytest_defence.engine.batching import batches, by_validator
from pytest_defence.engine.isolate import Attempt, isolating
from pytest_defence.engine.recall import Recall
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Pair, Result
from pytest_defence.system import process

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from pytest_defence.engine.helpers import Helpers

# Below this, parsing here is quicker than starting a helper, and too small to overflow a stack.
_INLINE_BYTES = 300_000
# A parse holds the interpreter lock throughout, so a tool needs a moment to start before it.
_HEAD_START_SECONDS = 0.005

Job = Callable[[], list[Result]]


class Engine:
    """Computes raw verdicts. Leaving its ``with`` block ends every process that it started."""

    def __init__(
        self,
        config: Config,
        validators: Mapping[str, Validator],
        *,
        cache: bool = True,
        jobs: int | None = None,
    ) -> None:
        self.jobs = jobs or process.cpu_count()
        self._config = config
        self._validators = validators
        self._cache = cache and config.cache and not os.environ.get("SUPERTOOL_NO_VALIDATOR_CACHE")
        self._cancelled = threading.Event()
        self._pool: ThreadPoolExecutor | None = None
        self._thread: threading.Thread | None = None
        self._helpers: Helpers | None = None

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if self._thread:
            self._thread.join()
        if self._helpers:
            self._helpers.close()

    def cancel(self) -> None:
        """Stop the running tools. Any thread may call this."""
        self._cancelled.set()

    def run(self, pairs: Iterable[Pair]) -> Iterator[Result]:
        """One result for each pair, as they become ready."""
        recall = Recall(self._config, enabled=self._cache)
        known: list[Result] = []
        inline: list[Job] = []
        pooled: list[Job] = []
        for validator, files in by_validator(pairs, self._validators):
            answered, missing = recall.look_up(validator, files)
            known += answered
            adapter = validator.adapter
            call: Attempt = attempt
            queue = pooled
            if isinstance(adapter, InProcess) and missing:
                if (
                    adapter.may_hang
                    or validator.settings.resolve
                    or recall.size(missing) > _INLINE_BYTES
                ):
                    call = self._in_helper()
                else:
                    queue = inline
            for batch in batches(validator, missing, self.jobs):
                queue.append(partial(self._check, call, validator, batch))
        try:
            finished = self._beside(*pooled) if len(pooled) == 1 and inline else self._start(pooled)
            yield from known
            for job in inline:
                yield from recall.note(job())
            for results in finished:
                yield from recall.note(results)
        finally:
            recall.save()

    def _start(self, jobs: Sequence[Job]) -> Iterator[list[Result]]:
        if len(jobs) < 2:
            return (job() for job in jobs)
        from concurrent.futures import ThreadPoolExecutor, as_completed

        self._pool = self._pool or ThreadPoolExecutor(self.jobs, "defence")
        return (each.result() for each in as_completed([self._pool.submit(job) for job in jobs]))

    def _beside(self, job: Job) -> Iterator[list[Result]]:
        """Run the only tool while this thread parses, without the cost of importing a pool."""
        done: list[list[Result]] = []
        thread = self._thread = threading.Thread(target=lambda: done.append(job()))
        thread.start()
        thread.join(_HEAD_START_SECONDS)

        def wait() -> Iterator[list[Result]]:
            thread.join()
            yield done[0]

        return wait()

    def _in_helper(self) -> Attempt:
        from pytest_defence.engine.helpers import Helpers

        self._helpers = self._helpers or Helpers()
        return self._helpers.attempt

    def _check(self, call: Attempt, validator: Validator, batch: Batch) -> list[Result]:
        started = time.perf_counter()
        batch = replace(batch, cancelled=self._cancelled)
        check = partial(isolating, call, validator)
        if validator.settings.resolve:
            from pytest_defence.engine.resolve import check_resolved

            target, verdicts = check_resolved(validator.settings.resolve, batch, check)
        else:
            target, verdicts = None, check(batch)
        share = (time.perf_counter() - started) / len(batch.files)
        return [
            Result(Pair(file, validator.name), verdicts[file], share, resolved_to=target)
            for file in batch.files
        ]
