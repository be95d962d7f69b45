"""Answers a plain ``defence check`` as it was last answered, if nothing that it saw has changed.

A sweep whose tools' verdicts are all cached is a function of its observation: the paths that it
looked at, what git told it, and its environment. To compare those takes none of the engine.
"""

from __future__ import annotations

import hashlib
import json
import marshal
import os
import stat
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

from pytest_defence.errors import ToolFault
from pytest_defence.system import git, observing
from pytest_defence.system.files import HAS_CHANGE_TIME, TICK_NS, is_fine
from pytest_defence.system.owners import credentials
from pytest_defence.system.store import Namespace, Store

IS_POSSIBLE = HAS_CHANGE_TIME and sys.version_info >= (3, 11)
"""Before 3.11, pathlib keeps its own references to the functions that an observation wraps."""

_Stamp = tuple[int, int, int, int]
"""A path's place in its list, and its device, inode and change time."""

_SWEEPS = Namespace(b"the last sweep")
_WORTHWHILE_NS = 15_000
"""An edit is often followed by another. A sweep after one is kept only if it took this long for
each look at a file, since then to keep it adds little."""
_SHELL_VARIABLES = ("_", "OLDPWD", "SHLVL")


def repeat(paths: Sequence[str]) -> int | None:
    """Print the last sweep's report and return its status, if that sweep still holds."""
    store, name = Store(), _name(paths)
    entry = store.get(_SWEEPS, [name]).get(name)
    sweep = json.loads(entry) if entry else None
    if sweep and _still_holds(sweep):
        store.save({})
        sys.stdout.write(sweep["report"])
        return int(sweep["status"])
    store.save({_SWEEPS: {name: ""}} if sweep else {})  # The next run need not compare it again.
    return None


def remember(paths: Sequence[str], report: str, status: int, *, is_after_edit: bool) -> None:
    """Keep the outcome of the observed sweep, unless something changed while it ran."""
    seen = observing.current()
    if seen is None:
        return
    observing.spoil()
    looks = len(seen.paths) + sum(map(len, seen.names.values()))
    if is_after_edit and time.time_ns() - seen.started_ns < looks * _WORTHWHILE_NS:
        return
    # Python loads its first modules before any observation, and looks at sources unobserved.
    code = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
    named = {*seen.listed, *filter(None, [*sys.path, *code]), *_with_directories(seen.names)}
    # The stamp of a named directory shows whether a file has come into it.
    probed = {
        path: existed
        for path, existed in seen.paths.items()
        if existed or path.rpartition("/")[0] not in named
    }
    # A directory such as /tmp is never still, so one that was only passed through is not dated.
    passed = sorted(filter(os.path.isdir, probed.keys() - named))
    dated = sorted(named.union(probed).difference(passed))
    stamps, identities = _stamps(dated, seen.started_ns), _identities(passed)
    if not (stamps and _are_fine(stamps)) or len(identities) < len(passed):
        return
    present = {dated[number] for number, _, _, _ in stamps}.union(passed)
    if any((path in present) != existed for path, existed in probed.items()):
        return
    sweep = {
        "circumstances": _circumstances(),
        "expiry": seen.expiry,
        "dated": dated,
        "passed": passed,
        "started_ns": seen.started_ns,
        "files": _digest(stamps, identities),
        "git": [[question, _digest(answer)] for question, answer in seen.answers.items()],
        "report": report,
        "status": status,
    }
    Store().save({_SWEEPS: {_name(paths): json.dumps(sweep)}})


def _still_holds(sweep: dict[str, Any]) -> bool:
    if sweep["circumstances"] != _circumstances() or sweep["expiry"] <= time.time():
        return False
    stamps = _stamps(sweep["dated"], sweep["started_ns"])
    if sweep["files"] != _digest(stamps, _identities(sweep["passed"])):
        return False
    try:
        return all(_digest(git.ask_again(*question)) == answer for question, answer in sweep["git"])
    except ToolFault:
        return False


def _name(paths: Sequence[str]) -> str:
    return ascii([sys.executable, os.getcwd(), *paths])


def _circumstances() -> str:
    """Hash all that a sweep may depend on besides files. The date ends a record's exceptions."""
    variables = sorted(item for item in os.environ.items() if item[0] not in _SHELL_VARIABLES)
    python = sys.version, sys.flags, sys.path, sys.warnoptions
    output = sys.stdout.isatty(), sys.stdout.encoding
    return _digest(ascii([variables, python, output, time.localtime()[:3], credentials()]))


def _with_directories(names: dict[str, list[str]]) -> set[str]:
    """Return these paths, and the directories whose stamps would show that one came or went."""
    from pytest_defence.tree.names import directories_of

    paths: set[str] = set()
    for top, files in names.items():
        distinct = set(files)
        paths.add(top)
        paths.update(f"{top}/{name}" for name in (*distinct, *directories_of(distinct)))
    return paths


def _stamps(paths: Sequence[str], moment_ns: int) -> list[_Stamp] | None:
    """Stamp the paths that exist, and links' targets. Stop at one that changed after a moment."""
    stamps, latest_ns, lstat = [], moment_ns - TICK_NS, observing.bare_lstat
    for number, path in enumerate(paths):
        try:
            seen = lstat(path)
            if stat.S_ISLNK(seen.st_mode):
                stamps.append((number, seen.st_dev, seen.st_ino, seen.st_ctime_ns))
                seen = os.stat(path)
        except OSError:
            continue
        if seen.st_ctime_ns > latest_ns:
            return None
        stamps.append((number, seen.st_dev, seen.st_ino, seen.st_ctime_ns))
    return stamps


def _are_fine(stamps: Sequence[_Stamp]) -> bool:
    """Tell whether any later write must show in these stamps.

    A system image gives its files whole seconds, so one fine time vouches for all on its device.
    """
    fine = {device for _, device, _, changed_ns in stamps if is_fine(changed_ns)}
    return all(device in fine for _, device, _, _ in stamps)


def _identities(directories: Iterable[str]) -> list[tuple[int, ...]]:
    """Describe which directories these are, and who may enter them, whatever they hold."""
    identities: list[tuple[int, ...]] = []
    for directory in directories:
        try:
            link, seen = os.lstat(directory), os.stat(directory)
        except OSError:
            return []
        identities.append((link.st_ino, seen.st_ino, seen.st_mode, seen.st_uid, seen.st_gid))
    return identities


def _digest(*values: Any) -> str:
    return hashlib.sha256(marshal.dumps(values, 2)).hexdigest()  # Later formats count references.
