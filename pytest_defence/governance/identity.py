"""What makes a finding the same finding after the lines around it have moved."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence

from pytest_defence.model import Diagnostic
from pytest_defence.text import split_lines

# "from line 12", "lines 3-7", "column 4", "a.py:12:4"
_POSITION = re.compile(r"(?i)(\b(?:lines?|columns?|col|row)[ :]+)\d+(?:-\d+)?|(\.\w+)(?::\d+)+")


def identities(diagnostics: Sequence[Diagnostic], source_text: str) -> list[str]:
    """A distinct identity for each diagnostic of one file, in their order.

    It is a one-way digest of the identifier, the message without the positions that it quotes,
    and the words of the line. Exact copies are numbered from the top, so one more is a new one.
    Baselines store these: a change to the recipe needs a new baseline version.
    """
    lines = split_lines(source_text)
    copies: Counter[str] = Counter()
    found = {}
    for index, said in sorted(enumerate(diagnostics), key=lambda each: _place(each[1])):
        words = lines[said.line - 1].split() if said.line and said.line <= len(lines) else []
        essence = json.dumps([said.code, _POSITION.sub(r"\1\2", said.msg), words])
        copies[essence] += 1
        found[index] = hashlib.sha256(f"{essence}{copies[essence]}".encode()).hexdigest()[:16]
    return [found[index] for index in range(len(diagnostics))]


def _place(said: Diagnostic) -> tuple[int, int]:
    return said.line or 0, said.col or 0
