"""File types, as the tags of the ``identify`` library: from a name if that settles it."""

from __future__ import annotations

import io
import re
from typing import NamedTuple

from pytest_defence.tree import Tree

_SHEBANG = re.compile(r"#!\s*\S*/(?:env\s+(?:-\S+\s+|\w+=\S*\s+)*)?([^\s/]+?)[\d.]*(?:\s|$)")
_MODE_TAGS = {"executable", "non-executable"}


class Types(NamedTuple):
    """The keys ``types``, ``types_or`` and ``exclude_types``."""

    all_of: frozenset[str] = frozenset()
    any_of: frozenset[str] = frozenset()
    none_of: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return repr([sorted(each) for each in self])  # It is part of cache keys.

    def filter(self, files: list[str], tree: Tree) -> list[str]:
        if not any(self):
            return files
        asked = self.all_of | self.any_of | self.none_of
        tagged = ((file, _tags(tree, file, asked)) for file in files)
        return [
            file
            for file, tags in tagged
            if tags >= self.all_of and not tags & self.none_of
            if tags & self.any_of or not self.any_of
        ]


def interpreter_in(head: bytes) -> str | None:
    """The program that a shebang names, without its version: ``python`` for ``python3.12``."""
    named = _SHEBANG.match(head.partition(b"\n")[0].decode("ascii", "replace"))
    return named[1] if named else None


def _tags(tree: Tree, file: str, asked: frozenset[str]) -> set[str]:
    """Enough of a file's tags to answer for those that are ``asked`` about."""
    from identify import identify

    tags = identify.tags_from_filename(file)
    if not tags & identify.ENCODING_TAGS:
        try:
            head = tree.read(file, 1024) if tree.kind(file) == "file" else b""
        except OSError:  # It may be of any type, so let it have its item, which will say so.
            head, tags = b"", tags | {"text"}
        tags = tags or set(identify.tags_from_interpreter(interpreter_in(head) or ""))
        tags.add("text" if identify.is_text(io.BytesIO(head)) else "binary")
    if asked & _MODE_TAGS:
        tags.add("executable" if tree.is_executable(file) else "non-executable")
    if asked & {"file", "symlink"}:
        tags.add("file" if tree.real_name(file) == file else "symlink")
    return tags
