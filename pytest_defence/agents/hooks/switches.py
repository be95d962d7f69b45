"""Reads the settings that turn checks off from files that git does not show as changed."""

from __future__ import annotations

import json
from pathlib import Path

from pytest_defence.agents.hooks import AGENTS
from pytest_defence.system import git
from pytest_defence.text import decode, split_lines

_LOCAL_SETTINGS = ".claude/settings.local.json"


def switched_off(root: Path) -> list[str]:
    """Describe each private pattern that hides files from git, and each switch that stops hooks."""
    sentences = []
    if directory := git.common_directory(root):
        for pattern in ignore_patterns(_text(directory / "info" / "exclude")):
            sentences.append(f".git/info/exclude now leaves out {pattern}")
    for name in (AGENTS["claude"].settings, _LOCAL_SETTINGS):
        if _disables_hooks(_text(root / name)):
            sentences.append(f"{name} now has disableAllHooks")
    return sentences


def ignore_patterns(text: str) -> list[str]:
    """Return the lines of one of git's ignore files that leave something out."""
    return [line for line in split_lines(text) if line.strip() and line[0] not in "#!"]


def _disables_hooks(settings: str) -> bool:
    try:
        return json.loads(settings)["disableAllHooks"] is True
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), "replace") if path.is_file() else ""
    except OSError:
        return ""
