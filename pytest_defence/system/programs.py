"""Finding, naming and writing programs, and telling how long a command line they can take."""

from __future__ import annotations

import errno
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_defence.system.paths import AnyPath, joinpath, slashed

_WINDOWS = sys.platform == "win32"

SUFFIXES = (".com", ".exe", ".bat", ".cmd") if _WINDOWS else ()
"""The extensions of the programs that the system can start by itself."""
SCRIPTS = "Scripts" if _WINDOWS else "bin"
"""Where a Python environment keeps its programs."""
PYTHON = "python" if _WINDOWS else "python3"
LIBRARIES = "Lib/site-packages" if _WINDOWS else "lib/python*/site-packages"
"""A glob for where a Python environment keeps its packages."""
CONDA_DIRECTORIES = (
    ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
    if _WINDOWS
    else ("bin",)
)
"""Where a conda environment keeps its programs."""
SHIMS_ARE_BINARY = _WINDOWS
"""Whether launchers and version managers' shims lack the ``#!`` line that would identify them."""

_MAX_ARGUMENT_BYTES = 120_000  # Linux takes no longer argument.
_ROOM_FOR_OPTIONS = 2000


def find(name: str, path: str | None = None) -> str | None:
    """Find a program in the directories of ``path``, by default ``PATH``."""
    # On Windows `shutil.which` looks in the working directory, and takes a `.js` for a program.
    directories = os.get_exec_path() if path is None else path.split(os.pathsep)
    for directory in filter(None, directories):
        for file in _with_extensions(joinpath(directory.strip('"'), name)):
            if os.access(file, os.X_OK) and os.path.isfile(file):
                return file
    return None


def program_at(path: str) -> str | None:
    """Find the program at a path. One config serves all systems, so ``bin`` may be ``Scripts``."""
    if not _WINDOWS:
        return path if os.path.exists(path) else None
    places = dict.fromkeys((path, re.sub(r"/bin/(?=[^/]+$)", f"/{SCRIPTS}/", path)))
    files = [file for place in places for file in _with_extensions(place)]
    return next(filter(os.path.isfile, [*files, *places]), None)


def is_path(name: str) -> bool:
    """Tell whether a program is given by its path, so that no search is needed."""
    return "/" in slashed(name)


def name_of(program: AnyPath) -> str:
    """Return a program's name as it is on every system: ``ruff``, and not ``ruff.exe``."""
    name = os.path.basename(program)
    return name[:-4] if name.lower().endswith(SUFFIXES) else name


def python_in(environment: AnyPath) -> str:
    return joinpath(environment, SCRIPTS, "python.exe" if _WINDOWS else "python")


def interpreter_directories() -> list[str]:
    """List the directories of the programs that were installed with our interpreter."""
    return [slashed(os.path.dirname(sys.executable)), joinpath(sys.prefix, SCRIPTS)]


def is_batch_file(program: str) -> bool:
    return _WINDOWS and program.lower().endswith((".bat", ".cmd"))


def longest_line(program: str) -> int:
    """Return the length in characters of the longest command line that Windows allows."""
    return 8191 if is_batch_file(program) else 32766


def room_for_files(program: Callable[[], str], *, as_one_word: bool) -> int:
    """Return how many bytes of a command line may be file names. Only Windows calls ``program``."""
    if sys.platform == "win32":
        return longest_line(program()) - _ROOM_FOR_OPTIONS
    if as_one_word:
        return _MAX_ARGUMENT_BYTES
    return max(_MAX_ARGUMENT_BYTES, min(os.sysconf("SC_ARG_MAX") // 3, 700_000))


def write_script(path: Path, text: str) -> None:
    """Write a script that starts with ``#!``, so that a search for the program finds it."""
    path.write_bytes(os.fsencode(text))
    path.chmod(0o755)
    if _WINDOWS:
        write_launcher(path, interpreted([str(path)], None))


def write_launcher(path: Path, argv: Sequence[str]) -> None:
    """Write a program that runs ``argv`` followed by its own arguments."""
    if _WINDOWS:
        words = " ".join(f'"{word}"'.replace("%", "%%") for word in argv)
        Path(f"{path}.cmd").write_text(f"@{words} %*\n", "oem")
    else:
        write_script(path, f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')


def interpreted(argv: list[str], path: str | None) -> list[str]:
    """Put a script's interpreter before its command, since Windows does not read ``#!`` lines."""
    if argv[0].lower().endswith(SUFFIXES):
        return argv
    from identify.identify import parse_shebang

    with open(argv[0], "rb") as script:
        shebang = parse_shebang(script)
    if not shebang:
        return argv
    name = os.path.basename(shebang[0])
    found = sys.executable if name.startswith("python") else find(name, path)
    if not found:
        raise FileNotFoundError(errno.ENOENT, f"its interpreter, {name}, is not installed")
    return [found, *shebang[1:], *argv]


def _with_extensions(path: str) -> list[str]:
    if not _WINDOWS or path.lower().endswith(SUFFIXES):
        return [path]
    configured = os.environ.get("PATHEXT", "").lower().split(os.pathsep)
    suffixes = [suffix for suffix in configured if suffix in SUFFIXES]
    return [path + suffix for suffix in suffixes or SUFFIXES]
