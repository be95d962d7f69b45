"""Turns each pre-commit hook into a validator that does just what it did, or else a bridge."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from pytest_defence.adapters.base import Adapter, parse_version
from pytest_defence.adapters.forbid import EVERY_FILE
from pytest_defence.catalogue import BUNDLED
from pytest_defence.catalogue.hygiene import _hooks as small_checks
from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.precommit import Hook, name_of
from pytest_defence.config.settings import HOOK_TIMEOUT, PARSERS
from pytest_defence.config.table import TYPE_KEYS
from pytest_defence.engine.validators import BUILT_IN
from pytest_defence.errors import UsageError
from pytest_defence.onboarding import filters, manifests, natives, pins
from pytest_defence.onboarding.draft import Draft, Section
from pytest_defence.onboarding.filters import Keys
from pytest_defence.onboarding.manifests import Manifest, hook_table
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.text import tidy
from pytest_defence.tree import Tree

Fate = Literal["native", "command", "bridge", "dropped"]

_CARRIED_STAGES = ("pre-commit", "pre-push", "commit-msg", "manual")
_SELF_CONTAINED = ("system", "unsupported", "script", "unsupported_script", "python", "node")
_CARRIED_KEYS = {
    *("id", "alias", "entry", "args", "env", "language", "language_version", "stages"),
    *("files", "exclude", "types", "types_or", "exclude_types", "pass_filenames", "always_run"),
    *("additional_dependencies", "require_serial"),
}
# These bear on the order of hooks or on what is shown, and not on what passes.
_IDLE_KEYS = {
    *("name", "description", "verbose", "log_file", "fail_fast"),
    *("priority", "groups", "minimum_pre_commit_version", "minimum_prek_version"),
}
_PLACEHOLDER = re.compile(r"\{(?:files?|names|python)\}")


class Row(NamedTuple):
    repo: str
    id: str
    fate: Fate
    reason: str
    validator: str | None = None
    before: int | None = None
    after: int | None = None
    """How many files the hook took, and how many it takes. Both may be unknown for a bridge."""
    directory: str = ""
    passed: Sequence[str] = ()
    """Patterns for the messages of findings that the hook did not have."""


class Import(NamedTuple):
    """What one hook becomes."""

    fate: Fate
    keys: Keys
    notes: Sequence[str] = ()
    before: Sequence[str] | None = None
    after: Sequence[str] | None = None
    passed: Sequence[str] = ()


class Files(NamedTuple):
    tree: Tree
    given: Sequence[str]
    """The files that the hooks' runner chooses from."""
    ours: Sequence[str]
    """The files that the new config governs."""


def import_hooks(draft: Draft, hooks: Sequence[Hook], files: Files) -> Iterator[Row]:
    """Add each hook's validator to the draft, and say what became of it."""
    for hook in hooks:
        fate, keys, notes, before, after, passed = import_hook(hook, hooks, files)
        name = None if fate == "dropped" else _add(draft, hook, Section(keys))
        reason = tidy("; ".join(filter(None, [name and f"as {name}", *notes])))
        row = Row(hook.repo, hook.id, fate, reason, name, None, None, hook.origin.directory, passed)
        if before is not None and after is not None:
            row = row._replace(before=len(before), after=len(after))
        yield row


def import_hook(hook: Hook, hooks: Sequence[Hook], files: Files) -> Import:
    """Decide what one of a config's hooks becomes."""
    adapter, manifest = (None, {}) if hook.repo == "local" else manifests.find(hook)
    hook = hook.with_manifest(manifest or {})
    if reason := _why_dropped(hook, manifest or {}):
        return Import("dropped", {}, [reason])
    try:
        if manifest is None:
            raise ValueError("no bundled validator replaces it")
        result = _import_directly(hook, adapter, manifest, files)
    except (ValueError, UsageError) as error:
        obstacle = str(error).rpartition("validators.hook")[2].lstrip(".: ")
        keys = {"hook": name_of(hook, hooks), **_place(hook), "packages": ["prek"]}
        result = Import("bridge", keys, [obstacle])
        if hook.repo == "local" or adapter:
            before, after = (hook.select(names, files.tree) for names in (files.given, files.ours))
            result = result._replace(before=before, after=after)
    stage_keys, stage_notes = _stages(hook)
    if stage_keys.get("stages") == ["commit-msg"]:
        result = result._replace(before=None, after=None)
    return result._replace(keys=result.keys | stage_keys, notes=[*result.notes, *stage_notes])


def _why_dropped(hook: Hook, manifest: Manifest) -> str | None:
    if hook.repo == "meta":
        return "it is about pre-commit itself"
    if hook.stages and hook.stages.isdisjoint(_CARRIED_STAGES):
        return f"it is not carried over, as it runs only at {', '.join(sorted(hook.stages))}"
    return manifest.get("dropped")


def _stages(hook: Hook) -> tuple[Keys, list[str]]:
    """Return the keys that run a validator when its hook ran, and notes on them."""
    stages = [stage for stage in ("pre-commit", "pre-push", "commit-msg") if stage in hook.stages]
    keys: Keys = {}
    notes = []
    if "commit-msg" in stages or stages == ["pre-push"]:
        keys["stages"] = stages
        notes.append(f"it runs at {' and '.join(stages)}")
    if hook.stages and "pre-commit" not in stages and stages != ["commit-msg"]:
        keys["opt_in"] = True
        notes.append("a sweep runs it only if it is selected")
    covered = {*_CARRIED_STAGES, "pre-merge-commit"} if "pre-commit" in stages else _CARRIED_STAGES
    if others := sorted(hook.stages.difference(covered)):
        notes.append(f"its runs at {', '.join(others)} are not carried over")
    return keys, notes


def _place(hook: Hook) -> Keys:
    return {"cwd": hook.origin.directory or None}


def _import_directly(
    hook: Hook, adapter: Adapter | None, manifest: Manifest, files: Files
) -> Import:
    """Import a hook directly. Raises ``ValueError`` if only its own runner can run it."""
    if unknown := hook.written.data.keys() - _CARRIED_KEYS - _IDLE_KEYS:
        raise ValueError(f"only its runner knows the key {min(map(str, unknown))}")
    if hook.language in ("pygrep", "fail") and hook.entry is not None:
        return _import_pattern(hook, files)
    if native := natives.recognise(hook, adapter, manifest):
        try:
            return _import_native(native, hook, manifest, files)
        except ValueError:
            if hook.repo != "local":
                raise
    if hook.entry is None:
        raise ValueError("no bundled validator replaces it")
    return _import_command(hook, adapter, manifest, files)


def _exactly(
    fate: Fate, spellings: Iterable[Keys], wanted: Sequence[str], files: Files, *notes: str
) -> Import:
    """Choose the first keys that take just the wanted files. Raises ``ValueError`` if none do."""
    for keys in spellings:
        if filters.taken(keys, files.tree, files.given) == list(wanted):
            ours = set(files.ours)
            return Import(fate, keys, notes, wanted, [file for file in wanted if file in ours])
    raise ValueError("no validator would take just its files")


def _import_native(native: natives.Native, hook: Hook, manifest: Manifest, files: Files) -> Import:
    adapter, tree, directory = native.adapter, files.tree, hook.origin.directory
    if isinstance(adapter, Hygiene):
        wanted = [] if hook.ignores_files else hook.select(files.given, tree)
        options = small_checks.spellings(hook, native.hook_id, native.args)
        result = _exactly("native", options, wanted, files)
        return result._replace(before=None, after=None) if hook.ignores_files else result
    natives.refuse_inexact(native)
    version = parse_version(pins.version_of(hook, manifest) or "") if adapter.tool else None
    if version and version < (parse_version(adapter.oldest or "") or ()):
        raise ValueError(f"{adapter.name} needs {adapter.oldest} or newer")
    if native.has_own_environment and not pins.is_at_hand(adapter, tree):
        raise ValueError("only its runner finds the tool")
    packages, pin_note = pins.pinned(adapter, hook, manifest, tree)
    env, env_note = pins.interpreter(hook, packages, tree, adapter)
    args, choices, wanted = _arguments_and_files(native, hook, files)
    first = {"adapter": adapter.name, "packages": packages, "args": args}
    last = dict(hook_table(adapter).table("keys").data)
    remarks = list(natives.remarks(native, hook))
    notes = [pin_note, env_note, *(remark.string("text") or "" for remark in remarks)]
    if adapter.name in PARSERS:
        first["args"] = []
    else:
        last |= {**_place(hook), "env": env | hook.env}
    if adapter.scope == "program":
        last["timeout"] = HOOK_TIMEOUT
    if adapter.fixes and not natives.may_write(native, tree, directory):
        last["autofix"] = False
    elif adapter.guesses:
        notes.append("its fixes are guesses, so only defence fix --unsafe makes them")
    spellings = (first | choice | last for choice in choices)
    passed = [pattern for remark in remarks for pattern in remark.strings("passed")]
    return _exactly("native", spellings, wanted, files, *notes)._replace(passed=passed)


def _arguments_and_files(
    native: natives.Native, hook: Hook, files: Files
) -> tuple[list[str], Iterable[Keys], list[str]]:
    """Return a tool's arguments, the ways to write its choice of files, and those files."""
    adapter, tree = native.adapter, files.tree
    args, paths = natives.split_arguments(native, tree, hook.origin.directory)
    if isinstance(adapter, natives.AdaptsHook):
        args, paths = adapter.split_hook_arguments(args)
        keys = filters.found_by_tool(hook, paths)
    elif hook_table(adapter).flag("keeps_paths"):
        args, keys = [*(path for path in paths if path != "."), *args], {}
    elif not hook.takes_files or hook.ignores_files or "." in paths:
        keys = filters.found_by_tool(hook, paths)  # The hook's `files` only said when it runs.
    else:
        hook = filters.with_paths(hook, paths)
        spellings = [filters.given_by_runner(hook, adapter)]
        is_default = not hook.files and hook.written.data.keys().isdisjoint(TYPE_KEYS)
        # A parser's own files are of the hook's type. A dialect is only for the hook's files.
        has_dialect = "dialect" in hook_table(adapter).table("keys").data
        if adapter.name in PARSERS and is_default and not has_dialect:
            spellings.insert(0, {"exclude": spellings[0]["exclude"]})
        return args, spellings, hook.select(files.given, tree)
    return args, [keys], filters.walked(adapter, hook, keys, tree, files.given)


def _import_pattern(hook: Hook, files: Files) -> Import:
    entry = hook.entry or ""
    if hook.language == "fail":
        keys: Keys = {"summary": " ".join(entry.split()), "forbid": EVERY_FILE}
    else:
        flags = {"-i": "i", "--ignore-case": "i", "--multiline": "ms"}
        if unknown := set(hook.args) - flags.keys():
            raise ValueError(f"forbid has nothing like {min(unknown)}")
        inline = "".join(sorted({letter for arg in hook.args for letter in flags[arg]}))
        keys = {"summary": _summary(hook), "forbid": f"(?{inline}){entry}" if inline else entry}
    keys |= filters.given_by_runner(hook)
    return _exactly("command", [keys], hook.select(files.given, files.tree), files)


def _import_command(
    hook: Hook, adapter: Adapter | None, manifest: Manifest, files: Files
) -> Import:
    """Import a hook as a command. It may write, so it runs on copies."""
    if hook.repo == "local":
        if hook.language not in _SELF_CONTAINED:
            raise ValueError(f"its language is {hook.language}")
        packages, note = pins.dependencies(hook, hook.language), ""
    else:
        packages, note = pins.with_its_program(hook, adapter, manifest)
    if type(hook.written.data.get("pass_filenames")) is int:
        raise ValueError("a command cannot limit how many names it is given")
    env, env_note = pins.interpreter(hook, packages, files.tree)
    first: Keys = {"summary": _summary(hook), "packages": packages, "cmd": _command_line(hook)}
    if hook.takes_files and not hook.ignores_files:
        first["cmd"] += " {names}"
        first["serial"] = {**manifest, **hook.written.data}.get("require_serial") or None
    else:
        first["scope"] = "program"
    first["output"] = "rewrite"
    last = {**_place(hook), "env": env | hook.env, "timeout": HOOK_TIMEOUT}
    if hook.ignores_files:
        keys = first | last
        wanted = filters.taken(keys, files.tree, files.given)
        return _exactly("command", [keys], wanted, files, note, env_note)
    keys = first | filters.given_by_runner(hook) | last
    wanted = hook.select(files.given, files.tree)
    return _exactly("command", [keys], wanted, files, note, env_note)


def _command_line(hook: Hook) -> str:
    program, *args = hook.words or [""]
    if any(map(_PLACEHOLDER.search, hook.words)) or "=" in program:
        raise ValueError("a command would read its entry differently")
    if "script" in str(hook.language) and not os.path.isabs(program):
        program = joinpath(".", normpath(program))
    words = [shlex.quote(word) for word in (program, *args)]
    if hook.language in ("python", None) and re.fullmatch(r"python[\d.]*", program):
        words[0] = "{python}"
    return " ".join(words)


def _summary(hook: Hook) -> str | None:
    """Return a hook's name, if that says more than its id."""
    words, id_words = (re.findall(r"[^\W_]+", text.lower()) for text in (hook.name or "", hook.id))
    return hook.name if set(words) - set(id_words) else None


def _add(draft: Draft, hook: Hook, section: Section) -> str:
    """Add a hook's section to the draft, and return the validator that now does its work."""
    adapter = section.keys.get("adapter")
    if adapter == Hygiene.name and (name := _merge_check(draft, section)):
        return name
    # A table that may gain the checks of other hooks is not named after this one.
    candidates = [Hygiene.name if adapter == Hygiene.name else hook.label]
    if candidates[0] in (*BUNDLED, *BUILT_IN) and candidates[0] != adapter:
        candidates = [f"{candidates[0]}-hook"]
    # The table of a parser's own name would change the one that is always on.
    is_special = hook.origin.directory or section.keys.keys() & {"opt_in", "stages"}
    if adapter and not (is_special and adapter in PARSERS):
        candidates.insert(0, adapter)
    if hook.origin.directory:
        candidates = [f"{hook.origin.directory}-{candidate}" for candidate in candidates]
    name = draft.free_name(*candidates)
    if name == adapter:
        del section.keys["adapter"]
    section.is_implied = name in PARSERS and not any(section.keys.values())
    draft.validators[name] = section
    return name


def _merge_check(draft: Draft, section: Section) -> str | None:
    """Add the check to a validator whose other keys are the same, and return that one's name."""

    def other_keys(candidate: Section) -> Keys:
        ignored = ("adapter", "checks", "options")
        return {key: value for key, value in candidate.keys.items() if key not in ignored}

    (check,) = section.keys["checks"]
    for name, other in draft.validators.items():
        if "checks" not in other.keys or other_keys(other) != other_keys(section):
            continue
        if check not in other.keys["checks"]:
            other.keys["checks"].append(check)
            other.keys["options"] |= section.keys["options"]
        if other.keys["options"][check] == section.keys["options"][check]:
            return name
    return None
