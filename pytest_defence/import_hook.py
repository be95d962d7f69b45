"""Keeps one copy of each of our modules, though a test restores ``sys.modules``.

pytester and ``mock.patch.dict`` take out whatever was first imported meanwhile, but its package
still holds it. With two copies of a class, a checked file would be taken for an unchecked one.
The hook is installed only once something asks for a sweep, an edit or the contract kit.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class LoadedOnce:
    """Finds a module of ours that has left ``sys.modules``, and loads that same one again."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    @classmethod
    def find_spec(cls, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if target or not name.startswith("pytest_defence."):
            return None
        package, _, child = name.rpartition(".")
        module = getattr(sys.modules.get(package), "__dict__", {}).get(child)
        if module is None or getattr(module, "__name__", None) != name:
            return None
        loader: Any = cls(module)  # The abstract class of loaders is slow to import.
        return ModuleSpec(name, loader)

    def create_module(self, spec: ModuleSpec) -> None:
        """Ask for the usual empty module, which ``exec_module`` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self._module


def install() -> None:
    """Put the hook before all others."""
    if is_installed():
        sys.meta_path.remove(LoadedOnce)
    sys.meta_path.insert(0, LoadedOnce)


def is_installed() -> bool:
    return LoadedOnce in sys.meta_path
