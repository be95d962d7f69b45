"""Keeps a reply within its size, by measuring it, sharing out the room and cutting texts."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pytest_defence.agents.server.diagnostics import Json
from pytest_defence.agents.server.options import RESPONSE_BYTES

_SHORTEST_MESSAGE = 80
_LONGEST_WORD = 200
"""The most bytes for a diagnostic's other texts, such as its identifier."""


@dataclass
class Stream:
    """One list of a reply, of which only as many first entries as fit are returned."""

    rest: Iterator[Json]
    total: int
    guaranteed: bool = False
    """Whether its first entry is served before anything else."""
    head: list[Json] = field(default_factory=list)


def dumps(value: object) -> str:
    """Return compact JSON that can always be sent: a lone surrogate becomes a question mark."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()


def size(value: object) -> int:
    """Return the bytes that a value takes in JSON, with a comma after it."""
    return len(dumps(value).encode()) + 1


def cut(text: str, limit: int) -> str:
    """Return ``text``, or as much of its start as takes ``limit`` bytes in JSON."""
    kept = text[:limit]
    while kept and (excess := size(kept) - size("") - limit) > 0:
        kept = kept[: -max(1, excess // 6)]  # No character takes more than six.
    return text if kept == text else f"{kept[:-3]}…"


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
            if not entry:
                continue
            entry = _shortened(entry, largest)
            cost = size(entry)
            if cost <= room:
                room -= cost
                stream.head.append(entry)
                waiting.append(stream)


def _shortened(entry: Json, limit: int) -> Json:
    """Shrink an entry towards a size limit.

    Fixes go first, and whole: a huge fix must not hide its diagnostic, and half a fix is harmful.
    """
    if size(entry) <= limit:
        return entry
    bare = {key: value for key, value in entry.items() if key not in ("fix", "suggestions")}
    if size(bare) > limit:
        bare.pop("see_also", None)
        bare["check"] = cut(bare["check"], _LONGEST_WORD)
    room = limit - size(bare | {"message": ""})
    return bare | {"message": cut(bare["message"], max(_SHORTEST_MESSAGE, room))}


def fitted(document: Json, advice: str, room: int = RESPONSE_BYTES) -> Json:
    """Cut a document's longest lists and texts until it fits, and add ``advice`` if any was cut."""
    limit, shorter = room, document
    while limit and size(shorter) > room:
        limit = limit * 3 // 4
        shorter = {key: _truncate(value, limit) for key, value in document.items()}
        shorter["truncated"] = advice
    return shorter


def _truncate(value: Any, limit: int) -> Any:
    if isinstance(value, str):
        return cut(value, max(limit, _LONGEST_WORD))
    if isinstance(value, dict):
        kept = list(value.items())[: max(limit // 10, 30) if limit else 0]
        return {key: _truncate(item, limit) for key, item in kept}
    if isinstance(value, list | tuple):
        return [_truncate(item, limit) for item in value[: limit // 10]]
    return value
