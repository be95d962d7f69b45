"""Telling that a file did not parse, after which a tool's silence about the rest means nothing."""

from __future__ import annotations

import re

from pytest_defence.adapters.parser import ENCODING, SYNTAX
from pytest_defence.model import Diagnostic

_IDENTIFIERS = (
    re.escape(SYNTAX),
    re.escape(ENCODING),
    "invalid-syntax",  # ruff
    "syntax",  # mypy, yamllint
    "CssSyntaxError",  # stylelint
    "SC107[23]",  # shellcheck
    r"phpstan\.parse",
    # tsc's parser. Other numbers in this range come from its type checker.
    "TS(?:100[235]|101[012]|1068|1109|1110|112[6-9]|113[014-8]|1146|116[01]|143[45]|1700[28])",
)


def is_parse_failure(said: Diagnostic) -> bool:
    return bool(said.code and re.fullmatch("|".join(_IDENTIFIERS), said.code))
