"""Finding the config file, and with it the project root."""

from __future__ import annotations

import os
import re
from pathlib import Path

from pytest_defence.config.settings import Config, read_config
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.errors import UsageError

_OUR_TABLE = re.compile(rb"(?m)^\W*tool\s*\.\W*defence\b")
_MENTION = re.compile("defen[cs]e")
_MISSPELLINGS = ("defense", "pytest-defence", "pytest_defence", "pytest-defense")
_TELLING_KEYS = {"validators", "require", "suppressions"}  # Another tool may own such a name.


def load_config(start: Path) -> Config:
    """The first config found walking up from ``start``, or the defaults."""
    for directory in (start, *start.parents):
        if config := _config_in(directory):
            return config
    return Config(repository_root(start))


def repository_root(start: Path) -> Path:
    """The top of the git repository around ``start``, or ``start`` itself outside one."""
    above = (start, *start.parents)
    return next((each for each in above if os.path.exists(each / ".git")), start)


def _config_in(directory: Path) -> Config | None:
    own = directory / "defence.toml"
    if os.path.isfile(own):
        return read_config(parse_toml(own, read_text(own)))
    if table := _pyproject_table(directory / "pyproject.toml"):
        return read_config(table)
    if os.path.isfile(directory / ".supertool.json"):
        from pytest_defence.config.supertool import read_supertool

        return read_supertool(directory / ".supertool.json")
    return None


def _pyproject_table(path: Path) -> Table | None:
    """A broken ``pyproject.toml`` is our error only if it configures us. Else it is a finding."""
    if not os.path.isfile(path):
        return None
    try:
        text = read_text(path)
        tool = parse_toml(path, text).table("tool") if _MENTION.search(text) else None
    except UsageError:
        if not os.access(path, os.R_OK) or _OUR_TABLE.search(path.read_bytes()):
            raise
        return None
    if tool is None:
        return None
    for name in _MISSPELLINGS:
        if isinstance(table := tool.data.get(name), dict) and table.keys() & _TELLING_KEYS:
            tool.fail(name, "unknown table. Did you mean [tool.defence]?")
    return tool.table("defence") if "defence" in tool.data else None
