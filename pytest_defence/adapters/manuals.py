"""The documentation that a Python tool has in its installed source. None of that is imported."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.system.programs import LIBRARIES

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def installed(batch: Batch, glob: str) -> list[Path]:
    """The files that match, among the packages that were installed with the tool's program."""
    prefix = Path(batch.which()).resolve().parent.parent
    libraries = LIBRARIES.replace("site-", "*-")  # Debian's are in dist-packages.
    return sorted(prefix.glob(f"{libraries}/{glob}"))


def docstring(batch: Batch, glob: str, code: str) -> str | None:
    """The longest in the file that ``glob`` names by ``{code}``, or else one that mentions it."""
    if not re.fullmatch(r"\w[\w-]*", code):
        return None
    paths = installed(batch, glob.replace("{code}", code.replace("-", "_")))
    sources = (path.read_text("utf-8", "replace") for path in paths)
    if "{code}" in glob:
        return max((text for each in sources for text in _docstrings(each)), key=len, default=None)
    mention = re.compile(rf"(?<![\w-]){code}(?![\w-])")
    texts = [text for each in filter(mention.search, sources) for text in _docstrings(each)]
    headed = (text for text in texts if re.search(rf"(?m)^\W*{code}:", text))
    return next(chain(headed, filter(mention.search, texts)), None)


def _docstrings(source: str) -> Iterator[str]:
    documented = (each for each in nodes(source) if isinstance(each, _DOCUMENTED))
    return filter(None, map(ast.get_docstring, documented))


def nodes(source: str) -> Iterator[ast.AST]:
    """None, if it is written for a newer Python than ours."""
    with contextlib.suppress(SyntaxError):
        yield from ast.walk(ast.parse(source))
