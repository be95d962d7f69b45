"""Finds a file in an installed Python package, and runs none of that package's code."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from pytest_defence.system.git import repository_root
from pytest_defence.system.programs import LIBRARIES
from pytest_defence.text import split_lines

_MAPPING = re.compile(r"^MAPPING\b.*?= (\{.*\})$", re.M)


def file_in_package(package: str, file: str, root: Path) -> Path:
    """Look in the environment of the project at ``root``, and then on our own path.

    A ``ValueError`` says why there is no such file.
    """
    top, *inner = parts = package.split(".")
    if not all(part.isidentifier() for part in parts):
        raise ValueError(f"{package!r} is not the name by which Python would import a package")
    for directory in _directories(top, root):
        directory = directory.joinpath(*inner)
        if os.path.isfile(directory / file):
            return directory / file
        # A copy further along the path may be another version, which the project did not choose.
        if os.path.isfile(directory / "__init__.py"):
            raise ValueError(f"the package {package}, in {directory}, holds no {file}")
    raise ValueError(
        f"no package {package} with a {file} is installed, in the project's environment or "
        "beside pytest-defence"
    )


def _directories(package: str, root: Path) -> Iterator[Path]:
    """Yield the places where a top-level package may be, in order."""
    for environment in _environments(root):
        for libraries in sorted(environment.glob(LIBRARIES)):
            yield libraries / package
            yield from _editable(package, libraries)
    with contextlib.suppress(ImportError, ValueError):
        if spec := find_spec(package):
            yield from map(Path, spec.submodule_search_locations or ())


def _environments(root: Path) -> Iterator[Path]:
    """Yield the project's environments. One above the repository may be anyone's."""
    top = repository_root(root)
    for directory in (root, *root.parents):
        if directory.is_relative_to(top):
            yield from (directory / ".venv", directory / "venv")
    if active := os.environ.get("VIRTUAL_ENV"):
        yield Path(active).absolute()


def _editable(package: str, libraries: Path) -> Iterator[Path]:
    """Yield where editable installs lead: by a ``.pth`` file, or by a finder of setuptools'."""
    for pointer in sorted(libraries.glob("*.pth")):
        with contextlib.suppress(OSError, ValueError):
            for line in split_lines(pointer.read_text("utf-8-sig")):
                if line.strip() and not line.startswith(("#", "import ", "import\t")):
                    yield (libraries / line.rstrip() / package).resolve()
    for finder in sorted(libraries.glob("__editable__*_finder.py")):
        with contextlib.suppress(OSError, ValueError, SyntaxError, LookupError):
            mapping = _MAPPING.findall(finder.read_text("utf-8"))[0]
            yield Path(ast.literal_eval(mapping)[package])
