"""Computes the identities that older baselines hold.

An identity is a one-way digest, so an entry can be migrated only beside the finding that it stands
for. That happens in memory on each run, and ``defence record prune`` writes the result.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from pytest_defence.engine.comparison.identity import (
    USUAL_LENGTH,
    end_of_code,
    line_of,
    numbered_digests,
    words_in,
)
from pytest_defence.model import Diagnostic
from pytest_defence.redaction import REDACTED, secrets_in
from pytest_defence.text import split_lines


def unredacted(
    diagnostics: Sequence[Diagnostic], source_text: str, file: str
) -> Iterator[Sequence[Diagnostic]]:
    """Yield the findings as they are, and then with each secret that their messages once held."""
    yield diagnostics
    if any(REDACTED in diagnostic.msg for diagnostic in diagnostics):
        for secret in sorted(secrets_in(source_text, file).values):
            yield [replace(d, msg=d.msg.replace(REDACTED, secret)) for d in diagnostics]


def older_identities(diagnostics: Sequence[Diagnostic], source_text: str) -> list[str]:
    """Identify each finding by its first line alone, however long that line is."""
    lines = split_lines(source_text)

    @lru_cache(maxsize=1)  # The findings of one long line come one after another.
    def encode_words(code: str) -> bytes:
        return json.dumps(words_in(code)).encode()

    def source_of(diagnostic: Diagnostic) -> tuple[bytes, int]:
        line = line_of(diagnostic, lines)
        return encode_words(line[: end_of_code(diagnostic, line)]), USUAL_LENGTH

    return numbered_digests(diagnostics, source_of)
