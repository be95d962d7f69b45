"""Lists what docutils reads for a tool that parses reStructuredText with it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.system.paths import normpath

_CONFIGS = ("/etc/docutils.conf", "docutils.conf", "~/.docutils")
# One relative name, or one of docutils' own files, that does not go on in the next line.
_INCLUDE = re.compile(
    r"(?m)^ *\.\. include:: +(?:([\w.][\w./-]*)|<[\w.-]+>) *$(?!\n[ \t]+(?!:|\.\. )\S)"
)
READS_MORE = r"\binclude\s?::|:(?:file|url):(?!\S)"


class DocutilsTool(Recipe):
    depends_by_content = True
    unlisted = re.compile(READS_MORE, re.IGNORECASE)
    """Text that makes the tool read more than the files that a plain ``include`` names."""

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        """Add docutils' own configs, which can rename directives and move where they look."""
        yield from super().inputs(batch, config)
        if config is None:
            paths = [batch.cwd / os.path.expanduser(name) for name in _CONFIGS]
            yield from paths
            if batch.getenv("DOCUTILSCONFIG") or any(map(os.path.isfile, paths)):
                yield UNKNOWN

    def depends_on(self, batch: Batch, file: str) -> Iterator[Input]:
        """Yield the files that a document includes, directly or through others."""
        first = Path(batch.path(file))
        documents = [first]
        if first.is_symlink():  # It may be read from where it really is.
            yield UNKNOWN
        for document in documents:
            text = document.read_text("utf-8-sig", "replace") if document.is_file() else ""
            if "\0" in text or self.unlisted.search(_INCLUDE.sub("", text)):
                yield UNKNOWN
            for name, base in product(filter(None, _INCLUDE.findall(text)), (document, first)):
                if (path := Path(normpath(base.parent / name))) not in documents:
                    documents.append(path)
                    yield UNKNOWN if path.is_dir() else path
