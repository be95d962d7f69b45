"""Runs Black's recipe on the files that ``black .`` would find.

Black applies ``include`` and most excludes only while it walks a directory, and takes them from the
one config that governs that directory.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import first_config, option, text_in_tree
from pytest_defence.adapters.exclusions import regex_covers, walks
from pytest_defence.adapters.patches import with_patch
from pytest_defence.adapters.readers import Remark
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.model import Diagnostic, Finding, Verdict
from pytest_defence.system.paths import relpath
from pytest_defence.system.process import Completed

_CONFIG = {"pyproject.toml": r"^\s*(?:\[\s*)?(?:tool\.)?black\s*[].=]"}
_EXCLUDES = ("exclude", "extend-exclude", "force-exclude")
_DEFAULT_EXCLUDE = (
    r"/(\.(direnv|eggs|git|hg|ipynb_checkpoints|mypy_cache|nox|pytest_cache|ruff_cache|tox|svn"
    r"|venv|vscode)|__pypackages__|_build|buck-out|build|dist|venv)/"
)


class Black(Recipe):
    name = "black"

    def also_checks(self, batch: Batch) -> list[str]:
        walk = _Walk(batch)
        if "include" not in walk.patterns or not walks(batch):
            return []
        return [file for file in batch.files if not walk.reason_to_skip(file)]

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        verdicts = dict(super().check(batch))
        for file, verdict in verdicts.items():
            if isinstance(verdict, Finding) and verdict.diff:
                verdicts[file] = with_patch(verdict, batch.read(file), verdict.diff)
        return verdicts

    def read(self, batch: Batch, done: Completed) -> Iterator[Remark]:
        yield from super().read(batch, done)
        if "Jupyter dependencies are not installed" in done.stdout + done.stderr:
            for file in (file for file in batch.files if file.endswith(".ipynb")):
                yield Remark("skipped", Diagnostic("notebooks need black[jupyter]", file=file))

    def arguments(self, batch: Batch) -> list[str]:
        args = super().arguments(batch)
        if batch.by_nearest(self.config_files).keys() <= {relpath(batch.cwd, batch.root)}:
            return args
        # `reasons_to_skip` has applied the one that counts. Black would read a nested one's.
        return ["--force-exclude=^$", *args]

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str | None]:
        walk = _Walk(batch)
        return {file: walk.reason_to_skip(file) for file in batch.files}


class _Walk:
    """The settings by which Black chooses files, when it is run on the batch's directory."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        config, text = first_config(batch, _CONFIG) or (batch.cwd / "pyproject.toml", "")
        self._root = _repository_of(batch) if not text else config.parent
        if named := option(batch.settings.args, "--config"):
            text = text_in_tree(batch, batch.cwd / named)
        self.patterns = dict(_patterns_in(text))
        for key in ("include", *_EXCLUDES):
            if (pattern := option(batch.settings.args, f"--{key}")) is not None:
                self.patterns[key] = pattern

    def reason_to_skip(self, file: str) -> str | None:
        path = (
            file if self._root == self._batch.root else relpath(self._batch.path(file), self._root)
        )
        with contextlib.suppress(re.error):  # Black will say so.
            if walks(self._batch):
                include = self.patterns.get("include", "")
                if not re.search(include, f"/{path}", re.VERBOSE if "\n" in include else 0):
                    return "Black's include leaves it out"
                if "exclude" not in self.patterns and regex_covers(_DEFAULT_EXCLUDE, path):
                    return "Black's default exclude leaves it out"
            for key in _EXCLUDES:
                if key in self.patterns and regex_covers(self.patterns[key], path):
                    return f"Black's {key} leaves it out"
        return None


def _repository_of(batch: Batch) -> Path:
    """Return the directory that Black takes for the root when no config marks one."""
    places = (batch.cwd, *batch.cwd.parents)
    return next((place for place in places if batch.tree.exists(place / ".git")), batch.root)


def _patterns_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield the settings of a config that choose files, without those that do not compile."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, re.error):
        for spelling, pattern in parse_toml_cached(text)["tool"]["black"].items():
            key = spelling.removeprefix("--").replace("_", "-")
            if key in ("include", *_EXCLUDES):
                re.compile(pattern, re.VERBOSE if "\n" in pattern else 0)
                yield key, pattern
