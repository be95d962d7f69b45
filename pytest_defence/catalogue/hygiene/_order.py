"""Checks that a whole file is in order, by working out the text that it should have."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_defence.catalogue.hygiene._document import Declined, Document, Flaw
from pytest_defence.catalogue.hygiene._formats import ORDERED
from pytest_defence.catalogue.hygiene._text import merge_conflict
from pytest_defence.text import split_lines

_PHANTOMS = (["pkg-resources==0.0.0"], ["pkg_resources==0.0.0"])
_REQUIREMENT = r"--?[a-z]|[^\s/]*/|[\w.${][\w.${}-]*\s*(?:[\[(;@#<>\\]|[=!~]=|--[a-z]|$)"


def sorted_lines(doc: Document, ignore_case: bool = False, unique: bool = False) -> Iterator[Flaw]:
    lines = [line for line in _lines(doc) if line.strip(" \t\v\f")]
    has_overrides = not doc.name.endswith("ignore") or any(line[0] == "!" for line in lines)
    if ORDERED.matches(doc.name) and has_overrides:
        raise Declined("its later lines override its earlier ones, so their order is data")
    msg = "the lines are not sorted, or one is blank"
    if unique:
        lines = list(dict.fromkeys(lines))
        msg += " or repeated"
    lines.sort(key=lambda line: _bytes(line).lower() if ignore_case else _bytes(line))
    return _flaws_against(doc, lines, msg)


def sorted_requirements(doc: Document) -> Iterator[Flaw]:
    """Sort requirements. A comment moves with the one below, or if indented with the one above."""
    lines = _lines(doc)
    leading_comments = len(list(itertools.takewhile(lambda line: line.startswith("#"), lines)))
    has_header = 0 < leading_comments < len(lines) and not lines[leading_comments].strip()
    top = leading_comments + 1 if has_header else 0
    entries: list[tuple[list[str], list[str]]] = []
    comments: list[str] = []
    for line in lines[top:]:
        is_comment = line.lstrip().startswith("#")
        follows = bool(entries) and not comments
        is_continued = follows and entries[-1][1][-1].endswith("\\")
        if is_continued or (follows and is_comment and line[0] != "#"):
            entries[-1][1].append(line)
        elif is_comment or not line.strip():
            comments.append(line)
        elif re.match(_REQUIREMENT, line.strip()):
            entries.append((comments, [line]))
            comments = []
        else:
            raise Declined("the file is not a list of requirements")
    if entries and entries[-1][1][-1].endswith("\\"):
        raise Declined("its last requirement ends in a backslash")
    entries.sort(key=lambda entry: (_project_name(entry[1][0]), not entry[0]))
    new, last = lines[:top], None
    for above, requirement in entries:
        if requirement not in _PHANTOMS and (above or requirement != last):
            new += [*above, *requirement]
            last = requirement
    return _flaws_against(
        doc, new + comments, "the requirements are not sorted, or one is needless"
    )


def sorted_yaml(doc: Document) -> Iterator[Flaw]:
    """Sort the blocks between blank lines by their first keys."""
    lines = _lines(doc)
    if not any(lines):
        return iter(())
    header = list(itertools.takewhile(lambda line: line.startswith("#"), lines))
    blocks: list[list[str]] = []
    for is_text, group in itertools.groupby(lines[len(header) :], bool):
        if not is_text:
            continue
        block = list(group)
        if blocks and block[0][0] in " \t":
            blocks[-1] += ["", *block]
        else:
            blocks.append(block)
    blocks.sort(
        key=lambda block: next((line.lstrip("'\"") for line in block if line[:1] != "#"), "")
    )
    new = [line for block in filter(None, [header, *blocks]) for line in ("", *block)][1:]
    if new != lines and _meaning(new) != _meaning(lines):
        raise Declined("sorting its blocks would change what it means")
    return _flaws_against(doc, new, "the blocks are not sorted, with one blank line between them")


class _Number(str):
    """A JSON number as it was written, since a float would lose digits."""


class _Members(list[tuple[str, object]]):
    """The members of a JSON object, including any with a repeated key."""


def json_format(
    doc: Document,
    indent: str = "  ",
    sort_keys: bool = True,
    ensure_ascii: bool = True,
    top_keys: Sequence[str] = (),
) -> Iterator[Flaw]:
    newline = doc.newline

    def rank(member: tuple[str, object]) -> tuple[int, str]:
        key = member[0]
        place = top_keys.index(key) if key in top_keys else len(top_keys)
        return place, key if sort_keys else ""

    def dump(value: object, margin: str) -> str:
        inner = margin + indent
        if isinstance(value, _Number):
            return value
        if isinstance(value, _Members):
            members = sorted(value, key=rank)
            items = [f"{dump(key, '')}: {dump(member, inner)}" for key, member in members]
            ends = "{}"
        elif isinstance(value, list):
            items, ends = [dump(item, inner) for item in value], "[]"
        else:
            text = json.dumps(value, ensure_ascii=ensure_ascii)
            return text.encode(errors="backslashreplace").decode()
        if not items:
            return ends
        body = ",".join(newline + inner + item for item in items)
        return ends[0] + body + newline + margin + ends[1]

    try:
        doc.text.encode()
        value = json.loads(
            doc.text, object_pairs_hook=_Members, parse_float=_Number, parse_int=_Number
        )
        new = dump(value, "")
    except UnicodeError:
        raise Declined("the file is not UTF-8") from None
    except (ValueError, RecursionError):
        raise Declined("the file is not plain JSON") from None
    return _flaws_against(doc, split_lines(new), "the JSON is not laid out as it should be")


def _lines(doc: Document) -> list[str]:
    if any(merge_conflict(doc)):
        raise Declined("the file holds a merge conflict")
    return split_lines(doc.text)


def _flaws_against(doc: Document, lines: Iterable[str], msg: str) -> Iterator[Flaw]:
    """Yield a flaw unless the document has these lines. Mixed line endings alone are none."""
    new, newline = list(lines), doc.newline
    if new != split_lines(doc.text) or doc.text[-1:] not in "\r\n":
        yield from doc.rewritten("".join(line + newline for line in new), msg)


def _project_name(requirement: str) -> bytes:
    name = requirement.rpartition("#egg=")[2].strip()
    return _bytes(re.split(r"[\s;<>]|[=!~]=", name)[0] if name[:1] != "-" else name).lower()


def _meaning(lines: list[str]) -> object:
    import yaml

    try:
        nodes = yaml.compose("\n".join([*lines, ""]), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise Declined("it is not simple YAML, whose blocks can come in any order") from None
    if not isinstance(nodes, yaml.MappingNode):
        return nodes and lines
    return {yaml.serialize(key): yaml.serialize(value) for key, value in nodes.value}


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
