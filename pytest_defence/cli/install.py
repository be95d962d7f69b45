"""Write the git hooks that check each commit and merge. Nothing is ever stashed.

Hooks for commit messages and pushes are written too, if a validator has that stage.
A hook that is already there is kept, and runs first. SKIP=NAME leaves a
validator out of one commit, and SKIP=defence leaves them all out.

With --agent, add our hooks to a coding agent's settings for this project instead.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from pytest_defence.agents.hooks import AGENTS, settings
from pytest_defence.agents.hooks.call import Agent
from pytest_defence.cli import context, git_hooks
from pytest_defence.errors import UsageError
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import relpath
from pytest_defence.text import flatten
from pytest_defence.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fix", action="store_true", help="put the fixes into the commit, too")
    parser.add_argument(
        "--hook",
        choices=git_hooks.HOOKS,
        help="write only this one, even if no validator has its stage",
    )
    parser.add_argument("--agent", choices=AGENTS, help="check this coding agent's edits")


def run(args: argparse.Namespace) -> int:
    if args.agent and (args.fix or args.hook):
        raise UsageError("--fix and --hook are for git's hooks, so run install again for those")
    if args.fix and args.hook == "pre-push":
        raise UsageError("--fix is not for the pre-push hook: what is pushed is already committed")
    workspace = Workspace.load(Path.cwd())
    if args.agent:
        _install_for_agent(AGENTS[args.agent])
    else:
        _install_for_git(args.hook, workspace, fix=args.fix)
    context.refresh(workspace)
    return 0


def agent_root() -> Path:
    """Return where agents look for settings: the repository's top, or else the project's."""
    top = repository_root(Path.cwd())
    return top if (top / ".git").exists() else Workspace.load(top).root


def _install_for_agent(agent: Agent) -> None:
    root = agent_root()
    settings.install(agent, root, git_hooks.defence_program())
    path = flatten(relpath(root / agent.settings))
    print(f"Wrote {path}. The edits and turns of {agent.title} are checked from its next start.")
    print("It runs a project's hooks only once you have told it to trust them.")


def _install_for_git(only: str | None, workspace: Workspace, *, fix: bool) -> None:
    hooks, needed = git_hooks.Hooks(), git_hooks.needed_by(workspace)
    # Those that are there already are brought up to date, and follow a project that has moved.
    wanted = [hook for hook in git_hooks.HOOKS if hook in needed or hooks.script(hook)]
    if only:
        wanted = [only]
    for line in hooks.install(wanted, workspace, fix=fix):
        print(line)
    left_out = hooks.missing([hook for hook in needed if hook not in wanted], workspace.root)
    hooks.decline({*hooks.declined(), *left_out}.difference(wanted))
    if left_out:
        print(f"Without --hook, install would also write {', '.join(left_out)}.")
