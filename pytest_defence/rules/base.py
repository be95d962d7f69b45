"""What the validators of this package share, and the view that it has of a project."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from pytest_defence.adapters.parser import InProcess
from pytest_defence.config.settings import Config, Settings
from pytest_defence.engine.validators import Validator

if TYPE_CHECKING:
    from pytest_defence.record.decisions import Record
    from pytest_defence.rules.rule import Rule

NOT_CHECKED = "defence.not-checked"


class Governed(Protocol):
    """A loaded project."""

    @property
    def config(self) -> Config: ...

    @property
    def validators(self) -> Mapping[str, Validator]: ...

    @property
    def rules(self) -> Sequence[Rule]: ...

    @property
    def record(self) -> Record | None: ...


class OwnAdapter(InProcess):
    """An adapter that is made from the project, so no fixed glob says which files are its own."""

    match: Sequence[str] = ()
    rolls_back = False
    """A guarded edit that gives it a new finding is undone, unless the config says otherwise."""

    @abstractmethod
    def among(self, files: Sequence[str], root: Path) -> list[str]:
        """Those of ``files`` that it checks, in their order."""


class OwnValidator(Validator):
    """The config's ``match`` and ``exclude`` can only narrow what its adapter chooses."""

    @classmethod
    def of(cls, adapter: OwnAdapter, config: Config) -> OwnValidator:
        named = (each for each in config.validators if each.name == adapter.name)
        return cls(config.root, next(named, Settings(adapter.name)), adapter)

    @property
    def rolls_back(self) -> bool:
        by_default = self.settings.rollback_on_fail is None
        return super().rolls_back or (by_default and cast(OwnAdapter, self.adapter).rolls_back)

    def select(self, files: Sequence[str]) -> list[str]:
        chosen = cast(OwnAdapter, self.adapter).among(files, self.root)
        if self.settings.match is not None:
            chosen = self.settings.match.filter(chosen)
        return self.without_excluded(chosen)
