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
"""In one of a list of tables, the keys that say which files the others are for."""
_MOST_ALIASES = 30  # With more, a few lines of YAML can stand for any number of settings.


class Route(NamedTuple):
    """With neither ``keys`` nor a ``pattern``, each line of the file is an ignore."""

    files: Globs
    keys: Sequence[str] = ()
    values: Sequence[str] = ()
    pattern: re.Pattern[str] | None = None

    @classmethod
    def parse(cls, written: str) -> Route:
        glob, _, rest = written.partition(":")
        files = Globs(glob if "/" not in glob else f"**/{glob}")
        if rest.startswith("re:"):
            return cls(files, pattern=re.compile(rest.removeprefix("re:"), re.MULTILINE))
        keys, _, values = rest.partition("=")
        return cls(files, expand(_plain(keys)) if keys else (), expand(values) if values else ())


def ignored_by(routes: Sequence[Route], file: str, text: str) -> Iterator[str]:
    """Each ignore in one of a tool's files, spelled as a setting."""
    for route in routes:
        if route.pattern:
            yield from (" ".join(each[0].split()) for each in route.pattern.finditer(text))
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
    """What a config sets these dotted keys to, if it can be read."""
    with contextlib.suppress(ValueError, RecursionError):
        settings = _settings(_parsed(file, text), "", "")
        return [value for key, value, _ in settings if any(_is_named(key, k) for k in keys)]
    return []


def spelled(key: str, value: object, *, singly: bool = False) -> Iterator[str]:
    """A setting, or ``singly`` each item of its list, unless a ``!`` makes their order count."""
    items = list(value) if singly and isinstance(value, list | tuple) else [value]
    if any(str(each).startswith("!") for each in items):
        items = [value]
    values = (json.dumps(each, ensure_ascii=False, default=str, skipkeys=True) for each in items)
    return (f"{key} = {each}" for each in values)


def _opaque(what: str, text: str) -> str:
    """With a digest, so that to accept it is to accept only this version."""
    content = "\n".join(split_lines(text)).encode(errors="replace")
    return f"{what} (content {hashlib.sha256(content).hexdigest()[:8]})"


def _by_keys(routes: Sequence[Route], data: object) -> Iterator[str]:
    for key, value, scope in _settings(data, "", ""):
        for route in routes:
            if any(_is_named(key, each) for each in route.keys) and _is_set(route, value):
                singly = not (route.values or re.search(r"(?i)(?:include|select|files)s?$", key))
                yield from (each + scope for each in spelled(key, value, singly=singly))
                break


def _is_named(key: str, pattern: str) -> bool:
    """``*`` may cross dots, and a last part that is ``?`` alone is any one key."""
    if pattern.rpartition(".")[2] == "?":
        key, pattern = key.rpartition(".")[0], pattern.rpartition(".")[0]
    return fnmatchcase(_plain(key), pattern)


def _is_set(route: Route, value: object) -> bool:
    """A rule's level may be the first of a list, in which its options follow."""
    if not route.values:
        return value not in (None, "") and str(value).lower() != "false"
    levels = value if isinstance(value, list) and "!*" in route.values else [value]
    firsts = (each[0] if isinstance(each, list) and each else each for each in levels)
    words = ["null" if each is None else str(each).lower() for each in firsts]
    return any(fnmatchcase(word, each) for word in words for each in route.values)


def _settings(value: object, key: str, scope: str) -> Iterator[tuple[str, object, str]]:
    """Each value that is no table, with its dotted key and the files that its table is for."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _settings(each, f"{key}.{name}" if key else str(name), scope)
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        for table in value:
            scopes = (said for k in _SCOPES if k in table for said in spelled(k, table[k]))
            yield from _settings(table, key, scope + "".join(f" for {each}" for each in scopes))
    else:
        yield key, value, scope


def _parsed(file: str, text: str) -> Any:
    """By its extension. Many of these files have none, and may be in any of several formats."""
    if file.endswith(".toml"):
        return tomli.loads(text)
    if (plain := without_json_comments(text).strip()).startswith("{") and "json" in file:
        return json.loads(plain)
    is_ini = not file.endswith((".yml", ".yaml")) and re.search(r"(?m)^\[.+\]\s*$", text)
    return _ini(text) if is_ini else _yaml(plain if plain.startswith("{") else text)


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
        if sum(isinstance(each, yaml.AliasToken) for each in yaml.scan(text)) > _MOST_ALIASES:
            raise ValueError
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError from error


def _plain(key: str) -> str:
    return key.lower().replace("_", "-")
