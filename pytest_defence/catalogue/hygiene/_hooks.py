"""Maps the hooks that ``hygiene`` replaces to its checks, and their arguments to its options."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pytest_defence.catalogue.hygiene._checks import CHECKS
from pytest_defence.config.precommit import Hook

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


def keys_for(hook: Hook, hook_id: str, args: Sequence[str]) -> dict[str, Any]:
    """Return a validator for this one check. An unknown argument raises ``ValueError``."""
    name = _BY_HOOK[hook_id]
    options: dict[str, Any] = {"added_only": True} if hook_id == "forbid-new-submodules" else {}
    for key, value in _options(iter(args)):
        options[key] = [*options.get(key, ()), *value] if isinstance(value, list) else value
    keys = hook.filters
    options["exclude"] = keys.pop("exclude")
    if CHECKS[name].match in (("*",), ()):  # Otherwise `files` only narrows the check's match.
        options["match"] = keys.pop("include") or (None if CHECKS[name].match else "!*")
    if keys.get("types") == ["text"] and CHECKS[name].in_text:
        del keys["types"]
    options = {key: value for key, value in options.items() if value not in (None, [])}
    keys = {key: value for key, value in keys.items() if value}
    return {"adapter": "hygiene", "checks": [name], **keys, "options": {name: options}}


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
