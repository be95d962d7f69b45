"""Remove the git hooks that `defence install` wrote, and put back those that were there.

With --agent, take our hooks out of that agent's settings instead.
"""

from __future__ import annotations

import argparse

from pytest_defence.agents.hooks import AGENTS, settings
from pytest_defence.cli import git_hooks
from pytest_defence.cli.install import agent_root

_NONE = "There is no hook of ours to remove."


def configure(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--hook", choices=git_hooks.HOOKS, help="only this one, and go without it")
    which.add_argument("--agent", choices=AGENTS, help="this coding agent's hooks")


def run(args: argparse.Namespace) -> int:
    if agent := AGENTS.get(args.agent):
        had_any = settings.uninstall(agent, agent_root())
        print(f"Removed our hooks from {agent.settings}." if had_any else _NONE)
        return 0
    hooks = git_hooks.Hooks()
    messages = [hooks.uninstall(hook) for hook in ([args.hook] if args.hook else git_hooks.HOOKS)]
    hooks.decline({*hooks.declined(), args.hook} if args.hook else set())
    print("\n".join(filter(None, messages)) or _NONE)
    return 0
