"""Asks strace which paths a program, and all that it starts, looked for, read and wrote."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence.system.paths import joinpath, normpath

_OPTIONS = (
    *("-ff", "-qq", "--seccomp-bpf"),  # Each process has a log of its own, so no line is split.
    *("-y", "-xx", "-s0"),  # It names directories, writes paths in hex, and cuts other text out.
    "--trace=%file,%process,fchdir",
)
_CALL = re.compile(r"(?P<name>\w+)\((?P<arguments>.*)\) += (?P<result>-?\d+)")
_HEX = r"(?:\\x[0-9a-f]{2})+"
_PATH = re.compile(rf'(?:<(?P<directory>{_HEX})>, )?"(?P<name>{_HEX})"')
_WORKING_DIRECTORY = re.compile(rf"(?:AT_FDCWD|^fchdir\(\d+)<({_HEX})>")
_FORKS = ("clone", "clone3", "fork", "vfork")
_WRITING_FLAG = re.compile(r"O_(?:WRONLY|RDWR|CREAT|TRUNC)")
_WRITING_CALL = re.compile(
    r"creat|mkdir|mknod|rmdir|rename|unlink|link|symlink|truncate|f?utime|[fl]?ch(?:mod|own)"
    r"|l?(?:set|remove)xattr"
)


class Access(NamedTuple):
    """One use of an absolute path. It was ``read`` if the tool tried to open it as a file."""

    path: str
    kind: Literal["sought", "read", "written"]


def command(strace: str, logs: Path) -> list[str]:
    """Return the words to put before a command, so that it is logged in an empty directory."""
    return [strace, *_OPTIONS, "-o", str(logs / "process"), "--"]


def accesses(logs: Path, cwd: str) -> Iterator[Access]:
    """Yield what the logs in a directory show of a command that started in ``cwd``."""
    calls = {
        log.suffix[1:]: list(filter(None, map(_CALL.match, log.read_text("ascii").split("\n"))))
        for log in logs.iterdir()
    }
    children = {call["result"] for log in calls.values() for call in log if call["name"] in _FORKS}
    processes = [(process, cwd) for process in calls.keys() - children]
    for process, directory in processes:
        for call in calls.pop(process, ()):
            if named := _WORKING_DIRECTORY.search(call[0]):
                directory = _decoded(named[1])
            if call["name"] in _FORKS:
                processes.append((call["result"], directory))
            for access in _accesses_of(call, directory):
                yield access
                if call["name"] == "chdir" and call["result"] == "0":
                    directory = access.path


def _accesses_of(call: re.Match[str], cwd: str) -> list[Access]:
    name, arguments = call["name"], call["arguments"]
    paths = [
        normpath(joinpath(_decoded(path["directory"] or "") or cwd, _decoded(path["name"])))
        for path in _PATH.finditer(arguments)
    ]
    if name.startswith(("link", "symlink")):  # The first path is the target, which is left alone.
        paths = paths[-1:]
    if name == "getcwd":
        return []
    # A tool that fails to remove a missing file would remove one that is there.
    counts = not call["result"].startswith("-") or name.startswith("unlink")
    if counts and (_WRITING_CALL.match(name) or _WRITING_FLAG.search(arguments)):
        return [Access(path, "written") for path in paths]
    if name.startswith(("open", "execve")) and not re.search("O_PATH|O_DIRECTORY", arguments):
        return [Access(path, "read") for path in paths]
    return [Access(path, "sought") for path in paths]


def _decoded(escaped: str) -> str:
    return os.fsdecode(bytes.fromhex(escaped.replace("\\x", "")))
