"""Reading the options that a validator's ``args`` give its tool."""

from __future__ import annotations

from pytest_defence.adapters.batch import Batch


def option(batch: Batch, *names: str) -> str | None:
    """The last value given for an option, as ``NAME VALUE`` or ``NAME=VALUE``."""
    words = batch.settings.args
    for word, following in reversed(list(zip(words, (*words[1:], ""), strict=False))):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
    return None
