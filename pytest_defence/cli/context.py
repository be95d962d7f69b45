"""Write one standing instruction for each defence into AGENTS.md.

Only a marked region is written, and the rest of the file stays as it is. Once the
region exists, a sweep fails when it is out of date. The config's context_file
names another file.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from pytest_defence.rules.context import ContextCheck, write_context
from pytest_defence.system.files import read_if_present
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    """It takes no options: what it writes depends on the config alone."""


def run(args: argparse.Namespace) -> int:
    project = Workspace.load(Path.cwd()).main
    path = write_context(project.config, project.validators, project.rules)
    print(f"The instructions in {flatten(os.path.relpath(path))} are up to date.")
    return 0


def refresh(workspace: Workspace) -> None:
    """Bring each project's region up to date, where it has one, and say which have changed."""
    for project in workspace.projects.values():
        if ContextCheck.name in project.validators:
            before = read_if_present(project.root / project.config.context_file)
            path = write_context(project.config, project.validators, project.rules)
            if read_if_present(path) != before:
                print(f"Refreshed the instructions in {flatten(os.path.relpath(path))}.")
