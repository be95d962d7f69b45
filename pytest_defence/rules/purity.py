"""Tells from a Python rule's code whether it can read anything but the file that it is given.

Only such a rule has verdicts that the cache and a partial run can rely on. In doubt, it can.
"""

from __future__ import annotations

import ast
import sys
import warnings
from functools import lru_cache
from pathlib import Path

_PURE_MODULES = frozenset(
    {
        *("__future__", "abc", "ast", "bisect", "collections", "copy", "dataclasses", "decimal"),
        *("difflib", "enum", "fnmatch", "functools", "heapq", "itertools", "json", "keyword"),
        *("math", "pytest_defence", "re", "shlex", "string", "textwrap", "token", "tokenize"),
        *("tomllib", "typing", "unicodedata"),
    }
)
_WAYS_OUT = frozenset({"open", "eval", "exec", "__import__", "__builtins__", "__loader__"})


def is_pure(script: Path) -> bool:
    """Return whether a script, and each sibling that it imports, keeps to pure computation."""
    modules = [script]
    for module in modules:
        try:
            imported = _imports(module.read_bytes())
        except (OSError, SyntaxError, ValueError, RecursionError):
            return False
        if imported is None:
            return False
        for name in sorted(imported - _PURE_MODULES):
            if name in sys.stdlib_module_names:
                return False
            sibling = script.with_name(f"{name}.py")
            if sibling not in modules:
                modules.append(sibling)
    return True


@lru_cache(64)
def _imports(code: bytes) -> frozenset[str] | None:
    """Return the top-level modules that code imports, or ``None`` if it has another way out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(code)
    imported: set[str] = set()
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module or "")
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
    if names & _WAYS_OUT:
        return None
    return frozenset(name.partition(".")[0] for name in imported)
