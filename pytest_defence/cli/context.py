"""Write one standing instruction for each validator and rule into AGENTS.md.

Only a marked region is written, and the rest of the file stays as it is. Once the
region exists, a sweep fails when it is out of date. The config's context_file
names another file.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from pytest_defence.rules.context import ContextCheck, write_context
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options: what it writes depends on the config alone."""


def run(args: argparse.Namespace) -> int:
    project = Workspace.load(Path.cwd()).main
    path = write_context(project.config, project.shared, project.rules)
    print(f"The instructions in {flatten(relpath(path))} are up to date.")
    return 0


def refresh(workspace: Workspace) -> None:
    """Bring each project's region up to date, where it has one, and say so."""
    for project in workspace.projects.values():
        adapters = (validator.adapter for validator in project.validators.values())
        checks = (adapter for adapter in adapters if isinstance(adapter, ContextCheck))
        if not all(check.is_current(project.tree) for check in checks):
            path = write_context(project.config, project.shared, project.rules)
            print(f"Refreshed the instructions in {flatten(relpath(path))}.")
