"""Checks and fixes a commit message, which its validators see as a file of the project."""

from __future__ import annotations

import argparse
import os
import re
from dataclasses import replace
from pathlib import Path

from pytest_defence.cli.in_hook import verify_installation
from pytest_defence.cli.terminal import run_with_progress, say
from pytest_defence.engine.plan import Plan
from pytest_defence.engine.request import Request, Target
from pytest_defence.engine.run import Fixes, Run
from pytest_defence.engine.validators import Validator
from pytest_defence.errors import UsageError
from pytest_defence.first_use import plan_with_tools
from pytest_defence.model import Fixed
from pytest_defence.project import Project
from pytest_defence.system import git
from pytest_defence.system.files import Version
from pytest_defence.system.paths import slashed
from pytest_defence.system.writing import write_file
from pytest_defence.text import flatten
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace

_NAME = "COMMIT_EDITMSG"
_SCISSORS = re.compile(rb"(?m)^\S+ -{24} >8 -{24}\r?$")


def check(args: argparse.Namespace, *, fix: bool = False) -> Run:
    """Run the ``commit-msg`` validators on ``--message``. With ``fix`` they may rewrite it."""
    for name in ("paths", "staged", "affected", "since", "new_since", "shard", "stdin_path"):
        if getattr(args, name, None):
            other = name if name == "paths" else f"--{name.replace('_', '-')}"
            raise UsageError(f"--message checks one file, so it takes no {other}")
    path = Path(args.message)
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UsageError(f"--message: cannot read {flatten(str(path))}: {error.strerror}") from None
    project = Workspace.load(Path.cwd())
    verify_installation(project, "commit-msg")
    text = _as_committed(text, project.root)
    workspace, plan = _planned(project, text, args)
    if not fix:
        return run_with_progress(workspace, plan)
    from pytest_defence.edits.fix import propose

    fixers = plan.only(pair for pair in plan.pairs if plan.validator(pair).settings.autofix)
    rewrites, outcomes, _ = propose(workspace, fixers, unsafe=args.unsafe)
    for name, rewrite in rewrites.items():
        if name in plan.files and rewrite.new.kind == "file":
            write_file(path, rewrite.new.data)
            outcomes.append(Fixed(name, rewrite.fixers))
            workspace, plan = _planned(project, rewrite.new.data, args)
            break  # Another project's fix was made for the old text.
    run = run_with_progress(workspace, plan)
    run.fixes = Fixes(outcomes)
    return run


def _as_committed(text: bytes, root: Path) -> bytes:
    """Take out the comments and the diff that git shows in an editor, and will not commit."""
    is_in_hook = "GIT_INDEX_FILE" in os.environ
    if not is_in_hook or os.environ.get("GIT_EDITOR") == ":":  # Git sets that if it ran no editor.
        return text
    cleanup = git.ask("--message", root, "config", "--default=default", "commit.cleanup").strip()
    text = _SCISSORS.split(text)[0]
    if cleanup not in ("default", "strip"):
        return text
    stripped = git.ask("--message", root, "stripspace", "--strip-comments", stdin=text)
    return stripped.encode("utf-8", "surrogateescape")


def _planned(workspace: Workspace, text: bytes, args: argparse.Namespace) -> tuple[Workspace, Plan]:
    """Plan the check of a message, which lies in the root of each project that checks messages."""
    names = [
        prefix + _NAME
        for prefix, project in workspace.projects.items()
        if any(v.settings.runs_at("commit-msg") for v in project.validators.values()) or not prefix
    ]
    tree = Overlay(workspace.tree, dict.fromkeys(names, Version("file", text, 0o644)))
    if index := os.environ.get("GIT_INDEX_FILE"):  # A tool may ask git what the commit holds.
        tree.index_file = slashed(git.repository_root(workspace.root) / index)
    workspace = Workspace(
        {prefix: _for_messages(project, tree) for prefix, project in workspace.projects.items()}
    )
    targets = [Target(workspace.root / name) for name in names]
    request = Request.from_options(vars(args), workspace.root, targets)
    request = request._replace(stage="commit-msg", no_cache=True)
    return workspace, plan_with_tools(workspace, request, say, offline=args.offline)


def _for_messages(project: Project, tree: Overlay) -> Project:
    """Return a project without the settings that are meant only for its files."""
    return replace(
        project,
        tree=tree.at(project.root, tree.top),
        config=project.config._replace(exclude=Globs(), formatters=()),
        validators={name: _widened(validator) for name, validator in project.validators.items()},
    )


def _widened(validator: Validator) -> Validator:
    """Give the message to a validator that is only for messages, whatever its tool's files."""
    settings = validator.settings
    if settings.stages != ("commit-msg",) or settings.match is not None:
        return validator
    return replace(validator, settings=settings._replace(match=Globs("*")))
