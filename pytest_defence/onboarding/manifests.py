"""What a hook's own manifest says, where its validator alone would differ."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_defence.adapters.base import parse_version
from pytest_defence.config.precommit import Hook

_ARGS = {"mypy": ["--ignore-missing-imports", "--scripts-are-modules"]}
_FILES = {
    "validate-pyproject": "/pyproject.toml",
    "actionlint.*": "/.github/workflows/",
    "biome-.*": "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,json,jsonc,css,graphql,gql,vue,svelte,astro}",
}
_TYPES = {
    "black": ["python", "pyi"],
    "pyupgrade": ["python"],
    "eslint": ["javascript"],
    "djlint(-reformat)?(-django)?": ["html"],
    **{f"djlint.*-{each}": [each] for each in ("jinja", "nunjucks", "handlebars")},
}
_RUFF_TAKES_NOTEBOOKS = (0, 6)


def args_of(hook: Hook) -> list[str]:
    """An empty list in the config replaces the manifest's too."""
    return hook.args if "args" in hook.written.data else _ARGS.get(hook.id, [])


def filters_of(hook: Hook) -> dict[str, object]:
    """The manifest's choice of files, as far as the config leaves it in force."""
    keys: dict[str, object] = {}
    if "files" not in hook.written.data:
        keys["include"] = _entry(_FILES, hook)
    if hook.types.keys() <= {"exclude_types"}:
        keys["types_or"] = _entry(_TYPES, hook)
        version = parse_version(hook.rev)
        if hook.id.startswith("ruff") and version and version < _RUFF_TAKES_NOTEBOOKS:
            keys["types_or"] = ["python", "pyi"]
    return keys


def _entry(table: Mapping[str, object], hook: Hook) -> object:
    return next((value for ids, value in table.items() if re.fullmatch(ids, hook.id)), None)
