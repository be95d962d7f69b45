"""Finding secrets in text, and hiding them in whatever quotes that text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache

Span = tuple[int, int]

REDACTED = "[redacted]"
KEY_HEADER = (
    r"BEGIN (?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY|BEGIN OpenVPN Static key|PuTTY-User-Key-File-\d"
)
_MASK = "\ufdd0"  # A noncharacter, which Unicode keeps for a program's own use.
_REVEALING_LENGTH = 12
"""A part of a secret that is this long is hidden too, since a tool may cut or wrap the whole."""

_PASSWORDS = r"pass(?:word|wd|phrase)|[_.-](?:pass(?:word|wd|phrase)?|pwd)"
_OTHER_NAMES = (
    r"(?:api|access|account|auth|encryption|private|secret|signing)[_-]?key(?:_base)?|secret|token"
)
_PARTS_OF_NAMES = ("pass", "pwd", "key", "secret", "token")
"""Each of those names holds one of these."""
_PASSWORD, _OTHER_NAME = f"(?i:{_PASSWORDS})", f"(?i:{_OTHER_NAMES})"
_NAME = f"(?:{_PASSWORD}|{_OTHER_NAME})"
_ASSIGN = r"""\\?["']?\]?(?:: ?\w{1,20})?[ \t]{0,40}(?::=|=>|[:=])[ \t]{0,40}"""
_NO_PLACEHOLDER = r"(?![\s{<]|\$[{(]|\$[A-Z_]+\b|%[(s]|(?i:null|none|true|false)\b)"
_QUOTE = rf"""(?:\(?\s{{0,80}})[bru]?(?P<quote>\\?["']){_NO_PLACEHOLDER}(?![)\],.;"'])"""
_BARE = rf"""{_NO_PLACEHOLDER}(?!["'|>\[#]|[!&*][\w!-]+(?:\s|$))"""
_TO_LINE_END = r"(?P<secret>\S{4}(?:[ \t]{0,9}(?!(?<=\s)[#;])\S)*)"
_IN_KEY = r"(?:(?!-{4} ?END )[\s\S])"

# Each pattern has the group `secret`. It is tried only if the text holds one of its keywords, which
# are far quicker to look for.
_SHAPES = {
    # The line's author says that it looks like a secret.
    r"(?m)^(?P<secret>.*)(?=gitleaks:allow)": ("gitleaks:",),
    r"://[^\s/:@]{0,200}:(?P<secret>[^\s/@]{1,500})(?=@)": ("://",),
    r"\b(?i:bearer|authorization: basic) (?=[\w.~+/-]{0,99}[0-9=])(?P<secret>[\w.~+/=-]{12,})": (
        "bearer",
        "authorization",
    ),
    r"\b(?P<secret>(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|sk-|pypi-Ag|npm_)"
    r"(?=[\w-]{0,99}[0-9A-Z]|[a-z]{20})[\w-]{16,})": (
        *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-", "xox", "k_live_", "sk-"),
        *("pypi-", "npm_"),
    ),
    r"\b(?P<secret>(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)": (
        *("akia", "asia", "aiza", "eyj"),
    ),
    # A key whose last line is missing ends where its material does.
    rf"(?:{KEY_HEADER})-*(?P<secret>{_IN_KEY}{{0,600}}?[A-Za-z0-9+/]{{32,}}"
    rf"(?:{_IN_KEY}{{0,120}}?[A-Za-z0-9+/]{{32,}})*"
    rf"(?:{_IN_KEY}{{0,200}}(?=-{{4}} ?END )|(?:\\n|\s)*[A-Za-z0-9+/=]*))": ("begin ", "putty"),
}
# These start with a name such as `password`, and are tried only where there is one.
_NAMED = (
    # The closing quote may be the very thing that is missing.
    rf"{_PASSWORD}{_ASSIGN}{_QUOTE}(?P<secret>(?:(?!(?P=quote))(?:\\.|[^\r\n])){{4,}})",
    rf"{_OTHER_NAME}{_ASSIGN}{_QUOTE}(?P<secret>(?:(?!(?P=quote))\S){{6,}})(?=(?P=quote)|[\r\n]|$)",
    rf"""{_NAME}{_ASSIGN}(?P<quote>"{{3}}|'{{3}})(?P<secret>[\s\S]{{4,4000}}?)(?P=quote)""",
    rf"{_NAME}>{_NO_PLACEHOLDER}(?P<secret>[^<\r\n]{{4,500}})</",
    # Without quotes it may be a variable, so it takes a digit to make it a secret.
    rf"{_NAME}(?:=|: )(?=[\w+/-]{{0,99}}[0-9])(?P<secret>[\w+/=-]{{6,}})(?![\w(.\[])",
    rf"(?m){_NAME}[ \t]+=[ \t]+(?=[A-Za-z+/]{{0,99}}[0-9])(?P<secret>[A-Za-z0-9+/=]{{8,}})"
    r"[ \t\r]*$",
)
# A file of settings has no variables, so any value under such a name is a secret.
_NAMED_IN_SETTINGS = (
    rf"{_PASSWORD}{_ASSIGN}{_BARE}{_TO_LINE_END}",
    rf"{_OTHER_NAME}{_ASSIGN}{_BARE}(?=\S{{6}}){_TO_LINE_END}",
    rf"""{_NAME}["']?,?\s+["']?value{_ASSIGN}["']?{_NO_PLACEHOLDER}(?P<secret>[^\s"']{{4,}})""",
)
# A value on the lines below its name, which are indented further and are no mapping or list.
_BLOCK_IN_SETTINGS = (
    rf"(?m)^(?P<indent>[ \t]*)(?:- )?[\w.-]{{0,99}}{_NAME}[ \t]*[:=][ \t]*(?:[|>][+-]?)?\r?\n"
    r"""(?![ \t]*(?:[#-]|[\w."'-]+:\s))(?P<secret>(?:(?P=indent)[ \t]+\S.*\n?)+)"""
)
_LARGEST_SETTINGS = 2**16
_SETTINGS_FILE = (
    r"(?i)(?:\.(?:ya?ml|toml|ini|cfg|cnf|conf|config|properties|env|npmrc|pypirc)|credentials)"
    r"(?:\.(?:example|sample|dist|local|j2))?$|(?:^|/)\.env[.\w-]*$"
)


def redact(text: str) -> str:
    """Hide whatever has the shape of a credential."""
    return _replace_spans(text, _spans(text), _redacted)


class Secrets:
    """The secrets of one file. A tool may quote one without the name that marks it as secret."""

    def __init__(self, source: str, file: str) -> None:
        self._source = source
        self._spans = _spans(source, is_settings=bool(re.search(_SETTINGS_FILE, file)))
        lines = (re.split(r"[\r\n]|\\n", source[start:end]) for start, end in self._spans)
        stripped = (line.strip(" \t\"',") for secret in lines for line in secret)
        self.values = {value for value in stripped if len(value) >= 4 and not _is_name(value)}
        """Each line of each secret."""
        self._parts = {
            value[start : start + _REVEALING_LENGTH]
            for value in self.values
            for start in range(len(value) - _REVEALING_LENGTH + 1)
            if " " * 4 not in value[start : start + _REVEALING_LENGTH]
        }

    def redact(self, text: str) -> str:
        """Hide these secrets in a tool's output, and whatever else has the shape of one."""
        found = [*_spans(text), *self._quoted_in(text)]
        return _replace_spans(text, _merged(found), _redacted)

    def masked_source(self) -> str:
        """Mask the file's secrets and keep every position, for ``redact_excerpt``."""
        return self.replace(lambda secret: re.sub(r"[^\r\n]", _MASK, secret))

    def redact_excerpt(self, masked_line: str, start: int, end: int) -> str:
        """Return a slice of a line of ``masked_source``. A secret that is cut stays hidden."""
        offset = max(0, start - _REVEALING_LENGTH)
        around = masked_line[offset : end + _REVEALING_LENGTH]
        quoted = _merged(self._quoted_in(around))
        around = _replace_spans(around, quoted, lambda secret: _MASK * len(secret))
        return re.sub(f"{_MASK}+", REDACTED, around[start - offset : end - offset])

    def replace(self, substitute: Callable[[str], str]) -> str:
        """Return the file with a substitute for each secret."""
        return _replace_spans(self._source, self._spans, substitute)

    def _quoted_in(self, text: str) -> Iterator[Span]:
        """Yield the spans of ``text`` that repeat a short secret, or part of a long one."""
        for value in self.values:
            if len(value) < _REVEALING_LENGTH and value in text:
                whole_word = rf"(?:(?<!\w)|(?<=\\[nt])){re.escape(value)}(?!\w)"
                yield from (match.span() for match in re.finditer(whole_word, text))
        if not self._parts:
            return
        for start in range(len(text)):
            if text[start : start + _REVEALING_LENGTH] in self._parts:
                yield start, start + _REVEALING_LENGTH


@lru_cache(8)  # One file's findings are made safe, quoted and identified in turn.
def secrets_in(source: str, file: str) -> Secrets:
    return Secrets(source, file)


def holds_secret(data: bytes, file: str) -> bool:
    """Tell quickly whether a file holds a private key, or is a file of settings with a secret."""
    if b"PRIVATE KEY" in data:
        return True
    if len(data) > _LARGEST_SETTINGS or not _compiled(_SETTINGS_FILE).search(file):
        return False
    return bool(Secrets(data.decode(errors="replace"), file).values)


def _spans(text: str, *, is_settings: bool = False) -> list[Span]:
    lowered = text.replace("\u0130", "I").lower()  # lower() would turn it into two letters.
    matches: list[re.Match[str]] = []
    for pattern, keywords in _SHAPES.items():
        if any(map(lowered.__contains__, keywords)):
            matches += _compiled(pattern).finditer(text)
    if names := _starts_of_names(lowered):
        patterns = (*_NAMED, *_NAMED_IN_SETTINGS) if is_settings else _NAMED
        for pattern in patterns:
            matches += _matches_at(names, _compiled(pattern), text)
        if is_settings:
            matches += _compiled(_BLOCK_IN_SETTINGS).finditer(text)
    return _merged(
        match.span("secret")
        for match in matches
        if match["secret"] and not _is_name(match["secret"])
    )


def _starts_of_names(lowered: str) -> list[int]:
    """Find each name such as ``password``. Only a line with one of their parts is searched."""
    lines = set()
    for part in _PARTS_OF_NAMES:
        end = 0
        while (found := lowered.find(part, end)) >= 0:
            end = lowered.find("\n", found) + 1 or len(lowered)
            lines.add((lowered.rfind("\n", 0, found) + 1, end))
    names = f"{_PASSWORDS}|{_OTHER_NAMES}"
    return [
        name.start() for line in sorted(lines) for name in _compiled(names).finditer(lowered, *line)
    ]


def _matches_at(starts: list[int], pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Yield the matches that begin at one of ``starts``, and do not overlap."""
    end = 0
    for start in starts:
        if start >= end and (match := pattern.match(text, start)):
            end = match.end()
            yield match


def _is_name(value: str) -> bool:
    """Tell a field's or a variable's name, as in ``password = password1``, from a secret."""
    return bool(_compiled(rf"(?:[a-z]+_)*{_NAME}\d?").fullmatch(value[:100]))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _replace_spans(text: str, spans: Iterable[Span], substitute: Callable[[str], str]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], substitute(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def _redacted(secret: str) -> str:
    """Keep the line ends, so that later lines keep their numbers."""
    return re.sub(r"[^\r\n]+", REDACTED, secret)
