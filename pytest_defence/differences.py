"""Compares two versions of a text by lines, quickly even if it is long and repeats itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_LONGEST_AT_ONCE = 2000
_FIRST_WINDOW = 64
_LEAST_IN_STEP = 8
"""So many equal lines show that two versions are in step again."""


class LineMatcher(SequenceMatcher[str]):
    """Aligns long texts a window at a time, since difflib is quadratic if many lines repeat."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        if max(len(old), len(new)) <= _LONGEST_AT_ONCE:
            return super().get_matching_blocks()
        blocks: list[Match] = []
        in_old = in_new = 0
        while found := self._blocks_until_in_step(in_old, in_new):
            *earlier, last = found
            in_old, in_new = last.a + last.size, last.b + last.size
            while in_old < len(old) and in_new < len(new) and old[in_old] == new[in_new]:
                in_old, in_new = in_old + 1, in_new + 1
            blocks += [*earlier, last._replace(size=in_old - last.a)]
        return [*blocks, Match(len(old), len(new), 0)]

    def _blocks_until_in_step(self, in_old: int, in_new: int) -> list[Match]:
        """Return the equal runs from two offsets on, up to the first long one or to the end."""
        window = _FIRST_WINDOW
        while True:
            old, new = self._old[in_old : in_old + window], self._new[in_new : in_new + window]
            blocks = []
            for a, b, size in SequenceMatcher(None, old, new).get_matching_blocks()[:-1]:
                blocks.append(Match(in_old + a, in_new + b, size))
                if size >= _LEAST_IN_STEP:
                    return blocks
            if max(len(old), len(new)) < window:
                return blocks
            window *= 4


def hunks(old: Sequence[str], new: Sequence[str], context: int, end: str = "") -> Iterator[str]:
    """Yield the lines of a unified diff, without its two headers. ``end`` ends each ``@@`` line."""
    for group in LineMatcher(old, new).get_grouped_opcodes(context):
        first, last = group[0], group[-1]
        yield f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@{end}"
        for tag, old_start, old_stop, new_start, new_stop in group:
            mark = " " if tag == "equal" else "-"
            yield from (mark + line for line in old[old_start:old_stop])
            if tag != "equal":
                yield from (f"+{line}" for line in new[new_start:new_stop])


def _span(start: int, stop: int) -> str:
    """Spell a range of lines as a hunk's header does. An empty one names the line before it."""
    if stop - start == 1:
        return str(stop)
    return f"{start + 1 if stop > start else start},{stop - start}"
