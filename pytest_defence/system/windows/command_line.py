"""Joining words into the one line that Windows hands a program, with each word kept whole."""

from __future__ import annotations

import errno
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_defence.system import programs
from pytest_defence.system.paths import AnyPath, joinpath

# cmd.exe has no escape for a percent sign. After one, an empty slice keeps any name from forming.
_PERCENT = "%%cd:~,%"
_NPM_SHIM = re.compile(rb'(?s):find_dp0.*"%dp0%\\([^"%]+)" +%\*')
_PLAIN = re.compile(r"[\w.:/\\@+-]+", re.ASCII)


def command_line(argv: Sequence[str], env: Mapping[str, str], cwd: AnyPath) -> str:
    """Return the command line for ``argv``. Raises ``OSError`` if it cannot be run."""
    path = env.get("PATH", os.defpath)
    program = _bypass_npm_shim(_find_program(argv[0], path, cwd))
    program, *words = programs.interpreted([program, *argv[1:]], path)
    program = os.path.normpath(program)
    if programs.is_batch_file(program):
        shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
        script = " ".join(map(_quote_for_cmd, (program, *words)))
        line = f'"{shell}" /d /e:on /v:off /s /c "{script}"'
    else:
        line = subprocess.list2cmdline([program, *words])
    limit = programs.longest_line(program)
    if len(line) > limit:
        raise OSError(errno.E2BIG, f"its command line is over Windows' {limit:,} characters")
    return line


def _find_program(name: str, path: str, cwd: AnyPath) -> str:
    """Find a program. Windows would try our working directory first, and only for an ``.exe``."""
    if programs.is_path(name):
        found = programs.program_at(joinpath(cwd, name))
    else:
        found = programs.find(name, path)
    if found:
        return found
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def _bypass_npm_shim(program: str) -> str:
    """Return the program that an npm shim would run. Starting it directly avoids cmd.exe."""
    if programs.is_batch_file(program) and (shim := _NPM_SHIM.search(Path(program).read_bytes())):
        return joinpath(os.path.dirname(program), shim[1].decode(errors="replace"))
    return program


def _quote_for_cmd(word: str) -> str:
    """Quote a word for cmd.exe.

    Within quotes only ``%`` is special. A quote is doubled, so that it never ends them.
    """
    if "\n" in word or "\r" in word:
        raise OSError(errno.EINVAL, "cmd.exe cannot pass on an argument that has a line break")
    if _PLAIN.fullmatch(word):
        return word
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return '"' + escaped.replace("%", _PERCENT) + '"'
