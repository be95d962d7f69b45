"""Finds the files that ruff takes when it walks a project, beyond Python files and notebooks.

A run is planned without starting ruff, so this reads its configs and its package's metadata.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch, parse_version
from pytest_defence.adapters.configs import text_in_tree
from pytest_defence.catalogue.python._ruff_inputs import CONFIGS
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.errors import NotInstalled
from pytest_defence.system.paths import joinpath, normpath, slashed
from pytest_defence.tree.globs import Globs, literal

Release = tuple[int, ...]
USUAL = (".py", ".pyi", ".ipynb")
NEWEST: Release = (999,)
_DEFAULT_EXCLUDE = """
    .bzr .direnv .eggs .git .git-rewrite .hg .ipynb_checkpoints .mypy_cache .nox .pants.d .pyenv
    .pytest_cache .pytype .ruff_cache .svn .tox .venv .vscode __pypackages__ _build buck-out dist
    node_modules site-packages venv
"""
_PATH_KEYS = ("include", "extend-include", "exclude", "extend-exclude")
_LIST_OPTIONS = ("--select", "--extend-select", "--exclude", "--extend-exclude")
_MAY_CHECK_TOML = re.compile(r"ALL|RUF(?:2\d*)?|[a-z-]+")
_BROKEN = (ValueError, LookupError, TypeError, AttributeError, re.error)


def installed_release(batch: Batch) -> Release | None:
    """Return ruff's version, if its pin or what is installed beside it tells that."""
    for package in batch.settings.packages:
        if pin := re.fullmatch(r"ruff\s*==\s*([\d.]+)", package):
            return parse_version(pin[1])
    with contextlib.suppress(NotInstalled, OSError):
        prefix = Path(batch.which()).resolve().parent.parent
        for place in ("lib/python*/site-packages/", "Lib/site-packages/", ""):
            for metadata in prefix.glob(f"{place}ruff-*.dist-info"):
                return parse_version(metadata.name)
    return None


class Walk:
    """One subcommand's walk. ``section`` is its table in the config: ``lint`` or ``format``."""

    def __init__(self, batch: Batch, section: str, release: Release | None = None) -> None:
        self._batch, self._section, self._given_release = batch, section, release
        self._root = slashed(batch.root).rstrip("/")
        self._start = slashed(batch.cwd).rstrip("/")
        self._choices: dict[str, _Choice] = {}
        self._arguments, self._named = _from_arguments(batch)

    @cached_property
    def release(self) -> Release:
        return self._given_release or installed_release(self._batch) or NEWEST

    def others(self) -> Iterator[str]:
        """Yield the batch's files that ruff takes although their extension is not a usual one."""
        for file in self._batch.files:
            if not file.endswith(USUAL):
                path = f"{self._root}/{file}"
                if self._choice(path.rpartition("/")[0]).takes(path) and self._is_reached(path):
                    yield file

    def has_include(self, file: str) -> bool:
        """Tell whether a file's config replaces ruff's default choice of files."""
        return self._choice(f"{self._root}/{file}".rpartition("/")[0]).has_include

    def is_cut_off(self, file: str) -> bool:
        """Tell whether a file's config is in a directory that a config above it excludes.

        For a file that it is handed, ruff reads the nearest config alone.
        """
        choice = self._choice(f"{self._root}/{file}".rpartition("/")[0])
        return not self._is_reached(choice.directory)

    @property
    def obeys_ignore_files(self) -> bool:
        is_turned_off = "--no-respect-gitignore" in self._batch.settings.args
        return self._choice(self._start).obeys_ignore_files and not is_turned_off

    def _is_reached(self, path: str) -> bool:
        """Tell whether no exclude stops the walk on its way to a path."""
        while len(path) > len(self._start):
            directory = path.rpartition("/")[0]
            if self._choice(directory).excludes(path):
                return False
            path = directory
        return True

    def _choice(self, directory: str) -> _Choice:
        if directory not in self._choices:
            layers = self._layers_in(directory) if directory else self._named or []
            if layers is None:
                choice = self._choice(directory.rpartition("/")[0])
            else:
                choice = _Choice(self, self._section, directory, [*layers, *self._arguments])
            self._choices[directory] = choice
        return self._choices[directory]

    def _layers_in(self, directory: str) -> list[_Layer] | None:
        if self._named is None:
            for name in CONFIGS:
                if layers := _layers(self._batch, f"{directory}/{name}"):
                    return layers
        return None


_Layer = tuple[str, dict[str, Any]]
"""Settings, and the directory that their globs start from. A later layer overrides an earlier."""


class _Choice:
    """The files that one config includes and excludes."""

    def __init__(self, walk: Walk, section: str, directory: str, layers: Sequence[_Layer]) -> None:
        self.directory = directory
        self.obeys_ignore_files = True
        self._walk, self._is_lint = walk, section == "lint"
        self._globs: dict[str, list[str]] = {}
        self._selectors: list[str] | None = None
        self._extensions: dict[str, str] = {}
        self._is_preview = False
        with contextlib.suppress(*_BROKEN):  # ruff will say what is wrong.
            for base, settings in layers:
                self._apply(base, settings, settings.get(section, {}))
        self.has_include = "include" in self._globs
        self._matches_exclude = _matcher(self._joined("exclude", "extend-exclude", "section"))
        included = self._joined("include", "extend-include")  # No base name counts for these.
        self._matches_include = _matcher([glob for glob in included if "/" in glob])

    def _joined(self, *keys: str) -> list[str]:
        return [glob for key in keys for glob in self._globs.get(key, ())]

    def excludes(self, path: str) -> bool:
        if "exclude" not in self._globs and path.rpartition("/")[2] in _DEFAULT_EXCLUDE.split():
            return True
        return self._matches_exclude(path)

    def _apply(self, base: str, settings: dict[str, Any], section: dict[str, Any]) -> None:
        for key in filter(settings.__contains__, _PATH_KEYS):
            inherited = self._globs.get(key, []) if key.startswith("extend-") else []
            self._globs[key] = [*inherited, *_anchored(base, settings[key])]
        if "exclude" in section:
            self._globs["section"] = list(_anchored(base, section["exclude"]))
        self._extensions |= settings.get("extension", {})
        self._is_preview = settings.get("preview", self._is_preview)
        self.obeys_ignore_files = settings.get("respect-gitignore", self.obeys_ignore_files)
        rules = settings | section
        if "select" in rules:
            self._selectors = list(rules["select"])
        if self._selectors is not None:
            self._selectors += rules.get("extend-select", ())

    def takes(self, path: str) -> bool:
        extension = path.rpartition(".")[2]
        if not (self._matches_include(path) or self._is_default(path, extension)):
            return False
        if extension == "toml":
            selectors = ["ALL"] if self._selectors is None else map(str, self._selectors)
            is_read = path.endswith(("/pyproject.toml", "/ruff.toml", "/.ruff.toml"))
            return self._is_lint and is_read and any(map(_MAY_CHECK_TOML.fullmatch, selectors))
        is_markdown = extension == "md" or self._extensions.get(extension) == "markdown"
        return not (is_markdown and self._is_lint)

    def _is_default(self, path: str, extension: str) -> bool:
        """Tell whether ruff includes a file when the config has no ``include``."""
        if self.has_include:
            return False
        if extension == "toml":  # The rules for ruff's own configs are in preview.
            is_own = self._is_preview and path.endswith(("/ruff.toml", "/.ruff.toml"))
            return path.endswith("/pyproject.toml") or (is_own and self._walk.release >= (0, 16))
        if extension == "pyw":
            return self._is_preview and self._walk.release >= (0, 13, 2)
        if extension == "md" and not self._is_lint:
            return self._walk.release >= ((0, 15, 5) if self._is_preview else (0, 16))
        return extension in self._extensions


def _anchored(base: str, globs: Sequence[str]) -> Iterator[str]:
    """Rewrite ruff's globs for absolute paths. One with no slash also matches a base name."""
    for glob in globs:
        yield normpath(joinpath(literal(base), glob)).replace("**/", "{,*/}")
        if "/" not in glob:
            yield glob


def _matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of an absolute path against what ``_anchored`` yields."""
    if not globs:
        return lambda path: False
    paths = Globs([glob for glob in globs if "/" in glob], "fnmatch")
    names = Globs([glob for glob in globs if "/" not in glob], "fnmatch")
    return lambda path: paths.matches(path) or names.matches(path.rpartition("/")[2])


def _layers(batch: Batch, config: str, depth: int = 0) -> list[_Layer]:
    """Return a config's settings after those that it extends, or none if it is not ruff's."""
    if not batch.tree.exists(config):
        return []
    text, base = text_in_tree(batch, config), config.rpartition("/")[0]
    with contextlib.suppress(*_BROKEN):
        if not config.endswith("/pyproject.toml"):
            settings = parse_toml_cached(text)
        else:
            settings = dict(parse_toml_cached(text if "ruff" in text else "")["tool"]["ruff"])
        if "extend" not in settings or depth > 20:
            return [(base, settings)]
        parent = Path(base, os.path.expandvars(os.path.expanduser(settings["extend"])))
        return [*_layers(batch, normpath(parent), depth + 1), (base, settings)]
    return []


def _from_arguments(batch: Batch) -> tuple[list[_Layer], list[_Layer] | None]:
    """Return the settings in ``args``, and those that replace the project's configs, if any."""
    args, cwd = batch.settings.args, slashed(batch.cwd)
    layers: list[_Layer] = []
    named: list[_Layer] | None = [] if "--isolated" in args else None
    for word, following in zip(args, (*args[1:], ""), strict=False):
        name, equals, attached = word.partition("=")
        value = attached if equals else following
        if name in ("--preview", "--no-preview"):
            layers.append((cwd, {"preview": name == "--preview"}))
        elif name in _LIST_OPTIONS:
            layers.append((cwd, {name.removeprefix("--"): value.split(",")}))
        elif name == "--config" and "=" in value:
            with contextlib.suppress(ValueError):
                layers.append((cwd, parse_toml_cached(value)))
        elif name == "--config":
            named = [(cwd, settings) for _, settings in _layers(batch, normpath(batch.cwd / value))]
    return layers, named
