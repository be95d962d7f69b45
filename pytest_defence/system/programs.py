"""Where programs are and what they are called, and how long a command line they can take."""

from __future__ import annotations

import errno
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_defence.system.paths import AnyPath, joinpath, slashed

_WINDOWS = sys.platform == "win32"

SUFFIXES = (".com", ".exe", ".bat", ".cmd") if _WINDOWS else ()
"""How a program's name ends, where the system can start it by itself."""
SCRIPTS = "Scripts" if _WINDOWS else "bin"
"""Where a Python environment keeps its programs."""
PYTHON = "python" if _WINDOWS else "python3"
LIBRARIES = "Lib/site-packages" if _WINDOWS else "lib/python*/site-packages"
"""A glob for where it keeps its packages."""
SHIMS_ARE_BINARY = _WINDOWS
"""A launcher or a version manager's shim has no ``#!`` line by which to tell it from the tool."""

_WORD_BYTES = 120_000  # Linux takes no longer argument.
_OTHER_WORDS = 2000


def find(name: str, path: str | None = None) -> str | None:
    """A program in the directories of ``path``, by default ``PATH``."""
    if not _WINDOWS:
        return shutil.which(name, path=path)
    # There `which` also looks in the working directory, and takes any `.js` for a program.
    directories = os.get_exec_path() if path is None else path.split(os.pathsep)
    places = (joinpath(each.strip('"'), name) for each in directories if each)
    return next(
        (file for place in places for file in _spellings(place) if os.path.isfile(file)), None
    )


def program_at(path: str) -> str | None:
    """The program that a path names. One config serves all systems: ``bin`` may be ``Scripts``."""
    if not _WINDOWS:
        return path if os.path.exists(path) else None
    places = dict.fromkeys((path, re.sub(r"/bin/(?=[^/]+$)", f"/{SCRIPTS}/", path)))
    files = (*(file for place in places for file in _spellings(place)), *places)
    return next(filter(os.path.isfile, files), None)


def is_path(name: str) -> bool:
    """Whether it says where the program is, so that no search is made."""
    return "/" in slashed(name)


def name_of(program: AnyPath) -> str:
    """As on any system: ``ruff``, and not ``ruff.exe``."""
    name = os.path.basename(program)
    return name[:-4] if name.lower().endswith(SUFFIXES) else name


def python_in(environment: AnyPath) -> str:
    return joinpath(environment, SCRIPTS, "python.exe" if _WINDOWS else "python")


def own_directories() -> list[str]:
    """Where the programs are that were installed with our interpreter."""
    return [slashed(os.path.dirname(sys.executable)), joinpath(sys.prefix, SCRIPTS)]


def is_batch_file(program: str) -> bool:
    return _WINDOWS and program.lower().endswith((".bat", ".cmd"))


def longest_line(program: str) -> int:
    """On Windows, in characters."""
    return 8191 if is_batch_file(program) else 32766


def room_for_files(program: Callable[[], str], *, as_one_word: bool) -> int:
    """How many bytes of a command line may be file names. ``program`` is asked if it matters."""
    if sys.platform == "win32":
        return longest_line(program()) - _OTHER_WORDS
    most = max(_WORD_BYTES, min(os.sysconf("SC_ARG_MAX") // 3, 700_000))
    return _WORD_BYTES if as_one_word else most


def write_script(path: Path, text: str) -> None:
    """Make a program that a search for ``path`` finds, of a text that starts with ``#!``."""
    path.write_bytes(os.fsencode(text))
    path.chmod(0o755)
    if _WINDOWS:
        write_launcher(path, interpreted([str(path)], None))


def write_launcher(path: Path, argv: Sequence[str]) -> None:
    """Make such a program that runs ``argv``, and hands on its arguments."""
    if _WINDOWS:
        words = " ".join(f'"{each}"'.replace("%", "%%") for each in argv)
        Path(f"{path}.cmd").write_text(f"@{words} %*\n", "oem")
    else:
        write_script(path, f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')


def interpreted(argv: list[str], path: str | None) -> list[str]:
    """Windows does not read a ``#!`` line, so a script is given to the interpreter it names."""
    if argv[0].lower().endswith(SUFFIXES):
        return argv
    from identify.identify import parse_shebang

    with open(argv[0], "rb") as script:
        named = parse_shebang(script)
    if not named:
        return argv
    name = os.path.basename(named[0])
    found = sys.executable if name.startswith("python") else find(name, path)
    if not found:
        raise FileNotFoundError(errno.ENOENT, f"its interpreter, {name}, is not installed")
    return [found, *named[1:], *argv]


def _spellings(path: str) -> list[str]:
    if path.lower().endswith(SUFFIXES):
        return [path]
    chosen = os.environ.get("PATHEXT", "").lower().split(os.pathsep)
    return [path + each for each in [each for each in chosen if each in SUFFIXES] or SUFFIXES]
