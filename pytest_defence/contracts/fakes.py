"""Stand-ins for a tool that misbehaves."""

from __future__ import annotations

import os
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Literal

Behaviour = Literal["absent", "hang", "crash", "silent", "noise"]

_SCRIPTS = {
    "hang": "while :; do sleep 1; done",
    "crash": "echo 'internal error' >&2; kill -s KILL $$",
    "silent": "exit 0",
    "noise": "echo 'A new version is available!'; echo 'deprecated option' >&2",
}


class FakeTool:
    """The ``fake_tool`` fixture. Each call returns an ``env`` to pass to ``run_adapter``."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __call__(self, name: str, behaviour: Behaviour) -> dict[str, str]:
        """An environment in which the program ``name`` misbehaves."""
        if behaviour == "absent":
            return {"PATH": os.pathsep.join(self._without(name, each) for each in _search_path())}
        if behaviour not in _SCRIPTS:
            raise ValueError(f"{behaviour!r} is not one of: absent, {', '.join(_SCRIPTS)}")
        return self.script(name, _SCRIPTS[behaviour])

    def replying(
        self, name: str, stdout: str = "", stderr: str = "", code: int = 0
    ) -> dict[str, str]:
        """An environment in which ``name`` prints a fixed reply."""
        out, err = shlex.quote(stdout), shlex.quote(stderr)
        return self.script(name, f"printf %s {out}; printf %s {err} >&2; exit {code}")

    def script(self, name: str, body: str) -> dict[str, str]:
        """An environment in which ``name`` is ``body``: shell, unless it has a ``#!`` line."""
        program = Path(tempfile.mkdtemp(dir=self._directory), name)
        program.write_text(body if body.startswith("#!") else f"#!/bin/sh\n{body}\n", "utf-8")
        program.chmod(0o755)
        return {"PATH": os.pathsep.join([str(program.parent), *_search_path()])}

    def _without(self, name: str, directory: str) -> str:
        """``directory``, or a mirror of it that lacks ``name``."""
        if not os.path.exists(os.path.join(directory, name)):
            return directory
        mirror = tempfile.mkdtemp(dir=self._directory)
        for entry in os.scandir(directory):
            if entry.name != name:
                os.symlink(os.path.abspath(entry), os.path.join(mirror, entry.name))
        return mirror


def _search_path() -> list[str]:
    return [os.path.dirname(sys.executable), *os.get_exec_path()]
