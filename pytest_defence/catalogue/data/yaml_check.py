"""YAML, by PyYAML's event stream, with a YAML 1.2 parser as a second opinion.

Events are never composed into nodes, so tags need no constructors, aliases are not expanded,
and depth costs no stack.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.parser import (
    SYNTAX,
    TOO_DEEP,
    Parser,
    duplicate,
    of_type,
    problem,
    verdict_of,
)
from pytest_defence.model import Diagnostic, Finding, NoVerdict, Verdict
from pytest_defence.system.process import python_call
from pytest_defence.text import decode, position

_MAX_DEPTH = 1000
_OLD_BREAKS = "\x85\u2028\u2029"
_NOT_A_STRING = r"~|null|Null|NULL|true|True|TRUE|false|False|FALSE|[-+.]*\d[\w.+-]*"


class YamlCheck(Parser):
    name = "yaml-check"
    match = of_type("yaml")

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        verdicts = dict(super().check(batch))
        refused = [file for file, verdict in verdicts.items() if _is_refusal(verdict)]
        for file, reply in _read_as_yaml_12(batch, refused).items():
            verdicts[file] = _verdict_on_keys(batch.text(file), reply["mappings"])
        return verdicts

    def parse(self, data: bytes, file: str) -> Verdict:
        import yaml

        text = decode(data)
        try:
            return verdict_of(_problems(text))
        except yaml.MarkedYAMLError as error:
            if "nesting depth" in str(error.problem):
                return TOO_DEEP
            mark = error.problem_mark or error.context_mark
            message = " ".join(filter(None, (error.problem, error.context)))
            return problem(message, *_placer(text)(mark)) if mark else problem(message, 1)
        except yaml.reader.ReaderError as error:
            where = position(text, max(0, text.find(chr(error.character))))
            return problem(f"the character U+{error.character:04X} is not allowed", *where)


class _Collection:
    def __init__(self, is_mapping: bool) -> None:
        self.is_mapping = is_mapping
        self.children = 0
        self.keys: dict[tuple[object, str], int] = {}


def _problems(text: str) -> Iterator[Diagnostic]:
    import yaml

    anchors: set[str | None] = set()
    nesting: list[_Collection] = []
    place = _placer(text)
    event: Any
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.DocumentStartEvent):
            anchors.clear()
        elif isinstance(event, yaml.CollectionEndEvent):
            nesting.pop()
        elif isinstance(event, yaml.NodeEvent):
            line, col = place(event.start_mark)
            if not isinstance(event, yaml.AliasEvent):
                anchors.add(event.anchor)
            elif event.anchor not in anchors:
                yield Diagnostic(f"undefined alias *{event.anchor}", line, col, SYNTAX)
            if nesting:
                parent = nesting[-1]
                parent.children += 1
                if parent.is_mapping and parent.children % 2 and (key := _identity(event)):
                    if key in parent.keys:
                        yield duplicate(key[1], line, col, parent.keys[key])
                    parent.keys.setdefault(key, line)
            if isinstance(event, yaml.CollectionStartEvent):
                nesting.append(_Collection(isinstance(event, yaml.MappingStartEvent)))
                if len(nesting) > _MAX_DEPTH:
                    raise RecursionError


def _placer(text: str) -> Callable[[Any], tuple[int, int]]:
    """Return a function from PyYAML's marks to positions.

    PyYAML also ends a line at NEL, U+2028 and U+2029.
    """
    if not any(char in text for char in _OLD_BREAKS):
        return lambda mark: (mark.line + 1, mark.column + 1)
    starts, offset = [(1, 1)], 0
    for end in re.finditer(rf"\r\n|[\r\n{_OLD_BREAKS}]|\Z", text):
        line, col = starts[-1]
        within = end[0] and end[0] in _OLD_BREAKS
        starts.append((line, col + end.end() - offset) if within else (line + 1, 1))
        offset = end.end()
    return lambda mark: (starts[mark.line][0], starts[mark.line][1] + mark.column)


def _identity(event: Any) -> tuple[object, str] | None:
    """Return what makes two keys equal: ``a`` is ``"a"``, but ``1`` is not ``"1"``."""
    value = getattr(event, "value", None)
    plain = not getattr(event, "style", None)
    if value is None or (plain and value in ("<<", "")):
        return None
    return event.tag or (plain and bool(re.fullmatch(_NOT_A_STRING, value))), value


def _is_refusal(verdict: Verdict) -> bool:
    return isinstance(verdict, Finding) and any(
        diagnostic.code == SYNTAX for diagnostic in verdict.diagnostics
    )


def _duplicates_before_refusal(text: str) -> Iterator[Diagnostic]:
    """Yield the duplicate keys before the construct at which PyYAML gives up."""
    import yaml

    try:
        yield from (diagnostic for diagnostic in _problems(text) if diagnostic.code != SYNTAX)
    except yaml.YAMLError:
        return


def _read_as_yaml_12(batch: Batch, files: list[str]) -> dict[str, Any]:
    """Return the second parser's reply for each file that it finds valid."""
    if not files:
        return {}
    python, *args = python_call(f"{__package__}._yaml12", "main()", batch.home)
    texts = json.dumps([batch.text(file) for file in files]).encode()
    done = batch.run(*args, tool=python, stdin=texts, ok=[0])
    replies = zip(files, batch.json(done), strict=True)
    return {file: reply for file, reply in replies if reply["valid"]}


def _verdict_on_keys(text: str, mappings: list[list[tuple[int, str]]] | None) -> Verdict:
    """Find the duplicates among the keys of each mapping, given with the offsets of their ends."""
    found = {diagnostic.line: diagnostic for diagnostic in _duplicates_before_refusal(text)}
    if mappings is None and not found:
        return NoVerdict("it is valid YAML 1.2, but its keys could not be compared")
    for keys in mappings or ():
        first_ends: dict[tuple[bool, str], int] = {}
        for end, key in keys:
            is_plain = text[end] not in "'\""
            if is_plain and key == "<<":
                continue
            is_typed = is_plain and bool(re.fullmatch(_NOT_A_STRING, key))
            first_end = first_ends.setdefault((is_typed, key), end)
            if first_end != end:
                line, end_col = position(text, end)
                col = max(1, end_col - len(key) - (0 if is_plain else 1))
                found.setdefault(line, duplicate(key, line, col, position(text, first_end)[0]))
    return verdict_of(sorted(found.values(), key=lambda diagnostic: diagnostic.line or 0))
