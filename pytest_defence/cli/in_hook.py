"""Stops a git hook from passing when the project is no longer as it was installed for."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_defence.config.settings import Stage
from pytest_defence.errors import UsageError
from pytest_defence.system.paths import realpath
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace


def verify_installation(workspace: Workspace, stage: Stage) -> None:
    """Raise ``UsageError`` if a hook finds no config, or another that it needs is not in place."""
    is_our_script = "DEFENCE_HOOK_SKIP" in os.environ
    if is_our_script:
        _require_config(workspace)
    if is_our_script or "GIT_INDEX_FILE" in os.environ:  # The user's own script may call us too.
        _require_hooks(workspace, stage)


def _require_config(workspace: Workspace) -> None:
    here = Path(realpath("."))
    had_config = os.environ.get("DEFENCE_HOOK_CONFIG") == "required"
    if workspace.root != here or (had_config and workspace.main.config.source is None):
        raise UsageError(
            f"nothing was checked, since {flatten(str(here))} has no config of ours on this "
            "branch. If the project has moved, run `defence install` there. SKIP=defence lets "
            "this one through"
        )


def _require_hooks(workspace: Workspace, stage: Stage) -> None:
    needed = {name for v in workspace.validators for name in v.settings.stages or ()}
    needed.discard("pre-commit")
    if "DEFENCE_HOOK_CONFIG" in os.environ:  # Older scripts may have come with no commit hook.
        needed.add("pre-commit")
    needed.discard(stage)
    if not needed:  # An ordinary commit looks no further.
        return
    from pytest_defence.cli.git_hooks import HOOKS, Hooks

    hooks = Hooks()
    if not hooks.were_installed(workspace.root):  # A runner with a config of its own called us.
        return
    if missing := hooks.missing(sorted(needed), workspace.root):
        fixes = any(script and script.fix for script in map(hooks.script, HOOKS))
        command = "defence install --fix" if fixes else "defence install"
        raise UsageError(
            f"the validators for {' and '.join(missing)} would not run, since that git hook does "
            f"not call defence. Run `{command}`, or go without it: "
            f"`defence uninstall --hook {missing[0]}`"
        )
