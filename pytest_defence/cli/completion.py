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
    """The completions at the cursor. The shell itself lists every kind but ``words``."""

    kind: Literal["words", "files", "directories", "programs"] = "words"
    words: Mapping[str, str] = {}
    """The candidates, each with its description, which may be empty."""
    prefix: str = ""
    """The start of the word, which the candidates follow, such as ``--select=ruff,``."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the script's language")
    # The scripts pass the line up to the cursor, and read an Offer: its kind, its prefix and
    # then its words, a row each. Users keep saved copies of them, so that exchange must not change.
    parser.add_argument("--line", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    if args.line is None:
        print((_SCRIPTS / f"completion.{args.shell}").read_text("utf-8"), end="")
        return 0
    *before, word = _split(args.line)
    offer = _offer(before[1:], word)
    print(offer.kind, offer.prefix, *_rows(offer, word, args.shell), sep="\n")
    return 0


def parser_of(command: str) -> argparse.ArgumentParser:
    module = import_module(f"pytest_defence.cli.{command}")
    parser = argparse.ArgumentParser(f"defence {command}", description=module.__doc__)
    module.configure(parser)
    return parser


def arguments_of(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    """List the arguments that a parser's help shows. argparse has no public way to do so."""
    return [action for action in parser._actions if action.help != argparse.SUPPRESS]


def subcommands_of(action: argparse.Action) -> dict[str, tuple[argparse.ArgumentParser, str]]:
    """Map each subcommand that an argument offers to its parser and summary."""
    if not isinstance(action, argparse._SubParsersAction):
        return {}
    summaries = {choice.dest: choice.help or "" for choice in action._choices_actions}
    return {name: (parser, summaries.get(name, "")) for name, parser in action.choices.items()}


def _split(line: str) -> list[str]:
    """Split the line up to the cursor. The last word may be empty, or in an open quote."""
    for quote in ("", "'", '"'):
        with contextlib.suppress(ValueError):
            *before, word = shlex.split(f"{line}\0{quote}")
            return [*before, word.removesuffix("\0")]
    return [""]


def _rows(offer: Offer, word: str, shell: str) -> Iterator[str]:
    """Yield a row for each candidate. zsh and fish filter them, but bash wants matching endings."""
    typed = word.removeprefix(offer.prefix)
    for candidate, description in offer.words.items():
        if not candidate.isprintable():
            continue
        if shell != "bash":
            yield f"{candidate}\t{description}" if description else candidate
        elif candidate.startswith(typed):
            yield candidate.removeprefix(typed)


def _offer(before: Sequence[str], word: str) -> Offer:
    if not before:
        options = {"--help": "show the commands", "--version": "show the version"}
        return Offer(words=options if word.startswith("-") else COMMANDS)
    if before[0] not in COMMANDS or not word.isprintable():
        return Offer()
    return _offer_for_command(parser_of(before[0]), before[1:], word)


def _offer_for_command(parser: argparse.ArgumentParser, before: Sequence[str], word: str) -> Offer:
    """Follow the words before the cursor to the argument that ``word`` is for, and complete it."""
    options = {flag: action for action in arguments_of(parser) for flag in action.option_strings}
    positionals = [action for action in arguments_of(parser) if not action.option_strings]
    awaiting_value = None
    for position, earlier in enumerate(before, 1):
        if awaiting_value:
            awaiting_value = None
        elif earlier == "--" and "-- COMMAND" in (parser.usage or ""):
            return Offer("files" if before[position:] else "programs")
        elif earlier == "--":
            options = {}
        elif options and earlier.startswith("-"):
            if earlier in options and options[earlier].nargs != 0:
                awaiting_value = options[earlier]
        elif positionals and (chosen := subcommands_of(positionals[0]).get(earlier)):
            return _offer_for_command(chosen[0], before[position:], word)
        elif positionals and positionals[0].nargs not in ("*", "+"):
            del positionals[0]
    if awaiting_value:
        return _offer_values(parser, awaiting_value, word)
    flag, equals, value = word.partition("=")
    if equals and flag in options:
        offer = _offer_values(parser, options[flag], value)
        return offer._replace(prefix=f"{flag}={offer.prefix}")
    if (word.startswith("-") and options) or not positionals:
        return Offer(
            words={flag: _help(action) for flag, action in options.items() if flag != "-h"}
        )
    return _offer_values(parser, positionals[0], word)


def _help(action: argparse.Action) -> str:
    return (action.help or "") % vars(action)


def _offer_values(parser: argparse.ArgumentParser, action: argparse.Action, word: str) -> Offer:
    """Offer an argument's values, going by its choices or else by its metavar."""
    if subcommands := subcommands_of(action):
        return Offer(words={name: summary for name, (_, summary) in subcommands.items()})
    if action.choices:
        return _offer_words(map(str, action.choices))
    match action.metavar:
        case "PATH" if "::" in word:
            return _offer_words([*_validators(), *_rules()], word[: word.rindex("::") + 2])
        case "PATH" | "FILE" | "ARGUMENT":
            return Offer("files")
        case "DIRECTORY":
            return Offer("directories")
        case "A,B":
            listed = word[: word.rfind(",") + 1]
            names = [*_validators(), *_rules(), "@syntax"]
            return _offer_words((name for name in names if name not in listed.split(",")), listed)
        case "VALIDATOR":
            return _offer_words(_validators())
        case "ID" if parser.prog.endswith("prove"):
            return _offer_words(_rules())
        case "ID":
            from pytest_defence.reports.explain import own_identifiers

            return _offer_words([*_validators(), *_rules(), *own_identifiers()])
        case "FORMAT:PATH" if ":" in word:
            return Offer("files", prefix=word[: word.index(":") + 1])
        case "FORMAT:PATH":
            return _offer_words(f"{name}:" for name in reports.FORMATS)
        case "REF":
            return _offer_words(_refs())
        case "OP":
            from pytest_defence.edits.operations import FIELDS

            return _offer_words([*FIELDS, "batch"])
    return Offer()


def _offer_words(words: Iterable[str], prefix: str = "") -> Offer:
    return Offer(words=dict.fromkeys(words, ""), prefix=prefix)


def _configs() -> Iterator[Config]:
    """Yield the workspace's configs. Loading the workspace itself would import its plugins."""
    with contextlib.suppress(UsageError):
        disk = Disk(Path.cwd())
        config = load_config(Path.cwd(), disk)
        yield config
        yield from members(config, disk)


def _validators() -> Iterator[str]:
    for config in _configs():
        enabled = dict.fromkeys(PARSERS, True) | {v.name: v.enabled for v in config.validators}
        yield from (name for name in enabled if enabled[name])


def _rules() -> Iterator[str]:
    from pytest_defence.rules.rule import rules_of

    for config in _configs():
        with contextlib.suppress(UsageError):
            refuse_if_another_users(config)
            yield from (rule.id for rule in rules_of(config, Disk(config.root)))


def _refs() -> Iterator[str]:
    with contextlib.suppress(UsageError):
        listed = git.ask("refs", Path.cwd(), "for-each-ref", "--format=%(refname:short)")
        yield from ("HEAD", *git.records(listed, "\n"))
