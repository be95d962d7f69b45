"""What a tool's run in a sandbox needs beyond one in the project."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pytest_defence.adapters.toolbox import Toolbox
from pytest_defence.errors import ToolFault
from pytest_defence.system import programs
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import normpath, realpath, relpath, slashed
from pytest_defence.text import split_lines

# Python and uv would otherwise write into an environment, and git into the user's repository.
_READ_ONLY = {"PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0", "UV_NO_SYNC": "1"}
_SEARCH_PATHS = ("PYTHONPATH", "MYPYPATH")
_FULL_DISK = ("No space left on device", "Disk quota exceeded", "not enough space on the disk")
_LEAST_FREE_BYTES = 2**16
_FINDER_MAPPING = r"(?m)^MAPPING\b.*"
_MAPPED_PATH = r""": (['"])(.+?)\1"""


def sandbox_variables(
    variables: Mapping[str, str], toolbox: Toolbox, argv: Sequence[str]
) -> dict[str, str]:
    """Return a child's variables, changed so that it finds the sandbox and not the project."""
    tree = toolbox.tree
    top = repository_root(tree.top)

    def in_sandbox(path: str) -> str:
        is_the_projects = Path(path).is_relative_to(top) and not path.endswith("-packages")
        return normpath(tree.root / relpath(path, tree.home)) if is_the_projects else path

    changed = {**_READ_ONLY, **variables}
    # Without a repository of its own, git must not find one above the sandbox.
    changed["GIT_CEILING_DIRECTORIES"] = os.path.dirname(in_sandbox(slashed(top)))
    for name in filter(variables.get, _SEARCH_PATHS):
        changed[name] = os.pathsep.join(map(in_sandbox, variables[name].split(os.pathsep)))
    installed = (
        path for place in _environments(toolbox, argv, variables) for path in _editable_paths(place)
    )
    if editable := [in_sandbox(path) for path in installed if Path(path).is_relative_to(top)]:
        paths = filter(None, (changed.get("PYTHONPATH"), *dict.fromkeys(editable)))
        changed["PYTHONPATH"] = os.pathsep.join(paths)
    return changed


def reports_full_disk(stderr: str) -> bool:
    """Whether a tool says that it could not write. Some then exit 0, with half a file written."""
    return any(words in stderr for words in _FULL_DISK)


def refuse_full_disk(directory: Path) -> None:
    """Raise ``ToolFault`` if there is no room left, since what a tool wrote may be cut short."""
    import shutil

    if shutil.disk_usage(directory).free < _LEAST_FREE_BYTES:
        raise ToolFault("the disk that holds the sandbox is full")


def _environments(
    toolbox: Toolbox, argv: Sequence[str], variables: Mapping[str, str]
) -> Iterator[Path]:
    """Yield the Python environments that a command line may use."""
    words = (word.rpartition("=")[2] for word in argv[1:] if "python" in word)
    started = [argv[0], realpath(argv[0]), *filter(os.path.isabs, words)]
    yield from dict.fromkeys(Path(program).parent.parent for program in started)
    if toolbox.settings.is_own and not toolbox.environment:  # As `uv run` and scripts do.
        yield from (package / name for package in toolbox.packages for name in (".venv", "venv"))
        yield from map(Path, filter(None, [variables.get("VIRTUAL_ENV")]))
        if python := programs.find(programs.PYTHON, variables.get("PATH", os.defpath)):
            yield Path(python).parent.parent


def _editable_paths(environment: Path) -> Iterator[str]:
    """Yield the directories that editable installs add to an environment's search path."""
    for libraries in environment.glob(programs.LIBRARIES):
        for name in sorted(os.listdir(libraries)):
            is_finder = name.startswith("__editable__") and name.endswith("_finder.py")
            if not (is_finder or name.endswith(".pth")):
                continue
            with contextlib.suppress(OSError):
                text = (libraries / name).read_text("utf-8", errors="surrogateescape")
                if is_finder:
                    mapped = re.findall(_MAPPED_PATH, "".join(re.findall(_FINDER_MAPPING, text)))
                    yield from (os.path.dirname(realpath(path)) for _, path in mapped)
                else:
                    yield from map(realpath, filter(os.path.isabs, split_lines(text)))
