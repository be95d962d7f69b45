"""Every (file, validator) pair is a pytest item, and green means checked.

The names below are what an adapter or a guarded edit needs. They load on first use, because
pytest imports this package in every run, including those that never ask for a sweep.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False  # Not typing's, which the command loads once it has calmed the collector.
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

    from pytest_defence.adapters.base import Adapter, Batch
    from pytest_defence.edits.api import apply_edits, guard_command
    from pytest_defence.edits.operations import Operation
    from pytest_defence.edits.receipt import Receipt
    from pytest_defence.edits.undo import recover
    from pytest_defence.errors import NotInstalled, ToolFault, UsageError
    from pytest_defence.model import (
        Clean,
        Diagnostic,
        Edit,
        Finding,
        Fix,
        NoVerdict,
        Patch,
        Skipped,
        Verdict,
    )

__version__ = "0.1.0"
__all__ = [
    "Adapter",
    "Batch",
    "Clean",
    "Diagnostic",
    "Edit",
    "Finding",
    "Fix",
    "NoVerdict",
    "NotInstalled",
    "Operation",
    "Patch",
    "Receipt",
    "Skipped",
    "ToolFault",
    "UsageError",
    "Verdict",
    "apply_edits",
    "guard_command",
    "recover",
]
_HOMES = {
    "Adapter": "adapters.base",
    "Batch": "adapters.base",
    "NotInstalled": "errors",
    "Operation": "edits.operations",
    "Receipt": "edits.receipt",
    "ToolFault": "errors",
    "UsageError": "errors",
    "apply_edits": "edits.api",
    "guard_command": "edits.api",
    "recover": "edits.undo",
}


class _LoadedOnce:
    """An import hook that hands back a module of ours which has left ``sys.modules``.

    pytester and ``mock.patch.dict`` take out whatever was first imported meanwhile, but its package
    still holds it. Two copies of a class would take a checked file for an unchecked one.
    """

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    @classmethod
    def find_spec(cls, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if target or not name.startswith(f"{__name__}."):
            return None
        package, _, child = name.rpartition(".")
        module = getattr(sys.modules.get(package), "__dict__", {}).get(child)
        if module is None or getattr(module, "__name__", None) != name:
            return None
        loader: Any = cls(module)  # The abstract class of loaders is slow to import.
        return ModuleSpec(name, loader)

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual one, which ``exec_module`` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self._module


sys.meta_path.insert(0, _LoadedOnce)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'model')}"), name)
