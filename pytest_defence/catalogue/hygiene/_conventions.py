"""Reads what ``.editorconfig`` and ``.gitattributes`` say about a file's whitespace."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.catalogue.hygiene._document import ENDINGS, Conventions, Unable
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.paths import normpath, relpath

_ATTRIBUTES = ("text", "whitespace", "eol", "working-tree-encoding")


def conventions_of(batch: Batch, file: str) -> Conventions:
    """Return a file's whitespace conventions, or raise ``Unable`` if they cannot be read."""
    import editorconfig

    try:
        attributes = batch.once(_attributes, "").get(file, {})
        properties = editorconfig.get_properties(batch.path(file))
    except (UsageError, editorconfig.EditorConfigError, UnicodeError) as error:
        raise Unable(f"its .editorconfig or .gitattributes cannot be read: {error}") from None
    whitespace = attributes.get("whitespace", "").split(",")
    is_text = attributes.get("text", "set" if "eol" in attributes else "") == "set"
    is_verbatim = "unset" in (attributes.get("text"), *whitespace)
    return Conventions(
        is_verbatim,
        keeps_trailing_space=properties.get("trim_trailing_whitespace") == "false"
        or not {"-trailing-space", "-blank-at-eol"}.isdisjoint(whitespace),
        keeps_its_end=properties.get("insert_final_newline") == "false"
        or not {"-trailing-space", "-blank-at-eof"}.isdisjoint(whitespace),
        newline=ENDINGS.get(attributes.get("eol") or properties.get("end_of_line", "")),
        is_converted_as_bytes=is_text and "working-tree-encoding" not in attributes,
    )


def _attributes(batch: Batch, _: str) -> Mapping[str, Mapping[str, str]]:
    """Ask the real repository about the batch's files, under the attributes beside them."""
    top = git.repository_root(batch.home)
    work_tree = normpath(batch.root / relpath(top, batch.home))
    prefix = git.repository_prefix(batch.home)
    names = [prefix + file for file in batch.files]
    found = git.attributes(top, _ATTRIBUTES, names, work_tree=work_tree)
    return {name.removeprefix(prefix): values for name, values in found.items()}


def outside_attributes(batch: Batch) -> list[Path]:
    """List the usual files of attributes that are not in the work tree."""
    home = Path(batch.getenv("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    return [git.repository_root(batch.home) / ".git/info/attributes", home / "git/attributes"]
