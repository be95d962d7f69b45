"""The ``suppressions`` validator: no tool may be silenced anywhere but in the record."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.adapters.parser import verdict_of
from pytest_defence.config.settings import RECORD_FILE
from pytest_defence.engine.comparison.identity import INLINE
from pytest_defence.engine.validators import BuiltIn, Validator
from pytest_defence.model import Diagnostic, Fix, Verdict
from pytest_defence.rules.search import Text, read_source
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.globs import Globs

TOOL_BASELINE = "defence.tool-baseline"
_BYPASSES = "an inline suppression bypasses the record"
_ADVICE = (Fix(f"remove it, then fix what it hides or accept that in {RECORD_FILE}"),)


class _Declared(Adapter):
    """A copy of an adapter's declarations, since not every adapter can go to a helper process.

    The adapter itself is kept only if its tool's config adds files to its ``match``.
    """

    def __init__(self, validator: Validator) -> None:
        adapter = validator.adapter
        self.name, self.match, self.shebangs = adapter.name, adapter.match, adapter.shebangs
        self.suppressions, self.baselines = validator.suppressions, adapter.baselines
        self.finds_secrets, self.types = adapter.finds_secrets, adapter.types
        adds_files = type(adapter).also_checks is not Adapter.also_checks
        self._chooser = adapter if adds_files and validator.settings.match is None else None
        if self._chooser:
            self.config_files = (*adapter.config_files, *adapter.definition.strings("reads"))

    def __repr__(self) -> str:
        return repr(vars(self) | {"_chooser": bool(self._chooser)})

    def also_checks(self, batch: Batch) -> Iterable[str]:
        if self._chooser is None:
            return ()
        return self._chooser.also_checks(replace(batch, adapter=self._chooser))

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        return {}


class Suppressions(BuiltIn):
    name = "suppressions"
    summary = f"Silence no tool with a comment or a baseline of its own: use {RECORD_FILE}."
    bookkeeping = True
    reads_neighbours = False
    cacheable = True
    libraries = (*(f"{__package__}.{name}" for name in ("search", "strings", "cells")), "pygments")

    def __init__(self, validators: Iterable[Validator]) -> None:
        self._tools = [
            Validator(Disk(validator.tree.root), validator.settings, _Declared(validator))
            for validator in validators
            if validator.suppressions or validator.adapter.baselines
        ]
        self.may_hang = any(tool.settings.suppressions for tool in self._tools)
        configs = {name for tool in self._tools for name in tool.adapter.config_files}
        self.config_files = sorted(name for name in configs if name[0] not in "$~")

    def inputs(self, batch: Batch, config: Path | None) -> Iterable[Input]:
        if config:
            return super().inputs(batch, config)
        return [repr((tool.settings, tool.adapter)) for tool in self._tools]

    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        chosen = {*self._tools_by_file(files, tree), *self._baselines(files)}
        return [file for file in files if file in chosen]

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        found: dict[str, list[Diagnostic]] = {file: [] for file in batch.files}
        for file, tools in self._tools_by_file(batch.files, batch.tree).items():
            found[file] += _inline(file, read_source(batch, file), tools)
        for file in self._baselines(batch.files):
            found[file] += _tool_baseline(read_source(batch, file).text)
        return {file: verdict_of(diagnostics) for file, diagnostics in found.items()}

    def _tools_by_file(self, files: Sequence[str], tree: Tree) -> dict[str, list[Adapter]]:
        """Map each file to the tools that read it and that a comment can silence."""
        tools: dict[str, list[Adapter]] = {}
        for tool in self._tools:
            if tool.adapter.suppressions:
                for file in tool.on(tree).select(files):
                    tools.setdefault(file, []).append(tool.adapter)
        return tools

    def _baselines(self, files: Sequence[str]) -> list[str]:
        return Globs(glob for tool in self._tools for glob in tool.adapter.baselines).filter(files)


def _inline(file: str, text: Text, tools: Sequence[Adapter]) -> Iterator[Diagnostic]:
    patterns = [re.compile(pattern) for tool in tools for pattern in tool.suppressions]
    patterns = [pattern for pattern in patterns if text.may_match(pattern)]
    # A secret scanner parses no language, so it obeys its marker inside a string too.
    secret_markers = {
        marker for tool in tools if tool.finds_secrets for marker in tool.suppressions
    }
    anywhere = [
        pattern
        for pattern in patterns
        if pattern.pattern in secret_markers or "anywhere" in pattern.groupindex
    ]
    hits = [hit for pattern in anywhere for hit in _outside_strings((), pattern, text.text)]
    if in_comments := [pattern for pattern in patterns if pattern not in anywhere]:
        interpreters = [name for tool in tools for name in tool.shebangs]
        hits += _in_comments(file, text, in_comments, interpreters)
    # What a scanner is told to pass over may be a secret, and an excerpt spans lines.
    is_secret = any(p.pattern in secret_markers and p.search(text.text) for p in anywhere)
    reason_not_to_quote = "the file may hold a secret" if is_secret else None
    reported_to = 0
    for start, end in sorted(hits):
        if start >= reported_to:  # Several tools may obey one comment.
            reported_to = end
            comment_end = _end_of_comment(text.text, start, end)
            diagnostic = text.diagnostic(start, comment_end, INLINE, _BYPASSES)
            yield replace(diagnostic, suggestions=_ADVICE, context_unavailable=reason_not_to_quote)


def _in_comments(
    file: str, text: Text, patterns: Sequence[re.Pattern[str]], interpreters: Sequence[str]
) -> Iterator[tuple[int, int]]:
    if file.endswith(".ipynb"):
        from pytest_defence.rules.cells import code_cells

        for source, language, offsets in code_cells(text.text):
            hits = _in_comments("cell", Text(source), patterns, [language])
            yield from ((offsets[start], offsets[end]) for start, end in hits)
    elif present := [pattern for pattern in patterns if next(text.matches(pattern), None)]:
        from pytest_defence.rules.strings import string_spans

        strings = string_spans(file, text, interpreters)
        for pattern in present:
            yield from _outside_strings(strings, pattern, text.text)


def _end_of_comment(text: str, start: int, end: int) -> int:
    """Extend ``end`` over a comment of several lines, which may list what it silences."""
    for opening, closing in (("/*", "*/"), ("<!--", "-->")):
        closed = text.find(closing, start) if text.startswith(opening, start) else -1
        if closed >= end and "\n" in text[start:closed]:
            return closed + len(closing)
    return end


def _outside_strings(
    strings: Sequence[tuple[int, int]], pattern: re.Pattern[str], text: str
) -> Iterator[tuple[int, int]]:
    """Yield the spans of the matches that neither start nor end inside a string."""

    def is_quoted(offset: int) -> bool:
        before = bisect_right(strings, offset, key=lambda span: span[0])
        return bool(before) and offset < strings[before - 1][1]

    offset = 0
    while offset < len(text) and (match := pattern.search(text, offset)):
        start, end = match.end() - len(match[0].lstrip()), match.end()
        if is_quoted(start) or is_quoted(end - 1):
            offset = start + 1
        else:
            if start < end:
                yield start, end
            offset = max(end, offset + 1)


def _tool_baseline(text: str) -> Iterator[Diagnostic]:
    """Report a tool's own baseline, unless it is empty.

    The digest is in the message, so that an adopted file which then grows is a new finding.
    """
    if text.strip() not in ("", "{}", "[]"):
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        msg = f"a tool's own baseline bypasses the record (content {digest})"
        yield Diagnostic(msg, code=TOOL_BASELINE, suggestions=_ADVICE)
