"""Maps the hooks that ``hygiene`` replaces to its checks, and their arguments to its options."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pytest_defence.catalogue.hygiene._checks import CHECKS, PROTECTED_BRANCH
from pytest_defence.config.precommit import Hook, one_or_all
from pytest_defence.config.table import TYPE_KEYS

_BY_HOOK = {check.hook: name for name, check in CHECKS.items()} | {
    "forbid-new-submodules": "submodule",
    "check-byte-order-marker": "byte-order-mark",
    "forbid-tabs": "tabs",
    "trailing-whitespace-fixer": "trailing-whitespace",
    "debug-statement-hook": "debug-statement",
}
_SWITCHES: dict[str, dict[str, object]] = {
    "--enforce-all": {"added_only": False},
    "--allow-missing-credentials": {"allow_missing": True},
    "--ignore-case": {"ignore_case": True},
    "--unique": {"unique": True},
    "--django": {"style": "unittest"},
    "--unittest": {"style": "unittest"},
    "--pytest-test-first": {"style": "pytest-test-first"},
    "--no-sort-keys": {"sort_keys": False},
    "--no-ensure-ascii": {"ensure_ascii": False},
    "--no-allow-dict-kwargs": {"dict_keywords": False},
    **{flag: {} for flag in ("--assume-in-merge", "--autofix", "--pytest", "--allow-dict-kwargs")},
}
_VALUES: dict[str, tuple[str, Callable[[str], object]]] = {
    "--markdown-linebreak-ext": (
        "markdown",
        lambda value: [
            f"*.{suffix.strip('.')}" if suffix != "*" else suffix for suffix in value.split(",")
        ],
    ),
    "--chars": ("chars", str),
    "--maxkb": ("max_kb", int),
    "--whitespaces-count": ("width", int),
    "--indent": ("indent", lambda value: int(value) if value.isdecimal() else value),
    "--top-keys": ("top_keys", lambda value: value.split(",")),
    "--ignore": ("ignore", lambda value: value.split(",")),
    "--credentials-file": ("credentials_files", lambda value: [value]),
    "--additional-github-domain": ("domains", lambda value: [value]),
    **dict.fromkeys(
        ("--fix", "-f"), ("ending", lambda value: value if value in ("lf", "crlf") else None)
    ),
    **dict.fromkeys(("--branch", "-b"), ("branches", lambda value: [value])),
    **dict.fromkeys(("--pattern", "-p"), ("patterns", lambda value: [value])),
}


def check_for(hook_id: str) -> str | None:
    return _BY_HOOK.get(hook_id)


def spellings(hook: Hook, hook_id: str, args: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield validators for this one check, from the shortest to the one with the whole filter.

    An unknown argument raises ``ValueError``.
    """
    name = _BY_HOOK[hook_id]
    check = CHECKS[name]
    options: dict[str, Any] = {"added_only": True} if hook_id == "forbid-new-submodules" else {}
    for key, value in _options(iter(args)):
        options[key] = [*options.get(key, ()), *value] if isinstance(value, list) else value
    keys: dict[str, Any] = {"adapter": "hygiene", "checks": [name]}
    if check.fix and not check.unsafe and not _writes(hook_id, args):
        keys["autofix"] = False
    if name == PROTECTED_BRANCH:
        yield keys | {"options": {name: options}}
        return
    written = hook.written.data
    whole = {"match": one_or_all(hook.files or ["*"]), "exclude": one_or_all(hook.exclude)}
    if check.match == ("*",) and not hook.files:
        del whole["match"]
    types = {key: tags for key, tags in hook.exact_types.items() if tags}
    loose = {key: [tag for tag in tags if tag != "file"] for key, tags in hook.types.items()}
    if (loose.get("types") == ["text"] and check.in_text) or written.keys().isdisjoint(TYPE_KEYS):
        loose.pop("types", None)  # The check has the hook's own type built in.
    if "types_or" in loose:
        loose["types_or"] = hook.types["types_or"]
    loose = {key: tags for key, tags in loose.items() if tags}
    has_own_files = check.match not in (("*",), ())
    if has_own_files and "files" not in written and not hook.origin.directory:
        own = {"exclude": whole["exclude"]} if "exclude" in written else {}
        yield keys | loose | {"options": {name: options | own}}
    if has_own_files:
        loose = {key: [tag for tag in tags if tag != "file"] for key, tags in types.items()}
    for choice in (loose, types):
        yield keys | choice | {"options": {name: options | whole}}


def _writes(hook_id: str, args: Sequence[str]) -> bool:
    if hook_id == "pretty-format-json":
        return "--autofix" in args
    is_told_not_to = re.search(r"(?:--fix|-f)[= ]no\b", " ".join(args))
    return not (is_told_not_to or hook_id in ("forbid-tabs", "check-byte-order-marker"))


def _options(words: Iterator[str]) -> Iterator[tuple[str, object]]:
    for word in words:
        flag, equals, value = word.partition("=")
        if word in _SWITCHES:
            yield from _SWITCHES[word].items()
        elif flag in _VALUES:
            key, convert = _VALUES[flag]
            yield key, convert(value if equals else next(words, ""))
        else:
            raise ValueError(f"hygiene has no option for {word}")
