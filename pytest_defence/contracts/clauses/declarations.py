"""The clauses about what an adapter and its contract declare."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from typing import get_args

from pytest_defence.adapters.base import Adapter
from pytest_defence.config.settings import Role, Scope
from pytest_defence.contracts.clauses.base import Clauses, when
from pytest_defence.contracts.runner import AdapterRunner
from pytest_defence.contracts.trials import Declarations
from pytest_defence.errors import suggest

_LIKENESS = 0.85
"""How alike two names must be, from 0 to 1, for one to be taken for a slip."""


class DeclarationClauses(Clauses):
    """Checks for declarations that would be passed over in silence, or that are missing."""

    def test_no_declaration_is_misspelt(self, run_adapter: AdapterRunner) -> None:
        adapter = self._validator(run_adapter.root).adapter
        # An object that is no Adapter has lost its unknown members by now.
        written = self.adapter if hasattr(self.adapter, "check") else adapter
        for owner, base in ((written, Adapter), (self, Declarations)):
            for name, meant in _slips(owner, base):
                raise AssertionError(
                    f"{name} declares nothing. Did you mean {meant}? If it is your own, "
                    "start its name with an underscore."
                )
        for key, choices in (("scope", get_args(Scope)), ("role", get_args(Role))):
            if (value := getattr(adapter, key)) not in choices:
                raise AssertionError(f"{key} cannot be {value!r}. {suggest(str(value), choices)}")

    @when(lambda _, validator: not (validator.bad or validator.settings.cmd))
    def test_silence_has_a_canary(self, run_adapter: AdapterRunner) -> None:
        trials = self._trials(run_adapter)
        if trials.alone(trials.good).only.get("evidence") == "assumed":
            raise AssertionError(
                "Only the tool's silence speaks for a good file, so an ignored one would pass too. "
                "Declare bad in the adapter, with texts that the tool objects to."
            )


def _slips(owner: object, base: type) -> Iterator[tuple[str, str]]:
    """Yield each name that ``owner`` adds to ``base``, with the undeclared one that is like it."""
    classes = (owner if isinstance(owner, type) else type(owner)).__mro__
    declared = set(vars(owner))
    for cls in classes:
        if cls not in base.__mro__:
            declared.update(vars(cls))
    known = {name for name in (*vars(base), *base.__annotations__) if not name.startswith("_")}
    for name in sorted(declared - known):
        if name.startswith(("_", "test_")):
            continue
        for meant in difflib.get_close_matches(name, known - declared, cutoff=_LIKENESS):
            if callable(getattr(owner, name)) == callable(getattr(base, meant, None)):
                yield name, meant
