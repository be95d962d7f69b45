"""Checks Python by its syntax, so that a string or a comment is never taken for code."""

from __future__ import annotations

import ast
import io
import re
import sys
import tokenize
import warnings
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import pairwise

from pytest_defence.catalogue.hygiene._document import Declined, Document, Flaw
from pytest_defence.text import code_points

LITERALS = {
    "list": "[]",
    "dict": "{}",
    "tuple": "()",
    "str": '""',
    "int": "0",
    "float": "0.0",
    "complex": "0j",
}
_DEBUGGERS = ("pdb", "bpdb", "ipdb", "pdbr", "pudb", "rpdb", "wdb", "pydevd_pycharm", "q")
_TYPE_COMMENT = r"#[ \t]*type:(?![ \t]*ignore\b)[ \t]*\S"
_UNPARSED = "Python {}.{} cannot parse the file".format(*sys.version_info)


def debug_statement(doc: Document) -> Iterator[Flaw]:
    for node in _nodes(doc, rf"\b(?:breakpoint|{'|'.join(_DEBUGGERS)})\b"):
        if _called_name(node) == "breakpoint":
            yield Flaw(*_span(doc, node), "a call of breakpoint()")
        modules = []
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules = [str(node.module)]
        for module in filter(_DEBUGGERS.__contains__, modules):
            yield Flaw(*_span(doc, node), f"an import of the debugger {module}")


def docstring_first(doc: Document) -> Iterator[Flaw]:
    body = _parsed(doc.text).body
    has_docstring = bool(body) and _is_string(body[0])
    for before, node in pairwise(body):
        if not _is_string(node):
            continue
        if not has_docstring:
            has_docstring = True
            yield Flaw(*_span(doc, node), "this comes after code, so it is not the docstring")
        elif not isinstance(before, ast.Assign | ast.AnnAssign):  # Else it documents that name.
            yield Flaw(*_span(doc, node), "the module already has a docstring")


def builtin_literal(
    doc: Document, ignore: Collection[str] = (), dict_keywords: bool = True
) -> Iterator[Flaw]:
    names = [name for name in LITERALS if name not in ignore]
    for node in _nodes(doc, rf"\b(?:{'|'.join(names)})\b[\s\\]*\("):
        if isinstance(node, ast.Call) and not node.args and (name := _called_name(node)) in names:
            if not node.keywords:
                yield Flaw(*_span(doc, node), f"{name}() can be {LITERALS[name]}", LITERALS[name])
            elif name == "dict" and not dict_keywords:
                yield Flaw(*_span(doc, node), "dict() with keywords can be a literal")


def no_eval(doc: Document) -> Iterator[Flaw]:
    for node in _nodes(doc, r"\beval\b"):
        if _called_name(node) == "eval":
            yield Flaw(*_span(doc, node), "a call of eval()")


def log_warn(doc: Document) -> Iterator[Flaw]:
    for node in _nodes(doc, r"warn\b"):
        method = node.func if isinstance(node, ast.Call) else None
        if not (isinstance(method, ast.Attribute) and method.attr == "warn"):
            continue
        owner = method.value.func if isinstance(method.value, ast.Call) else method.value
        name = getattr(owner, "attr", None) or getattr(owner, "id", "")
        if re.search(r"(?i)(?:^|_)log|log(?:ger|ging)", name):
            end = _span(doc, method)[1]
            yield Flaw(end - len("warn"), end, "a logger's warn() is deprecated", "warning")


def type_comment(doc: Document) -> Iterator[Flaw]:
    if not re.search(_TYPE_COMMENT, doc.text):
        return
    try:
        tokens = list(
            tokenize.generate_tokens(io.StringIO(_without_surrogates(doc.text), None).readline)
        )
    except (SyntaxError, tokenize.TokenError):
        raise Declined(_UNPARSED) from None
    for token in tokens:
        if token.type == tokenize.COMMENT and re.match(_TYPE_COMMENT, token.string):
            start = doc.starts[token.start[0] - 1] + token.start[1]
            yield Flaw(start, start + len(token.string), "a type comment in place of an annotation")


def _nodes(doc: Document, needed: str) -> Iterator[ast.stmt | ast.expr]:
    """Return the calls and imports. A file without the pattern ``needed`` is not parsed."""
    nodes = ast.walk(_parsed(doc.text)) if re.search(needed, doc.text) else ()
    return (node for node in nodes if isinstance(node, ast.Call | ast.Import | ast.ImportFrom))


@lru_cache(maxsize=1)
def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(_without_surrogates(text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Declined(_UNPARSED) from None


def _without_surrogates(text: str) -> str:
    """Replace each undecodable byte with a letter, so that no position moves."""
    return text if text.isascii() else re.sub("[\udc80-\udcff]", "x", text)


def _span(doc: Document, node: ast.stmt | ast.expr) -> tuple[int, int]:
    def offset(line: int, units: int) -> int:
        start = doc.starts[line - 1]
        if doc.text.isascii():
            return start + units
        return start + code_points(doc.text[start : start + units], units, "utf-8")

    start = offset(node.lineno, node.col_offset)
    return start, offset(node.end_lineno or node.lineno, node.end_col_offset or 0)


def _called_name(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _is_string(node: ast.stmt) -> bool:
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
