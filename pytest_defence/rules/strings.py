"""Finds a file's string literals, so that text inside one is not taken for a comment."""

from __future__ import annotations

import contextlib
import io
import re
import tokenize
import warnings
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from pytest_defence.rules.search import Text

Span = tuple[int, int]

_WITH_MARKUP = ("JavaScript", "JSX", "TypeScript", "TSX")


def string_spans(file: str, text: Text, interpreters: Sequence[str] = ()) -> list[Span]:
    """Return the offsets of a file's string literals, in order.

    ``interpreters`` gives the language of a file that has no extension.
    """
    name = file.rpartition("/")[2]
    language = interpreters[0] if interpreters and "." not in name else None
    if name.endswith((".py", ".pyi")) or language == "python":
        with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError):
            return list(_in_python(text))
        language = "python"
    return list(_by_lexer(name, text.text, language))


def _in_python(text: Text) -> Iterator[Span]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for token in tokenize.generate_tokens(io.StringIO(text.text).readline):
            if tokenize.tok_name[token.type].endswith(("STRING", "STRING_MIDDLE")):
                start, end = (text.line_starts[n - 1] + col for n, col in (token.start, token.end))
                yield start, end


def _by_lexer(name: str, text: str, language: str | None) -> Iterator[Span]:
    from pygments import lexers, util

    options = {"stripnl": False, "ensurenl": True}
    try:
        if language:
            lexer = lexers.get_lexer_by_name({"node": "js"}.get(language, language), **options)
        else:
            lexer = lexers.get_lexer_for_filename(name, text, **options)
    except util.ClassNotFound:  # Nothing is known to be a string, so every match counts.
        return
    start: int | None = 0
    while start is not None:
        start = yield from _spans_from(start, text, lexer)


def _spans_from(offset: int, text: str, lexer: Any) -> Generator[Span, None, int | None]:
    """Yield the literals after ``offset``. Return where to restart, if the lexer gets lost."""
    from pygments.token import Literal, Name, String

    key = ""
    for kind, value in lexer.get_tokens(text[offset:]):
        if lexer.name in _WITH_MARKUP and kind in (String.Single, String.Double):
            if re.search(r"(?<!\\)\n", value):  # No string: an apostrophe in JSX text.
                return offset + 1
            quoted = True
        elif lexer.name == "YAML":  # A block is a name to Pygments. That of `run` is a script.
            key = value if kind in Name.Tag else key
            quoted = kind in Literal or (kind in Name.Constant and key != "run")
        elif lexer.name == "Markdown":  # markdownlint obeys its comments even inside code.
            quoted = kind in Literal and "markdownlint-" not in value
        else:  # PHP's and Rust's documentation comments are strings to it.
            quoted = kind in Literal and (kind not in String.Doc or lexer.name == "Python")
        if quoted:
            yield offset, offset + len(value)
        offset += len(value)
    return None
