"""The bundled adapters: one file for each tool, holding only what is peculiar to it.

Most are recipes, ``NAME.toml``. A tool that needs code has a module, whose name, with ``-`` for
``_``, is that of the adapter class in it. Modules whose names start with ``_`` are what a family of
adapters shares. None is loaded until a project names its tool.
"""

from __future__ import annotations

import os
import re
from importlib import import_module
from pathlib import Path

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.parser import ENCODING, SYNTAX
from pytest_defence.model import Diagnostic

_FILES = {
    os.path.splitext(name)[0].replace("_", "-"): name
    for name in sorted(os.listdir(__path__[0]))
    if name.endswith((".py", ".toml")) and not name.startswith("_")
}
BUNDLED = tuple(_FILES)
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


def bundled(name: str) -> Adapter:
    adapter = _load(name)
    adapter.is_bundled = True
    return adapter


def _load(name: str) -> Adapter:
    if _FILES[name].endswith(".toml"):
        from pytest_defence.adapters.recipe import Recipe

        path = Path(__path__[0], _FILES[name])
        return Recipe(path, path.read_text("utf-8"))
    members = vars(import_module(f"{__name__}.{name.replace('-', '_')}")).values()
    named = (each for each in members if getattr(each, "name", None) == name)
    return next(each for each in named if isinstance(each, type) and issubclass(each, Adapter))()


def is_parse_failure(said: Diagnostic, adapter: Adapter) -> bool:
    """Whether the file did not parse, after which a tool's silence about the rest means nothing."""
    known = re.fullmatch("|".join(_PARSE_ERRORS), said.code or "")
    return bool(known) or adapter.is_parse_error(said.code)
