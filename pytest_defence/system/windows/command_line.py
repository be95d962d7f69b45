"""From a list of words to the one line that Windows hands a program, with each word kept whole."""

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
    """Raises ``OSError`` if it cannot be run."""
    path = env.get("PATH", os.defpath)
    program, *words = programs.interpreted(
        [_unshimmed(_found(argv[0], path, cwd)), *argv[1:]], path
    )
    program = os.path.normpath(program)
    if programs.is_batch_file(program):
        shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
        script = " ".join(map(_for_cmd, (program, *words)))
        line = f'"{shell}" /d /e:on /v:off /s /c "{script}"'
    else:
        line = subprocess.list2cmdline([program, *words])
    if len(line) > (most := programs.longest_line(program)):
        raise OSError(errno.E2BIG, f"its command line is over Windows' {most:,} characters")
    return line


def _found(name: str, path: str, cwd: AnyPath) -> str:
    """Windows itself would look in our working directory first, and only for an ``.exe``."""
    is_path = programs.is_path(name)
    if found := programs.program_at(joinpath(cwd, name)) if is_path else programs.find(name, path):
        return found
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def _unshimmed(program: str) -> str:
    """What a shim of npm's would run. To start that ourselves keeps cmd.exe out of the way."""
    shim = programs.is_batch_file(program) and _NPM_SHIM.search(Path(program).read_bytes())
    return joinpath(os.path.dirname(program), shim[1].decode(errors="replace")) if shim else program


def _for_cmd(word: str) -> str:
    """Within quotes cmd.exe reads only ``%``. A quote is doubled, so that it never ends them."""
    if "\n" in word or "\r" in word:
        raise OSError(errno.EINVAL, "cmd.exe cannot pass on an argument that has a line break")
    if _PLAIN.fullmatch(word):
        return word
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return '"' + escaped.replace("%", _PERCENT) + '"'
