"""Reads Oxlint's config, to tell whether it turns every rule off."""

from __future__ import annotations

from pathlib import Path

from pytest_defence.adapters.configs import read_data
from pytest_defence.adapters.recipe import Recipe

_OFF = ("off", "allow", 0)


class Oxlint(Recipe):
    name = "oxlint"

    def is_idle(self, config: Path) -> bool:
        settings = read_data(config) if config.name.startswith(".oxlintrc") else None
        if not isinstance(settings, dict) or settings.get("extends"):
            return False
        categories = settings.get("categories") or {}
        levels = list(categories.values())
        for table in (settings, *(settings.get("overrides") or ())):
            for rule in (table.get("rules") or {}).values():
                levels.append(rule[0] if isinstance(rule, list) else rule)
        # Only this category is on by default.
        return "correctness" in categories and all(level in _OFF for level in levels)
