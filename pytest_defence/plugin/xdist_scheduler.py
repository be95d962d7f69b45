"""Holding xdist's own scheduler back until the sweep is done.

Sorting validators first would not do it: each worker starts its tests when its own share ends.
This is the one place that leans on xdist's internals, namely its ``Scheduling`` protocol.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from xdist.workermanage import WorkerController as Node


class Sweep(Protocol):
    def advance(self) -> bool: ...

    def is_alive(self, node: Node) -> bool: ...

    def count_items(self, tests: int) -> None: ...


class SweepFirst:
    """Keeps the workers and their collections of tests, and gives them to ``inner`` afterwards."""

    def __init__(self, inner: Any, sweep: Sweep, workers: int) -> None:
        self._inner = inner
        self._sweep = sweep
        self._workers = workers
        self._kept: dict[Node, tuple[Any, ...] | None] = {}
        self._started = False
        self._released = False

    def __getattr__(self, name: str) -> Any:
        """The rest of the protocol concerns running tests, which only ``inner`` hands out."""
        return getattr(self._inner, name)

    @property
    def nodes(self) -> list[Node]:
        return list(self._inner.nodes if self._released else self._kept)

    @property
    def collection_is_completed(self) -> bool:
        if self._released:
            return bool(self._inner.collection_is_completed)
        return sum(each is not None for each in self._kept.values()) >= self._workers

    @property
    def has_pending(self) -> bool:
        return bool(self._inner.has_pending) if self._released else self._started

    @property
    def tests_finished(self) -> bool:
        """xdist asks after every event, which makes this the place to resume the sweep."""
        if self._started and not self._released and self._sweep.advance():
            live = [node for node in self._kept if self._sweep.is_alive(node)]
            if len(live) == len(self._kept) and not any(node.shutting_down for node in live):
                self._release()
        return self._released and bool(self._inner.tests_finished)

    def add_node(self, node: Node) -> None:
        if self._released:
            self._inner.add_node(node)
        else:
            self._kept[node] = None

    def add_node_collection(self, node: Node, collection: Sequence[str], *rest: Any) -> None:
        self._sweep.count_items(len(collection))
        if self._released:
            self._inner.add_node_collection(node, collection, *rest)
        else:
            self._kept[node] = (collection, *rest)

    def remove_node(self, node: Node) -> str | None:
        if self._released:
            crashed: str | None = self._inner.remove_node(node)
            return crashed
        del self._kept[node]
        return None

    def schedule(self) -> None:
        if self._released:
            self._inner.schedule()
        self._started = True

    def _release(self) -> None:
        self._released = True
        for node, collected in self._kept.items():
            self._inner.add_node(node)
            if collected is not None:
                self._inner.add_node_collection(node, *collected)
        if self._inner.collection_is_completed:
            self._inner.schedule()
