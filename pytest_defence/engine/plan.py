"""What one run is to check, in one project or in several."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import Validator
from pytest_defence.model import Pair, Result, Skipped, Verdict, diagnostics_of
from pytest_defence.tree import Tree

LEFT_OUT = Skipped("it was left out by SKIP, --skip or DEFENCE_SKIP", unavailable=True)
HELD = Skipped("it is a runner, and waits until the other findings are fixed", unavailable=True)


class Plan(NamedTuple):
    tree: Tree
    request: Request
    validators: Mapping[str, Validator]
    """Where projects share a name, the first one's. ``validator`` knows each pair's own."""
    pairs: Sequence[Pair]
    """Ordered by project, then by file, and then as the validators are."""
    required: frozenset[str] = frozenset()
    files: Collection[str] = ()
    """All that were found, whether or not a validator matches them."""
    unmatched: Collection[str] = ()
    deselected: int = 0
    full: bool = False
    """It covers the whole project with every validator that runs by default."""
    warnings: tuple[str, ...] = ()
    scope: str = "these paths"
    """What its files are, in words."""
    answers: Mapping[Pair, Verdict] = {}
    """For the pairs that no tool is to be asked about."""
    surveyed: Mapping[Pair, Verdict] = {}
    """What is wrong with where a file stands, to be joined with the verdict on its content."""
    parts: Mapping[str, Plan] = {}
    """If there are several projects: each one's own plan, by the prefix of its files."""
    idle: tuple[str, ...] = ()
    """In a full sweep, the configured validators that match no file, each after its prefix."""
    waive_old: Callable[[Result], Result] | None = None
    """If only new findings fail: turns the others in one project's result into warnings."""
    excluded: Sequence[str] = ()
    """The ``exclude`` patterns of the project. Where there are several, each part has its own."""

    @property
    def projects(self) -> Mapping[str, Plan]:
        """Each project's own plan, by the prefix of its files. A lone project's is this one."""
        return self.parts or {"": self}

    def only(self, pairs: Iterable[Pair]) -> Plan:
        """Return the same plan with only these pairs, which may be in any order."""
        kept = list(pairs)
        dropped = len(self.pairs) - len(kept)
        full = self.full and not dropped
        return self._replace(pairs=kept, deselected=self.deselected + dropped, full=full)

    def split(self) -> dict[str, Plan]:
        """Return each project's share of the pairs, under that project's names for its files."""
        if not self.parts:
            return {"": self}
        shares: dict[str, list[Pair]] = {}
        for path, name in self.pairs:
            prefix = owner(path, self.parts)
            shares.setdefault(prefix, []).append(Pair(path.removeprefix(prefix), name))
        return {prefix: self.parts[prefix].only(pairs) for prefix, pairs in shares.items()}

    def validator(self, pair: Pair) -> Validator:
        return self.part_for(pair.path).validators[pair.validator]

    def requires(self, pair: Pair) -> bool:
        """Return whether the pair must be checked, so that a missing tool is no verdict."""
        validator = self.validator(pair)
        is_default = not (self.request.edit or validator.settings.optional)
        if is_default and (self.request.is_at_gate or validator.is_pinned):
            return True
        return self.names_as_required(pair)

    def names_as_required(self, pair: Pair) -> bool:
        """Return whether ``require`` names its validator. Then not even a choice excuses it."""
        names = {pair.validator, self.validator(pair).family}
        return not names.isdisjoint(self.part_for(pair.path).required)

    def offers_fix(self, result: Result, *, unsafe: bool) -> bool:
        """Return whether a result has a diagnostic that its validator would try to fix."""
        diagnostics = diagnostics_of(result.verdict)
        fix_for = self.validator(result.pair).fix_for
        return any(fix_for(diagnostic, unsafe=unsafe) for diagnostic in diagnostics)

    def answered(self) -> Iterator[Result]:
        pairs = self.pairs if self.answers else ()
        return (Result(pair, self.answers[pair]) for pair in pairs if pair in self.answers)

    def by_validator(self) -> list[tuple[Validator, list[str]]]:
        """Group one project's files by validator. Tools come first, as their batches are long."""
        files: dict[str, list[str]] = defaultdict(list)
        for path, name in itertools.filterfalse(self.answers.__contains__, self.pairs):
            files[name].append(path)
        groups = [(self.validators[name], paths) for name, paths in files.items()]
        return sorted(groups, key=lambda group: group[0].adapter.in_process)

    def part_for(self, file: str) -> Plan:
        return self.parts[owner(file, self.parts)] if self.parts else self


def owner(file: str, prefixes: Container[str]) -> str:
    """Return the prefix, such as ``services/api/``, of the innermost project that holds a file."""
    end = len(file)
    while (end := file.rfind("/", 0, end)) >= 0:
        if file[: end + 1] in prefixes:
            return file[: end + 1]
    return ""


def within(prefix: str, pair: Pair) -> Pair:
    """Return a project's pair with the workspace's name for its file."""
    return Pair(prefix + pair.path, pair.validator) if prefix else pair
