"""For a tool that has no rules but those which the project writes, in its own format."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.tree import Tree


class Hosted(NamedTuple):
    """One of the project's rules."""

    id: str
    file: str
    message: str
    note: str
    """Its documentation."""
    limits: Mapping[str, object]
    """The keys that keep it from some files, or from failing them."""


class RuleHost(Adapter):
    role = "defence"

    @abstractmethod
    def rules(self, tree: Tree, files: Collection[str]) -> Iterator[Hosted]:
        """Those of the project that has these files. It starts no program."""

    @abstractmethod
    def args_for(self, identifier: str) -> tuple[str, ...]:
        """The arguments with which it runs that rule alone."""

    def explain(self, code: str, batch: Batch) -> str | None:
        for rule in self.rules(batch.tree, batch.tree.files().files):
            if rule.id == code and rule.note.strip():
                parts = (f"# {code}", rule.message, rule.note.strip(), f"Defined in {rule.file}.")
                return "\n\n".join(filter(None, parts))
        return None

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))
