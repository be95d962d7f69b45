"""A project that lasts for several runs of the whole engine, with a cache of its own."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from pytest_defence.config.settings import Config
from pytest_defence.contracts.runner import (
    Files,
    Subject,
    validator_for,
    without_canaries,
    write_files,
)
from pytest_defence.engine.cache import Cache
from pytest_defence.engine.execution.execute import execute
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Pair, Verdict
from pytest_defence.system.files import TICK_NS


class Stage(contextlib.ExitStack):
    """One validator in one project. Its cache is in force inside a ``with`` block."""

    def __init__(
        self, root: Path, cache: Path, adapter: Subject, settings: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.root, self._adapter, self._settings = root, adapter, settings
        variables = {**settings.get("env", {}), "DEFENCE_CACHE_DIR": str(cache)}
        self.enter_context(mock.patch.dict(os.environ, variables))

    def write(self, files: Files) -> None:
        write_files(self.root, files)

    def validator(self) -> Validator:
        """Build the validator anew, since its tree remembers what it has seen."""
        return validator_for(self._adapter, self.root, self._settings)

    def check(self, files: Sequence[str], *, canaries: bool = True) -> dict[str, Verdict]:
        """Return each file's verdict, from the cache if that has one."""
        # A program's verdicts are not kept if its files are too new to be dated.
        time.sleep(2 * TICK_NS / 10**9)
        validator = self.validator() if canaries else without_canaries(self.validator())
        pairs = [Pair(file, validator.name) for file in files]
        plan = Plan(validator.tree, Request(self.root), {validator.name: validator}, pairs)
        results = execute({"": Config(self.root)}, plan, cores=1)
        return {result.pair.path: result.verdict for result in results}

    def cached(self, files: Sequence[str]) -> list[str]:
        """Return those of the files that the cache would answer for."""
        validator = self.validator()
        cache = Cache(Config(self.root), validator.tree, [(validator, files)], enabled=True)
        known, _ = cache.look_up(validator, files)
        return sorted(result.pair.path for result in known if result.cached)
