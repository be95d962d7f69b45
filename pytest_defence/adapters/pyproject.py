"""The part of a ``pyproject.toml`` that can sway one tool, since many tools share that file."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_defence.config.table import parse_toml_cached

OUR_TABLES = ("defence",)
_METADATA = {
    *("description", "readme", "version", "authors", "maintainers", "keywords", "classifiers"),
    *("license", "license-files", "urls"),
}


def is_pyproject(path: str) -> bool:
    return path.endswith("/pyproject.toml")


def part_of(content: bytes, tables: Sequence[str]) -> str:
    """Describe the file without its descriptive metadata, or any ``[tool.NAME]`` but these.

    ``"*"`` names every tool. A file that does not parse counts in full.
    """
    try:
        document = dict(parse_toml_cached(content.decode()))
        project, tools = document.pop("project", {}), document.pop("tool", {})
        kept = {key: value for key, value in project.items() if key not in _METADATA}
        read = tools if "*" in tables else [tools.get(name) for name in tables]
        return repr((document, kept, read))
    except (ValueError, RecursionError, AttributeError):
        return repr(content)
