"""Python: compiled by the running interpreter, and never imported."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.parser import CLEAN, ENCODING, Parser, extensions, not_utf8, problem
from pytest_defence.model import Verdict
from pytest_defence.text import code_points, python_encoding, split_lines


class PySyntax(Parser):
    name = "py-syntax"
    match = extensions("py", "pyi")
    summary = "Python files must compile."
    clean_means = "parsed, not imported"

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        with warnings.catch_warnings():  # Under `-W error` a SyntaxWarning would be a finding.
            warnings.simplefilter("ignore")
            return super().check(batch)

    def parse(self, data: bytes, file: str) -> Verdict:
        if wide := not_utf8(data, "Python source"):
            return wide
        try:  # Given bytes, `compile` reports wrong columns and lets bad comments by.
            source = data.decode(python_encoding(data))
        except (SyntaxError, LookupError) as error:
            return problem(str(error), 1, code=ENCODING)
        if "\0" in source:
            return problem("null byte in the source", source.count("\n", 0, source.index("\0")) + 1)
        try:
            compile(source, "<source>", "exec", dont_inherit=True, optimize=0)
        except SyntaxError as error:
            return problem(error.msg, error.lineno, _column(error, source))
        except ValueError as error:
            return problem(str(error), None)
        return CLEAN


def _column(error: SyntaxError, source: str) -> int | None:
    """The parser counts code points. The later passes, which quote no text, count bytes."""
    if not error.offset or error.offset < 1:
        return None
    lines = split_lines(source)
    if error.text is None and error.lineno and error.lineno <= len(lines):
        return code_points(lines[error.lineno - 1], error.offset - 1, "utf-8") + 1
    return error.offset
