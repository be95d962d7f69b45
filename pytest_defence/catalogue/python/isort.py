"""Runs isort's recipe, and tracks the paths that make an import the project's own."""

from __future__ import annotations

import configparser
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path

import tomli

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import (
    by_config,
    config_in,
    first_config,
    option,
    option_values,
    upwards,
)
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Landmark
from pytest_defence.adapters.modules import ModuleSeeker
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue.python._imports import imported_by
from pytest_defence.system.paths import from_bytes, normpath, realpath
from pytest_defence.text import split_lines

_SECTIONS = {
    ".isort.cfg": r"^\[(?:settings|isort)\]",
    "pyproject.toml": r"^\[tool\.isort\]",
    "setup.cfg": r"^\[(?:tool:)?isort\]",
    "tox.ini": r"^\[(?:tool:)?isort\]",
}
_PROFILES = "black|django|pycharm|google|open_stack|plone|attrs|hug|wemake|appnexus"
_CONFIG_OPTIONS = ("--settings-path", "--settings-file", "--settings", "--sp")
# With these it asks git, loads a plugin, or searches other places. An option may be cut short.
_UNLISTED_ARGS = re.compile(
    rf"(?<!\S)--(?:sr|res|skip-gi|gi|ol|ma|formatt|sort-o|prof(?!ile[= ](?:{_PROFILES})(?!\S)))"
    r"|[/\\](?!\S)"
)
_UNLISTED_KEYS = ("skip_gitignore", "old_finders", "formatter", "directory", "namespace_packages")
_NAMESPACE = re.compile(rb"declare_namespace|extend_path")
_USUAL_VALUES = {"profile": _PROFILES, "sort_order": "natural|native"}

_Settings = list[tuple[str, list[str]]]


class Isort(Recipe, ModuleSeeker):
    name = "isort"
    minds_neighbours = True

    def also_checks(self, batch: Batch) -> list[str]:
        extensions = _extensions(batch)
        return [file for file in batch.files if file.endswith(extensions)]

    def reasons_to_skip(self, batch: Batch) -> Mapping[str, str]:
        reasons = {}
        if extensions := _extensions(batch):
            for file in batch.files:
                if not (file.endswith(extensions) or batch.tree.head(file, 2) == b"#!"):
                    reasons[file] = "isort's supported_extensions leaves it out"
        nested = _under_nested_configs(batch)
        if nested.files:
            flags = ("--settings-path=.", "--filter-files", "--show-files")
            done = batch.run(*super().arguments(batch), *flags, *nested.args, ok=(0,))
            missed = set(nested.files).difference(map(batch.find, split_lines(done.stdout)))
            reasons |= dict.fromkeys(missed, "isort's configuration skips it")
        return reasons

    def arguments(self, batch: Batch) -> list[str]:
        args = super().arguments(batch)
        return args if _under_nested_configs(batch).files else [*args, "--filter-files"]

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        settings = _settings(config) if config else None
        if not (_is_listable(settings) if config else _has_listable_args(batch)):
            yield UNKNOWN
        if config and settings:
            for base, name in _named_roots(batch, config, settings):
                if "*" in name:
                    yield Inventory.of_glob(base, f"{name.rstrip('/')}/")
            for name in _known_directories(settings):
                yield Inventory.of_glob(config.parent, f"{name}*/")

    def source_roots(self, batch: Batch, directory: str) -> list[str]:
        return batch.once(_roots, directory)

    def minds_edit(self, versions: Iterable[bytes]) -> bool:
        return any(map(_NAMESPACE.search, versions))

    def depends_on(self, batch: Batch, file: str) -> Iterator[Input]:
        """Yield the places in each source root where isort seeks the file's imports."""
        modules = sorted(imported_by(batch.read(file).replace(b"cimport", b"import")))
        for root in batch.once(_roots, batch.path(file).rpartition("/")[0]):
            yield Inventory(root, r"[^/]+\.(?:so|pyd)")
            for module in modules:
                yield from batch.once(_sought, f"{root}/{from_bytes(module)}")


def _extensions(batch: Batch) -> tuple[str, ...]:
    """Return the config's own list of the extensions that a walk takes, if it has one."""
    found = first_config(batch, _SECTIONS) if walks(batch) else None
    if not found or "supported_extensions" not in found[1]:
        return ()
    words = dict(_settings(found[0]) or ()).get("supported_extensions", ())
    return tuple(f".{word}" for word in words)


def _under_nested_configs(batch: Batch) -> Batch:
    """Return the files that have a nearer config than the one by which a walk chooses files."""
    is_named = option(batch.settings.args, *_CONFIG_OPTIONS)
    if is_named or not (walks(batch) and config_in(batch.cwd, _SECTIONS)):
        return batch.only(())
    parts = (part for part in by_config(batch, _SECTIONS) if part.cwd != batch.cwd)
    return batch.only(file for part in parts for file in part.files)


def _has_listable_args(batch: Batch) -> bool:
    args = batch.settings.args
    naming = [word for word in args if re.match(r"--set|--?sp\b", word)]
    named = option(args, *_CONFIG_OPTIONS)
    is_plain = not naming or (len(naming) == 1 and (batch.cwd / (named or "")).is_file())
    return is_plain and not _UNLISTED_ARGS.search(" ".join(args))


def _is_listable(settings: _Settings | None) -> bool:
    if settings is None or _known_directories(settings):
        return False
    return not any(
        (key in _UNLISTED_KEYS and word.lower() != "false")
        or (key in _USUAL_VALUES and not re.fullmatch(_USUAL_VALUES[key], word))
        for key, words in settings
        for word in words
    )


def _known_directories(settings: _Settings) -> list[str]:
    """Return the known names that stand for each package in a directory."""
    known = (words for key, words in settings if key.startswith(("known_", "extra_")))
    return [word for words in known for word in words if word.endswith(("/", "\\"))]


def _settings(config: Path) -> _Settings | None:
    """Return each key that may be isort's with its values, or ``None`` for a broken file."""
    try:
        text = config.read_text("utf-8")
        if config.suffix == ".toml":
            data = tomli.loads(text)
            tables = (data.get("isort"), data.get("tool:isort"), data.get("tool", {}).get("isort"))
            pairs = [pair for table in tables if table for pair in table.items()]
        else:
            ini = configparser.ConfigParser(strict=False)
            ini.read_string(f"[preamble]\n{text}")
            sections = filter(re.compile(r"isort|^settings$|^\*").search, ini.sections())
            pairs = [pair for section in sections for pair in ini.items(section)]
    except (OSError, ValueError, AttributeError, configparser.Error):
        return None
    return [(key, _words(value)) for key, value in pairs]


def _words(value: object) -> list[str]:
    items = value if isinstance(value, list) else re.split("[,\n]", str(value))
    words = (str(item).strip() for item in items)
    return [word for word in words if word]


def _roots(batch: Batch, directory: str) -> list[str]:
    """Return the source roots of the working directory, and of each config that may apply."""
    above = upwards(Path(directory))
    configs = [parent / name for parent in above for name in batch.adapter.config_files]
    configs.append(batch.cwd / (option(batch.settings.args, *_CONFIG_OPTIONS) or ""))
    named = option_values(batch.settings.args, "--src", "--src-path")
    places = {batch.cwd / name for name in (".", "src", *named)}
    for config in filter(os.path.isfile, configs):
        if settings := _settings(config):
            for base, name in _named_roots(batch, config, settings):
                places.update(base.glob(name) if "*" in name else [base / name])
    return sorted(set(map(normpath, places)))


def _named_roots(batch: Batch, config: Path, settings: _Settings) -> Iterable[tuple[Path, str]]:
    """Return each name or glob for a source root, with each directory that it may start from."""
    named = (word for key, words in settings if key == "src_paths" for word in words)
    return product(dict.fromkeys((config.parent, batch.cwd)), (".", "src", *named))


def _sought(batch: Batch, module: str) -> list[Input]:
    """Return the inputs that decide whether a root has a module, given ``ROOT/DOTTED.NAME``."""
    root, _, name = module.rpartition("/")
    top, *rest = name.split(".")
    found = list(_below(f"{root}/{top}", rest)) if top else []
    if top in (os.path.basename(root), os.path.basename(realpath(root))):
        found += [f"a root is named {top}", *_inside(root, rest)]
    return found


def _below(path: str, rest: list[str]) -> Iterator[Input]:
    yield Landmark(path, ("", "/", ".py"))
    if os.path.exists(path) or os.path.exists(f"{path}.py"):  # It minds case on every system.
        directory, name = os.path.split(path)
        yield Inventory(directory, rf"{re.escape(name)}(?:\.py|/)?")
    yield from _inside(path, rest)


def _inside(path: str, rest: list[str]) -> Iterator[Input]:
    """Follow isort into a namespace package, which it tells by ``__init__.py`` or its files."""
    if not (rest and os.path.isdir(path)):
        return
    start = Path(path, "__init__.py")
    yield start
    if not start.is_file() or _NAMESPACE.search(start.read_bytes()):
        yield Inventory(path, r"[^/]+\.[^/]+/?")
        yield from _below(f"{path}/{rest[0]}", rest[1:])
