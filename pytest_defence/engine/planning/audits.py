"""Audits: verdicts on the project's set-up, which are reached as the run is planned.

An audit has a name and a row in the reports, as a validator does, but no tool runs for it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NoReturn, final

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.survey import Scene
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import BuiltIn
from pytest_defence.model import NoVerdict, Pair, Verdict
from pytest_defence.tree import Listing, Tree

_UNUSED = NoVerdict(
    "this config is not used, so its validators did not run. "
    "Add its directory to projects in the root's config, or exclude it there"
)


class Audit(BuiltIn):
    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        return []

    def insists(self, request: Request, tree: Tree) -> bool:
        """Return whether the audit runs however this request narrows the run."""
        return False

    def audit(self, files: Collection[str], scene: Scene) -> Mapping[str, Verdict]:
        """Return its verdicts, given those of its files that the run takes in."""
        return {}

    @final
    def check(self, batch: Batch) -> NoReturn:
        raise AssertionError("the plan already holds an audit's verdicts")


class ListingAudit(Audit):
    """Reports the directories and settings that were not read, so none is missed in silence."""

    name = "listing"
    summary = "Every directory must be readable and every config used, so that nothing is missed."

    def gaps(self, listings: Iterable[Listing]) -> dict[Pair, Verdict]:
        return {
            Pair(directory, self.name): gap
            for listing in listings
            for directory, gap in sorted(listing.gaps.items())
        }

    def unused(self, configs: Iterable[str]) -> dict[Pair, Verdict]:
        return {Pair(config, self.name): _UNUSED for config in configs}
