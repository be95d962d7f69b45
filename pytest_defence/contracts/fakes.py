"""Stand-ins for a tool that misbehaves."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import Literal

from pytest_defence.system import links, programs
from pytest_defence.system.paths import abspath, joinpath

Behaviour = Literal["absent", "hang", "crash", "silent", "noise"]

_SCRIPTS = {
    "hang": "while True: time.sleep(1)",
    "crash": "print('internal error', file=sys.stderr, flush=True)\n"
    "os._exit(-0x3FFFFFFB) if os.name == 'nt' else os.kill(os.getpid(), 9)",
    "silent": "",
    "noise": "print('A new version is available!'); print('deprecated option', file=sys.stderr)",
}


class FakeTool:
    """The ``fake_tool`` fixture. Each call returns an ``env`` to pass to ``run_adapter``."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __call__(self, name: str, behaviour: Behaviour) -> dict[str, str]:
        """Return an environment in which the program ``name`` misbehaves."""
        if behaviour == "absent":
            return {
                "PATH": os.pathsep.join(
                    self._without(name, directory) for directory in _search_path()
                )
            }
        if behaviour not in _SCRIPTS:
            raise ValueError(f"{behaviour!r} is not one of: absent, {', '.join(_SCRIPTS)}")
        return self._python(name, _SCRIPTS[behaviour])

    def replying(
        self, name: str, stdout: str = "", stderr: str = "", code: int = 0
    ) -> dict[str, str]:
        """Return an environment in which the program ``name`` prints a fixed reply."""
        out, err = (text.encode("utf-8", "surrogateescape") for text in (stdout, stderr))
        printing = f"sys.stdout.buffer.write({out!r}); sys.stderr.buffer.write({err!r})"
        return self._python(name, f"{printing}; sys.exit({code})")

    def script(self, name: str, body: str) -> dict[str, str]:
        """Return an environment in which ``name`` runs ``body``: shell, unless it has ``#!``."""
        program = Path(tempfile.mkdtemp(dir=self._directory), name)
        text = body if body.startswith("#!") else f"#!/bin/sh\n{body}\n"
        programs.write_script(program, text)
        return _first_on_path(program.parent)

    def _python(self, name: str, code: str) -> dict[str, str]:
        """Fake a program in Python, the one interpreter that every system is sure to have."""
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        script = directory / ".fake"
        script.write_text(f"import os, sys, time\n{code}\n", "utf-8")
        programs.write_launcher(directory / name, [sys.executable, "-I", "-S", str(script)])
        return _first_on_path(directory)

    def _without(self, name: str, directory: str) -> str:
        """Return ``directory``, or if it holds ``name``, one with links to everything else."""
        if not programs.find(name, directory):
            return directory
        stand_in = tempfile.mkdtemp(dir=self._directory)
        for entry in os.scandir(directory):
            if programs.name_of(entry) != name:
                links.link(abspath(entry), joinpath(stand_in, entry.name))
        return stand_in


def _first_on_path(directory: Path) -> dict[str, str]:
    return {"PATH": os.pathsep.join([str(directory), *_search_path()])}


def _search_path() -> list[str]:
    return [*dict.fromkeys(programs.interpreter_directories()), *os.get_exec_path()]
