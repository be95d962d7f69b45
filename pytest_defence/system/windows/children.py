"""Children that cannot outlive us: each has a job object, which Windows ends with its handle."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil
import win32api
import win32con
import win32job

from pytest_defence.system.windows.command_line import command_line

assert sys.platform == "win32"

_GRACE_SECONDS = 2
_FIRST_CRASH_STATUS = 0x80000000
_LIMITS = win32job.JobObjectExtendedLimitInformation
# The watchdog's input is empty only if we were killed.
_WATCHDOG = "import sys; sys.stdin.read() or open(sys.argv[1], 'w').close()"


def dismiss_watchdog() -> None:
    """Do nothing, since no child stays between commands here."""


@contextlib.contextmanager
def contained(argv: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a tool. On leaving, it and all that it started are ended."""
    job = _create_job(win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
    with _start(argv, job, subprocess.CREATE_NEW_PROCESS_GROUP, options) as child:
        try:
            yield child
        finally:
            _terminate(job)


@contextlib.contextmanager
def attended(
    argv: Sequence[str], tombstone: Path, *, interactive: bool, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Start a user's own command, on our console. On leaving it is ended, unless it succeeded."""
    watchdog = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHDOG, tombstone],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP,
    )
    try:
        job = _create_job(win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
        child = _start(argv, job, 0, options)
        try:
            yield child
        finally:
            if child.returncode == 0:
                _set_limits(job, 0)
            else:
                _terminate(job)
                child.wait()
    finally:
        watchdog.communicate(b"\n")


def exit_status(code: int) -> int:
    """Return a process's exit status, which is negative if it crashed."""
    return code - 2**32 if code >= _FIRST_CRASH_STATUS else code


def limit_memory(most_bytes: int) -> None:
    """Limit this process's memory."""
    job = _create_job(win32job.JOB_OBJECT_LIMIT_PROCESS_MEMORY, ProcessMemoryLimit=most_bytes)
    win32job.AssignProcessToJobObject(job, win32api.GetCurrentProcess())


def _create_job(flags: int, **limits: int) -> Any:
    """Create a job object. Its handle is closed when nothing refers to it."""
    create: Any = win32job.CreateJobObject  # Its stub says that it returns nothing.
    job = create(None, "")
    _set_limits(job, flags, **limits)
    return job


def _set_limits(job: Any, flags: int, **limits: int) -> None:
    settings = win32job.QueryInformationJobObject(job, _LIMITS) | limits
    settings["BasicLimitInformation"]["LimitFlags"] = flags
    win32job.SetInformationJobObject(job, _LIMITS, settings)


def _start(
    argv: Sequence[str], job: Any, flags: int, options: dict[str, Any]
) -> subprocess.Popen[bytes]:
    """Start a command inside a job. It is suspended until then, or its first child could escape."""
    line = command_line(argv, options["env"], options["cwd"])
    child = subprocess.Popen(line, creationflags=flags | win32con.CREATE_SUSPENDED, **options)
    try:
        handle = win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, child.pid)
        win32job.AssignProcessToJobObject(job, handle)
        psutil.Process(child.pid).resume()
    except BaseException as error:
        child.kill()
        if isinstance(error, win32api.error | psutil.Error):
            raise OSError(0, str(error)) from None
        raise
    return child


def _terminate(job: Any) -> None:
    """End a job and wait, since the files that its processes use cannot be removed before."""
    win32job.TerminateJobObject(job, 1)
    accounting = win32job.JobObjectBasicAccountingInformation
    deadline = time.monotonic() + _GRACE_SECONDS
    while win32job.QueryInformationJobObject(job, accounting)["ActiveProcesses"]:
        if time.monotonic() > deadline:
            return
        time.sleep(0.002)
