"""Where a file's string literals are, so that text inside one is not taken for a comment."""

from __future__ import annotations

import contextlib
import io
import tokenize
import warnings
from collections.abc import Iterator, Sequence

from pytest_defence.governance.search import Text

Span = tuple[int, int]


def string_spans(file: str, text: Text, interpreters: Sequence[str] = ()) -> list[Span]:
    """Their offsets, in order. ``interpreters`` tells the language of a file with no extension."""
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
    from pygments import lexers, token, util

    options = {"stripnl": False, "ensurenl": True}
    try:
        if language:
            lexer = lexers.get_lexer_by_name({"node": "js"}.get(language, language), **options)
        else:
            lexer = lexers.get_lexer_for_filename(name, text, **options)
    except util.ClassNotFound:  # Nothing is known to be a string, so every match counts.
        return
    offset = 0
    for kind, value in lexer.get_tokens(text):
        # Pygments calls PHP's and Rust's documentation comments strings, and YAML's blocks names.
        quoted = kind in token.Literal and (kind not in token.String.Doc or language == "python")
        if quoted or (lexer.name == "YAML" and kind in token.Name.Constant):
            yield offset, offset + len(value)
        offset += len(value)
