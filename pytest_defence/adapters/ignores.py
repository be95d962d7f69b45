"""Reading, from a tool's own config, the settings that an adapter's ``ignores`` point to."""

from __future__ import annotations

import configparser
import contextlib
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import tomli

from pytest_defence.text import split_lines, without_json_comments
from pytest_defence.tree.globs import Globs, expand

_PROGRAM = re.compile(r"\.(?:[cm]?[jt]s|php|py)$")
_SCOPES = ("module", "files", "include", "includes", "root", "sub-config", "matches")
"""In one of a list of tables, the keys that say which files that table is for."""
_MOST_ALIASES = 30  # With more, a few lines of YAML can stand for any number of settings.


class Route(NamedTuple):
    """Where a tool's config holds ignores. With no ``keys`` or ``pattern``, each line is one."""

    files: Globs
    keys: Sequence[str] = ()
    values: Sequence[str] = ()
    pattern: re.Pattern[str] | None = None

    @classmethod
    def parse(cls, text: str) -> Route:
        glob, _, rest = text.partition(":")
        files = Globs(glob if "/" not in glob else f"**/{glob}")
        if rest.startswith("re:"):
            return cls(files, pattern=re.compile(rest.removeprefix("re:"), re.MULTILINE))
        keys, _, values = rest.partition("=")
        key_patterns = expand(_normalise(keys)) if keys else ()
        return cls(files, key_patterns, expand(values) if values else ())


def ignored_by(routes: Sequence[Route], file: str, text: str) -> Iterator[str]:
    """Yield each ignore in one of a tool's files, spelled as a setting."""
    for route in routes:
        if route.pattern:
            yield from (" ".join(match[0].split()) for match in route.pattern.finditer(text))
        elif not route.keys:
            lines = (line.strip() for line in split_lines(text))
            yield from (line for line in lines if line and not line.startswith("#"))
    keyed = [route for route in routes if route.keys]
    if _PROGRAM.search(file):
        yield _opaque("whatever this program sets", text)
    elif keyed:
        try:
            yield from list(_by_keys(keyed, _parsed(file, text)))
        except (ValueError, RecursionError):
            yield _opaque("a config that could not be read", text)


def values_of(keys: Sequence[str], file: str, text: str) -> list[object]:
    """Return the values that a config gives these dotted keys, or none if it cannot be read."""
    with contextlib.suppress(ValueError, RecursionError):
        settings = _flattened(_parsed(file, text), "", "")
        return [
            value
            for key, value, _ in settings
            if any(_key_matches(key, pattern) for pattern in keys)
        ]
    return []


def spelled(key: str, value: object, *, singly: bool = False) -> Iterator[str]:
    """Yield a setting as ``key = value``.

    With ``singly``, yield each item of a list separately, unless a ``!`` makes their order matter.
    """
    items = list(value) if singly and isinstance(value, list | tuple) else [value]
    if any(str(item).startswith("!") for item in items):
        items = [value]
    texts = (json.dumps(item, ensure_ascii=False, default=str, skipkeys=True) for item in items)
    return (f"{key} = {text}" for text in texts)


def _opaque(what: str, text: str) -> str:
    """Describe a file that we cannot interpret. The digest limits an exception to this version."""
    content = "\n".join(split_lines(text)).encode(errors="replace")
    return f"{what} (content {hashlib.sha256(content).hexdigest()[:8]})"


def _by_keys(routes: Sequence[Route], data: object) -> Iterator[str]:
    for key, value, scope in _flattened(data, "", ""):
        for route in routes:
            if any(_key_matches(key, pattern) for pattern in route.keys) and _is_set(route, value):
                singly = not (route.values or re.search(r"(?i)(?:include|select|files)s?$", key))
                yield from (setting + scope for setting in spelled(key, value, singly=singly))
                break


def _key_matches(key: str, pattern: str) -> bool:
    """Match a dotted key. ``*`` may cross dots, and a last part of ``?`` is any one key."""
    if pattern.rpartition(".")[2] == "?":
        key, pattern = key.rpartition(".")[0], pattern.rpartition(".")[0]
    return fnmatchcase(_normalise(key), pattern)


def _is_set(route: Route, value: object) -> bool:
    """Tell whether a value is one that the route counts as an ignore."""
    if not route.values:
        return value not in (None, "") and str(value).lower() != "false"
    levels = value if isinstance(value, list) and "!*" in route.values else [value]
    for level in levels:
        if isinstance(level, list) and level:  # A rule's options may follow its level.
            level = level[0]
        word = "null" if level is None else str(level).lower()
        if any(fnmatchcase(word, pattern) for pattern in route.values):
            return True
    return False


def _flattened(value: object, key: str, scope: str) -> Iterator[tuple[str, object, str]]:
    """Yield each value that is no table, with its dotted key and the files that it is for."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(item, f"{key}.{name}" if key else str(name), scope)
    elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        for table in value:
            table_scope = scope
            for name in _SCOPES:
                if name in table:
                    table_scope += "".join(f" for {text}" for text in spelled(name, table[name]))
            yield from _flattened(table, key, table_scope)
    else:
        yield key, value, scope


def _parsed(file: str, text: str) -> Any:
    """Parse a config by its extension or, since many have none, by its content."""
    if file.endswith(".toml"):
        return tomli.loads(text)
    uncommented = without_json_comments(text).strip()
    is_object = uncommented.startswith("{")
    if is_object and "json" in file:
        return json.loads(uncommented)
    if not file.endswith((".yml", ".yaml")) and re.search(r"(?m)^\[.+\]\s*$", text):
        return _ini(text)
    return _yaml(uncommented if is_object else text)


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, allow_no_value=True, inline_comment_prefixes="#"
    )
    try:
        parser.read_string(f"[top]\n{text}")
    except (configparser.Error, AttributeError) as error:
        raise ValueError from error
    return {
        name: {key: " ".join((value or "").split()) for key, value in section.items()}
        for name, section in parser.items()
    }


def _yaml(text: str) -> Any:
    import yaml

    try:
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > _MOST_ALIASES:
            raise ValueError
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError from error


def _normalise(key: str) -> str:
    return key.lower().replace("_", "-")
