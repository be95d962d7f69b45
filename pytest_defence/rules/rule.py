"""Reads ``defence-rules/``, where a Markdown file is a rule, its documentation and its proof."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pytest_defence.config.settings import RULES_DIRECTORY, Base, Config
from pytest_defence.config.table import TYPE_KEYS, Table, read_text
from pytest_defence.engine.validators import BUILT_IN
from pytest_defence.errors import UsageError
from pytest_defence.model import NoVerdict
from pytest_defence.system import git
from pytest_defence.system.paths import normpath, relpath
from pytest_defence.text import split_lines, tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import Types

_KINDS = ("regex", "ast-grep", "python")
_KEYS = ("id", "summary", "match", "exclude", "language", *TYPE_KEYS, *_KINDS)
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]{0,99}")
_FENCE = re.compile(r"(?P<indent> {0,3})(?P<mark>`{3,}(?!.*`)|~{3,})\s*(?P<language>\S*)")
_HEADING = re.compile(r"(?P<level>#{1,6})\s+(?P<word>\w*)")
_DANGLING = NoVerdict("it is a link to nothing, so any rules that it stands for did not run")
_NOT_CHECKED_OUT = NoVerdict(
    "this submodule is not checked out, so its rules did not run. "
    "Run: git submodule update --init --recursive"
)


class Structure(NamedTuple):
    """An ast-grep rule."""

    rule: str
    """The rule as JSON."""
    language: str | None


class Function(NamedTuple):
    """A Python rule."""

    file: str
    """The script's path from the project root."""
    name: str


class Example(NamedTuple):
    section: str
    """``wrong`` or ``right``."""
    line: int
    """The line number of the opening fence."""
    language: str
    code: str


class Rule(NamedTuple):
    id: str
    summary: str
    file: str
    match: Globs
    exclude: Globs
    types: Types
    detector: re.Pattern[str] | Structure | Function
    examples: tuple[Example, ...]
    text: str
    """The whole file."""
    body: str
    """The text after the front matter."""
    prose: str
    """The body without its headings, its code, and what it says of the Right examples."""
    base: Base | None = None
    """The base that it comes from, if it is not the project's own."""
    replaces: Base | None = None
    """The base whose rule of the same id gives way to it."""
    directories: Sequence[str] = (RULES_DIRECTORY,)
    """All the directories in which the project has rules."""

    @property
    def kind(self) -> str:
        kinds: dict[type, str] = {Structure: "ast-grep", Function: "python"}
        return kinds.get(type(self.detector), "regex")

    def select(self, files: Sequence[str], tree: Tree) -> list[str]:
        """Return the files that the rule applies to. Rule files never are: they quote bad code."""
        chosen = [
            file for file in self.match.filter(files) if not is_rule_file(file, self.directories)
        ]
        if self.exclude:
            chosen = [file for file in chosen if not self.exclude.matches(file)]
        return self.types.filter(chosen, tree)


def is_rule_file(file: str, directories: Sequence[str] = (RULES_DIRECTORY,)) -> bool:
    if not file.endswith(".md") or file.endswith("/README.md"):
        return False
    return any(
        file.startswith(f"{directory}/") and "/." not in file.removeprefix(directory)
        for directory in directories
    )


def rules_of(config: Config, tree: Tree, taken: Collection[str] = ()) -> tuple[Rule, ...]:
    """Load the rules of a project and of its bases. Of two with one id, the nearer wins."""
    directories = tuple(config.places(RULES_DIRECTORY))
    bases = {base.directory: base for base in config.bases if base.directory != "."}
    layers = [_inherited(base, tree, taken) for base in bases.values()]
    layers.append(load_rules(tree.for_settings(RULES_DIRECTORY), taken))
    rules: dict[str, Rule] = {}
    for rule in chain.from_iterable(layers):
        replaces = rules[rule.id].base if rule.id in rules else None
        rules[rule.id] = rule._replace(replaces=replaces, directories=directories)
    return tuple(rules.values())


def _inherited(base: Base, tree: Tree, taken: Collection[str]) -> Sequence[Rule]:
    """Load a base's rules, with their files named as the project would name them."""
    source = tree.at(base.table.source.parent).for_settings(RULES_DIRECTORY)
    for path, missing in missing_rules(source).items():
        raise UsageError(f"{source.root / path}: {missing.reason}")
    rules = []
    for rule in load_rules(source, taken):
        detector = rule.detector
        if isinstance(detector, Function):
            detector = detector._replace(file=normpath(f"{base.directory}/{detector.file}"))
        rules.append(
            rule._replace(file=f"{base.directory}/{rule.file}", detector=detector, base=base)
        )
    return rules


def load_rules(tree: Tree, taken: Collection[str] = ()) -> tuple[Rule, ...]:
    """Load every rule, in order of file name. ``taken`` are the names of the validators."""
    root, directory = tree.root, tree.root / RULES_DIRECTORY
    if os.path.lexists(directory) and not os.access(f"{directory}/", os.R_OK | os.X_OK):
        raise UsageError(f"{directory}: not a readable directory")
    rules: dict[str, Rule] = {}
    for file in filter(is_rule_file, _entries(tree)):
        rule = parse_rule(tree, file, read_text(root / file, tree))
        if rule.id in rules:
            other = rules[rule.id].file
            raise UsageError(f"{root / file}: id: duplicate id {rule.id!r}, also in {other}")
        if rule.id in taken or rule.id in BUILT_IN:
            raise UsageError(f"{root / file}: id: {rule.id!r} is the name of a validator")
        rules[rule.id] = rule
    return tuple(rules.values())


def missing_rules(tree: Tree) -> dict[str, NoVerdict]:
    """Return the places in the rules' directory whose rules are not there to be loaded."""
    missing = {}
    directories = [RULES_DIRECTORY]
    for name in _entries(tree):
        if "/." in name:
            continue
        if tree.kind(name) == "directory":
            directories.append(name)
        elif not tree.exists(name):
            missing[name] = _DANGLING
    for directory in directories:
        real = Path(tree.resolve(directory))
        for empty in filter(git.is_submodule, _empty_directories(real)):
            missing[normpath(f"{directory}/{relpath(empty, real)}")] = _NOT_CHECKED_OUT
    return missing


def _entries(tree: Tree) -> list[str]:
    """List all that is in the rules' directory, entering each linked directory once."""
    entries: list[str] = []
    directories, entered = [RULES_DIRECTORY], [Path(tree.resolve(RULES_DIRECTORY))]
    for directory in directories:
        for name in tree.everything_in(directory):
            if "/." not in name and tree.kind(name) == "directory":
                real = Path(tree.resolve(name))
                if any(real.is_relative_to(path) or real in path.parents for path in entered):
                    continue
                directories.append(name)
                entered.append(real)
            entries.append(name)
    return sorted(entries)


def _empty_directories(top: Path) -> Iterator[Path]:
    for directory, subdirectories, files in os.walk(top):
        if not (subdirectories or files):
            yield Path(directory)
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]


def parse_rule(tree: Tree, file: str, text: str) -> Rule:
    root = tree.root
    lines = split_lines(text)
    dashes = [number for number, line in enumerate(lines) if line.rstrip() == "---"]
    if len(dashes) < 2 or dashes[0]:
        raise UsageError(f"{root / file}: a rule starts with front matter between two --- lines")
    start = dashes[1] + 1
    table = _front_matter(root / file, "\n".join(lines[: start - 1]))
    table.allow(_KEYS)
    types = table.types()
    required = ["id", "summary"]
    if not any(types):
        required.append("match")
    for key in required:
        if not table.data.get(key) or not "".join(table.strings(key)).strip():
            table.fail(key, "a rule needs this key")
    identifier = table.string("id") or ""
    if not _ID.fullmatch(identifier):
        table.fail("id", "may hold only letters, digits and _ . / -")
    if identifier.startswith("defence."):
        table.fail("id", "identifiers that start with 'defence.' are reserved")
    parts = list(_parts(lines, start))
    examples = tuple(part for part in parts if isinstance(part, Example))
    if not any(example.section == "right" for example in examples):
        raise UsageError(
            f"{root / file}: no '## Right' section with a code block. "
            "A rule must show what to write instead."
        )
    detector = _detector(table, tree)
    if isinstance(detector, re.Pattern) and not any(types):
        types = Types(none_of=frozenset({"binary"}))  # Any short pattern turns up in an image.
    return Rule(
        id=identifier,
        summary=tidy(table.string("summary") or ""),
        file=file,
        match=table.globs("match", "match") or Globs("*"),
        types=types,
        exclude=table.globs("exclude", "exclude"),
        detector=detector,
        examples=examples,
        text=text,
        body="\n".join(lines[start:]).strip("\n"),
        prose="\n".join(part for part in parts if isinstance(part, str)),
    )


def _front_matter(path: Path, text: str) -> Table:
    import yaml  # A helper process is given rules that are parsed already.

    try:
        data = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(
            f"{path}: the front matter is not valid YAML: {tidy(str(error))}. "
            "Put globs and patterns in single quotes."
        ) from None
    if not isinstance(data, dict | None):
        raise UsageError(f"{path}: the front matter must be keys with values, such as id: NAME")
    return Table(data or {}, path)


def _detector(table: Table, tree: Tree) -> re.Pattern[str] | Structure | Function:
    kinds = [kind for kind in _KINDS if table.data.get(kind)]
    if len(kinds) != 1:
        table.fail(" and ".join(kinds) or "regex", "a rule needs one of regex, ast-grep and python")
    if "language" in table.data and kinds != ["ast-grep"]:
        table.fail("language", "is only for an ast-grep rule")
    if kinds == ["regex"] and (pattern := table.regex("regex", re.MULTILINE)):
        return pattern
    if kinds == ["python"]:
        return _function(table, tree)
    given = table.data["ast-grep"]
    rule = given if isinstance(given, dict) else {"pattern": table.string("ast-grep")}
    text = table.parsed("ast-grep", lambda: json.dumps(rule, default=str, skipkeys=True))
    return Structure(text, table.string("language"))


def _function(table: Table, tree: Tree) -> Function:
    file, _, name = (table.string("python") or "").rpartition(":")
    if not (file.endswith(".py") and name.isidentifier()):
        table.fail("python", "must be FILE.py:FUNCTION")
    # The root of a base's rule is the base's own.
    roots = (above.parent for above in table.source.parents if above.name == RULES_DIRECTORY)
    places = (table.source.parent, next(roots, tree.root), tree.root)
    found = next(filter(tree.exists, (place / file for place in places)), None)
    if found is None:
        table.fail("python", f"{file!r} is neither beside the rule nor under the project root")
    return Function(relpath(found, tree.root), name)


def _parts(lines: Sequence[str], start: int) -> Iterator[Example | str]:
    """Yield each line of prose, and each code block in a Wrong or Right section or below it."""
    section, depth = "", 0
    numbered = enumerate(lines[start:], start + 1)
    for number, line in numbered:
        if heading := _HEADING.match(line):
            if heading["word"].lower() in ("wrong", "right"):
                section, depth = heading["word"].lower(), len(heading["level"])
            elif len(heading["level"]) <= depth:
                section = ""
        elif fence := _FENCE.match(line):
            code = ""
            for _, inner in numbered:
                if re.fullmatch(rf" {{0,3}}{fence['mark']}+\s*", inner):
                    break
                code += inner.removeprefix(fence["indent"]) + "\n"
            if section and code.strip():
                yield Example(section, number, fence["language"], code)
        elif section != "right":
            yield line
