"""Print the script that completes defence's command lines in a shell.

It completes commands, options and their values, the project's validators and
rules, git refs and paths. It asks defence each time, so it never goes stale, and
it runs none of the project's code.
"""

from __future__ import annotations

import argparse
import contextlib
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

from pytest_defence import reports
from pytest_defence.cli import COMMANDS
from pytest_defence.config.load import load_config
from pytest_defence.config.settings import PARSERS, Config
from pytest_defence.config.trust import refuse_if_another_users
from pytest_defence.errors import UsageError
from pytest_defence.system import git
from pytest_defence.tree.disk import Disk
from pytest_defence.workspace import members

_SCRIPTS = Path(__file__).with_name("shells")
_EPILOG = """\
where to save it:
  bash  in a file that ~/.bashrc sources
  zsh   in a file that ~/.zshrc sources after compinit, or as _defence in $fpath
  fish  as ~/.config/fish/completions/defence.fish"""


class Offer(NamedTuple):
    """What may stand at the cursor. The shell lists all but ``words`` itself."""

    kind: Literal["words", "files", "directories", "programs"] = "words"
    words: Mapping[str, str] = {}
    """Each with its description, which may be empty."""
    settled: str = ""
    """The start of the word that these follow, such as ``--select=ruff,``."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the script's language")
    # The scripts pass the line up to the cursor, and read an Offer: its kind, its settled part and
    # then its words, a row each. Users keep saved copies of them, so that exchange must not change.
    parser.add_argument("--line", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    if args.line is None:
        print((_SCRIPTS / f"completion.{args.shell}").read_text("utf-8"), end="")
        return 0
    *before, word = _split(args.line)
    offer = _offer(before[1:], word)
    print(offer.kind, offer.settled, *_rows(offer, word, args.shell), sep="\n")
    return 0


def parser_of(command: str) -> argparse.ArgumentParser:
    module = import_module(f"pytest_defence.cli.{command}")
    parser = argparse.ArgumentParser(f"defence {command}", description=module.__doc__)
    module.configure(parser)
    return parser


def arguments_of(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """Those that its help shows. argparse has no public way to list them."""
    return [each for each in parser._actions if each.help != argparse.SUPPRESS]


def subcommands_of(action: argparse.Action) -> dict[str, tuple[argparse.ArgumentParser, str]]:
    """The parser and summary of each, if this argument chooses among subcommands."""
    if not isinstance(action, argparse._SubParsersAction):
        return {}
    summaries = {each.dest: each.help or "" for each in action._choices_actions}
    return {name: (parser, summaries.get(name, "")) for name, parser in action.choices.items()}


def _split(line: str) -> list[str]:
    """The words up to the cursor. The last may be empty, or in a quote that is still open."""
    for quote in ("", "'", '"'):
        with contextlib.suppress(ValueError):
            *before, word = shlex.split(f"{line}\0{quote}")
            return [*before, word.removesuffix("\0")]
    return [""]


def _rows(offer: Offer, word: str, shell: str) -> Iterator[str]:
    """zsh and fish match the words in their own ways. bash wants the rest of each that fits."""
    typed = word.removeprefix(offer.settled)
    for each, about in offer.words.items():
        if not each.isprintable():
            continue
        if shell != "bash":
            yield f"{each}\t{about}" if about else each
        elif each.startswith(typed):
            yield each.removeprefix(typed)


def _offer(before: Sequence[str], word: str) -> Offer:
    if not before:
        options = {"--help": "show the commands", "--version": "show the version"}
        return Offer(words=options if word.startswith("-") else COMMANDS)
    if before[0] not in COMMANDS or not word.isprintable():
        return Offer()
    return _within(parser_of(before[0]), before[1:], word)


def _within(parser: argparse.ArgumentParser, before: Sequence[str], word: str) -> Offer:
    """Follow the words that are there, to find the argument that ``word`` is for."""
    options = {flag: each for each in arguments_of(parser) for flag in each.option_strings}
    positionals = [each for each in arguments_of(parser) if not each.option_strings]
    waiting = None
    for at, each in enumerate(before, 1):
        if waiting:
            waiting = None
        elif each == "--" and "-- COMMAND" in (parser.usage or ""):
            return Offer("files" if before[at:] else "programs")
        elif each == "--":
            options = {}
        elif options and each.startswith("-"):
            waiting = options[each] if each in options and options[each].nargs != 0 else None
        elif positionals and (chosen := subcommands_of(positionals[0]).get(each)):
            return _within(chosen[0], before[at:], word)
        elif positionals and positionals[0].nargs not in ("*", "+"):
            del positionals[0]
    if waiting:
        return _values(parser, waiting, word)
    flag, equals, value = word.partition("=")
    if equals and flag in options:
        offer = _values(parser, options[flag], value)
        return offer._replace(settled=f"{flag}={offer.settled}")
    if (word.startswith("-") and options) or not positionals:
        return Offer(words={flag: _help(each) for flag, each in options.items() if flag != "-h"})
    return _values(parser, positionals[0], word)


def _help(action: argparse.Action) -> str:
    return (action.help or "") % vars(action)


def _values(parser: argparse.ArgumentParser, action: argparse.Action, word: str) -> Offer:
    """What an argument takes is told by its choices, or else by its metavar."""
    if subcommands := subcommands_of(action):
        return Offer(words={name: summary for name, (_, summary) in subcommands.items()})
    if action.choices:
        return _words(map(str, action.choices))
    match action.metavar:
        case "PATH" if "::" in word:
            return _words([*_validators(), *_rules()], word[: word.rindex("::") + 2])
        case "PATH" | "FILE" | "ARGUMENT":
            return Offer("files")
        case "DIRECTORY":
            return Offer("directories")
        case "A,B":
            listed = word[: word.rfind(",") + 1]
            names = [*_validators(), *_rules(), "@syntax"]
            return _words((each for each in names if each not in listed.split(",")), listed)
        case "VALIDATOR":
            return _words(_validators())
        case "ID" if parser.prog.endswith("prove"):
            return _words(_rules())
        case "ID":
            from pytest_defence.reports.explain import own_identifiers

            return _words([*_validators(), *_rules(), *own_identifiers()])
        case "FORMAT:PATH" if ":" in word:
            return Offer("files", settled=word[: word.index(":") + 1])
        case "FORMAT:PATH":
            return _words(f"{each}:" for each in reports.FORMATS)
        case "REF":
            return _words(_refs())
        case "OP":
            from pytest_defence.edits.operations import FIELDS

            return _words([*FIELDS, "batch"])
    return Offer()


def _words(words: Iterable[str], settled: str = "") -> Offer:
    return Offer(words=dict.fromkeys(words, ""), settled=settled)


def _configs() -> Iterator[Config]:
    """Those of the workspace. Loading the workspace itself would import its plugins."""
    with contextlib.suppress(UsageError):
        yield (config := load_config(Path.cwd(), here := Disk(Path.cwd())))
        yield from members(config, here)


def _validators() -> Iterator[str]:
    for config in _configs():
        enabled = dict.fromkeys(PARSERS, True) | {v.name: v.enabled for v in config.validators}
        yield from (name for name in enabled if enabled[name])


def _rules() -> Iterator[str]:
    from pytest_defence.rules.rule import load_rules

    for config in _configs():
        with contextlib.suppress(UsageError):
            refuse_if_another_users(config)
            yield from (rule.id for rule in load_rules(Disk(config.root)))


def _refs() -> Iterator[str]:
    with contextlib.suppress(UsageError):
        listed = git.ask("refs", Path.cwd(), "for-each-ref", "--format=%(refname:short)")
        yield from ("HEAD", *git.records(listed, "\n"))
