"""Lists what ruff reads besides a file: its configs, and whether each import's path exists.

It takes an import for the project's own if that path is below one of the ``src`` roots.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input, Inventory, Landmark, is_glob
from pytest_defence.catalogue.python._imports import imported_by
from pytest_defence.config.table import parse_toml_cached
from pytest_defence.system.paths import from_bytes, normpath, slashed

CONFIGS = (".ruff.toml", "ruff.toml", "pyproject.toml")
_ENDINGS = ("", ".py", ".pyi")
# The rules that ask whose an import is are isort's and flake8-type-checking's.
_INDIFFERENT = re.compile(r"(?!(?:ALL|I|TCH?|TYP)\d*$)[A-Z]+\d*")


def sought(batch: Batch, file: str) -> Iterator[Landmark]:
    """Yield the paths whose presence decides where a file's imports belong, and a few more."""
    if places := roots_for(batch, batch.path(file).rpartition("/")[0]):
        for module in sorted(imported_by(batch.read(file))):
            yield from _landmarks(places, module)


def roots_for(batch: Batch, directory: str) -> tuple[str, ...]:
    """Return the source roots for the files in a directory."""
    return batch.once(_roots, batch.once(_nearest, directory))


def settings_in(config: Path) -> dict[str, Any] | None:
    """Read ruff's settings, or return ``None`` if the file is absent, broken or not ruff's."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        text = config.read_text("utf-8-sig")
        if config.name != "pyproject.toml":
            return parse_toml_cached(text)
        return dict(parse_toml_cached(text)["tool"]["ruff"]) if "ruff" in text else None
    return None


def may_be_idle(batch: Batch, files: Iterable[str]) -> Iterator[list[str]]:
    """Group files by config, and yield the groups whose config may leave no rule on."""
    groups: dict[str, list[str]] = {}
    for file in files:
        config = batch.once(_nearest, batch.path(file).rpartition("/")[0])
        groups.setdefault(config, []).append(file)
    in_args = re.search("select|ignore|config", " ".join(batch.settings.args))
    for config, members in groups.items():
        paths = [Path(config)] if config else user_configs(batch)
        if in_args or not all(_keeps_a_rule(settings_in(path) or {}) for path in paths):
            yield members


def _keeps_a_rule(settings: dict[str, Any]) -> bool:
    """Tell whether settings that ruff has accepted select a rule that no ignore overlaps."""
    lint = settings | settings.get("lint", {})
    tables = (lint.get(f"{prefix}per-file-ignores", {}) for prefix in ("", "extend-"))
    ignored = [*lint.get("ignore", ()), *lint.get("extend-ignore", ())]
    ignored += (code for table in tables for codes in table.values() for code in codes)
    if "extend" in settings or "ALL" in ignored:
        return False
    return any(
        not any(chosen.startswith(code) or code.startswith(chosen) for code in ignored)
        for chosen in lint.get("select", ["F"])
    )


def extended(config: Path) -> list[Path]:
    base = (settings_in(config) or {}).get("extend")
    return [_place(config.parent, base)] if isinstance(base, str) else []


def user_configs(batch: Batch) -> list[Path]:
    home = Path(batch.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    return [home / "ruff" / name for name in CONFIGS]


def _nearest(batch: Batch, directory: str) -> str:
    """Return the config that governs a directory, or "" if there is none."""
    for path in (f"{directory}/{name}" for name in CONFIGS):
        if os.access(path, os.F_OK) and settings_in(Path(path)) is not None:
            return path
    return batch.once(_nearest, directory.rpartition("/")[0]) if directory else ""


def deciding_roots(batch: Batch, nearest: str) -> Iterator[Input]:
    """Yield the source roots under a config, and the names among which its globs choose."""
    yield from batch.once(_roots, nearest)
    for base, name in batch.once(_named_roots, nearest):
        if is_glob(name):
            yield Inventory.of_glob(base, f"{name}/")


def _roots(batch: Batch, nearest: str) -> tuple[str, ...]:
    found: set[Path] = set()
    for base, name in batch.once(_named_roots, nearest):
        found.update(_matching(base, Path(name)) if is_glob(name) else [base / name])
    return tuple(sorted(set(map(normpath, found))))


def _named_roots(batch: Batch, nearest: str) -> list[tuple[Path, str]]:
    """Return each ``src`` with where it starts from, or none if no rule depends on them."""
    args = batch.settings.args
    configs = [Path(nearest)] if nearest else user_configs(batch)
    configs += (batch.cwd / word.removeprefix("--config=") for word in args)
    for config in configs:
        bases = (*extended(config), *extended(config.resolve()))
        configs += {Path(normpath(path)) for path in bases}.difference(configs)
    tables = list(filter(None, map(settings_in, configs)))
    if nearest and not args and _selects_only_indifferent(tables):
        return []
    inline = re.findall(r"""["']([^"']+)["']""", " ".join(word for word in args if "src" in word))
    names = {".", "src", *inline, *(name for table in tables for name in table.get("src", ()))}
    # A config that is named, or the user's own, is read as if it stood where ruff runs.
    bases = (batch.cwd, *(path.parent for path in configs if path.is_file()))
    return sorted({(base, slashed(_place(Path(), name))) for base in bases for name in names})


def _selects_only_indifferent(tables: Iterable[dict[str, Any]]) -> bool:
    """Tell whether ``select`` replaces the defaults with rules that ignore source roots."""
    sections = [section for table in tables for section in (table, table.get("lint", {}))]
    keys = ("select", "extend-select")
    selectors = (name for table in sections for key in keys for name in table.get(key, ()))
    return any("select" in table for table in sections) and all(
        map(_INDIFFERENT.fullmatch, selectors)
    )


def _place(base: Path, name: str) -> Path:
    return base / os.path.expandvars(os.path.expanduser(name))


def _matching(base: Path, pattern: Path) -> Iterator[Path]:
    return (base / pattern.anchor).glob(slashed(pattern.relative_to(pattern.anchor)))


@lru_cache(maxsize=2**14)
def _landmarks(roots: tuple[str, ...], module: bytes) -> list[Landmark]:
    """Return the paths where ruff seeks a module. Older releases seek only its first component."""
    names = dict.fromkeys((module.replace(b".", b"/"), module.partition(b".")[0]))
    return [
        Landmark(f"{root}/{from_bytes(name)}", _ENDINGS) for root in roots for name in names if name
    ]
