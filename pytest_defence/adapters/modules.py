"""Describes a tool that asks, of each Python import, whether the project has that module."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable

from pytest_defence.adapters.base import Adapter, Batch


class ModuleSeeker(Adapter):
    """Its ``depends_on`` gives only the places at which a file's imports are sought.

    So a change can alter only the verdicts of files that name the changed module.
    """

    minds_neighbours = False
    """Whether a directory with no ``__init__.py`` is a package to it depends on the files there."""

    @abstractmethod
    def source_roots(self, batch: Batch, directory: str) -> Collection[str]:
        """Return where it seeks the imports of the files in an absolute directory."""

    def minds_edit(self, versions: Iterable[bytes]) -> bool:
        """Tell whether these versions of an ``__init__.py`` may lead it to different modules."""
        return False
