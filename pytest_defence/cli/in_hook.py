"""Stops a git hook of ours from passing when the project is no longer as it was installed for."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_defence.config.settings import Stage
from pytest_defence.errors import UsageError
from pytest_defence.system.paths import realpath
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace


def verify_installation(workspace: Workspace, stage: Stage) -> None:
    """Raise ``UsageError`` if our hook finds no config, or a hook that it needs is not in place."""
    if "DEFENCE_HOOK_SKIP" not in os.environ:
        return
    here = Path(realpath("."))
    expectation = os.environ.get("DEFENCE_HOOK_CONFIG")
    is_lost = workspace.main.config.source is None and expectation == "required"
    if is_lost or workspace.root != here:
        raise UsageError(
            f"nothing was checked, since {flatten(str(here))} has no config of ours on this "
            "branch. If the project has moved, run `defence install` there. SKIP=defence lets "
            "this one through"
        )
    stages = {
        name for validator in workspace.validators for name in validator.settings.stages or ()
    }
    if stage == "pre-commit" and stages <= {stage}:  # An ordinary commit looks no further.
        return
    from pytest_defence.cli.git_hooks import HOOKS, Hooks

    hooks = Hooks()
    if not (expectation or hooks.were_installed(workspace.root)):
        return
    # Earlier releases wrote a push hook alone, so only a newer one expects the commit hook.
    needed = {*stages, "pre-commit"} if expectation else stages - {"pre-commit"}
    if missing := hooks.missing([hook for hook in HOOKS if hook in needed], workspace.root):
        fixes = any(script and script.fix for script in map(hooks.script, HOOKS))
        command = "defence install --fix" if fixes else "defence install"
        raise UsageError(
            f"the validators for {' and '.join(missing)} would not run, since that git hook does "
            f"not call defence. Run `{command}`, or go without it: "
            f"`defence uninstall --hook {missing[0]}`"
        )
