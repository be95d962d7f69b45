"""The bundled adapters: a module for each tool, holding only what is peculiar to it.

A module's name, with ``-`` for ``_``, is that of the adapter class in it. Modules whose names start
with ``_`` are what a family of adapters shares. None is imported until a project names its tool.
"""

from __future__ import annotations

import os
import re
from importlib import import_module

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.parser import ENCODING, SYNTAX
from pytest_defence.model import Diagnostic

BUNDLED = tuple(
    name.removesuffix(".py").replace("_", "-")
    for name in sorted(os.listdir(__path__[0]))
    if name.endswith(".py") and not name.startswith("_")
)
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


def bundled(name: str) -> Adapter:
    members = vars(import_module(f"{__name__}.{name.replace('-', '_')}")).values()
    named = (each for each in members if getattr(each, "name", None) == name)
    return next(each for each in named if isinstance(each, type) and issubclass(each, Adapter))()


def is_parse_failure(said: Diagnostic) -> bool:
    """Whether the file did not parse, after which a tool's silence about the rest means nothing."""
    return bool(said.code and re.fullmatch("|".join(_PARSE_ERRORS), said.code))
