"""Fitting lists of diagnostics into one response."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pytest_defence.agents.server.diagnostics import Json
from pytest_defence.text import tidy

_SHORTEST_MESSAGE = 80


@dataclass
class Stream:
    """One list, of which a contiguous head is returned."""

    rest: Iterator[Json]
    total: int
    guaranteed: bool = False
    """Its first entry is returned even when there is no room."""
    head: list[Json] = field(default_factory=list)


def dumps(value: object) -> str:
    """Compact JSON that can always be sent: a lone surrogate becomes a question mark."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()


def size(value: object) -> int:
    return len(dumps(value).encode()) + 1


def share_out(tiers: Iterable[list[Stream]], room: int) -> None:
    """Fill each stream's head. An earlier tier is served first; within one, streams take turns."""
    largest = max(room, 0) // 2
    for streams in tiers:
        owed = [stream for stream in streams if stream.guaranteed]
        share = largest // max(1, len(owed))
        for stream in owed:
            stream.head.append(_shortened(next(stream.rest), share))
            room -= size(stream.head[0])
        waiting = deque(streams)
        while waiting:
            stream = waiting.popleft()
            entry = next(stream.rest, None)
            if entry and (cost := size(entry := _shortened(entry, largest))) <= room:
                room -= cost
                stream.head.append(entry)
                waiting.append(stream)


def _shortened(entry: Json, most: int) -> Json:
    """A huge fix must not hide its diagnostic, and half a fix is worse than none."""
    if size(entry) <= most:
        return entry
    bare = {key: value for key, value in entry.items() if key not in ("fix", "suggestions")}
    excess = max(0, size(bare) - most)
    message = bare["message"]
    return bare | {"message": tidy(message, max(_SHORTEST_MESSAGE, len(message) - excess))}
