"""Turns each pre-commit hook into a bundled validator, a command or a bridge, or drops it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from pytest_defence.adapters.base import parse_version
from pytest_defence.catalogue import BUNDLED
from pytest_defence.catalogue.hygiene import _hooks as small_checks
from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.precommit import Hook, name_of
from pytest_defence.config.settings import PARSERS
from pytest_defence.engine.validators import BUILT_IN, build_validators
from pytest_defence.errors import UsageError
from pytest_defence.onboarding import manifests, natives, pins
from pytest_defence.onboarding.draft import Draft, Section
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.text import tidy

Fate = Literal["native", "command", "bridge", "dropped"]

_FILE_STAGES = {"pre-commit", "pre-merge-commit", "pre-push", "manual"}
_ABOUT_ITSELF = "it is about pre-commit itself"
_DROPPED_HOOKS = {
    "commitizen.*|conventional-pre-commit|commitlint|gitlint": "it checks commit messages",
    "uv-sync|poetry-install|pdm-sync": "it changes an environment, and checks no file",
    "sync-pre-commit-deps|sync-with-uv|pre-commit-update|validate_manifest": _ABOUT_ITSELF,
    "defence": "it runs defence itself",
}
_SELF_CONTAINED = ("system", "unsupported", "script", "unsupported_script", "python", "node")
_PASSES_FINDINGS = re.compile(r"--(?:exit-zero|fix-only|no-exit-codes|no-fail)")
_SLOW_SECONDS = 600  # A hook has no time limit, and its program is not known to be quick.


class Row(NamedTuple):
    repo: str
    id: str
    fate: Fate
    reason: str
    validator: str | None = None


class _Import(NamedTuple):
    fate: Fate
    section: Section
    note: str = ""


def import_hooks(draft: Draft, hooks: Sequence[Hook], files: Sequence[str]) -> Iterator[Row]:
    """Add each hook's validator to the draft, and say what became of it."""
    for hook in hooks:
        if reason := _why_dropped(hook):
            yield Row(hook.repo, hook.id, "dropped", reason)
            continue
        try:
            fate, section, note = _import_directly(hook, draft, files)
            _check_loads(section, draft)
        except (ValueError, UsageError) as error:
            obstacle = str(error).rpartition("validators.hook")[2].lstrip(".: ")
            fate, section, note = _import_bridge(hook, name_of(hook, hooks), draft, obstacle)
        notes = [note]
        if hook.stages and not hook.stages & {"pre-commit"}:
            section.keys["opt_in"] = True
            notes.append(f"it is opt-in, as its stage is {', '.join(sorted(hook.stages))}")
        name = _add(draft, hook, section)
        reason = tidy("; ".join(filter(None, [f"as {name}", *notes])))
        yield Row(hook.repo, hook.id, fate, reason, name)


def _why_dropped(hook: Hook) -> str | None:
    if hook.repo == "meta":
        return _ABOUT_ITSELF
    if hook.stages and not hook.stages & _FILE_STAGES:
        return f"it runs at {', '.join(sorted(hook.stages))}, and checks no file"
    if hook.repo != "local":
        for pattern, reason in _DROPPED_HOOKS.items():
            if re.fullmatch(pattern, hook.id):
                return reason
    return None


def _import_directly(hook: Hook, draft: Draft, files: Sequence[str]) -> _Import:
    """Import a hook directly. Raises ``ValueError`` if only its own runner can run it."""
    if hook.repo == "local" and hook.language in ("pygrep", "fail"):
        return _import_pattern(hook)
    native = natives.recognise(hook)
    obstacle = "no bundled validator replaces it"
    if native:
        lenient_flag = next(filter(_PASSES_FINDINGS.fullmatch, native.args), None)
        if not lenient_flag:
            return _import_native(native, hook, draft, files)
        obstacle = f"with {lenient_flag} it passes what the validator would fail"
    if hook.repo != "local":
        raise ValueError(obstacle)
    if hook.language not in _SELF_CONTAINED:
        raise ValueError(f"its language is {hook.language}")
    return _import_command(hook, draft)


def _import_native(
    native: natives.Native, hook: Hook, draft: Draft, files: Sequence[str]
) -> _Import:
    adapter = native.adapter
    if isinstance(adapter, Hygiene):
        return _Import("native", Section(small_checks.keys_for(hook, native.hook_id, native.args)))
    version = parse_version(pins.version_of(hook) or "") if adapter.tool else None
    if version and version < (parse_version(adapter.oldest or "") or ()):
        raise ValueError(f"{adapter.name} needs {adapter.oldest} or newer")
    packages, note = pins.pinned(adapter, hook, draft.tree)
    keys = natives.keys_for(native, hook, draft.tree, files)
    if adapter.scope == "program":
        keys["timeout"] = _SLOW_SECONDS
    env, remark = pins.interpreter(hook, packages, draft.tree, adapter)
    env |= manifests.manifest_of(adapter, hook).get("env", {})
    section = Section({"adapter": adapter.name, "packages": packages, **keys, "env": env})
    return _Import("native", section, "; ".join(filter(None, (note, remark))))


def _import_pattern(hook: Hook) -> _Import:
    entry = hook.entry or ""
    if hook.language == "fail":
        keys = {"summary": " ".join(entry.split()), "forbid": r"(?s)\A"}
        return _Import("command", Section(keys | hook.filters))
    flags = {"-i": "i", "--ignore-case": "i", "--multiline": "ms"}
    if unknown := set(hook.args) - flags.keys():
        raise ValueError(f"forbid has nothing like {min(unknown)}")
    inline = "".join(sorted({letter for arg in hook.args for letter in flags[arg]}))
    pattern = f"(?{inline}){entry}" if inline else entry
    return _Import(
        "command", Section({"summary": _summary(hook), "forbid": pattern, **hook.filters})
    )


def _import_command(hook: Hook, draft: Draft) -> _Import:
    """Import a local hook as a command. It may write, so it runs on copies."""
    program, *args = hook.words or [""]
    if "script" in str(hook.language) and not os.path.isabs(program):
        program = joinpath(".", normpath(program))
    words = [shlex.quote(word) for word in (program, *args)]
    if hook.language == "python" and re.fullmatch(r"python[\d.]*", program):
        words[0] = "{python}"
    keys: dict[str, Any] = {"summary": _summary(hook), "packages": pins.dependencies(hook)}
    if hook.pass_filenames is False:
        keys |= {"cmd": " ".join(words), "scope": "program"}
    else:
        keys["cmd"] = " ".join([*words, "{names}"])
    env, note = pins.interpreter(hook, keys["packages"], draft.tree)
    keys |= {"output": "rewrite", "timeout": _SLOW_SECONDS, "env": env}
    if not (hook.always_run and hook.pass_filenames is False):
        keys |= hook.filters
    return _Import("command", Section(keys), note)


def _summary(hook: Hook) -> str | None:
    return None if hook.name == hook.id else hook.name


def _import_bridge(hook: Hook, name: str, draft: Draft, reason: str) -> _Import:
    """Import a hook as a validator that has its own runner run it."""
    keys = {"hook": name, "packages": ["prek"], "timeout": _SLOW_SECONDS}
    narrowed = Section(keys | ({} if hook.always_run else hook.filters))
    try:
        _check_loads(narrowed, draft)
    except UsageError:  # The runner knows its files anyway.
        narrowed = Section(keys)
    return _Import("bridge", narrowed, reason)


def _check_loads(section: Section, draft: Draft) -> None:
    """Raise ``UsageError`` if a config with this validator would not load."""
    build_validators(Draft(draft.tree, validators={"hook": section}).load(), draft.tree)


def _add(draft: Draft, hook: Hook, section: Section) -> str:
    """Add a hook's section to the draft, and return the validator that now does its work."""
    adapter = section.keys.get("adapter")
    if adapter == Hygiene.name and (name := _merge_check(draft, section)):
        return name
    candidates = [hook.label]
    if candidates[0] in (*BUNDLED, *BUILT_IN) and candidates[0] != adapter:
        candidates = [f"{candidates[0]}-hook"]
    # The table of a parser's own name would change the one that is always on.
    if adapter and not (section.keys.get("opt_in") and adapter in PARSERS):
        candidates.insert(0, adapter)
    name = draft.free_name(*candidates)
    if name == adapter:
        del section.keys["adapter"]
    if name not in PARSERS or any(section.keys.values()):
        draft.validators[name] = section
    return name


def _merge_check(draft: Draft, section: Section) -> str | None:
    """Add the check to a validator that takes the same files, and return that one's name."""

    def file_filters(other: Section) -> dict[str, Any]:
        ignored = ("adapter", "checks", "options")
        return {key: value for key, value in other.keys.items() if key not in ignored}

    (check,) = section.keys["checks"]
    for name, other in draft.validators.items():
        lacks_check = "checks" in other.keys and check not in other.keys["checks"]
        if lacks_check and file_filters(other) == file_filters(section):
            other.keys["checks"].append(check)
            other.keys["options"] |= section.keys["options"]
            return name
    return None
