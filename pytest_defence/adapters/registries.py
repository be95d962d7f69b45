"""Where a tool's ``packages`` are published, and how a user installs them."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

INSTALLERS = {
    "pypi": "pip install",
    "npm": "npm install --save-dev",
    "conda": "conda install -c conda-forge",
    "apt": "apt install",
}


def registry_of(packages: Sequence[str]) -> str:
    """Return the prefix of the first package, such as ``npm``. One without is on PyPI."""
    prefix, colon, _ = next(iter(packages), "").partition(":")
    return prefix if colon else "pypi"


def split_entry(entry: str) -> tuple[str, str]:
    """Split an entry of a validator's ``packages`` into its registry and what is asked of that."""
    prefix, colon, requirement = entry.strip().partition(":")
    if colon and prefix in ("npm", "conda"):
        return prefix, requirement.strip()
    return "pypi", entry.strip()


def entries_on(registry: str, entries: Sequence[str]) -> list[str]:
    """Return the entries for one registry, without its prefix."""
    return [requirement for home, requirement in map(split_entry, entries) if home == registry]


def install_command(packages: Sequence[str]) -> str | None:
    if not packages:
        return None
    registry = registry_of(packages)
    names = [package.removeprefix(f"{registry}:") for package in packages]
    return f"{INSTALLERS[registry]} {shlex.join(names)}"
