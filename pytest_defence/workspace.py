"""The façade that every door calls: load a project, plan a request, and check it."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_defence import rules as governance
from pytest_defence.config.load import load_config
from pytest_defence.config.settings import Config
from pytest_defence.engine.batching import batches, by_validator
from pytest_defence.engine.execute import Engine
from pytest_defence.engine.plan import Plan, make_plan
from pytest_defence.engine.quote import quote, read_inside
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.settle import Ledger
from pytest_defence.engine.validators import Validator, build_validators
from pytest_defence.model import Pair, Result

if TYPE_CHECKING:
    from pytest_defence.record.decisions import Record
    from pytest_defence.rules.rule import Rule

Settle = Callable[[Result], Iterator[Result]]


@dataclass(frozen=True)
class Project:
    config: Config
    validators: Mapping[str, Validator]
    rules: Sequence[Rule] = ()
    record: Record | None = None

    @classmethod
    def load(cls, cwd: Path, targets: Sequence[Target] = ()) -> Project:
        """The project around ``cwd`` or, if that has no target or no config, around the targets."""
        config = load_config(Path(os.path.realpath(cwd)))
        paths = [target.path for target in targets]
        elsewhere = not any(path.is_relative_to(config.root) for path in paths)
        if paths and (elsewhere or config.source is None):
            shared = Path(os.path.commonpath(paths))
            theirs = load_config(shared if shared.is_dir() else shared.parent)
            config = theirs if elsewhere or theirs.source else config
        validators = build_validators(config)
        if not governance.is_wanted(config):
            return cls(config, validators)
        from pytest_defence.rules.load import govern

        return cls(config, *govern(config, validators))

    @property
    def root(self) -> Path:
        return self.config.root

    def mirrored_at(self, root: Path) -> Project:
        """The same project, with its files read from a copy of its tree."""
        moved = {n: replace(v, root=root, home=self.root) for n, v in self.validators.items()}
        return replace(self, config=replace(self.config, root=root), validators=moved)

    def plan(self, request: Request) -> Plan:
        return make_plan(self.config, self.validators, request)

    def check(
        self,
        plan: Plan,
        pairs: Sequence[Pair] | None = None,
        *,
        eager: bool = False,
        progress: Callable[[], object] = lambda: None,
    ) -> Generator[Result, None, None]:
        """The final result of each pair, by default all of the plan's, in their order.

        Only the record's own item comes later, since it depends on all the rest.
        ``progress`` is called as each is computed. Closing the generator ends every tool.
        """
        pairs = plan.pairs if pairs is None else pairs
        settle = self.settler(plan, pairs, eager=eager)
        with self.engine(no_cache=plan.no_cache) as engine:
            for result in engine.run(pairs):
                progress()
                yield from settle(result)

    def engine(self, *, no_cache: bool = False, jobs: int | None = None) -> Engine:
        """The first half of ``check``, which may run in another process."""
        return Engine(self.config, self.validators, cache=not no_cache, jobs=jobs)

    def units(self, pairs: Sequence[Pair], parts: int) -> list[list[Pair]]:
        """The pairs in groups that each belong in one engine, for ``parts`` engines to share."""
        return [
            [Pair(file, validator.name) for file in batch.files]
            for validator, files in by_validator(pairs, self.validators)
            for batch in batches(validator, files, parts)
        ]

    def settler(self, plan: Plan, pairs: Sequence[Pair], *, eager: bool = False) -> Settle:
        """The second half: a function from each raw result to those that are final by then."""
        read = read_inside(self.root)
        if self.record is None:
            ledger = Ledger(pairs, self.validators, plan.required, eager=eager)
            return lambda raw: (quote(result, read) for result in ledger.add(raw))
        from pytest_defence.record.acceptance import Acceptance

        # Never eager: a finding let out early may be accepted, and pass before all are in.
        ledger = Ledger(pairs, self.validators, plan.required)
        accept = Acceptance(self, plan, pairs).settle
        return lambda raw: (
            quote(final, read) for each in ledger.add(raw) for final in accept(each)
        )
