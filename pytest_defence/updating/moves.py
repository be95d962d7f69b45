"""Choosing the version that each pin moves to."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from pytest_defence.adapters.environments import PackageSet
from pytest_defence.adapters.installing import with_uv
from pytest_defence.adapters.installing.job import Job
from pytest_defence.adapters.installing.releases import is_upgrade, ordered
from pytest_defence.adapters.installing.sync import INSTALLERS
from pytest_defence.updating.jobs import Use, ask_all
from pytest_defence.updating.pins import Pin
from pytest_defence.workspace import Workspace


def pins_of(wanted: PackageSet) -> list[Pin]:
    return [pin for pin in map(Pin.of, wanted.packages) if pin]


def find_targets(
    workspace: Workspace, uses: Sequence[Use], movable: Collection[Pin], cutoff: datetime | None
) -> dict[str, str]:
    """Return one version for each package: the newest that suits every place that pins it."""

    def newest(job: Job, pin: Pin) -> str:
        return INSTALLERS[pin.registry].newest(job, pin.name, pin.version, cutoff)

    pinned = [(use.wanted, pin) for use in uses for pin in pins_of(use.wanted) if pin in movable]
    oldest: dict[str, Pin] = {}
    for _, pin in sorted(pinned, key=lambda pair: ordered(pair[1].version)):
        oldest.setdefault(pin.package, pin)
    # Each project may have other indexes, and each validator another Python.
    questions = [(wanted._replace(lock=None), oldest[pin.package]) for wanted, pin in pinned]
    targets: dict[str, str] = {}
    for (_, pin), version in ask_all(workspace, newest, questions).items():
        targets[pin.package] = min(version, targets.get(pin.package, version), key=ordered)
    while lowered := _held_back(workspace, uses, moves_to(targets, movable)):
        targets |= lowered
    return targets


def moves_to(targets: Mapping[str, str], pins: Collection[Pin]) -> dict[Pin, str]:
    """Return the new version of each pin that is behind its package's target."""
    return {
        pin: targets[pin.package]
        for pin in sorted(pins)
        if is_upgrade(targets.get(pin.package, pin.version), pin.version)
    }


def _held_back(
    workspace: Workspace, uses: Sequence[Use], moves: Mapping[Pin, str]
) -> dict[str, str]:
    """Return the PyPI packages that another in the same list keeps below their new versions.

    A plugin often needs time to accept its tool's next major release.
    """
    questions = []
    for use in uses:
        entries = use.wanted.on("pypi")
        moving = tuple(pin for pin in map(Pin.of, entries) if pin and pin in moves)
        if moving and len(entries) > 1:
            ranges = tuple(_as_range(entry, moves) for entry in entries)
            questions.append((use.wanted._replace(packages=ranges, lock=None), moving))
    lowered: dict[str, str] = {}
    resolutions = ask_all(workspace, lambda job, _: with_uv.resolve(job), questions)
    for (_, moving), versions in resolutions.items():
        for pin in moving:
            if ordered(versions[pin.name]) < ordered(lowered.get(pin.package, moves[pin])):
                lowered[pin.package] = versions[pin.name]
    return lowered


def _as_range(entry: str, moves: Mapping[Pin, str]) -> str:
    pin = Pin.of(entry)
    if not pin or pin not in moves:
        return entry
    # A range cannot name a local version, such as 1.0+cpu.
    lowest, highest = (version.partition("+")[0] for version in (pin.version, moves[pin]))
    return f"{entry.partition('==')[0]}>={lowest},<={highest}"
