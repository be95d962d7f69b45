"""Telling a file's types, as tags of the ``identify`` library. Its name is used if possible."""

from __future__ import annotations

import io
import re
from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

from pytest_defence.tree import Tree

HEAD_BYTES = 1024
_SHEBANG = r"#!\s*\S*/(?:env\s+(?:-\S+\s+|\w+=\S*\s+)*)?([^\s/]+?)[\d.]*(?:\s|$)"
_MODE_TAGS = {"executable", "non-executable"}
_ENCODING_TAGS = {"text", "binary"}
_KIND_TAGS = {"file", "symlink"}


class Types(NamedTuple):
    """The keys ``types``, ``types_or`` and ``exclude_types``."""

    all_of: frozenset[str] = frozenset()
    any_of: frozenset[str] = frozenset()
    none_of: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return repr([sorted(tags) for tags in self])  # It is part of cache keys.

    def filter(
        self, files: list[str], tree: Tree, links: Collection[str] | None = None
    ) -> list[str]:
        """Return the files of these types. ``links`` are the links among them, if that is known.

        With ``file`` or ``symlink`` among the types, a file's tags are those that pre-commit would
        see: a link has no other tag, and only an executable's shebang counts.
        """
        if not any(self):
            return files
        asked, fits = self.all_of | self.any_of | self.none_of, cache(self._fits)
        is_strict = not asked.isdisjoint(_KIND_TAGS)

        @cache
        def by_name(tags: frozenset[str]) -> bool | None:
            lacks_encoding = tags.isdisjoint(_ENCODING_TAGS) and asked & _ENCODING_TAGS
            if lacks_encoding or asked & _MODE_TAGS or (not tags and asked & _script_tags()):
                return None
            return fits(tags | {"file"})

        wanted = dict(zip(files, map(by_name, map(_name_tags, files)), strict=True))
        if is_strict:
            if links is None:
                links = {file for file in files if tree.real_name(file) != file}
            wanted |= dict.fromkeys(wanted.keys() & links, fits(frozenset({"symlink"})))
        unknown = [file for file, is_wanted in wanted.items() if is_wanted is None]
        executables = tree.executables(unknown) if is_strict or asked & _MODE_TAGS else ()
        for file in unknown:
            tags = _tags(tree, file, asked, is_strict, is_executable=file in executables)
            wanted[file] = fits(tags)
        return list(filter(wanted.__getitem__, files))

    @property
    def wants_links(self) -> bool:
        return "symlink" in self.all_of or "symlink" in self.any_of

    def _fits(self, tags: frozenset[str]) -> bool:
        has_any = not self.any_of or not tags.isdisjoint(self.any_of)
        return has_any and tags >= self.all_of and tags.isdisjoint(self.none_of)


def interpreter_in(head: bytes) -> str | None:
    """Return the program that a shebang names, without its version: ``python`` for ``python3``."""
    if not head.startswith(b"#!"):
        return None
    match = re.match(_SHEBANG, head.partition(b"\n")[0].decode("ascii", "replace"))
    return match[1] if match else None


def looks_like_text(head: bytes) -> bool:
    if b"\0" in head[:HEAD_BYTES]:  # This rules out most binary files, without the import.
        return False
    from identify import identify

    return identify.is_text(io.BytesIO(head))


def is_text(file: str, data: bytes) -> bool:
    """Tell whether a file is text, by its name and its first bytes. A PDF can start as text."""
    if data.startswith(b"%PDF-") or "binary" in _name_tags(file):
        return False
    return looks_like_text(data)


def _tags(
    tree: Tree, file: str, asked: frozenset[str], is_strict: bool, *, is_executable: bool
) -> frozenset[str]:
    """Return enough of a plain file's tags to decide those in ``asked``."""
    tags = _name_tags(file)
    if is_strict and not tags and is_executable:
        tags = _by_shebang(tree, file)
    wants_encoding = tags.isdisjoint(_ENCODING_TAGS) and not asked.isdisjoint(_ENCODING_TAGS)
    if wants_encoding or not (tags or is_strict):
        try:
            head = tree.head(file, HEAD_BYTES)
        except OSError:  # Count it as text, so that it gets an item that reports the error.
            head = b""
        if not tags and not is_strict and (interpreter := interpreter_in(head)):
            from identify import identify

            tags = frozenset(identify.tags_from_interpreter(interpreter))
        if wants_encoding:
            tags |= {"text" if looks_like_text(head) else "binary"}
    if not asked.isdisjoint(_MODE_TAGS):
        tags |= {"executable" if is_executable else "non-executable"}
    return tags | {"file"}


@cache
def _script_tags() -> frozenset[str]:
    """Return every tag that a shebang can give."""
    from identify.interpreters import INTERPRETERS

    return frozenset().union(*INTERPRETERS.values())


def _by_shebang(tree: Tree, file: str) -> frozenset[str]:
    from identify import identify

    try:
        words = identify.parse_shebang(io.BytesIO(tree.head(file, HEAD_BYTES)))
    except OSError:
        return frozenset()
    return frozenset(identify.tags_from_interpreter(words[0]) if words else ())


@lru_cache(2**17)  # Each validator asks about the same files.
def _name_tags(file: str) -> frozenset[str]:
    return _tags_of_last_part(file.rpartition("/")[2])


@lru_cache(2**14)
def _tags_of_last_part(name: str) -> frozenset[str]:
    from identify import identify

    return frozenset(identify.tags_from_filename(name))
