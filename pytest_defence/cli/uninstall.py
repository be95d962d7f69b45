"""Remove the git hooks that `defence install` wrote, and put back those that were there."""

from __future__ import annotations

import argparse

from pytest_defence.cli import git_hooks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hook", choices=git_hooks.HOOKS, help="only this one")


def run(args: argparse.Namespace) -> int:
    done = filter(None, map(git_hooks.uninstall, [args.hook] if args.hook else git_hooks.HOOKS))
    print("\n".join(done) or "There is no hook of ours to remove.")
    return 0
