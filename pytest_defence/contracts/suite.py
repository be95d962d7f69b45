"""The conformance suite: one test for each clause of the adapter contract."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import Any

import pytest

from pytest_defence.contracts.clauses.base import CONDITIONS
from pytest_defence.contracts.clauses.batches import BatchClauses
from pytest_defence.contracts.clauses.configs import ConfigClauses
from pytest_defence.contracts.clauses.declarations import DeclarationClauses
from pytest_defence.contracts.clauses.faults import FaultClauses
from pytest_defence.contracts.clauses.fixes import FixClauses
from pytest_defence.contracts.clauses.one_file import OneFileClauses
from pytest_defence.contracts.clauses.own_files import OwnFilesClauses
from pytest_defence.contracts.clauses.programs import ProgramClauses
from pytest_defence.contracts.clauses.traces import TraceClauses
from pytest_defence.engine.validators import Validator

_KNOWN = pytest.StashKey[dict[str, dict[str, Any]]]()
_NOT_APPLICABLE = False
"""Stands for a clause that does not apply. Unlike a user's ``None``, a subclass may revive it."""


class AdapterContract(
    OneFileClauses,
    BatchClauses,
    FaultClauses,
    ConfigClauses,
    OwnFilesClauses,
    FixClauses,
    TraceClauses,
    ProgramClauses,
    DeclarationClauses,
):
    """Subclass this as ``class TestMine(AdapterContract)``, and declare the first five names.

    A recipe's ``[examples]`` declare all but ``adapter``. In an example, ``__N__`` becomes a number
    that differs between files, for languages in which two files may not define the same thing.
    A clause that does not apply is not collected.
    """

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "adapter"):
            return
        if "adapter" in vars(cls):
            if isinstance(cls.adapter, Path):
                cls.adapter = cls.adapter.absolute()
            cls._take_examples(cls._validator(Path.cwd()))
        validator = cls._validator(Path.cwd())
        for name, applies in CONDITIONS.items():
            clause = getattr(AdapterContract, name)
            if name not in vars(cls) and getattr(cls, name) in (clause, _NOT_APPLICABLE):
                setattr(cls, name, clause if applies(cls, validator) else _NOT_APPLICABLE)

    @classmethod
    def _take_examples(cls, validator: Validator) -> None:
        """Take from the tool's ``[examples]`` whatever the class does not declare itself."""
        examples = validator.adapter.definition.table("examples")
        if "harmless" in examples.data and "harmless" not in vars(cls):
            cls.harmless = examples.data["harmless"]
        if "good" in examples.data:
            for key, value in {**examples.data, "bad": validator.adapter.bad[0]}.items():
                if key not in vars(cls):
                    setattr(cls, key, value)
            renamed = str(PurePosixPath(cls.filename).with_stem("f0"))
            cls._keeps_its_name = not validator.match.matches(renamed)

    @pytest.fixture(autouse=True)
    def _share_runs(self, request: pytest.FixtureRequest) -> None:
        """Share runs among a class's tests, unless a fixture's parameter or an override differs."""
        test = request.function
        clause = getattr(AdapterContract, test.__name__, None)
        if clause in (None, getattr(test, "__func__", test)):
            indices = request.node.callspec.indices if hasattr(request.node, "callspec") else {}
            fixture_params = {key: n for key, n in indices.items() if key != "position"}
            runs_by_params = request.node.parent.stash.setdefault(_KNOWN, {})
            self._known = runs_by_params.setdefault(repr(fixture_params), {})
