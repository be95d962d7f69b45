"""The clauses about the tool's own configs."""

from __future__ import annotations

from pathlib import PurePosixPath

from pytest_defence.adapters.recipe import Recipe
from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import AdapterRunner, Files
from pytest_defence.contracts.trials import (
    numbered,
    refuse,
    status,
    status_and_places,
    with_number,
)


class ConfigClauses(Clauses):
    """Checks that the tool's configs are obeyed, and that the cache follows them."""

    @when(lambda contract, _: contract.ignored)
    def test_ignored_file_is_never_clean(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        wrong, others = ["clean"], {}
        if isinstance(trials.validator.adapter, Recipe):
            # Its silence means a skip only in a project with some path that it does not ignore.
            name = PurePosixPath(self.name_for("witness"))
            names = trials.validator.match.filter([str(name), str(name.with_suffix(".text"))])
            others = {other: with_number(self.good, n) for n, other in enumerate(names, 1)}
            wrong.append("no_verdict")
        payload = trials.alone(trials.bad, {**others, **(self.ignored or {})}).only
        advice = "Report a skip, with the reason."
        refuse(payload, wrong, "a bad file that the tool ignores", advice)

    @when(lambda contract, _: contract.broken_config)
    def test_broken_config_gives_no_verdict(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = trials.alone(trials.good, self.broken_config).only
        advice = "Raise ToolFault, or reply with an error coded 'adapter'."
        refuse(payload, ["clean", "finding", "skipped"], "a broken config", advice)

    @when(lambda contract, _: contract.relaxed)
    def test_relaxed_config_is_obeyed(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = trials.alone(trials.bad, self.relaxed, canaries=False).only
        advice = "Let the tool find its own config."
        refuse(payload, ["finding", "no_verdict"], "the bad example under relaxed", advice)

    @when(lambda contract, validator: contract.relaxed and validator.bad)
    def test_canaries_spare_a_relaxed_project(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        payload = trials.alone(trials.good, self.relaxed).only
        advice = "Add a text to the adapter's bad that breaks a rule which relaxed leaves on."
        refuse(payload, ["no_verdict"], "the good example under relaxed", advice)

    @when(
        lambda contract, validator: (
            validator.cacheable
            and not validator.program_scoped
            and (contract.relaxed or contract.ignored or contract.broken_config or contract.support)
        )
    )
    def test_cache_notices_a_config_change(self, run_adapter: AdapterRunner) -> None:
        self._need_tool(run_adapter.root)
        trials, support = self._trials(run_adapter), self.support_for([self.filename])
        declared: dict[str, Files | None] = {
            "relaxed": self.relaxed,
            "ignored": self.ignored,
            "broken_config": self.broken_config,
            "no support": dict.fromkeys(support),
        }
        changes: dict[str, Files] = {"the usual files": {}}
        changes |= {key: more for key, more in declared.items() if more}
        bad = numbered({self.filename: self.bad})
        states = {key: {**support, **more, **bad} for key, more in changes.items()}
        hits = run_adapter.cache_hits(self.adapter, self.filename, states, **self.settings)
        for state, cached_state in hits:
            cached = trials.alone(trials.bad, changes[cached_state]).only
            uncached = trials.alone(trials.bad, changes[state]).only
            is_stale = status_and_places(cached) != status_and_places(uncached)
            if status(cached) in ("clean", "finding") and is_stale:
                configs = ", ".join({**changes[cached_state], **changes[state]})
                raise AssertionError(
                    f"With {state}, the cache gave the result for {cached_state}, which differs. "
                    f"Declare {configs} in config_files or inputs()."
                    f"\ncached: {cached!r:.500}\nuncached: {uncached!r:.500}"
                )
