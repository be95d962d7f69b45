"""Keeping a reply within its size: measuring, sharing out the room, and cutting short."""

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
"""For a diagnostic's other texts, such as its identifier."""


@dataclass
class Stream:
    """One list, of which a contiguous head is returned."""

    rest: Iterator[Json]
    total: int
    guaranteed: bool = False
    """Its first entry is served before anything else."""
    head: list[Json] = field(default_factory=list)


def dumps(value: object) -> str:
    """Compact JSON that can always be sent: a lone surrogate becomes a question mark."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()


def size(value: object) -> int:
    return len(dumps(value).encode()) + 1


def cut(text: str, most: int) -> str:
    """``text``, or as much of its start as takes ``most`` bytes in JSON."""
    kept = text[:most]
    while kept and (excess := size(kept) - size("") - most) > 0:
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
            if entry and (cost := size(entry := _shortened(entry, largest))) <= room:
                room -= cost
                stream.head.append(entry)
                waiting.append(stream)


def _shortened(entry: Json, most: int) -> Json:
    """A huge fix must not hide its diagnostic, and half a fix is worse than none."""
    if size(entry) <= most:
        return entry
    bare = {key: value for key, value in entry.items() if key not in ("fix", "suggestions")}
    if size(bare) > most:
        bare.pop("see_also", None)
        bare["check"] = cut(bare["check"], _LONGEST_WORD)
    room = most - size(bare | {"message": ""})
    return bare | {"message": cut(bare["message"], max(_SHORTEST_MESSAGE, room))}


def fitted(document: Json, advice: str, room: int = RESPONSE_BYTES) -> Json:
    """Any document, with its longest lists and texts cut until it fits. It then says so."""
    most, shorter = room, document
    while most and size(shorter) > room:
        most = most * 3 // 4
        shorter = {key: _at_most(value, most) for key, value in document.items()}
        shorter["truncated"] = advice
    return shorter


def _at_most(value: Any, most: int) -> Any:
    if isinstance(value, str):
        return cut(value, max(most, _LONGEST_WORD))
    if isinstance(value, dict):
        kept = list(value.items())[: max(most // 10, 30) if most else 0]
        return {key: _at_most(each, most) for key, each in kept}
    if isinstance(value, list | tuple):
        return [_at_most(each, most) for each in value[: most // 10]]
    return value
