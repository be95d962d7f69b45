"""The hook through which plugins offer adapters."""

from __future__ import annotations

from collections.abc import Iterable

import pluggy

hookspec = pluggy.HookspecMarker("pytest_defence")


@hookspec
def pytest_defence_adapters() -> Iterable[object]:
    """Return this plugin's adapters, as instances or as classes that take no arguments.

    Offering an adapter does not turn it on: a project does that by naming it in its config.
    """
    raise NotImplementedError
