"""Reads ``defence.local.toml``, in which one person adds validators to the project's."""

from __future__ import annotations

from collections.abc import Collection

from pytest_defence.config.reading import read_config
from pytest_defence.config.settings import LOCAL_FILE, Config
from pytest_defence.config.table import parse_toml, read_text
from pytest_defence.config.trust import refuse_if_another_users
from pytest_defence.tree import Tree


def read_local(config: Config, tree: Tree, taken: Collection[str]) -> Config:
    """Return the project's config with the local validators in place of its own.

    Only new names are allowed, so no setting of the project's can change.
    """
    path = config.root / LOCAL_FILE
    refuse_if_another_users(Config(config.root, path))
    table = parse_toml(path, read_text(path, tree))
    for key in table.data:
        if key != "validators":
            table.fail(key, "this file can only add [validators.NAME] tables")
    validators = table.table("validators")
    for name in validators.data:
        if name in taken:
            validators.fail(
                name,
                "the project has this validator, and this file cannot change it. "
                "To run the tool a second time, choose another name and set adapter",
            )
    return config._replace(source=path, validators=read_config(table).validators)
