"""Whether an edit leaves our own config, recipes and rules readable. If not, nothing could run."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_defence.config.load import CONFIG_NAMES, config_in
from pytest_defence.config.settings import Config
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
    """Those of the changed files that are settings of a project which no longer loads, and why.

    Text that is only proposed is never run, so plugins that it changes or adds are not loaded.
    """
    paths = {name: workspace.root / name for name in changed}
    found: dict[str, str] = {}
    for project in workspace.projects.values():
        places = [*project.settings(), *(project.root / name for name in CONFIG_NAMES)]
        own = [name for name, path in paths.items() if any(map(path.is_relative_to, places))]
        if not own or (not is_written and any(name.endswith(".py") for name in own)):
            continue
        try:
            config = config_in(project.root, tree) or Config(project.root)
            if is_written or config.plugins == project.config.plugins:
                Project.load(config, tree, workspace.root)
        except UsageError as error:
            found |= dict.fromkeys(own, tidy(without_directory(str(error), workspace.root)))
    return found


def regression(name: str, why: str) -> Change:
    """That, as a row of an edit's receipt."""
    said = (Diagnostic(why, code=UNLOADABLE),)
    return Change(None, Result(Pair(name, "settings"), Finding(said)), said, True, True)
