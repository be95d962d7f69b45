"""XML well-formedness, by expat. No DTD or external entity is ever fetched."""

from __future__ import annotations

import re

from pytest_defence.adapters.parser import (
    CLEAN,
    DUPLICATE_KEY,
    ENCODING,
    SYNTAX,
    Parser,
    of_type,
    problem,
)
from pytest_defence.model import Finding, NoVerdict, Skipped, Verdict
from pytest_defence.text import byte_order_mark, decode, xml_encoding

_MAX_ENTITIES = 5000  # Older expats follow a chain of entities on the C stack.
_BOMB = NoVerdict("its entities expand beyond the parser's limit")
# Java's properties, Windows' driver templates, binary property lists and others use these too.
_SHARED = (".props", ".targets", ".inx", ".rng", ".lpi", ".yin", ".plist", ".entitlements")
_WIDER_NAME = (
    "[\u0100-\u02ff\u0370-\u037d\u037f-\u1fff\u2070-\u218f\u2c00-\u2fef\u3001-\ud7ff"
    "\uf900-\ufdcf\ufdf0-\ufefe\uff00-\ufffd\U00010000-\U000effff]"
)


class _TooManyEntities(Exception):
    pass


class XmlCheck(Parser):
    name = "xml-check"
    match = of_type("xml", "xsd", "xsl", "xslt", "plist", "entitlements")

    def parse(self, data: bytes, file: str) -> Verdict:
        if file.lower().endswith(_SHARED) and decode(data, "replace").lstrip()[:1] != "<":
            reason = "it is not XML, but another format with the same extension"
            return Skipped(reason, disguised=True)
        if byte_order_mark(data)[1].startswith("utf-32"):  # Expat does not know it.
            return _parse(decode(data))
        encoding = xml_encoding(data)
        if encoding.startswith("utf-16") or b"\0" in data[:4]:
            return _parse(data)
        try:  # Expat knows no Shift JIS, and calls a bad byte only an "invalid token".
            return _parse_any_edition(data.decode(encoding))
        except LookupError:
            return NoVerdict(f"the parser does not know the declared encoding {encoding!r}")


def _parse_any_edition(text: str) -> Verdict:
    """Parse a text. If it fails, retry it in the only edition that expat knows, 1.0's 4th."""
    verdict = _parse(text)
    if not isinstance(verdict, Finding):
        return verdict
    older = re.sub(_WIDER_NAME, lambda char: f"_{ord(char[0]):x}_", text)
    older, is_newer = re.subn(r"""\A(\ufeff?<\?xml\s+version\s*=\s*["']1\.)1""", r"\g<1>0", older)
    if is_newer:  # XML 1.1 allows references to control characters.
        older = re.sub(r"&#(?:x0*(?:1?[1-9a-fA-F]|10)|0*(?:[1-9]|[12]\d|3[01]));", "&#32;", older)
    again = verdict if older == text else _parse(older)
    if isinstance(again, Finding) and again.diagnostics[0].line == verdict.diagnostics[0].line:
        return verdict  # Its column counts the real characters.
    return again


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
