"""Reading the identities that older baselines hold.

An identity is a one-way digest, so an entry can be migrated only beside the finding that it stands
for. That happens in memory on each run, and ``defence record prune`` writes the result.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache

from pytest_defence.engine.identity import (
    USUAL_LENGTH,
    end_of_code,
    line_of,
    numbered_digests,
    words_in,
)
from pytest_defence.model import Diagnostic
from pytest_defence.text import split_lines


def older_identities(diagnostics: Sequence[Diagnostic], source_text: str) -> list[str]:
    """Identify each finding by its first line alone, however long that line is."""
    lines = split_lines(source_text)

    @lru_cache(maxsize=1)  # The findings of one long line come one after another.
    def spelled(code: str) -> bytes:
        return json.dumps(words_in(code)).encode()

    def source_of(diagnostic: Diagnostic) -> tuple[bytes, int]:
        line = line_of(diagnostic, lines)
        return spelled(line[: end_of_code(diagnostic, line)]), USUAL_LENGTH

    return numbered_digests(diagnostics, source_of)
