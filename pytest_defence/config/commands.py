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
_MANY = ("{files}", "{names}")
FILE_VARIABLE = "DEFENCE_FILE"


class Command(NamedTuple):
    """A program's words, with placeholders such as ``{files}`` and ``{python}`` still in them."""

    words: tuple[str, ...]
    env: tuple[tuple[str, str], ...] = ()
    per_file: bool = False

    @property
    def takes_many(self) -> bool:
        return any(word in _MANY for word in self.words)

    def argv(self, files: Sequence[str] = (), names: Sequence[str] = ()) -> list[str]:
        """The words to run. Each file name is one argument, and is not itself expanded."""
        argv: list[str] = []
        for word in self.words:
            if word in _MANY:
                argv += files if word == "{files}" else names
            else:
                word = word.replace("{python}", sys.executable)
                argv.append(word.replace("{file}", files[0]) if files else word)
        return argv

    def variables(self, files: Sequence[str] = ()) -> dict[str, str]:
        """The variables that this command adds to its environment."""
        return dict(self.env) | ({FILE_VARIABLE: files[0]} if self.per_file and files else {})


def parse_command(template: str | Sequence[str]) -> Command:
    """Read a command line, or a list of its words. Raises ``ValueError`` with the mend."""
    words = _split(template) if isinstance(template, str) else list(template)
    env = []
    while words and _ASSIGNMENT.fullmatch(words[0]):
        name, _, value = words.pop(0).partition("=")
        env.append((name, value))
    if not words:
        raise ValueError("names no program to run")
    per_file = any("{file}" in word for word in words)
    for many in _MANY:
        if any(many in word and word != many for word in words):
            example = f"sh -c 'tool \"$@\"' sh {many}"
            raise ValueError(f"{many} must be a word of its own, as in: {example}")
        if per_file and many in words:
            raise ValueError(f"takes {{file}} or {many}, not both")
    for index in _scripts(words):
        words[index] = _file_by_variable(words[index])
    return Command(tuple(words), tuple(env), per_file)


def _split(template: str) -> list[str]:
    try:
        words = shlex.split(template)
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {str(error).lower()}") from None
    if operator := re.search(r"[|&;<>`]+|\$\(", re.sub(_QUOTED, " ", template, flags=re.S)):
        script = re.sub(r"\{files\}|\{names\}", '"$@"', template).replace("{file}", '"$1"')
        files = "".join(f" sh {each}" for each in ("{file}", *_MANY) if each in template)
        raise ValueError(
            f"{operator[0]!r} needs a shell, and commands get none. "
            f"Write: sh -c {shlex.quote(script)}{files}"
        )
    return words


def _scripts(words: Sequence[str]) -> list[int]:
    """Which words a shell would read as code."""
    shell = next((i for i, w in enumerate(words) if name_of(w) in _SHELLS), len(words))
    flags = [i for i in range(shell + 1, len(words) - 1) if re.fullmatch(r"-[a-z]*c", words[i])]
    return [index + 1 for index in flags[:1]]


def _file_by_variable(script: str) -> str:
    """Have a shell script read ``{file}`` from a variable, so that a name is never code."""
    variable = "${" + FILE_VARIABLE + "}"
    spellings = {"'": f"'\"{variable}\"'", '"': variable}
    return re.sub(
        _QUOTED + r"|\{file\}",
        lambda part: part[0].replace("{file}", spellings.get(part[0][0], f'"{variable}"')),
        script,
        flags=re.S,
    )
