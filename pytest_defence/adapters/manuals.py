"""Finds a tool's offline documentation, by a command or in its source, which is not imported."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.config.commands import Command
from pytest_defence.config.table import Table
from pytest_defence.system.programs import LIBRARIES

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


class Manual(NamedTuple):
    """A recipe's ``explain``: a command with a pattern for its output, or a glob for docstrings."""

    run: Command | None = None
    pattern: str | None = None
    docstring: str | None = None

    def page(self, batch: Batch, code: str, codes: str) -> str | None:
        """Return a code's documentation. Only one that matches ``codes`` has a docstring."""
        if self.docstring:
            return docstring(batch, self.docstring, code) if re.fullmatch(codes, code) else None
        if not (self.run and re.fullmatch(r"\w[\w./-]*", code)):
            return None
        name = code.rpartition("/")[2]
        argv = [word.replace("{code}", code).replace("{name}", name) for word in self.run.words]
        done = batch.run(*argv[1:], tool=argv[0], ok=None)
        if self.pattern:
            pattern = self.pattern.replace("{code}", re.escape(code))
            part = re.search(pattern, done.stdout, re.MULTILINE)
            return part[0] if part else None
        return done.stdout if done.code == 0 and code.lower() in done.stdout.lower() else None


def manual_from(recipe: Table) -> Manual:
    """Load a recipe's ``explain``, which is a command or a table."""
    if not isinstance(recipe.data.get("explain"), dict):
        return Manual(recipe.command("explain"))
    table = recipe.table("explain")
    table.allow(Manual._fields)
    table.regex("pattern")
    if ("run" in table.data) == ("docstring" in table.data):
        table.fail("", "needs either run or docstring")
    glob = table.string("docstring")
    if glob and ("**" in glob or not re.fullmatch(r"\w[^\0]*", glob)):
        table.fail("docstring", "must be a glob such as tool/rules/{code}.py")
    return Manual(table.command("run"), table.string("pattern"), glob)


def installed(batch: Batch, glob: str) -> list[Path]:
    """Return the files that match, among the packages installed with the tool's program."""
    prefix = Path(batch.which()).resolve().parent.parent
    libraries = LIBRARIES.replace("site-", "*-")  # Debian's are in dist-packages.
    return sorted(prefix.glob(f"{libraries}/{glob}"))


def docstring(batch: Batch, glob: str, code: str) -> str | None:
    """Return the docstring that documents a code, from the installed files that match a glob.

    If the glob has ``{code}``, that is the longest one. Otherwise it is one that mentions the code.
    """
    if not re.fullmatch(r"\w[\w-]*", code):
        return None
    paths = installed(batch, glob.replace("{code}", code.replace("-", "_")))
    sources = (path.read_text("utf-8", "replace") for path in paths)
    if "{code}" in glob:
        return max(_docstrings(sources), key=len, default=None)
    mention = re.compile(rf"(?<![\w-]){code}(?![\w-])")
    texts = list(_docstrings(filter(mention.search, sources)))
    headed = (text for text in texts if re.search(rf"(?m)^\W*{code}:", text))
    return next(chain(headed, filter(mention.search, texts)), None)


def _docstrings(sources: Iterable[str]) -> Iterator[str]:
    for source in sources:
        documented = (node for node in nodes(source) if isinstance(node, _DOCUMENTED))
        yield from filter(None, map(ast.get_docstring, documented))


def nodes(source: str) -> Iterator[ast.AST]:
    """Yield the nodes of a module, or none if it is written for a newer Python than ours."""
    with contextlib.suppress(SyntaxError):
        yield from ast.walk(ast.parse(source))
