"""The files and variables that make uv take each package from the first index that has its name."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from pytest_defence.adapters.environments import PackageSet
from pytest_defence.adapters.indexes import Index, package_name
from pytest_defence.errors import ToolFault

SOURCES = "sources/pyproject.toml"
_OWN_PROJECT = "[tool.uv.workspace]\n"  # With this, uv looks at no project above.


def uv_settings(wanted: PackageSet, public_url: str, public: Collection[str]) -> dict[str, Any]:
    """Return the content of a ``uv.toml``. ``public`` are names known not to be private."""
    indexes = _in_order(wanted, public_url)
    if wanted.indexes.no_index:
        links = [index["url"] for index in indexes if index.get("format") == "flat"]
        return {"no-index": True, "find-links": links}
    settings: dict[str, Any] = {"index": indexes}
    if indexes and is_public(wanted, public):
        # An additional index may hold just a few versions of a public tool.
        settings["index-strategy"] = "unsafe-first-match"
    return settings


def is_public(wanted: PackageSet, public: Collection[str]) -> bool:
    """Tell whether no name in a set is private, so that any index may be asked for it."""
    return all(is_public_name(package, public) for package in wanted.on("pypi"))


def is_public_name(package: str, public: Collection[str]) -> bool:
    name = package_name(package)
    return name in public or name.startswith("types-")


def uv_files(wanted: PackageSet, settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the files of the directory in which uv runs. They may hold credentials."""
    files = {"pyproject.toml": _OWN_PROJECT, "uv.toml": _document(settings)}
    if sources := wanted.indexes.sources:
        # uv heeds a source only for a project's own dependency.
        pinned = [package for package in wanted.on("pypi") if package_name(package) in sources]
        project = {"name": "defence-tools", "version": "0", "dependencies": pinned}
        entries = {name: _source_entries(name, source) for name, source in sources.items()}
        tool = {"uv": {"workspace": {}, "sources": entries, "index": wanted.indexes.python}}
        files[SOURCES] = _document({"project": project, "tool": tool})
    return files


def uv_variables(settings: Mapping[str, Any], variables: Mapping[str, str]) -> dict[str, str]:
    """Put the indexes into variables too, where the user has told uv to read no such file."""
    if not (variables.get("UV_CONFIG_FILE") or variables.get("UV_NO_CONFIG")):
        return {}
    if settings.get("no-index"):
        return {"UV_OFFLINE": "1", "UV_FIND_LINKS": ",".join(settings["find-links"])}
    links: list[str] = []
    others: list[str] = []
    default: list[str] = []
    for index in settings["index"]:
        if index.get("format") == "flat":
            links.append(index["url"])
            continue
        entry = f"{index['name']}={index['url']}" if "name" in index else index["url"]
        if index.get("default"):
            default.append(entry)
        else:
            others.append(entry)
    joined = {
        "UV_FIND_LINKS": ",".join(filter(None, [variables.get("UV_FIND_LINKS"), *links])),
        "UV_INDEX": " ".join(filter(None, [variables.get("UV_INDEX"), *others])),
        "UV_DEFAULT_INDEX": variables.get("UV_DEFAULT_INDEX") or "".join(default),
    }
    return {name: value for name, value in joined.items() if value}


def public_index(help_text: str) -> str:
    """Find the index that uv uses by default, in the output of ``uv pip install --help``."""
    stated = re.search(r"by\s+default:\s+<(https://[^/>]+/)", help_text)
    return stated[1] if stated else ""


def _in_order(wanted: PackageSet, public_url: str) -> list[Index]:
    """List the indexes in the order in which uv should ask them.

    An index that a source names comes first, since it may hold its packages' dependencies too. The
    public index comes last.
    """
    sources = wanted.indexes.sources.items()
    named = {entry["index"] for source in sources for entry in _source_entries(*source)}
    used = [
        index
        for index in wanted.indexes.python
        if index.get("name") in named or not index.get("explicit")
    ]
    used.sort(key=lambda index: bool(index.get("default")) or index.get("name") not in named)
    public = [index for index in used if public_url and index["url"].startswith(public_url)]
    if public:
        used = [{**index, "default": False} for index in used if index not in public]
        used.append({**public[0], "default": True})
    return [{**index, "explicit": False} for index in used]


def _source_entries(name: str, source: Any) -> list[dict[str, Any]]:
    entries = source if isinstance(source, list) else [source]
    if not all(isinstance(entry, dict) and "index" in entry for entry in entries):
        raise ToolFault(
            f"[tool.uv.sources] takes {name} from no index. Write its entry as '{name} @ URL'"
        )
    return [{key: entry[key] for key in ("index", "marker") if key in entry} for entry in entries]


def _document(table: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_inline(value)}\n" for key, value in table.items())


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_inline(key)} = {_inline(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
