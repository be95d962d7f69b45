"""Installing pinned tools on first use, before a sweep or a fix starts any worker."""

from __future__ import annotations

import os
from collections.abc import Callable

from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request
from pytest_defence.errors import UsageError
from pytest_defence.text import flatten, tidy
from pytest_defence.workspace import Workspace


def plan_with_tools(
    workspace: Workspace, request: Request, say: Callable[[str], object], *, offline: bool
) -> Plan:
    """Plan a request, and install whatever its validators pin and lack.

    A failure becomes a warning in the plan. The validator is then missing, and gives no verdict.
    One that is due to the lock raises ``UsageError``, even if the validator is optional.
    """
    refuse_unfit_lock(workspace)
    plan = workspace.plan(workspace.tree, request)
    if offline or os.environ.get("DEFENCE_OFFLINE", "") not in ("", "0") or not plan.pairs:
        return plan
    from pytest_defence.engine import provisioning

    validators = provisioning.lacking(plan)
    uninstalled = [name for name in validators if provisioning.is_uninstalled(validators[name])]
    if uninstalled:
        say(flatten(f"defence: installing the pinned tools of {', '.join(uninstalled)}"))
    warnings = []
    for outcome in provisioning.provide(validators):
        names = ", ".join(outcome.validators)
        if outcome.blames_lock:
            raise UsageError(outcome.error)
        if outcome.status == "failed":
            warnings.append(tidy(f"{names} could not be installed: {outcome.error}"))
        elif outcome.status != "present":
            say(flatten(f"defence: {outcome.status} {outcome.subject}, for {names}"))
    if uninstalled:  # An adapter may need its tool to say what a change affects.
        plan = workspace.plan(workspace.tree, request)
    return plan._replace(warnings=(*plan.warnings, *warnings))


def refuse_unfit_lock(workspace: Workspace) -> None:
    """Raise ``UsageError`` if a project's lock is damaged, or lacks a validator's packages."""
    for validator in workspace.validators:
        if (lock := validator.settings.lock) and lock.problem:
            raise UsageError(lock.problem)
