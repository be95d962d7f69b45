"""Gitignore-style globs, with ``{a,b}`` and ``re:``."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Literal

from pytest_defence.errors import UsageError
from pytest_defence.text import containing

Dialect = Literal["match", "exclude", "gitignore", "fnmatch"]

_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_TOKEN = (
    r"(?:^|(?<=/))(?:(?P<dirs>(?:\*\*/)+)|(?P<rest>\*\*$))|(?P<star>\*+)|(?P<one>\?)"
    r"|\[(?P<negated>[!^]?)(?P<set>.[^\]]*)\]|\\?(?P<literal>.)"
)
_WILDCARDS = {"dirs": "(?:.*/)?", "rest": ".+", "star": "[^/]*", "one": "[^/]"}
_SUFFIX = re.compile(r"\*[^*?\[\\/]+")
_LITERAL = re.compile(r"(?!re:)[^*?\[\\/!]+")
_REGEX = re.compile("!?re:")
_MOST_EXPANDED = 1024


class TooManyGlobs(UsageError, ValueError):
    """A pattern's braces multiply too far. As a ``ValueError``, it gets the name of its key."""


class Globs:
    """Patterns over project-relative paths. The last one that matches wins, and ``!`` negates.

    A pattern that matches a directory covers all that is in it. In the ``match`` dialect that
    holds only when the last segment has no wildcard, or ``*.js`` would take in
    ``chart.js/README.md``. In ``fnmatch`` a pattern covers the whole path and ``*`` crosses ``/``.
    After ``re:`` comes a regular expression, which is searched for in the path.
    """

    def __init__(self, patterns: str | Iterable[str] = (), dialect: Dialect = "match") -> None:
        self.patterns = (patterns,) if isinstance(patterns, str) else tuple(patterns)
        self.dialect = dialect
        expanded = list(self.patterns)
        if dialect != "gitignore":
            expanded = [glob for pattern in expanded for glob in expand(pattern)]
        self.expanded = tuple(expanded)
        self._suffixes: tuple[str, ...] = ()
        if dialect == "match" and not any(glob.startswith("!") for glob in expanded):
            # Most patterns are `*.ext`, and most of a sweep's planning is testing them.
            self._suffixes = tuple(glob[1:] for glob in expanded if _SUFFIX.fullmatch(glob))
            expanded = [glob for glob in expanded if not _SUFFIX.fullmatch(glob)]
        self._other_patterns = expanded
        if any(map(_REGEX.match, expanded)):
            _ = self._rules  # Compile now, so that a bad regular expression raises ``re.error``.

    def __repr__(self) -> str:
        return f"Globs({self.patterns!r}, {self.dialect!r})"

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def matches(self, path: str) -> bool:
        return path.endswith(self._suffixes) or bool(self.decide(path))

    def filter(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that match, in their order."""
        suffixes = self._suffixes
        if not self._other_patterns:
            return [path for path in paths if path.endswith(suffixes)]
        if self.patterns == ("*",) and self.dialect == "match":
            return [path for path in paths if not path.endswith("/")]
        if all(map(_LITERAL.fullmatch, self._other_patterns)) and self.dialect == "match":
            paths = list(paths)
            found = containing(paths, self._other_patterns)
            named = {path for path in found if self.matches(path)}
            return [path for path in paths if path.endswith(suffixes) or path in named]
        if any(negated for negated, _ in self._rules):
            return [path for path in paths if self.matches(path)]
        paths = list(paths)
        matched = {path for _, matches in self._rules for path in filter(matches, paths)}
        if suffixes:
            matched.update(path for path in paths if path.endswith(suffixes))
        return list(filter(matched.__contains__, paths)) if matched else []

    def reject(self, paths: list[str]) -> list[str]:
        """Return the paths that do not match, in their order."""
        matched = set(self.filter(paths)) if self else ()
        return [path for path in paths if path not in matched] if matched else paths

    def decide(self, path: str) -> bool | None:
        """Return whether the last matching pattern includes a path, or ``None`` if none matches.

        Write a directory as ``name/``.
        """
        for negated, matches in self._rules:
            if matches(path):
                return not negated
        return None

    @cached_property
    def _rules(self) -> list[tuple[bool, Callable[[str], object]]]:
        rules: list[tuple[bool, Callable[[str], object]]] = []
        for pattern in reversed(self._other_patterns):
            negated = pattern.startswith("!") and self.dialect != "fnmatch"
            if self.dialect != "gitignore" and (prefix := _REGEX.match(pattern)):
                rules.append((negated, re.compile(pattern[prefix.end() :]).search))
            else:
                regex = _translate(pattern[1:] if negated else pattern, self.dialect)
                rules.append((negated, re.compile(regex, re.S).fullmatch))
        return rules


def literal(path: str) -> str:
    """Return a glob that matches just this path."""
    return re.sub(r"[*?\[{\\]", r"[\g<0>]", path)


def expand(pattern: str) -> list[str]:
    """Expand each ``{a,b}`` in a pattern. A regular expression is left alone."""
    if "{" not in pattern or _REGEX.match(pattern):
        return [pattern]
    globs = [pattern]
    while any(map(_BRACES.search, globs)):
        globs = list(dict.fromkeys(glob for partial in globs for glob in _expand_first(partial)))
        if len(globs) > _MOST_EXPANDED:
            raise TooManyGlobs(f"the braces in {pattern!r} make more than {_MOST_EXPANDED:,} globs")
    return globs


def _expand_first(pattern: str) -> list[str]:
    braces = _BRACES.search(pattern)
    if not braces:
        return [pattern]
    head, tail = pattern[: braces.start()], pattern[braces.end() :]
    return [head + option + tail for option in braces[1].split(",")]


def _translate(pattern: str, dialect: Dialect) -> str:
    if dialect == "fnmatch":
        import fnmatch

        return fnmatch.translate(pattern)
    if dialect != "gitignore" and pattern.startswith("./"):
        pattern = pattern[1:]
    body = pattern.removesuffix("/")
    start = "" if "/" in body else "(?:.*/)?"
    regex = start + re.sub(_TOKEN, _translate_token, body.removeprefix("/"), flags=re.S)
    if dialect == "gitignore":  # The walk asks about each directory itself.
        return regex + ("(?<!/)/" if pattern.endswith("/") else "(?<!/)/?")
    if pattern.endswith("/"):
        return regex + "/.*"
    files_only = dialect == "match" and re.search(r"[*?\[][^/]*$", body)
    return regex if files_only else regex + "(?:/.*)?"


def _translate_token(token: re.Match[str]) -> str:
    if token["literal"]:
        return re.escape(token["literal"])
    if not token["set"]:
        return _WILDCARDS[str(token.lastgroup)]
    ranges = [(span[0], span[-1]) for span in re.findall(r".-.|.", token["set"], re.S)]
    members = "".join(f"{re.escape(low)}-{re.escape(max(low, high))}" for low, high in ranges)
    return f"(?!/)[{'^' if token['negated'] else ''}{members}]"
