"""Runs isort's recipe, and tracks the paths that make an import the project's own."""

from __future__ import annotations

import configparser
import os
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import tomli

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, upwards
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Landmark
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue.python._imports import imported_by
from pytest_defence.system.paths import normpath, realpath

_PROFILES = "black|django|pycharm|google|open_stack|plone|attrs|hug|wemake|appnexus"
_CONFIG_OPTIONS = ("--settings-path", "--settings-file", "--settings", "--sp")
# With these it asks git, loads a plugin, or searches other places. An option may be cut short.
_UNLISTED_ARGS = re.compile(
    rf"(?<!\S)--(?:sr|res|skip-gi|gi|ol|ma|formatt|sort-o|prof(?!ile[= ](?:{_PROFILES})(?!\S)))"
    r"|[/\\](?!\S)"
)
_UNLISTED_KEYS = ("skip_gitignore", "old_finders", "formatter", "directory", "namespace_packages")
_USUAL_VALUES = {"profile": _PROFILES, "sort_order": "natural|native"}


class Isort(Recipe):
    name = "isort"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        yield from super().inputs(batch, config)
        if not (_is_listable(_settings(config)) if config else _has_listable_args(batch)):
            yield UNKNOWN

    def depends_on(self, batch: Batch, file: str) -> Iterator[Input]:
        """Yield the places in each source root where isort seeks the file's imports."""
        modules = sorted(imported_by(batch.read(file).replace(b"cimport", b"import")))
        for root in batch.once(_roots, batch.path(file).rpartition("/")[0]):
            yield Inventory(root, r"[^/]+\.(?:so|pyd)")
            for module in modules:
                yield from batch.once(_sought, f"{root}/{os.fsdecode(module)}")


def _has_listable_args(batch: Batch) -> bool:
    args = batch.settings.args
    naming = [word for word in args if re.match(r"--set|--?sp\b", word)]
    named = option(args, *_CONFIG_OPTIONS)
    is_plain = not naming or (len(naming) == 1 and (batch.cwd / (named or "")).is_file())
    return is_plain and not _UNLISTED_ARGS.search(" ".join(args))


def _is_listable(settings: list[tuple[str, list[str]]] | None) -> bool:
    return settings is not None and not any(
        (key in _UNLISTED_KEYS and word.lower() != "false")
        or (key in _USUAL_VALUES and not re.fullmatch(_USUAL_VALUES[key], word))
        # Such a name stands for each package in that directory.
        or (key.startswith(("known_", "extra_")) and word.endswith(("/", "\\")))
        for key, words in settings
        for word in words
    )


def _settings(config: Path) -> list[tuple[str, list[str]]] | None:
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
    places = {batch.cwd, batch.cwd / "src"}
    for config in filter(os.path.isfile, configs):
        if settings := _settings(config):
            named = (word for key, words in settings if key == "src_paths" for word in words)
            for base, name in product({config.parent, batch.cwd}, (".", "src", *named)):
                places.update(base.glob(name) if "*" in name else [base / name])
    return sorted(set(map(normpath, places)))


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
    if not start.is_file() or re.search(rb"declare_namespace|extend_path", start.read_bytes()):
        yield Inventory(path, r"[^/]+\.[^/]+/?")
        yield from _below(f"{path}/{rest[0]}", rest[1:])
