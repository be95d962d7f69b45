"""Stores notes in the cache directory, from one hook for a later one in another process."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.system.directories import cache_directory, make_private
from pytest_defence.system.files import Version

_KEPT_SECONDS = 2 * 24 * 3600


def leave(key: str, note: Mapping[str, Any]) -> bool:
    """Store a note, and return whether that worked."""
    path = _path(key)
    try:
        make_private(path.parent)
        path.write_text(json.dumps(note), "utf-8")
    except OSError:
        return False
    if path.name.startswith("0"):  # One note in sixteen also clears the expired ones.
        with contextlib.suppress(OSError):
            for other in path.parent.iterdir():
                if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    other.unlink()
    return True


def read(key: str) -> dict[str, Any]:
    try:
        return dict(json.loads(_path(key).read_text("utf-8")))
    except (OSError, ValueError):
        return {}


def are_news(key: str, names: Iterable[str]) -> bool:
    """Add names to a note, and return whether it lacked any of them."""
    note = read(key)
    unknown = {name: True for name in names if name not in note}
    if unknown:
        leave(key, note | unknown)
    return bool(unknown)


def packed(versions: Mapping[str, Version]) -> dict[str, Any]:
    return {
        name: [kind, data.decode("latin-1"), mode] for name, (kind, data, mode) in versions.items()
    }


def unpacked(note: Mapping[str, Any]) -> dict[str, Version]:
    return {
        name: Version(kind, text.encode("latin-1"), mode)
        for name, (kind, text, mode) in note.items()
    }


def _path(key: str) -> Path:
    return cache_directory() / "hook" / f"{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}.json"
