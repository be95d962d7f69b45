"""Typed access to a table of settings, with errors that name the file and the key."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pytest_defence.config.commands import Command, parse_command
from pytest_defence.errors import UsageError, suggest
from pytest_defence.text import decode
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Dialect, Globs
from pytest_defence.tree.types import Types

TYPE_KEYS = ("types", "types_or", "exclude_types")
_T = TypeVar("_T")
_Choice = TypeVar("_Choice", bound=str)


def read_text(path: Path, tree: Tree | None = None) -> str:
    """Read one of our own files from ``tree`` or the disk, heeding any byte order mark."""
    try:
        return decode(tree.read(path) if tree else path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None


def parse_toml(path: Path, text: str) -> Table:
    import tomli

    try:
        return Table(tomli.loads(text), path)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None


@lru_cache(32)
def parse_toml_cached(text: str) -> dict[str, Any]:
    """Parse a tool's config. Callers share the cached result, so they must not change it."""
    import tomli

    return tomli.loads(text)


class Table:
    """A table of settings. Each getter returns ``None`` or an empty value if its key is absent."""

    def __init__(self, data: Mapping[str, Any], source: Path, prefix: str = "") -> None:
        self.data = data
        self.source = source
        self.prefix = prefix

    def fail(self, key: str, problem: str) -> NoReturn:
        where = f"{self.prefix}{key}".removesuffix(".")
        raise UsageError(f"{self.source}: {where}: {problem}")

    def sets_itself(self, key: str) -> bool:
        """Tell whether a key is written in ``source``, and so does not come from a base."""
        return key in self.data

    def allow(self, keys: Collection[str]) -> None:
        """Refuse every key that is not one of ``keys``."""
        for key in self.data:
            if key not in keys:
                self.fail(key, f"unknown key. {suggest(str(key), keys)}")

    def string(self, key: str) -> str | None:
        return self._typed(key, str, "a string")

    def flag(self, key: str) -> bool | None:
        return self._typed(key, bool, "true or false")

    def number(self, key: str, default: float, *, zero: bool = False) -> float:
        value = self.data.get(key, default)
        is_number = type(value) in (int, float) and 0 <= value < 1e18
        if not is_number or (value == 0 and not zero):
            self.fail(key, f"must be a number {'from' if zero else 'above'} 0, not {value!r}")
        return float(value)

    def choice(self, key: str, choices: Iterable[_Choice]) -> _Choice | None:
        value = self.string(key)
        return None if value is None else self._chosen(key, value, choices)

    def choices(self, key: str, choices: Collection[_Choice]) -> tuple[_Choice, ...]:
        return tuple(self._chosen(key, value, choices) for value in self.strings(key))

    def strings(self, key: str) -> tuple[str, ...]:
        """Read one string, or a list of them."""
        value = self.data.get(key, [])
        values = [value] if isinstance(value, str) else value
        if not isinstance(values, list) or not all(isinstance(item, str) for item in values):
            self.fail(key, f"must be a string or a list of strings, not {value!r}")
        return tuple(values)

    def globs(self, key: str, dialect: Dialect) -> Globs:
        """Read globs, encoded as file names are, which matters outside a UTF-8 locale."""
        patterns = [os.fsdecode(glob.encode(errors="replace")) for glob in self.strings(key)]
        return self.parsed(key, lambda: Globs(patterns, dialect))

    def types(self) -> Types:
        if self.data.keys().isdisjoint(TYPE_KEYS):
            return Types()
        from identify.identify import ALL_TAGS

        return Types(*(frozenset(self.choices(key, ALL_TAGS)) for key in TYPE_KEYS))

    def regex(self, key: str, flags: int = 0) -> re.Pattern[str] | None:
        value = self.string(key)
        return None if value is None else self.parsed(key, lambda: re.compile(value, flags))

    def command(self, key: str) -> Command | None:
        if key not in self.data:
            return None
        words = self.strings(key)
        template = words[0] if isinstance(self.data[key], str) else words
        return self.parsed(key, lambda: parse_command(template))

    def variables(self, key: str) -> dict[str, str]:
        """Read a table of environment variables. Numbers and booleans become their text."""
        table = self.table(key)
        for name, value in table.data.items():
            if not isinstance(value, str | int | float):
                table.fail(name, f"must be a string, not {value!r}")
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in table.data.items()
        }

    def table(self, key: str) -> Table:
        data: dict[str, Any] = self._typed(key, dict, "a table") or {}
        return Table(data, self.source, f"{self.prefix}{key}.")

    def tables(self, key: str) -> dict[str, Table]:
        """Read a table of named tables."""
        outer = self.table(key)
        return {name: outer.table(name) for name in outer.data}

    def rows(self, key: str) -> list[Table]:
        """Read an array of tables."""
        rows = self.data.get(key, [])
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            self.fail(key, f"must be tables, each headed [[{key}]]")
        return [
            Table(row, self.source, f"{self.prefix}{key}[{number}].")
            for number, row in enumerate(rows, 1)
        ]

    def parsed(self, key: str, parse: Callable[[], _T]) -> _T:
        """Call ``parse``, and report any error that it raises as a problem with ``key``."""
        try:
            return parse()
        except re.error as error:
            self.fail(key, f"not a valid regular expression: {error}")
        except (ValueError, OverflowError) as error:
            self.fail(key, str(error))

    def _typed(self, key: str, kind: type[_T], description: str) -> _T | None:
        value = self.data.get(key)
        if value is not None and not isinstance(value, kind):
            self.fail(key, f"must be {description}, not {value!r}")
        return value

    def _chosen(self, key: str, value: str, choices: Iterable[_Choice]) -> _Choice:
        valid = {str(choice): choice for choice in choices}
        if value not in valid:
            self.fail(key, f"unknown value {value!r}. {suggest(value, valid)}")
        return valid[value]
