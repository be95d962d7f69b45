"""Every (file, validator) pair is a pytest item, and green means checked.

The names below are what an adapter or a guarded edit needs. They load on first use, because
pytest imports this package in every run, including those that never ask for a sweep.
"""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False  # The command imports typing only after it has raised the GC threshold.
if TYPE_CHECKING:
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
_MODULES = {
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


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pytest_defence import import_hook

        import_hook.install()
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'model')}"), name)
