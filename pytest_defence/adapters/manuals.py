"""The documentation that a Python tool has in its installed source. None of that is imported."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def installed(batch: Batch, glob: str) -> list[Path]:
    """The files that match, among the packages that were installed with the tool's program."""
    prefix = Path(batch.which()).resolve().parent.parent
    return sorted(prefix.glob(f"lib/python*/*-packages/{glob}"))


def docstring(batch: Batch, glob: str, code: str) -> str | None:
    """The first in the file that ``glob`` names by ``{code}``, or else the first to mention it."""
    if not re.fullmatch(r"\w[\w-]*", code):
        return None
    mention = re.compile("" if "{code}" in glob else rf"(?<![\w-]){code}(?![\w-])")
    for path in installed(batch, glob.replace("{code}", code.replace("-", "_"))):
        if mention.search(source := path.read_text("utf-8", "replace")):
            documented = (each for each in nodes(source) if isinstance(each, _DOCUMENTED))
            for text in filter(None, map(ast.get_docstring, documented)):
                if mention.search(text):
                    return text
    return None


def nodes(source: str) -> Iterator[ast.AST]:
    """None, if it is written for a newer Python than ours."""
    with contextlib.suppress(SyntaxError):
        yield from ast.walk(ast.parse(source))
