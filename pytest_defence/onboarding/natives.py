"""Finds the bundled validator that replaces a hook, and translates the hook's arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from pytest_defence.adapters.base import Adapter
from pytest_defence.catalogue.hygiene._hooks import check_for
from pytest_defence.catalogue.hygiene.hygiene import Hygiene
from pytest_defence.config.precommit import Hook
from pytest_defence.config.settings import PARSERS
from pytest_defence.config.table import Table
from pytest_defence.onboarding.manifests import Manifest, catalogue, first_match, hook_table
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.tree import Tree

# What may stand before a tool's name, to run it in one of the project's environments.
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|pixi|pipenv|rye) run|(?:npm|pnpm|yarn) exec|npx|python[\d.]* -m) "
    r"(?:(?:-e|--environment|--group|--only-group|--extra) \S+ "
    r"|--(?:frozen|locked|no-sync|active|isolated|offline|dev|quiet|all-\w+|no-install|no|) |-q )*"
)
_OTHER_ENVIRONMENT = re.compile(r"^(?:poetry|pdm|pixi|pipenv) |--(?:[\w-]*groups?|[\w-]*extras?) ")

# Arguments that choose between fixing and checking, or shape the output. The validator does both.
_SUPERSEDED = (
    r"--(?:fix|fix=\w+|write|write-changes|in-place|check|check-only|diff|show-fixes"
    r"|exit-non-zero-on-\w+|force-exclude|list-different|ignore-unknown|colou?r|pretty|quiet"
    r"|verbose|no-progress|colou?r=.*)|"
)
_SUPERSEDED_OPTIONS = ("--output-format", "--cache-location")
_PASSES_FINDINGS = r"--(?:exit-zero(?:-even-if-changed)?|fix-only|no-exit-codes|no-fail)"
_ONLY_CHECKS = ("--check", "--check-only", "--diff", "--dry-run")
_SWITCH = r"--(?:recursive|strict|(?:no|allow|disallow|warn|show|hide|strict)-.*|.*=.*)|-\w*(\w)\1"
_TAKES_A_PATH = (
    r"-c|--.*(?:config|exclude|ignore|skip|dir|path|file|src|project|settings|baseline|toml).*"
)


@runtime_checkable
class AdaptsHook(Protocol):
    """An adapter that finds its own files in a way that data cannot describe."""

    def split_hook_arguments(self, args: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the validator's ``args``, and the paths that the hook has it check."""


class Native(NamedTuple):
    adapter: Adapter
    hook_id: str
    """The hook's id, or that of the one whose program a local hook runs."""
    args: list[str]
    command: str = ""
    """The words with which a local hook starts the tool."""
    has_own_environment: bool = False
    """The hook runs the tool in an environment in which we may not find it."""


def recognise(hook: Hook, adapter: Adapter | None, manifest: Manifest) -> Native | None:
    """Return the tool that a hook runs. ``adapter`` is the one that its repository stands for."""
    if hook.repo == "local":
        return _by_program(hook.words)
    if adapter and "entry" not in hook.written.data:
        return Native(adapter, hook.id, [*manifest.get("entry_args", ()), *hook.args])
    wrapped = _by_program(hook.words) if adapter else None
    return wrapped if wrapped and wrapped.adapter is adapter else None


def refuse_inexact(native: Native) -> None:
    """Raise ``ValueError`` if an argument makes the hook do what the validator does not."""
    if flag := first_match([_PASSES_FINDINGS], native.args):
        raise ValueError(f"with {flag} it passes what the validator would fail")
    if flag := first_match(hook_table(native.adapter).strings("inexact_args"), native.args):
        raise ValueError(f"{native.adapter.name} has nothing like {flag}")


def may_write(native: Native, tree: Tree, directory: str) -> bool:
    """Tell whether a hook changes files, by its arguments and by the tool's config."""
    table = hook_table(native.adapter)
    if first_match((*_ONLY_CHECKS, *table.strings("fixes_unless")), native.args):
        return False
    words = [native.command, *native.args]
    if "fixes_with" not in table.data or first_match(table.strings("fixes_with"), words):
        return True
    pattern = table.regex("fixes_if", re.MULTILINE)
    names = (*native.adapter.config_files, *native.adapter.definition.strings("reads"))
    configs = (tree.text_if_any(joinpath(directory, name)) for name in names)
    return bool(pattern and any(map(pattern.search, configs)))


def remarks(native: Native, hook: Hook) -> Iterator[Table]:
    """Yield the notes of the tool's file that apply to this hook."""
    words = [*native.args, *hook.dependencies]
    for row in hook_table(native.adapter).rows("notes"):
        row.allow(("text", "with", "unless", "passed"))
        applies = "with" not in row.data or first_match(row.strings("with"), words)
        if applies and not first_match(row.strings("unless"), words):
            yield row


def split_arguments(native: Native, tree: Tree, directory: str) -> tuple[list[str], list[str]]:
    """Return the arguments that the validator needs, and the paths among the rest.

    Raises ``ValueError`` for a word that could be either.
    """
    table = hook_table(native.adapter)
    options = "|".join((*_SUPERSEDED_OPTIONS, *table.strings("drop_options")))
    superseded = (_SUPERSEDED, f"(?:{options})(?:=.*)?", *table.strings("drop_args"))
    args: list[str] = []
    paths: list[str] = []
    option = None  # The last one, while the words after it may be its values.
    for word in _join_option_values(native.args, options):
        if re.fullmatch("|".join(superseded), word):
            option = None
        elif word.startswith("-"):
            args.append(word)
            option = None if first_match((_SWITCH, *table.strings("switches")), [word]) else word
        elif option and _is_value(word, option, args[-1], tree, directory):
            args.append(word)
        else:
            paths.append(normpath(word))
            option = None
    return args, paths


def _is_value(word: str, option: str, previous: str, tree: Tree, directory: str) -> bool:
    """Tell a value of an option from a path to check. Raises ``ValueError`` if it may be either."""
    path = joinpath(directory, word)
    if previous != option:
        if word == "." or tree.exists(path):
            return False
    elif re.fullmatch(_TAKES_A_PATH, option) or tree.kind(path) != "directory":
        return True
    elif word == ".":
        return False
    raise ValueError(f"{word} may be a path to check, or a value of {option}")


def _join_option_values(args: Sequence[str], options: str) -> Iterator[str]:
    """Yield the arguments, with each superseded option joined to its value by an equals sign."""
    words = list(args)
    while words:
        word = words.pop(0)
        is_a_mode = word == "--color" and words[:1] in (["always"], ["never"], ["auto"])
        takes_a_value = is_a_mode or re.fullmatch(options, word)
        yield f"{word}={words.pop(0)}" if words and takes_a_value else word


def _by_program(words: Sequence[str]) -> Native | None:
    """Recognise a hook by the program that its command runs, after any runner such as uv."""
    is_elsewhere = False
    if runner := _RUNNER.match(" ".join(words)):
        words = words[runner[0].count(" ") :]
        is_elsewhere = bool(_OTHER_ENVIRONMENT.search(runner[0]))
    program, *args = words or [""]
    program = re.sub(r"^(?:\./)?(?:\.?venv/bin|node_modules/\.bin)/", "", program)
    for adapter in catalogue():
        if isinstance(adapter, Hygiene) and check_for(program):
            return Native(adapter, program, args)
        for command in _commands_of(adapter):
            tool, *subcommand = command.split()
            if [tool, *subcommand] == [program, *args[: len(subcommand)]]:
                return Native(adapter, adapter.name, args[len(subcommand) :], command, is_elsewhere)
    return None


def _commands_of(adapter: Adapter) -> Sequence[str]:
    """List the commands with which a local hook does what the validator does."""
    table = hook_table(adapter)
    if "commands" in table.data:
        return table.strings("commands")
    if adapter.name in PARSERS:
        return adapter.hooks
    return [adapter.tool] if adapter.tool and adapter.hooks else []
