"""What all clauses share: the runs that they judge, and the conditions under which they apply."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from pytest_defence.contracts import variants
from pytest_defence.contracts.runner import AdapterRunner
from pytest_defence.contracts.trials import (
    Declarations,
    Trial,
    Trials,
)
from pytest_defence.engine.validators import Validator

_Clause = TypeVar("_Clause", bound=Callable[..., None])
_Condition = Callable[[type[Declarations], Validator], object]
CONDITIONS: dict[str, _Condition] = {}
"""When each clause applies, by its name. One that is not listed always does."""


def when(applies: _Condition) -> Callable[[_Clause], _Clause]:
    """Collect the decorated clause only for contracts that meet a condition."""

    def register(clause: _Clause) -> _Clause:
        CONDITIONS[clause.__name__] = applies
        return clause

    return register


class Clauses(Declarations):
    """The base of each group of clauses."""

    _known: dict[str, Any] | None = None

    def _trials(self, run: AdapterRunner) -> Trials:
        if self._known is None:
            self._known = {}
        return Trials(self, run, self._known)

    def _after_broken(self, trials: Trials) -> Trial:
        __tracebackhide__ = True
        texts = {"f0": self.broken or variants.UNPARSABLE, "f1": self.bad}
        return trials.check({self.name_for(n): text for n, text in texts.items()}, canaries=False)
