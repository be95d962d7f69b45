"""Write keys.md, commands.md, types.md and tools.md in docs/, from the source of each.

python scripts/reference.py

argparse's own help is not used, since its layout differs between versions of Python.
"""

from __future__ import annotations

import argparse
import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

import pytest_defence
from pytest_defence import Adapter, Batch, model, plugin
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.cli import COMMANDS
from pytest_defence.cli.completion import arguments_of, parser_of, subcommands_of
from pytest_defence.config.keys import Key, keys_of, meanings_of
from pytest_defence.config.settings import OPERATIONS, Advice, Config, Formatter, Settings
from pytest_defence.options import SWEEP_OPTIONS

DOCS = Path(__file__).parents[1] / "docs"
_NOTICE = "<!-- Written by scripts/reference.py. Edit the source, and run that. -->"
# An example's remark follows a gap, or is indented below it.
_BEFORE_REMARK = re.compile(r"(?m)(?:(?<=\S)|^(?<!\\\n)) {2,}")
_SECTIONS = {
    "Top level": Config,
    "`[validators.NAME]`": Settings,
    "`[formatters.NAME]`": Formatter,
    "`[advice.NAME]`": Advice,
}
_TYPES = {
    "strings": "one string, or a list of them",
    "globs": "one [glob](configuration.md#globs-and-types), or a list of them",
    "command": "a [command line](configuration.md#commands), or a list of its words",
    "words": "a list of words, or a string that is split as a shell would split it",
    "regex": "a Python regular expression",
    "operations": "one of " + ", ".join(f"`{each}`" for each in OPERATIONS) + ", or a list of them",
    "number": "above 0, unless its row says what 0 means",
}
_PUBLIC_TYPES = {
    "Verdicts": ("Clean", "Finding", "Skipped", "NoVerdict"),
    "Diagnostics and fixes": ("Diagnostic", "Fix", "Edit", "Patch"),
    "Guarded edits": ("Operation", "Receipt"),
    "Errors": ("ToolFault", "NotInstalled", "UsageError"),
}
_INTERNAL_FIELDS = ("status", "extent")
# To list a member here is to promise that it stays. The others are for the engine.
_PUBLIC_MEMBERS = {
    Adapter: """
        name match shebangs summary clean_means notes role url rule_url codes
        tool tool_variable packages self_contained install oldest version_args detect hooks dialects
        batch_size parallel syntax rolls_back scope markers formatter guesses
        finds_secrets secret_codes writes_files writes_if bad example parse_errors
        cacheable config_files landmarks pyproject_tables env_prefixes libraries
        suppressions baselines ignores
        check fix also_checks inputs depends_on explain explains""",
    Batch: """
        files root home cwd settings args cache_dir packages
        arg path read text run json locate find column judge rewriting consulted
        which getenv version only""",
}


def pages() -> dict[Path, str]:
    written = {
        "keys.md": _keys(),
        "commands.md": _commands(),
        "types.md": _types(),
        "tools.md": _tools(),
    }
    return {DOCS / name: "\n\n".join([_NOTICE, *parts]) + "\n" for name, parts in written.items()}


def _keys() -> Iterator[str]:
    yield "# Config keys"
    yield (
        "Every key of `defence.toml`, or of `[tool.defence]`. [Configuration](configuration.md)\n"
        "shows them in use, and [`defence schema`](configuration.md#your-editor-and-shell)\n"
        "gives them to an editor."
    )
    for title, section in _SECTIONS.items():
        yield f"## {title}"
        yield _table(("Key", "Type", "Default", "Meaning"), map(_key, keys_of(section)))
    yield "## Types"
    yield _table(("Type", "Is"), _TYPES.items())


def _key(key: Key) -> tuple[str, ...]:
    default = "required" * key.required if key.default is None else f"`{json.dumps(key.default)}`"
    return ", ".join(f"`{each}`" for each in key.names), key.shape.words, default, key.meaning


def _types() -> Iterator[str]:
    yield "# Python types"
    yield (
        "These import from `pytest_defence`, and their fields are listed in the order of their\n"
        "arguments. [Adapters](adapters.md) shows them in use. Lines and\n"
        "columns count from 1, and a column counts code points."
    )
    for title, names in _PUBLIC_TYPES.items():
        yield f"## {title}"
        for name in names:
            public = getattr(pytest_defence, name)
            yield f"### `{name}`"
            yield public.__doc__.replace("``", "`")
            if fields := list(_fields(public)):
                yield _table(("Field", "Type", "Default", "Meaning"), fields)
    yield "## Adapters"
    for owner, members in _PUBLIC_MEMBERS.items():
        yield f"### `{owner.__name__}`"
        yield _table(("Member", "Meaning"), (_member(owner, name) for name in members.split()))


def _member(owner: type, name: str) -> tuple[str, str]:
    """Describe an attribute, a property or a method by the string below it."""
    member = vars(owner).get(name)
    meaning = meanings_of(owner).get(name) or " ".join(member.__doc__.split())
    if inspect.isfunction(member):
        _self, *parameters = inspect.signature(member).parameters.values()
        bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
        name += str(inspect.Signature(bare))
    return f"`{name}`", meaning.replace("``", "`")


def _tools() -> Iterator[str]:
    yield "# Notes on the tools"
    yield (
        "[The catalogue](catalogue.md) lists every bundled validator, and these are the notes on\n"
        "those that need some. `defence explain NAME` prints them for one that is turned on."
    )
    for name in sorted(BUNDLED):
        if notes := bundled(name).notes.strip():
            yield f"## {name}"
            yield notes


def _fields(public: type) -> Iterator[tuple[str, ...]]:
    """Describe each field of a class. One with no string below it raises ``KeyError``."""
    meanings = meanings_of(public)
    (definition,) = ast.parse(inspect.getsource(public)).body
    for node in ast.iter_child_nodes(definition):
        match node:
            case ast.AnnAssign(ast.Name(name), kind, value) if name not in _INTERNAL_FIELDS:
                if isinstance(value, ast.Call):  # It is a dataclass's field().
                    (value,) = (word.value for word in value.keywords if word.arg == "default")
                default = _code(value) if value else "required"
                yield f"`{name}`", _code(kind), default, meanings[name].replace("``", "`")


def _code(expression: ast.expr) -> str:
    """Quote a type or a value, with the choices of a literal type spelled out."""
    text = ast.unparse(expression)
    choices = get_args(getattr(model, text, None))
    return "`" + (" | ".join(map(repr, choices)) or text).replace("'", '"') + "`"


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield "`defence COMMAND --help` prints the same, and `defence --version` the version."
    rows = [(f"[`{name}`](#defence-{name})", _prose(about)) for name, about in COMMANDS.items()]
    yield _table(("Command", "Job"), [*rows, ("[`pytest`](#pytest)", "run the pairs as items")])
    for name in COMMANDS:
        yield from _command(parser_of(name), f"defence {name}")
    yield "## `pytest`"
    yield from _arguments(_pytest_parser())


def _command(parser: argparse.ArgumentParser, name: str, summary: str = "") -> Iterator[str]:
    yield f"{'#' * len(name.split())} `{name}`"
    yield _prose((parser.description or f"{summary[:1].upper()}{summary[1:]}.").strip())
    yield from _arguments(parser)
    yield from map(_epilog, parser.epilog.split("\n\n") if parser.epilog else ())
    for action in arguments_of(parser):
        for word, (subparser, about) in subcommands_of(action).items():
            yield from _command(subparser, f"{name} {word}", about)


def _arguments(parser: argparse.ArgumentParser) -> Iterator[str]:
    """The options of a sweep are described once, under ``check``."""
    actions = [a for a in arguments_of(parser) if a.dest != "help" and not subcommands_of(a)]
    prefix = "defence-" if parser.prog == "pytest" else ""
    shared = [f"--{prefix}{name}" for name in SWEEP_OPTIONS]
    flags = {flag for each in actions for flag in each.option_strings}
    borrows = parser.prog != "defence check" and flags.issuperset(shared)
    own = [each for each in actions if not (borrows and set(each.option_strings) & set(shared))]
    if own:
        yield _table(("Argument", "Meaning"), map(_argument, own))
    if borrows:
        listed = ", ".join(f"`{each}`" for each in shared)
        text = f"It also takes these, as [`check`](#defence-check) does: {listed}."
        yield textwrap.fill(text, 100, break_on_hyphens=False)


def _argument(action: argparse.Action) -> tuple[str, str]:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    forms: dict[object, str] = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    usage = f"{', '.join(action.option_strings)} {forms.get(action.nargs, value)}".strip()
    meaning = _prose((action.help or "") % vars(action))
    if action.option_strings and action.required:
        meaning += " (required)"
    elif action.choices and action.default:
        meaning += f" (default: `{action.default}`)"
    return f"`{usage}`", meaning


def _epilog(part: str) -> str:
    """Examples become commands, which the tests of the manual run."""
    title, _, body = part.partition(":\n")
    if not body:
        return _prose(part)
    body = textwrap.dedent(body)
    if title == "examples":
        return "```sh\n" + _BEFORE_REMARK.sub(r"\g<0># ", body) + "\n```"
    return f"{title[0].upper()}{title[1:]}:\n\n```text\n{body}\n```"


def _pytest_parser() -> argparse.ArgumentParser:
    """The plugin's options, as it would give them to pytest."""
    parser = argparse.ArgumentParser("pytest")
    group = SimpleNamespace(addoption=parser.add_argument)
    pytest: Any = SimpleNamespace(getgroup=lambda *_: group, get_plugin=lambda _: None)
    plugin.pytest_addoption(pytest, pytest)
    return parser


def _prose(text: str) -> str:
    """Plain text as Markdown. What is in backticks stays as it is."""
    return re.sub(r"(`[^`]*`)|([*<\[])", lambda part: part[1] or f"\\{part[2]}", text)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(each.replace("|", "\\|") for each in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
