"""What one hook leaves in the cache directory for a later one, which is another process."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_defence.system.directories import cache_directory, make_private
from pytest_defence.system.files import Version

_KEPT_SECONDS = 2 * 24 * 3600


def leave(key: str, note: Mapping[str, Any]) -> bool:
    """Returns whether it could. One in sixteen also clears those that are old."""
    path = _path(key)
    try:
        make_private(path.parent)
        path.write_text(json.dumps(note), "utf-8")
    except OSError:
        return False
    with contextlib.suppress(OSError):
        for each in path.parent.iterdir() if path.name.startswith("0") else ():
            if each.stat().st_mtime < time.time() - _KEPT_SECONDS:
                each.unlink()
    return True


def read(key: str) -> dict[str, Any]:
    try:
        return dict(json.loads(_path(key).read_text("utf-8")))
    except (OSError, ValueError):
        return {}


def packed(versions: Mapping[str, Version]) -> dict[str, Any]:
    return {name: [v.kind, v.data.decode("latin-1"), v.mode] for name, v in versions.items()}


def unpacked(note: Mapping[str, Any]) -> dict[str, Version]:
    return {name: Version(v[0], v[1].encode("latin-1"), v[2]) for name, v in note.items()}


def _path(key: str) -> Path:
    return cache_directory() / "hook" / f"{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}.json"
