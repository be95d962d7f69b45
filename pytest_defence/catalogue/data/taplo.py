"""Runs Taplo's recipe, also on the files that its config includes."""

from __future__ import annotations

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import settings_where_it_runs
from pytest_defence.adapters.exclusions import walks
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.system.paths import normpath
from pytest_defence.tree.globs import Globs


class Taplo(Recipe):
    name = "taplo"

    def also_checks(self, batch: Batch) -> list[str]:
        settings = settings_where_it_runs(batch, ".toml", ("-c", "--config"), ["include"])
        include = settings.get("include")
        if not (isinstance(include, list) and walks(batch)):
            return []
        # The name of a directory matches no file.
        globs = Globs(f"/{normpath(str(glob))}" for glob in include)
        return [
            file
            for file in batch.files
            if globs.matches(name := batch.arg(file)[2:])
            and not name.startswith(tuple(f"{glob[1:]}/" for glob in globs.patterns))
        ]
