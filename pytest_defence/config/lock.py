"""Reading and writing ``defence.lock``, which has an entry for each list of ``packages``.

An entry has a section for each registry. Only that registry's installer knows what it holds.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.config.settings import LOCK_FILE, Config, LockEntry
from pytest_defence.config.table import read_text
from pytest_defence.errors import UsageError
from pytest_defence.tree import Tree

Key = tuple[str, ...]
Sections = Mapping[str, Any]

_VERSION = 1


def key_of(packages: Iterable[str]) -> Key:
    """Return what the lock calls a list of packages. A digest stands for each address in it."""

    def hidden(address: re.Match[str]) -> str:
        without_user = re.sub(r"://[^/]*@", "://", address[0])
        return f"<{_digest(without_user)[:12]}>"

    return tuple(sorted({re.sub(r"[\w+]+://\S+", hidden, entry.strip()) for entry in packages}))


def read_lock(path: Path, tree: Tree) -> dict[Key, Sections]:
    """Return a lock's entries. Raises ``UsageError`` if it is damaged."""
    text = read_text(path, tree)
    try:
        document = json.loads(text)
        if document["version"] != _VERSION:
            raise UsageError(f"{path} was written by a later pytest-defence. Upgrade this one")
        entries: dict[Key, Sections] = {}
        for entry in document["environments"]:
            key = key_of(entry.pop("packages"))
            entries[key] = {registry: {**section} for registry, section in entry.items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UsageError(
            f"{path} is damaged. Restore it, or delete it and run: defence sync --lock"
        ) from None
    return entries


def lock_text(entries: Mapping[Key, Sections]) -> str:
    environments = [{"packages": key, **entries[key]} for key in sorted(entries)]
    return json.dumps({"version": _VERSION, "environments": environments}, indent=2) + "\n"


def with_lock(config: Config, tree: Tree) -> Config:
    """Give each validator that has packages its entry of the project's lock.

    A problem is kept in the entry and not raised, so that the commands that mend it can load.
    """
    path = config.root / LOCK_FILE
    try:
        entries, damage = read_lock(path, tree), ""
    except UsageError as error:
        entries, damage = {}, str(error)
    validators = []
    for settings in config.validators:
        key = key_of(settings.packages)
        if key and key in entries:
            digest = _digest(json.dumps(entries[key], sort_keys=True))
            settings = settings._replace(lock=LockEntry(digest, entries[key]))
        elif key:
            problem = damage or (
                f"{path} no longer fits the config: it lacks {', '.join(key)}, "
                f"for {settings.name}. Run: defence sync --lock"
            )
            settings = settings._replace(lock=LockEntry("unusable", {}, problem))
        validators.append(settings)
    return config._replace(validators=tuple(validators))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
