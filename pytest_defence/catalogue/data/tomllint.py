"""TOML, by tomli on every Python, so that a verdict does not depend on the interpreter."""

from __future__ import annotations

import re

from pytest_defence.adapters.parser import (
    CLEAN,
    DUPLICATE_KEY,
    ENCODING,
    SYNTAX,
    Parser,
    not_utf8,
    of_type,
    problem,
)
from pytest_defence.model import NoVerdict, Verdict
from pytest_defence.text import byte_order_mark, decode
from pytest_defence.tree.globs import Globs

_READ_BY_PYTHON = Globs(
    (
        "{pyproject,poetry,pdm,hatch,tox,towncrier,pytest,.pytest,pylock,pylock.*}.toml",
        "{Pipfile,poetry.lock}",
    )
)


class TomlLint(Parser):
    name = "tomllint"
    match = of_type("toml")

    def parse(self, data: bytes, file: str) -> Verdict:
        import tomli

        if wide := not_utf8(data, "TOML"):
            return wide
        if byte_order_mark(data)[0] and _READ_BY_PYTHON.matches(file):
            message = "Python's TOML readers refuse a byte order mark (BOM). Save it without one"
            return problem(message, 1, 1, ENCODING)
        try:
            tomli.loads(decode(data))
        except tomli.TOMLDecodeError as error:
            if re.match(r"Cannot (overwrite|declare)|Duplicate", error.msg):
                return problem(f"duplicate key: {error.msg}", error.lineno, code=DUPLICATE_KEY)
            return problem(error.msg, error.lineno, error.colno, SYNTAX)
        except UnicodeDecodeError:
            raise
        except ValueError as error:  # An integer too long for Python to convert.
            return NoVerdict(str(error))
        return CLEAN
