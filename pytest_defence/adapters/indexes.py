"""Where packages come from: the indexes that the project and pip name, and the project's npmrc."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_defence.adapters.registries import entries_on
from pytest_defence.config.table import Table, parse_toml, read_text
from pytest_defence.errors import UsageError
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import abspath
from pytest_defence.system.pip_files import pip_config_files
from pytest_defence.text import split_lines

Index = Mapping[str, Any]
"""A table in the form of uv's ``[[index]]``."""

_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_PIP_KEYS = ("index-url", "extra-index-url", "find-links", "no-index")
_NPM_SOURCE = r"(?:@[^:]+:)?registry|ignore-scripts"
_NPM_ACCESS = r"//.+|_auth\w*|ca(?:\[\])?|cafile|cert|key|strict-ssl|(?:https-|no)?proxy"


@dataclass(frozen=True)
class Indexes:
    """Where packages come from. Two are equal if they give the same packages.

    Only ``key`` is free of credentials.
    """

    key: str = ""
    python: Sequence[Index] = field(default=(), compare=False, repr=False)
    """The Python indexes, in the order in which they are asked."""
    no_index: bool = field(default=False, compare=False, repr=False)
    sources: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The entries of ``[tool.uv.sources]`` for the packages that are asked for."""
    npm: Sequence[tuple[str, str]] = field(default=(), compare=False, repr=False)
    problem: str = ""
    """Why the settings cannot be read. Installing without them would ask the public index."""


def indexes_for(packages: Sequence[str], root: Path) -> Indexes:
    """Read the settings that bear on these packages, from ``root`` up to its repository's top."""
    top = repository_root(root)
    directories = [path for path in (root, *root.parents) if path.is_relative_to(top)]
    names = set(map(package_name, entries_on("pypi", packages)))
    python: list[Index] = []
    variables: list[str] = []
    no_index, sources, npm = False, {}, []
    try:
        if names:
            tables = [table for path in directories for table in _uv_tables(path)]
            tables.append(_pip_table())
            python = _ordered(tables)
            no_index = any(table.flag("no-index") for table in tables)
            sources = _sources(reversed(tables), names)
            variables += _INDEX_VARIABLES
        if entries_on("npm", packages):
            npm = [row for path in reversed(directories) for row in _npmrc(path / ".npmrc")]
            variables += ["npm_config_registry", "NPM_CONFIG_REGISTRY"]
    except UsageError as error:
        return Indexes("unknown", problem=f"the package indexes are not known: {error}")
    key_inputs = [
        python,
        no_index,
        sources,
        [row for row in npm if re.fullmatch(_NPM_SOURCE, row[0])],
        {name: os.environ[name] for name in variables if os.environ.get(name)},
    ]
    text = without_credentials(json.dumps(key_inputs, sort_keys=True, default=str))
    key = hashlib.sha256(text.encode()).hexdigest() if any(key_inputs) else ""
    return Indexes(key, python, no_index, sources, npm)


def package_name(requirement: str) -> str:
    """Normalise the name that a requirement starts with. One with its own URL needs no index."""
    name = re.match(r"[\w.-]*", requirement.strip())
    return re.sub(r"[-_.]+", "-", name[0]).lower() if name and "@" not in requirement else ""


def without_credentials(text: str) -> str:
    """Take the user and the password out of each URL. The user alone may be a token."""
    return re.sub(r'://[^\s/"]*@', "://", text)


def _uv_tables(directory: Path) -> Iterator[Table]:
    """Yield uv's settings in one directory, those that win first."""
    for name in ("uv.toml", "pyproject.toml"):
        path = directory / name
        text = read_text(path) if path.is_file() else ""
        if name == "uv.toml" and text:
            table = parse_toml(path, text)
        elif re.search(r"(?m)^\W*(?:tool\W+)?uv\s*[\].]|^\s*uv\s*=\s*\{", text):
            table = parse_toml(path, text).table("tool").table("uv")
        else:
            continue
        yield from (table.table("pip"), table)


def _pip_table() -> Table:
    """Return pip's index settings, under the keys that uv has for them too."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in pip_config_files():
        for section, key, value in _ini_rows(path):
            sections.get(section, {})[key.replace("_", "-").removeprefix("--")] = value
    found = sections["global"] | sections["install"]
    values = {
        key: (os.environ.get(f"PIP_{key.upper().replace('-', '_')}") or found.get(key, "")).split()
        for key in _PIP_KEYS
    }
    no_index = "".join(values.pop("no-index")).lower() in ("1", "true", "yes", "on")
    links = [_absolute(link, Path("pip.conf")) for link in values["find-links"]]
    # pip passes over a directory that is missing, and uv stops at it.
    values["find-links"] = [link for link in links if "://" in link or os.path.exists(link)]
    return Table({**values, "no-index": no_index}, Path("pip.conf"))


def _ini_rows(path: Path) -> Iterator[tuple[str, str, str]]:
    text = ""
    with contextlib.suppress(OSError):  # pip passes over a file that it cannot open.
        text = path.read_text("utf-8-sig", "replace")
    if not re.search("(?i)index|links", text):
        return
    import configparser

    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error:  # Its message quotes the line, which may hold a password.
        raise UsageError(f"{path}: not valid INI") from None
    for section in parser.sections():
        for key, value in parser.items(section):
            yield section, key, value


def _ordered(tables: Sequence[Table]) -> list[Index]:
    """List the additional indexes of all the tables, and then the first default that they name."""
    indexes: list[Index] = []
    for table in tables:
        listed = [{**row.data, "url": row.string("url") or ""} for row in table.rows("index")]
        listed += ({"url": url} for url in table.strings("extra-index-url"))
        listed += ({"url": url, "format": "flat"} for url in table.strings("find-links"))
        listed += ({"url": url, "default": True} for url in table.strings("index-url"))
        indexes += ({**index, "url": _absolute(index["url"], table.source)} for index in listed)
    defaults = [index for index in indexes if index.get("default")]
    return [*(index for index in indexes if not index.get("default")), *defaults[:1]]


def _absolute(url: str, source: Path) -> str:
    """Make a path absolute, since the installer runs elsewhere."""
    return url if "://" in url else abspath(source.parent / os.path.expanduser(url))


def _sources(tables: Iterable[Table], names: set[str]) -> dict[str, Any]:
    """Collect the ``sources`` entries for these packages. A later table overrides an earlier."""
    sources = {}
    for table in tables:
        for name, entry in table.table("sources").data.items():
            if package_name(name) in names:
                sources[package_name(name)] = entry
    return sources


def _npmrc(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the settings that say where packages come from, and how to authenticate there."""
    text = read_text(path) if path.is_file() else ""
    for line in split_lines(text):
        expanded = re.sub(r"\$\{([^${}?]+)(\??)\}", _variable, line)
        key, has_value, value = (part.strip() for part in expanded.partition("="))
        key = key.strip("\"'")
        if re.fullmatch(f"{_NPM_SOURCE}|{_NPM_ACCESS}", key):
            if quoted := re.match(r"""(["'])(.*)\1""", value):
                value = quoted[2].replace("\\n", "\n")
            else:
                value = re.split("[;#]", value)[0].strip()
            if key.endswith(("cafile", "certfile", "keyfile")):
                value = _absolute(value, path)
            yield key, value if has_value else "true"


def _variable(reference: re.Match[str]) -> str:
    """Expand ``${NAME}`` as npm does: one that is not set stays, unless it ends with ``?``."""
    return os.environ.get(reference[1], "" if reference[2] else reference[0])
