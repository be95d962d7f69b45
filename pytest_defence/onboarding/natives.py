"""Which bundled validator a hook is, and what its arguments and files mean to that one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Adapter
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.catalogue.check_jsonschema import PLACES
from pytest_defence.config.precommit import Hook, one_or_all
from pytest_defence.config.settings import PARSERS, Settings, read_settings
from pytest_defence.config.table import Table
from pytest_defence.engine.validators import Validator
from pytest_defence.onboarding import manifests, small_checks
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import literal

# What may stand before a tool's name, to run it in the project's environment.
_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|pixi|pipenv|rye) run|(?:npm|pnpm|yarn) exec|npx|python[\d.]* -m) "
    r"(?:(?:-e|--environment|--group|--only-group|--extra) \S+ "
    r"|--(?:frozen|locked|no-sync|active|isolated|offline|dev|quiet|all-\w+|no-install|no|) |-q )*"
)
# Programs that do many things. Only these of their commands are validators.
_COMMANDS = {
    "ruff": {"check": "ruff", "format": "ruff-format"},
    "taplo": {"fmt": "taplo", "format": "taplo"},
    "sqlfluff": {"lint": "sqlfluff", "fix": "sqlfluff"},
    "biome": {"check": "biome", "ci": "biome"},
    "pymarkdown": {"scan": "pymarkdown", "fix": "pymarkdown"},
    "uv": {"lock": "uv-lock"},
    **{tool: {"check": tool} for tool in ("ty", "pyrefly", "rumdl")},
    "tombi": {"lint": "tombi"},
    **{
        tool: {} for tool in ("cargo", "go", "php", "terraform", "gitleaks", "djlint", "buf", "tsc")
    },
}
_NAMESAKES = ("jumanjihouse/pre-commit-hook-yamlfmt",)
_COLLECTIONS = re.compile(r"builtin|.*/(?:pre-commit|lucas-c)/(?:pre-commit|pygrep)-hooks")

# Arguments that choose between fixing and checking, or shape the output. The validator does both.
_SUPERSEDED = re.compile(
    r"--(?:fix|fix=\w+|write|write-changes|in-place|check|check-only|diff|show-fixes"
    r"|exit-non-zero-on-\w+|force-exclude|list-different|ignore-unknown|colou?r|pretty|quiet"
    r"|verbose|no-progress|colou?r=.*)"
)
_VALUED = re.compile(
    r"--(?:output-format|cache-location"
    r"|(?:any-exprs|cobertura-xml|html|line\w+|txt|xml|xslt-\w+)-report)"
)
# The hook of ty runs it through uv, and these arguments are uv's.
_OF_UV = re.compile(r"--(?:no-(?:project|python-downloads|sync)|frozen|locked|isolated|all-\w+)")
_SHORT_FIXES = {
    "-w": ("codespell", "typos", "shfmt", "prettier-check", "gofmt-check", "gofumpt"),
    "-i": ("autoflake", "autopep8", "docformatter", "clang-format", "cmake-format"),
}
_TAKES_NO_VALUE = re.compile(r"-r|--(?:recursive|strict|.*=.*)|-\w*(\w)\1")
_WHOLE_PROJECT = ("import-linter", "sp-repo-review", "ansible-lint", "vulture", "ty")


class Native(NamedTuple):
    adapter: Adapter
    hook_id: str
    """The hook's id, or that of the one whose program a local hook runs."""
    args: list[str]


@cache
def _catalogue() -> list[Adapter]:
    return [bundled(name) for name in BUNDLED]


def recognise(hook: Hook) -> Native | None:
    """By its id, if it comes from that tool's repository, or by the program that it runs."""
    if hook.repo == "local":
        return _by_program(hook.words)
    repo = hook.repo.lower().rstrip("/").removesuffix(".git")
    if repo.endswith(_NAMESAKES):
        return None
    if _COLLECTIONS.fullmatch(repo.replace(":", "/")):
        return None if hook.entry else _collected(hook.id, hook.args)
    for adapter in _catalogue():
        is_schema = adapter.name == "check-jsonschema" and hook.id.removeprefix("check-") in PLACES
        if (hook.id in adapter.hooks or is_schema) and _is_home_of(adapter, repo):
            if hook.entry is None:
                return Native(adapter, hook.id, manifests.args_of(hook))
            wrapped = _by_program(hook.words)
            return wrapped if wrapped and wrapped.adapter is adapter else None
    return None


def keys_for(native: Native, hook: Hook, tree: Tree, files: Sequence[str]) -> dict[str, Any]:
    """``args``, and the keys that choose the files that the hook's tool is run on."""
    name = native.adapter.name
    args, paths = _split(native, tree)
    if name == "uv-lock":
        return _for_lock(args)
    if flavour := re.fullmatch(r"djlint(?:-reformat)?-(?!reformat)(\w+)", native.hook_id):
        args.insert(0, f"--profile={flavour[1]}")
    keys = {"args": [] if name in PARSERS else args, **hook.filters}
    finds_its_own = hook.pass_filenames is False or (
        name in _WHOLE_PROJECT and hook.repo != "local"
    )
    if finds_its_own or "." in paths:  # Then `files` only says when the hook runs.
        return {"args": args, "include": one_or_all([f"/{p}" for p in paths if "." not in paths])}
    if name == "check-jsonschema":
        return _for_schema(native.hook_id.removeprefix("check-"), keys)
    if _reaches_further(native.adapter, hook, tree, files):
        keys["match"], keys["include"] = keys["include"] or "*", None
    elif name == "mypy":  # Given their names, it checks files that its own `files` leaves out.
        keys["match"] = "*.{py,pyi}"
    elif hook.repo != "local":
        keys |= manifests.filters_of(hook)
    return keys


def _collected(hook_id: str, args: list[str]) -> Native | None:
    """A hook of the common collections of small checks."""
    name = "hygiene" if small_checks.check_for(hook_id) else None
    for adapter in _catalogue():
        if adapter.name == name or (adapter.name in PARSERS and hook_id in adapter.hooks):
            return Native(adapter, hook_id, args)
    return None


def _by_program(words: Sequence[str]) -> Native | None:
    runner = _RUNNER.match(" ".join(words))
    program, *args = words[runner[0].count(" ") if runner else 0 :] or [""]
    program = re.sub(r"^(?:\./)?(?:\.?venv/bin|node_modules/\.bin)/", "", program)
    if program in _COMMANDS:
        name = _COMMANDS[program].get(args[0]) if args else None
        named = (each for each in _catalogue() if each.name == name)
        return next((Native(each, each.name, args[1:]) for each in named), None)
    running = (each for each in _catalogue() if each.tool == program and each.hooks)
    return next((Native(each, each.name, args) for each in running), None) or _collected(
        program, args
    )


def _is_home_of(adapter: Adapter, repo: str) -> bool:
    """Another repository may use the same id for something else, and its tags are no versions."""
    if adapter.name == "sp-repo-review":
        return repo.endswith("scientific-python/cookie")
    slug = re.sub(r"[^a-z]", "", "".join(repo.split("/")[-2:]))
    names = filter(None, (adapter.name, adapter.tool))
    return any(re.sub(r"[^a-z]", "", each) in slug for each in names)


def _split(native: Native, tree: Tree) -> tuple[list[str], list[str]]:
    """The arguments that the validator needs, and the paths among the rest."""
    args: list[str] = []
    paths: list[str] = []
    follows_an_option = False
    for word in _joined(native.args):
        if _is_superseded(word, native.adapter.name):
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


def _joined(args: Sequence[str]) -> Iterator[str]:
    """With an equals sign between each superseded option and its value."""
    words = list(args)
    while words:
        word = words.pop(0)
        is_a_mode = word == "--color" and words[:1] in (["always"], ["never"], ["auto"])
        yield f"{word}={words.pop(0)}" if words and (is_a_mode or _VALUED.fullmatch(word)) else word


def _is_superseded(word: str, name: str) -> bool:
    return bool(
        _SUPERSEDED.fullmatch(word)
        or _VALUED.fullmatch(word.partition("=")[0])
        or name in _SHORT_FIXES.get(word, ())
        or (name == "ty" and _OF_UV.fullmatch(word))
    )


def _for_lock(args: list[str]) -> dict[str, Any]:
    """The hook locks one project, and the validator would take every lock file."""
    project, kept, words = ".", [], iter(args)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in ("--project", "--directory"):
            project = joinpath(project, value if equals else next(words, ""))
        else:
            kept.append(word)
    return {"args": kept, "include": f"/{literal(normpath(f'{project}/uv.lock'))}"}


def _for_schema(schema: str, keys: dict[str, Any]) -> dict[str, Any]:
    """Its hooks differ only in their schema and their files."""
    if not keys["include"] and schema in PLACES:
        return keys | {"include": PLACES[schema]}
    chosen = [f"--builtin-schema=vendor.{schema}"] if schema in PLACES else []
    match = keys.pop("include") or "*.{json,yaml,yml}"
    types = (
        {} if keys.get("types") or keys.get("types_or") else {"types_or": ["json", "yaml", "toml"]}
    )
    return keys | {"args": [*chosen, *keys["args"]], "match": match, **types}


def _reaches_further(adapter: Adapter, hook: Hook, tree: Tree, files: Sequence[str]) -> bool:
    """Whether the hook hands the tool files that its validator would not take by itself."""
    filters = {key: value for key, value in hook.filters.items() if value}
    wide = read_settings("hook", Table(filters | {"match": "*"}, tree.root))
    given = Validator(tree, wide, adapter).select(files)
    taken = Validator(tree, Settings("hook"), adapter).select(given)
    tags = {*hook.types.get("types", ()), *hook.types.get("types_or", ())}
    if hook.repo == "local":
        is_explicit = bool(hook.files or tags - {"text"})
    else:  # Whatever the config leaves unsaid, its manifest decides.
        is_explicit = "types_or" in hook.types or bool(hook.files and (hook.types or not taken))
    return is_explicit and len(taken) < len(given)
