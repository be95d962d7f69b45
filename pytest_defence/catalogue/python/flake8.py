"""Runs flake8's recipe on the files that ``flake8 .`` would find.

For a file that it is handed, flake8 applies neither ``filename`` nor an exclude of a directory.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import first_config, option, read_ini, text_in_tree
from pytest_defence.adapters.exclusions import globs_cover, walks
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.system.paths import relpath

_CONFIGS = dict.fromkeys(("setup.cfg", "tox.ini", ".flake8"), r"^\[flake8(?::local-plugins)?\]")
"""It reads only the first of these that has a section for it."""
_KEYS = ("filename", "exclude", "extend-exclude")
_DEFAULT_EXCLUDE = ".svn,CVS,.bzr,.hg,.git,__pycache__,.tox,.nox,.eggs,*.egg"


class Flake8(Recipe):
    name = "flake8"

    def also_checks(self, batch: Batch) -> list[str]:
        walk = _Walk(batch)
        if not walk.filenames:
            return []
        return [file for file in batch.files if not walk.reason_to_skip(file)]

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if config is None:
            yield from (parent / name for parent in batch.cwd.parents for name in _CONFIGS)
        else:
            yield from _local_plugins(config)

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str | None]:
        walk = _Walk(batch)
        return {file: walk.reason_to_skip(file) for file in batch.files}


class _Walk:
    """The settings by which flake8 chooses files, when it is run on the batch's directory."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._settings: dict[str, tuple[str, Path]] = {}
        """Each key's globs, and the directory that they start from."""
        if walks(batch):
            self._settings["exclude"] = _DEFAULT_EXCLUDE, batch.cwd
        for config, text in _configs(batch):
            self._settings |= {key: (globs, config.parent) for key, globs in _globs_in(text)}
        for key in _KEYS:
            if (globs := option(batch.settings.args, f"--{key}")) is not None:
                self._settings[key] = globs, batch.cwd
        filenames, _ = self._settings.pop("filename", ("", batch.cwd))
        self.filenames = re.findall(r"[^,\s]+", filenames) if walks(batch) else []

    def reason_to_skip(self, file: str) -> str | None:
        batch = self._batch
        if self.filenames and not any(fnmatch(batch.arg(file), glob) for glob in self.filenames):
            return "flake8's filename leaves it out"
        for key, (globs, directory) in self._settings.items():
            path = file if directory == batch.root else relpath(batch.path(file), directory)
            if globs_cover(globs, path):
                return f"flake8's {key} leaves it out"
        return None


def _configs(batch: Batch) -> Iterator[tuple[Path, str]]:
    """Yield each config that flake8 reads, with its text. A later one overrides an earlier."""
    args = batch.settings.args
    if "--isolated" in args:
        return
    named = option(args, "--config")
    if not named and (found := first_config(batch, _CONFIGS, beyond_repository=True)):
        yield found
    for name in filter(None, (named, option(args, "--append-config"))):
        yield batch.cwd / name, text_in_tree(batch, batch.cwd / name)


def _local_plugins(config: Path) -> Iterator[Path]:
    """Yield the places at which the modules of a config's own plugins may be."""
    keys = read_ini(config).get("flake8:local-plugins", {}) if config.suffix != ".toml" else {}
    modules = re.findall(r"([\w.]+):\w", f"{keys.get('extension')} {keys.get('report')}")
    for directory in (".", *re.findall(r"[^,\s]+", keys.get("paths", ""))):
        for name in (module.replace(".", "/") for module in modules):
            yield from (config.parent / directory / f"{name}{ending}" for ending in ("", ".py"))


def _globs_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield the settings of a config that choose files."""
    import configparser

    parser = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error):
        parser.read_string(text)
        for spelling, globs in parser.items("flake8"):
            if (key := spelling.replace("_", "-")) in _KEYS:
                yield key, globs
