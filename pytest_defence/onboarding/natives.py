"""Finds the bundled validator that replaces a hook, and translates its arguments and files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from pytest_defence.adapters.base import Adapter
from pytest_defence.catalogue.hygiene._hooks import check_for
from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.precommit import Hook, one_or_all
from pytest_defence.config.settings import PARSERS, Settings, read_settings
from pytest_defence.config.table import Table
from pytest_defence.engine.validators import Validator
from pytest_defence.onboarding import manifests
from pytest_defence.onboarding.manifests import catalogue, hook_table
from pytest_defence.system.paths import normpath
from pytest_defence.tree import Tree

# What may stand before a tool's name, to run it in the project's environment.
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|pixi|pipenv|rye) run|(?:npm|pnpm|yarn) exec|npx|python[\d.]* -m) "
    r"(?:(?:-e|--environment|--group|--only-group|--extra) \S+ "
    r"|--(?:frozen|locked|no-sync|active|isolated|offline|dev|quiet|all-\w+|no-install|no|) |-q )*"
)
_COLLECTIONS = re.compile(r"builtin|.*/(?:pre-commit|lucas-c)/(?:pre-commit|pygrep)-hooks")

# Arguments that choose between fixing and checking, or shape the output. The validator does both.
_SUPERSEDED = re.compile(
    r"--(?:fix|fix=\w+|write|write-changes|in-place|check|check-only|diff|show-fixes"
    r"|exit-non-zero-on-\w+|force-exclude|list-different|ignore-unknown|colou?r|pretty|quiet"
    r"|verbose|no-progress|colou?r=.*)"
)
_SUPERSEDED_OPTIONS = ("--output-format", "--cache-location")
_TAKES_NO_VALUE = re.compile(r"-r|--(?:recursive|strict|.*=.*)|-\w*(\w)\1")


@runtime_checkable
class AdaptsHook(Protocol):
    """An adapter whose hooks need more than data to become a validator."""

    def keys_for_hook(self, hook_id: str, keys: dict[str, Any]) -> dict[str, Any]:
        """Return the validator's keys, given its ``args`` and the filters in the config."""


class Native(NamedTuple):
    adapter: Adapter
    hook_id: str
    """The hook's id, or that of the one whose program a local hook runs."""
    args: list[str]


def recognise(hook: Hook) -> Native | None:
    """Find a hook's tool by its id and its repository, or by the program that it runs."""
    if hook.repo == "local":
        return _by_program(hook.words)
    repo = hook.repo.lower().rstrip("/").removesuffix(".git")
    if _COLLECTIONS.fullmatch(repo.replace(":", "/")):
        return None if hook.entry else _from_collection(hook.id, hook.args)
    for adapter in catalogue():
        if hook.id in adapter.hooks and manifests.is_tool_repository(adapter, repo):
            if hook.entry is None:
                return Native(adapter, hook.id, manifests.args_of(adapter, hook))
            wrapped = _by_program(hook.words)
            return wrapped if wrapped and wrapped.adapter is adapter else None
    return None


def keys_for(native: Native, hook: Hook, tree: Tree, files: Sequence[str]) -> dict[str, Any]:
    """Return ``args``, and the keys that choose the files that the hook's tool is run on."""
    adapter, table = native.adapter, hook_table(native.adapter)
    args, paths = _split_arguments(native, tree)
    keys = {"args": [] if adapter.name in PARSERS else args, **hook.filters}
    if isinstance(adapter, AdaptsHook):
        return adapter.keys_for_hook(native.hook_id, keys)
    if table.flag("keeps_paths"):
        return {"args": [*(path for path in paths if path != "."), *args]}
    takes_the_project = table.flag("whole_project") and hook.repo != "local"
    if hook.pass_filenames is False or takes_the_project or "." in paths:
        # The hook's `files` then only says when it runs.
        include = [] if "." in paths else [f"/{path}" for path in paths]
        return {"args": args, "include": one_or_all(include)}
    if _takes_more_files(adapter, hook, tree, files):
        keys["match"] = keys["include"] or "*"
        keys["include"] = None
    elif match := table.string("match"):
        keys["match"] = match
    elif hook.repo != "local":
        keys |= manifests.filters_of(adapter, hook)
    elif not hook.types and _chooses_its_files(adapter):
        keys["types"] = ["file"]  # Without a type, the tool's own choice of files would apply.
    return keys


def _chooses_its_files(adapter: Adapter) -> bool:
    """Tell whether a validator may take other files than its ``match``, if it is given no type."""
    is_typed = any("types_or" in row.data for row in hook_table(adapter).rows("manifests"))
    return is_typed or type(adapter).also_checks is not Adapter.also_checks


def _from_collection(hook_id: str, args: list[str]) -> Native | None:
    """Recognise a hook of the common collections of small checks."""
    for adapter in catalogue():
        is_a_check = isinstance(adapter, Hygiene) and check_for(hook_id)
        if is_a_check or (adapter.name in PARSERS and hook_id in adapter.hooks):
            return Native(adapter, hook_id, args)
    return None


def _by_program(words: Sequence[str]) -> Native | None:
    """Recognise a hook by the program that its command runs, after any runner such as uv."""
    if runner := _RUNNER.match(" ".join(words)):
        words = words[runner[0].count(" ") :]
    program, *args = words or [""]
    program = re.sub(r"^(?:\./)?(?:\.?venv/bin|node_modules/\.bin)/", "", program)
    for adapter in catalogue():
        for tool, *subcommand in map(str.split, _commands_of(adapter)):
            if [tool, *subcommand] == [program, *args[: len(subcommand)]]:
                return Native(adapter, adapter.name, args[len(subcommand) :])
    return _from_collection(program, args)


def _commands_of(adapter: Adapter) -> Sequence[str]:
    """List the commands with which a local hook does what the validator does."""
    table = hook_table(adapter)
    if "commands" in table.data:
        return table.strings("commands")
    return [adapter.tool] if adapter.tool and adapter.hooks else []


def _split_arguments(native: Native, tree: Tree) -> tuple[list[str], list[str]]:
    """Return the arguments that the validator needs, and the paths among the rest."""
    args: list[str] = []
    paths: list[str] = []
    follows_an_option = False
    table = hook_table(native.adapter)
    options = "|".join((*_SUPERSEDED_OPTIONS, *table.strings("drop_options")))
    superseded = "|".join(
        (_SUPERSEDED.pattern, f"(?:{options})(?:=.*)?", *table.strings("drop_args"))
    )
    for word in _join_option_values(native.args, options):
        if re.fullmatch(superseded, word):
            follows_an_option = False
        elif word == "." or (not follows_an_option and word[:1] != "-" and tree.exists(word)):
            is_value = (
                follows_an_option and word == "." and args[-1] in ("-p", "--project", "--config")
            )
            (args if is_value else paths).append(normpath(word))
            follows_an_option = False
        else:
            args.append(word)
            follows_an_option = word.startswith("-") and not _TAKES_NO_VALUE.fullmatch(word)
    return args, paths


def _join_option_values(args: Sequence[str], options: str) -> Iterator[str]:
    """Yield the arguments, with each superseded option joined to its value by an equals sign."""
    words = list(args)
    while words:
        word = words.pop(0)
        is_a_mode = word == "--color" and words[:1] in (["always"], ["never"], ["auto"])
        takes_a_value = is_a_mode or re.fullmatch(options, word)
        yield f"{word}={words.pop(0)}" if words and takes_a_value else word


def _takes_more_files(adapter: Adapter, hook: Hook, tree: Tree, files: Sequence[str]) -> bool:
    """Tell whether a hook gives its tool files that the validator would not take by itself."""
    filters = {key: value for key, value in hook.filters.items() if value}
    wide = read_settings("hook", Table(filters | {"match": "*"}, tree.root))
    given = Validator(tree, wide, adapter).select(files)
    usual = Validator(tree, Settings("hook"), adapter)
    # What the tool's config adds may change with its release, so it does not count.
    added = set(adapter.also_checks(usual.batch(given))).difference(usual.match.filter(given))
    taken = set(usual.select(given)) - added
    tags = {*hook.types.get("types", ()), *hook.types.get("types_or", ())}
    if hook.repo == "local":
        is_explicit = bool(hook.files or tags - {"text"})
    else:  # Whatever the config leaves unsaid, its manifest decides.
        is_explicit = "types_or" in hook.types or bool(hook.files and (hook.types or not taken))
    return is_explicit and len(taken) < len(given)
