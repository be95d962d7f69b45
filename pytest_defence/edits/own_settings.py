"""Checks that our config, recipes and rules still load after an edit, or nothing could run."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_defence.config.load import CONFIG_NAMES, config_in
from pytest_defence.config.settings import LOCAL_FILE, Config
from pytest_defence.engine.comparison.compare import Change
from pytest_defence.errors import UsageError
from pytest_defence.model import Diagnostic, Finding, Pair, Result
from pytest_defence.project import Project
from pytest_defence.system.paths import without_directory
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.workspace import Workspace

UNLOADABLE = "defence.unloadable-settings"


def unloadable(
    workspace: Workspace, tree: Tree, changed: Iterable[str], *, is_written: bool = True
) -> dict[str, str]:
    """Map each changed settings file of a project that no longer loads to the reason.

    Text that is only proposed is never run, so plugins that it changes or adds are not loaded.
    """
    paths = {name: workspace.root / name for name in changed}
    reasons: dict[str, str] = {}
    for project in workspace.projects.values():
        places = [
            *project.settings(),
            *(project.root / name for name in (*CONFIG_NAMES, LOCAL_FILE)),
        ]
        edited = [name for name, path in paths.items() if any(map(path.is_relative_to, places))]
        if not edited or (not is_written and any(name.endswith(".py") for name in edited)):
            continue
        try:
            config = config_in(project.root, tree) or Config(project.root)
            if is_written or config.plugins == project.config.plugins:
                Project.load(config, tree, workspace.root)
        except UsageError as error:
            reasons |= dict.fromkeys(edited, tidy(without_directory(str(error), workspace.root)))
    return reasons


def regression(name: str, reason: str) -> Change:
    """Return the row of an edit's receipt for a settings file that no longer loads."""
    diagnostics = (Diagnostic(reason, code=UNLOADABLE),)
    result = Result(Pair(name, "settings"), Finding(diagnostics))
    return Change(None, result, diagnostics, regressed=True, rolls_back=True)
