"""XML well-formedness, by expat. No DTD or external entity is ever fetched."""

from __future__ import annotations

import re

from pytest_defence.adapters.parser import (
    CLEAN,
    DUPLICATE_KEY,
    ENCODING,
    SYNTAX,
    Parser,
    extensions,
    problem,
)
from pytest_defence.model import NoVerdict, Verdict

_MAX_ENTITIES = 5000  # Older expats follow a chain of entities on the C stack.
_BOMB = NoVerdict("its entities expand beyond the parser's limit")
_DECLARED = rb"""<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)"""


class _TooManyEntities(Exception):
    pass


class XmlCheck(Parser):
    name = "xml-check"
    match = extensions("xml", "xsd", "xsl", "xslt")
    summary = "XML files must be well-formed."

    def parse(self, data: bytes, file: str) -> Verdict:
        if data.startswith((b"\xff\xfe\x00\x00", b"\x00\x00\xfe\xff")):
            return _parse(data.decode("utf-32"))
        declared = re.match(_DECLARED, data)
        encoding = declared[1].decode().lower() if declared else "utf-8"
        if encoding.startswith("utf-16") or b"\0" in data[:4]:
            return _parse(data)
        try:  # Expat knows no Shift JIS, and calls a bad byte only an "invalid token".
            return _parse(data.decode(encoding))
        except LookupError:
            return NoVerdict(f"the parser does not know the declared encoding {encoding!r}")


def _parse(source: bytes | str) -> Verdict:
    from xml.parsers import expat

    # Before 2.4 expat has no limit on expansion, so no entity is safe.
    allowance = iter(range(_MAX_ENTITIES if expat.version_info >= (2, 4) else 0))

    def count_entity(*_: object) -> None:
        if next(allowance, None) is None:
            raise _TooManyEntities

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = count_entity
    try:
        parser.Parse(source, True)
    except _TooManyEntities:
        return _BOMB
    except expat.ExpatError as error:
        message = expat.ErrorString(error.code)
        if "amplification" in message:
            return _BOMB
        code = ENCODING if "encoding" in message else SYNTAX
        code = DUPLICATE_KEY if "duplicate" in message else code
        return problem(message, error.lineno, error.offset + 1, code)
    except (LookupError, ValueError) as error:
        return problem(f"the declared encoding is wrong: {error}", 1, code=ENCODING)
    return CLEAN


def pytest_defence_adapters() -> list[XmlCheck]:
    return [XmlCheck()]
