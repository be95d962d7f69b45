"""Finding an adapter by name: among the bundled ones, then through pluggy."""

from __future__ import annotations

import importlib
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pytest_defence import catalogue
from pytest_defence.adapters.base import Adapter

BUNDLED = tuple(
    name.removesuffix(".py").replace("_", "-")
    for name in sorted(os.listdir(catalogue.__path__[0]))
    if name.endswith(".py") and not name.startswith("_")
)


class Registry:
    """Imports only the adapters that are asked for, and plugins only when a name needs them."""

    def __init__(self, root: Path, plugins: Sequence[str] = ()) -> None:
        self._root = root
        self._plugins = plugins

    def get(self, name: str) -> Adapter | None:
        return bundled(name) if name in BUNDLED else self.offered.get(name)

    def names(self) -> list[str]:
        return [*BUNDLED, *self.offered]

    @cached_property
    def offered(self) -> dict[str, Adapter]:
        """The adapters of installed plugins and of the config's ``plugins``."""
        from pytest_defence.adapters.plugins import offered_adapters

        return offered_adapters(self._root, self._plugins, taken=BUNDLED)


def bundled(name: str) -> Adapter:
    module = importlib.import_module(f"{catalogue.__name__}.{name.replace('-', '_')}")
    adapters: list[Adapter] = module.pytest_defence_adapters()
    return adapters[0]
