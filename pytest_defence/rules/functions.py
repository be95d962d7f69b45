"""Runs Python rules: a project's functions that take a file and yield its findings."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType

from pytest_defence.adapters.plugins import load_module
from pytest_defence.model import Diagnostic
from pytest_defence.rules.rule import Rule
from pytest_defence.text import code_points, split_lines
from pytest_defence.tree.disk import Disk


class Source:
    """The file that a Python rule is given. All rules share it, so none may change the tree."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        """The file's path from the project root."""
        self.text = text

    @cached_property
    def tree(self) -> ast.Module:
        """The text as Python, parsed on first use."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(self.text, self.path)


def call(rule: Rule, script: Path, function: str, source: Source) -> Iterator[Diagnostic]:
    """Yield a Python rule's findings in one file.

    Call this only in a helper process: it runs the project's code, which may import its siblings.
    """
    sys.dont_write_bytecode = True
    directory = str(script.parent)
    if directory not in sys.path:
        sys.path.append(directory)
    for found in getattr(_load_script(script), function)(source) or ():
        place, msg = found if isinstance(found, tuple) else (found, rule.summary)
        diagnostic = _to_diagnostic(place, str(msg), source)
        yield replace(diagnostic, code=rule.id, severity="error", file=None)


@cache
def _load_script(script: Path) -> ModuleType:
    return load_module(Disk(script.parent), script.name)


def _to_diagnostic(place: object, msg: str, source: Source) -> Diagnostic:
    if isinstance(place, Diagnostic):
        return place
    if isinstance(place, str):
        return Diagnostic(place)
    if type(place) is int:
        return Diagnostic(msg, place)
    if not isinstance(place, ast.AST):
        raise TypeError(f"it yielded {place!r}, which is not a node, a line or a message")
    node = vars(place)
    if not node.get("end_lineno"):
        return Diagnostic(msg, node.get("lineno"))
    lines = split_lines(source.text)
    line, end_line = node["lineno"], node["end_lineno"]
    col = code_points(lines[line - 1], node["col_offset"], "utf-8") + 1
    end_col = code_points(lines[end_line - 1], node["end_col_offset"], "utf-8") + 1
    return Diagnostic(msg, line, col, end_line=end_line, end_col=end_col)
