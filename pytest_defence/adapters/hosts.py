"""The base class for a tool whose only rules are those that the project writes for it."""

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
        """Yield the rules of the project that has these files, without starting a program."""

    @abstractmethod
    def args_for(self, identifier: str) -> tuple[str, ...]:
        """Return the arguments with which the tool runs one rule alone."""

    def explain(self, code: str, batch: Batch) -> str | None:
        for rule in self.rules(batch.tree, batch.tree.files().files):
            if rule.id == code and rule.note.strip():
                parts = (f"# {code}", rule.message, rule.note.strip(), f"Defined in {rule.file}.")
                return "\n\n".join(filter(None, parts))
        return None

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(self.explain(code, batch))
