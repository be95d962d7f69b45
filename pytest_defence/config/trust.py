"""Deciding whose settings may run, since a config, a rule or a recipe can run any program."""

from __future__ import annotations

import sys
from pathlib import Path

from pytest_defence.config.settings import RECIPES_DIRECTORY, RULES_DIRECTORY, Config
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.system.owners import is_another_users
from pytest_defence.system.paths import slashed


def rules_and_recipes(root: Path) -> list[Path]:
    """List the rule and recipe directories that exist. They are loaded even with no config."""
    paths = (root / RULES_DIRECTORY, root / RECIPES_DIRECTORY)
    return [path for path in paths if path.exists()]


def refuse_if_another_users(config: Config) -> None:
    """Raise ``UsageError`` for another user's settings, unless git is told that they are safe."""
    settings = rules_and_recipes(config.root)
    if config.source:
        settings.insert(0, config.source)
    if not settings:
        return
    top = git.repository_root(config.root)
    foreign = next(filter(is_another_users, (*settings, config.root, top, top / ".git")), None)
    if foreign and not git.is_safe_directory(top):
        raise UsageError(
            f"{settings[0]} was not run, since another user owns {foreign}. If you trust them: "
            f"git config --global --add safe.directory {slashed(top)}"
        )


def refuse_if_another_users_base(path: Path) -> None:
    """Hold a base to the same rule, unless it is in the environment that we ourselves run from."""
    real = path.resolve()
    if not real.is_relative_to(Path(sys.prefix).resolve()):
        for name in dict.fromkeys((path, real)):
            refuse_if_another_users(Config(name.parent, name))


def refuse_if_above_repository(config: Config, start: Path) -> None:
    """Raise ``UsageError`` if the search from ``start`` left its repository to find ``config``."""
    top = git.repository_root(start)
    if config.root in top.parents and (top / ".git").exists():
        raise UsageError(
            f"{config.source} was not run, since it is above the repository {top}. "
            "Give the repository its own defence.toml, which may be empty"
        )
