"""The plain text that a regular expression cannot match without, which is quicker to look for."""

from __future__ import annotations

import re
import sys
from functools import cache
from importlib import import_module
from itertools import dropwhile, takewhile
from typing import Any, NamedTuple


class Literals(NamedTuple):
    needles: tuple[str, ...] = ()
    """Every match holds at least one of these, if any are known."""
    opening: str = ""
    """Every match starts with this."""
    any_case: bool = False


@cache
def literals(pattern: re.Pattern[Any]) -> Literals:
    try:
        parser = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
        parsed = parser.parse(pattern.pattern, pattern.flags)
        needles, opening = _required(parsed), _opening(parsed)
    except (ImportError, AttributeError, TypeError, ValueError):  # The parser is not public.
        return Literals()
    if pattern.flags & re.IGNORECASE:
        return Literals(tuple(map(str.lower, needles)), any_case=True)
    return Literals(needles, opening)


def _opening(sequence: Any) -> str:
    """Return the literal text that a parsed pattern starts with, after anchors and lookarounds."""
    rest = dropwhile(lambda node: str(node[0]) in ("AT", "ASSERT", "ASSERT_NOT"), sequence)
    return "".join(chr(code) for _, code in takewhile(lambda node: str(node[0]) == "LITERAL", rest))


def _required(sequence: Any) -> tuple[str, ...]:
    """Return the most selective alternatives that a parsed pattern cannot match without."""
    choices: list[tuple[str, ...]] = [()]
    run = ""
    for operator, argument in sequence:
        name = str(operator)
        if name == "LITERAL" and argument < 128:
            run += chr(argument)
            choices.append((run,))
            continue
        run = ""
        if name == "SUBPATTERN" and not argument[1] and not argument[2]:  # No flags of its own.
            choices.append(_required(argument[3]))
        elif name in ("MAX_REPEAT", "MIN_REPEAT") and argument[0]:
            choices.append(_required(argument[2]))
        elif name == "BRANCH" and all(branches := [_required(branch) for branch in argument[1]]):
            choices.append(tuple(needle for branch in branches for needle in branch))
    return max(choices, key=lambda choice: min(map(len, choice), default=0))
