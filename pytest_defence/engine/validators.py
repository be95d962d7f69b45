"""A validator: an adapter under a name, with the project's settings for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.batch import Batch
from pytest_defence.adapters.registry import Registry
from pytest_defence.config.settings import PARSERS, Config, Settings
from pytest_defence.errors import UsageError, suggest
from pytest_defence.tree.globs import Globs

BUILT_IN = ("rules", "proof", "suppressions", "context", "record")
"""Made from the project's rules and record. The config can tune them, as it can any other."""


@dataclass(frozen=True)
class Validator:
    root: Path
    settings: Settings
    adapter: Adapter
    home: Path | None = None
    """The project itself, when ``root`` is a mirror of it."""
    part_of: str | None = None
    """The validator that does this one's work along with more: ``rules``, for a single rule."""

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def family(self) -> str:
        """The name that the record and ``require`` know it by."""
        return self.part_of or self.name

    @cached_property
    def match(self) -> Globs:
        return Globs(self.adapter.match) if self.settings.match is None else self.settings.match

    @property
    def program_scoped(self) -> bool:
        return (self.settings.scope or self.adapter.scope) == "program"

    @property
    def syntax(self) -> bool:
        return self.adapter.syntax if self.settings.syntax is None else self.settings.syntax

    @property
    def rolls_back(self) -> bool:
        chosen = self.settings.rollback_on_fail
        return self.syntax if chosen is None else chosen

    @property
    def cacheable(self) -> bool:
        """Whether one file's content, with the declared inputs, fixes its verdict."""
        if self.program_scoped or self.settings.resolve:
            return False
        return self.adapter.cacheable if self.settings.cache is None else self.settings.cache

    def select(self, files: Sequence[str]) -> list[str]:
        """Those of ``files`` that this validator checks."""
        chosen = self.match.filter(files)
        if self.settings.match is None:
            if self.adapter.shebangs:
                chosen = sorted({*chosen, *filter(self._has_shebang, files)})
            if self.settings.cwd != ".":
                chosen = [file for file in chosen if file.startswith(f"{self.settings.cwd}/")]
        return self.without_excluded(chosen)

    def without_excluded(self, files: list[str]) -> list[str]:
        exclude = self.settings.exclude
        return [file for file in files if not exclude.matches(file)] if exclude else files

    def programs(self, files: Iterable[str]) -> dict[str, list[str]]:
        """Group files by the nearest directory with a marker, or else under ``cwd``."""
        return self.by_nearest(self.adapter.markers, files)

    def by_nearest(self, names: Sequence[str], files: Iterable[str]) -> dict[str, list[str]]:
        """Group files by the nearest directory of the project that holds one of ``names``."""
        if not names:
            members = list(files)
            return {self.settings.cwd: members} if members else {}
        known: dict[str, str] = {}

        def nearest(directory: str) -> str:
            if directory not in known:
                if any(os.path.exists(f"{self.root}/{directory}/{name}") for name in names):
                    known[directory] = directory or "."
                else:
                    above = directory.rpartition("/")[0]
                    known[directory] = nearest(above) if directory else self.settings.cwd
            return known[directory]

        groups: dict[str, list[str]] = {}
        for file in files:
            groups.setdefault(nearest(file.rpartition("/")[0]), []).append(file)
        return groups

    def batch(self, files: Iterable[str] = (), directory: str | None = None) -> Batch:
        cwd = Path(os.path.normpath(self.root / (directory or self.settings.cwd)))
        return Batch(
            tuple(files), self.root, cwd, self.settings, self.adapter, self.home or self.root
        )

    def _has_shebang(self, file: str) -> bool:
        path = f"{self.root}/{file}"
        if "." in file.rpartition("/")[2] or os.path.islink(path) or not os.path.isfile(path):
            return False
        try:
            with open(path, "rb") as stream:
                first = stream.readline(200).decode("ascii", "replace")
        except OSError:
            return False
        named = re.match(
            r"#!\s*\S*/(?:env\s+(?:-\S+\s+|\w+=\S*\s+)*)?([^\s/]+?)[\d.]*(?:\s|$)", first
        )
        return bool(named and named[1] in self.adapter.shebangs)


def build_validators(config: Config) -> dict[str, Validator]:
    """The validators that are turned on, by name: the parsers first, then the config's."""
    registry = Registry(config.root, config.plugins)
    if config.plugins:
        registry.names()  # A broken plugin is an error even if nothing uses it yet.
    named = {name: Settings(name) for name in PARSERS} | {s.name: s for s in config.validators}
    validators = {}
    for name, settings in named.items():
        if name in BUILT_IN and not (settings.cmd or settings.adapter):
            continue
        adapter = _adapter(settings, registry, config)
        if settings.enabled:
            validators[name] = Validator(config.root, settings, adapter)
    return validators


def _adapter(settings: Settings, registry: Registry, config: Config) -> Adapter:
    if settings.cmd:
        from pytest_defence.adapters.command import CommandAdapter

        return CommandAdapter(settings.name, settings.cmd)
    wanted = settings.adapter or settings.name
    if adapter := registry.get(wanted):
        return adapter
    where = f"{config.source}: validators.{settings.name}"
    problem = f"no adapter is called {wanted!r}. {suggest(wanted, registry.names())}"
    if settings.adapter:
        raise UsageError(f"{where}.adapter: {problem}")
    raise UsageError(f"{where}: {problem} A validator of your own needs a cmd.")
