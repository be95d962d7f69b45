"""Comparing versions, and choosing the release that a pin should move to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import datetime

from packaging.version import InvalidVersion, Version

from pytest_defence.errors import ToolFault


def ordered(version: str) -> Version:
    """Make any registry's version comparable. One with an unknown suffix is a prerelease."""
    try:
        # To npm, 1.0.0-1 is a prerelease. To Python, it would come after 1.0.0.
        return Version(re.sub(r"(?<=\d)-(?=\d)", ".dev", version))
    except InvalidVersion:
        numbers = re.match(r"\d+(?:\.\d+)*", version)
        return Version(f"{numbers[0] if numbers else 0}.dev0")


def is_upgrade(version: str, current: str) -> bool:
    return not ordered(version).is_prerelease and ordered(version) > ordered(current)


def upgrades(
    name: str, current: str, dates: Mapping[str, datetime | None], cutoff: datetime | None
) -> Iterator[str]:
    """Yield the final releases after ``current`` that came out by the cutoff, newest first."""
    for version in sorted(dates, key=ordered, reverse=True):
        if not is_upgrade(version, current):
            continue
        date = dates[version]
        if cutoff is None or (date and date <= cutoff):
            yield version
        elif date is None:
            raise undated(name, version)


def undated(name: str, version: str) -> ToolFault:
    return ToolFault(
        f"the index does not say how old {name} {version} is. To take it anyway: --cooldown 0"
    )
