"""Command templates: split into words once, and never handed to a shell."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Sequence
from typing import NamedTuple

from pytest_defence.system.programs import name_of

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.S)
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_SHELLS = ("sh", "bash", "dash", "zsh")
_LIST_PLACEHOLDERS = ("{files}", "{names}")
FILE_VARIABLE = "DEFENCE_FILE"


class Command(NamedTuple):
    """A program's words, with placeholders such as ``{files}`` and ``{python}`` still in them."""

    words: tuple[str, ...]
    env: tuple[tuple[str, str], ...] = ()
    per_file: bool = False

    @property
    def takes_many(self) -> bool:
        return any(word in _LIST_PLACEHOLDERS for word in self.words)

    def argv(self, files: Sequence[str] = (), names: Sequence[str] = ()) -> list[str]:
        """Return the words to run. Each file name is one argument, and is not itself expanded."""
        argv: list[str] = []
        for word in self.words:
            if word in _LIST_PLACEHOLDERS:
                argv += files if word == "{files}" else names
            else:
                word = word.replace("{python}", sys.executable)
                argv.append(word.replace("{file}", files[0]) if files else word)
        return argv

    def variables(self, files: Sequence[str] = ()) -> dict[str, str]:
        """Return the variables that this command adds to its environment."""
        variables = dict(self.env)
        if self.per_file and files:
            variables[FILE_VARIABLE] = files[0]
        return variables


def parse_command(template: str | Sequence[str]) -> Command:
    """Read a command line, or a list of its words. A ``ValueError`` says how to correct it."""
    words = _split(template) if isinstance(template, str) else list(template)
    env = []
    while words and _ASSIGNMENT.fullmatch(words[0]):
        name, _, value = words.pop(0).partition("=")
        env.append((name, value))
    if not words:
        raise ValueError("names no program to run")
    per_file = any("{file}" in word for word in words)
    for placeholder in _LIST_PLACEHOLDERS:
        if any(placeholder in word and word != placeholder for word in words):
            example = f"sh -c 'tool \"$@\"' sh {placeholder}"
            raise ValueError(f"{placeholder} must be a word of its own, as in: {example}")
        if per_file and placeholder in words:
            raise ValueError(f"takes {{file}} or {placeholder}, not both")
    if (index := _script_index(words)) is not None:
        words[index] = _file_by_variable(words[index])
    return Command(tuple(words), tuple(env), per_file)


def _split(template: str) -> list[str]:
    try:
        words = shlex.split(template)
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {str(error).lower()}") from None
    if operator := re.search(r"[|&;<>`]+|\$\(", re.sub(_QUOTED, " ", template, flags=re.S)):
        script = re.sub(r"\{files\}|\{names\}", '"$@"', template).replace("{file}", '"$1"')
        used = [name for name in ("{file}", *_LIST_PLACEHOLDERS) if name in template]
        files = "".join(f" sh {name}" for name in used)
        raise ValueError(
            f"{operator[0]!r} needs a shell, and commands get none. "
            f"Write: sh -c {shlex.quote(script)}{files}"
        )
    return words


def _script_index(words: Sequence[str]) -> int | None:
    """Return the index of the word that a shell would read as code: the one after its ``-c``."""
    is_after_shell = False
    for index, word in enumerate(words[:-1]):
        if is_after_shell and re.fullmatch(r"-[a-z]*c", word):
            return index + 1
        if name_of(word) in _SHELLS:
            is_after_shell = True
    return None


def _file_by_variable(script: str) -> str:
    """Have a shell script read ``{file}`` from a variable, so that a name is never code."""
    variable = "${" + FILE_VARIABLE + "}"
    by_quote = {"'": f"'\"{variable}\"'", '"': variable}

    def substitute(match: re.Match[str]) -> str:
        part = match[0]
        return part.replace("{file}", by_quote.get(part[0], f'"{variable}"'))

    return re.sub(_QUOTED + r"|\{file\}", substitute, script, flags=re.S)
