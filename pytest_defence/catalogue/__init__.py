"""The bundled tools, in a folder for each family.

Each tool is ``NAME.toml``, which holds all that we know of it. Most are recipes. A tool that needs
code has ``NAME.py`` beside that file, with ``_`` for ``-``. Modules whose names start with ``_``
are shared. Nothing is loaded until a project names its tool.
"""

from __future__ import annotations

import os
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.definition import declare
from pytest_defence.adapters.parser import ENCODING, SYNTAX
from pytest_defence.config.table import parse_toml
from pytest_defence.model import Diagnostic

_DIRECTORY = Path(__file__).parent
_FAMILY_OF = {
    name.removesuffix(".toml"): family
    for family in os.listdir(_DIRECTORY)
    if family.isalpha()
    for name in os.listdir(_DIRECTORY / family)
    if name.endswith(".toml") and not name.startswith(".")
}
BUNDLED = tuple(sorted(_FAMILY_OF))
# These count from any validator, since a command may run the same tools.
_PARSE_ERRORS = (
    re.escape(SYNTAX),
    re.escape(ENCODING),
    "invalid-syntax",  # ruff
    "E999",  # ruff before 0.5
    "syntax",  # mypy, yamllint
    "CssSyntaxError",  # stylelint
    "SC107[23]",  # shellcheck
    "DL1000",  # hadolint
    r"phpstan\.parse",
    # tsc's parser. Other numbers in this range come from its type checker.
    "TS(?:100[235]|101[012]|1068|1109|1110|112[6-9]|113[014-8]|1146|116[01]|143[45]|1700[28])",
)


@cache
def bundled(name: str) -> Adapter:
    """Load a bundled tool. Every project shares it, so it must not be changed."""
    path = _DIRECTORY / _FAMILY_OF[name] / f"{name}.toml"
    table = parse_toml(path, path.read_text("utf-8"))
    kind = _class_for(name)
    if "check" in table.data:
        from pytest_defence.adapters.recipe import Recipe

        return (kind if kind and issubclass(kind, Recipe) else Recipe)(table)
    assert kind, f"{name} has neither a [check] nor a class"
    adapter = kind()
    declare(adapter, table)
    return adapter


def is_bundled(adapter: Adapter) -> bool:
    return adapter.definition.source.parent.parent == _DIRECTORY


def _class_for(name: str) -> type[Adapter] | None:
    family, module = _FAMILY_OF[name], name.replace("-", "_")
    if not (_DIRECTORY / family / f"{module}.py").exists():
        return None
    members = vars(import_module(f"{__name__}.{family}.{module}")).values()
    classes = (member for member in members if isinstance(member, type))
    return next(kind for kind in classes if getattr(kind, "name", None) == name)


def is_parse_failure(diagnostic: Diagnostic, adapter: Adapter) -> bool:
    """Whether the file did not parse, after which a tool's silence about the rest means nothing."""
    patterns = (*_PARSE_ERRORS, *adapter.parse_errors)
    return any(re.fullmatch(pattern, diagnostic.code or "") for pattern in patterns)
