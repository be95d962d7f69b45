"""The errors that cross layers."""

from __future__ import annotations

from collections.abc import Iterable

# We are on no index, so a message names these packages, and never us with an extra.
_EXTRAS = {
    "contracts": "'hypothesis>=6.100'",
    "mcp": "'mcp>=2.3,<3'",
    "sync": "'py-rattler>=0.30.2,<0.31' 'uv>=0.7'",
}


class UsageError(Exception):
    """The config or the command line is wrong. The message is complete and has no traceback."""


class ToolFault(Exception):
    """The tool gave no usable answer. The engine looks for the file that caused it."""


class ToolTimeout(ToolFault):
    """The tool ran out of time, and its process group was ended."""


class BrokenLock(ToolFault):
    """``defence.lock`` does not fit the config, or a download does not have the hash in it."""


class NotInstalled(Exception):
    """The tool is absent: a skip, or no verdict when the validator is required."""


class Cancelled(Exception):
    """The run was stopped before any tool had started."""


def how_to_add(extra: str) -> str:
    """Return a sentence that says how to install what one of our extras would bring."""
    return f"Install it in the environment that has defence: pip install {_EXTRAS[extra]}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest valid spelling of ``word``, or all the choices."""
    import difflib

    valid = sorted(choices)
    if nearest := difflib.get_close_matches(word, valid, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(valid)}." if valid else "There are none."
