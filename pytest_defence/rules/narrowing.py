"""Every way in which a project has narrowed a validator or a rule. Nothing is run."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.hosts import Hosted, RuleHost
from pytest_defence.adapters.ignores import Route, ignored_by, spelled
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.load import CONFIG_NAMES
from pytest_defence.config.settings import PARSERS, Config, Settings
from pytest_defence.config.table import TYPE_KEYS
from pytest_defence.engine.validators import BUILT_IN, BuiltIn, Validator
from pytest_defence.model import Diagnostic
from pytest_defence.record.decisions import NARROWING
from pytest_defence.rules.rule import Rule
from pytest_defence.system.paths import joinpath, normpath
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import directories_of
from pytest_defence.tree.types import Types

EVERYTHING = "*"
_LONGEST = 300


class Narrowing(NamedTuple):
    of: str
    """A validator's name, a rule's id, or ``EVERYTHING``."""
    setting: str
    needs_entry: bool
    """It takes something from a defence, so under ``strict`` the record must say why."""
    file: str | None = None
    """Where it is set, if that is a tool's own file."""

    @property
    def message(self) -> str:
        """The record quotes it, so it must change if the setting does, and only then."""
        subject = "every validator" if self.of == EVERYTHING else self.of
        whole = f"{subject} is narrowed by {self.setting}" + f" in {self.file}" * bool(self.file)
        if len(whole) <= _LONGEST:
            return tidy(whole)
        digest = hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:8]
        return f"{tidy(whole, _LONGEST)} (content {digest})"

    @property
    def finding(self) -> Diagnostic:
        return Diagnostic(self.message, code=NARROWING)


def narrowings(
    config: Config,
    validators: Mapping[str, Validator],
    rules: Sequence[Rule],
    tree: Tree,
    files: Collection[str],
) -> list[Narrowing]:
    """``files`` are all that the project has, even those that it excludes."""
    found = [Narrowing(EVERYTHING, each, True) for each in _of_project(config)]
    tables = {name: Settings(name) for name in PARSERS} | {s.name: s for s in config.validators}
    for name, settings in tables.items():
        found += _of_validator(settings, validators.get(name))
    found += (each for rule in rules for each in _of_rule(rule))
    members = tuple(f"{os.path.dirname(each)}/" for each in _member_files(config, files))
    own = [file for file in files if not file.startswith(members)]
    for validator in validators.values():
        found += _of_tool(validator, tree, own, config.exclude)
    return list(dict.fromkeys(found))


def tool_files(validator: Validator, tree: Tree, files: Collection[str]) -> dict[str, list[Route]]:
    """The files in which its tool may be told to ignore something, and the routes in each."""
    found: dict[str, list[Route]] = {}
    routes = list(map(Route.parse, _tool(validator).ignores))
    for route in routes:
        for file in route.files.filter(files):
            found.setdefault(file, []).append(route)
    settings = validator.settings
    for word in (*(settings.cmd.argv()[1:] if settings.cmd else ()), *settings.args):
        file = normpath(joinpath(settings.cwd, word.rpartition("=")[2]))
        ending = os.path.splitext(file)[1]
        if ending and file not in found and tree.kind(file) == "file":
            alike = (r for r in routes if any(g.endswith(ending) for g in r.files.expanded))
            found[file] = [route for route in alike if route.keys or route.pattern]
    return {file: routes for file, routes in sorted(found.items()) if routes}


def hosted_rules(validator: Validator, tree: Tree, files: Collection[str]) -> Iterable[Hosted]:
    adapter = _tool(validator)
    return adapter.rules(tree, files) if isinstance(adapter, RuleHost) else ()


def _tool(validator: Validator) -> Adapter:
    """Its adapter. A command that runs a bundled tool reads the same configs."""
    own = validator.adapter
    return bundled(own.tool) if validator.settings.cmd and own.tool in BUNDLED else own


def _member_files(config: Config, files: Collection[str]) -> list[str]:
    """The configs of the projects below, each of which answers for its own tools."""
    patterns = (f"/{each.strip('/')}/{name}" for each in config.projects for name in CONFIG_NAMES)
    return Globs(patterns).filter(files) if config.projects else []


def _of_project(config: Config) -> Iterator[str]:
    own = f"!/{config.source.name}" if config.source else None  # Under strict, we may add this.
    yield from spelled("exclude", [p for p in config.exclude.patterns if p != own], singly=True)
    yield from spelled("projects", config.projects, singly=True)
    if config.max_file_bytes < Config.max_file_bytes:
        yield from spelled("max_file_bytes", config.max_file_bytes)


def _of_validator(settings: Settings, validator: Validator | None) -> Iterator[Narrowing]:
    """One that is turned off has no ``validator``."""
    name = settings.name
    adapter = validator.adapter if validator else _if_bundled(settings)
    is_ours = name in PARSERS or name in BUILT_IN or bool(settings.forbid)
    by_nature = is_ours or bool(adapter and adapter.role == "defence")
    is_defence = by_nature or settings.role == "defence"

    def these(said: Iterable[str], needs_entry: bool = True) -> Iterator[Narrowing]:
        return (Narrowing(name, each, is_defence and needs_entry) for each in said)

    if not settings.enabled:
        yield from these(spelled("enabled", False))
        return
    if name in PARSERS and type(adapter) is not type(bundled(name)):
        yield from these(["another tool in its place"])
    if by_nature and settings.role not in (None, "defence"):
        yield from these(spelled("role", settings.role))
    if settings.is_own:
        yield from these(_scope(settings.match, settings.types), _negates(settings.match))
    else:
        kept = settings.match is None or _covers(settings.match, adapter)
        yield from these(_scope(None if kept else settings.match, settings.types))
    yield from these(_limits(settings))
    if settings.checks is not None:
        yield from these(spelled("checks", settings.checks), needs_entry=False)
    for check, options in settings.options.items():
        for key, value in options.items() if isinstance(options, dict) else ():
            said = spelled(f"options.{check}.{key}", value, singly=key == "exclude")
            yield from these(said)


def _if_bundled(settings: Settings) -> Adapter | None:
    name = settings.adapter or settings.name
    return bundled(name) if name in BUNDLED and not settings.is_own else None


def _covers(match: Globs, adapter: Adapter | None) -> bool:
    """Whether it only adds to the files that the adapter would take."""
    if adapter is None or isinstance(adapter, BuiltIn) or adapter.shebangs:
        return match.patterns == ("*",)
    return not _negates(match) and {*Globs(adapter.match).expanded} <= {*match.expanded}


def _negates(match: Globs | None) -> bool:
    return bool(match and any(each.startswith("!") for each in match.patterns))


def _scope(match: Globs | None, types: Types) -> Iterator[str]:
    if match is not None and match.patterns != ("*",):
        yield from spelled("match", _one_or_all(match.patterns))
    for key, tags in zip(TYPE_KEYS[:2], types, strict=False):
        yield from spelled(key, sorted(tags)) if tags else ()


def _limits(settings: Settings) -> Iterator[str]:
    """The keys that can only take files or findings away, and those that reach the tool."""
    yield from spelled("exclude", settings.exclude.patterns, singly=True)
    yield from spelled("exclude_types", sorted(settings.types.none_of), singly=True)
    yield from spelled("warm_unsafe", settings.warm_unsafe, singly=True)
    given = {
        "opt_in": settings.opt_in,
        "include": _one_or_all(settings.include.patterns),
        "args": settings.args,
        "cwd": settings.cwd != "." and settings.cwd,
        "dialect": settings.dialect in ("jsonc", "lenient") and settings.dialect,
        "resolve": settings.resolve and settings.resolve.words,
        "engine_glitches": settings.engine_glitches,
        "env": sorted(settings.env.keys() - {"PATH"}),  # The values may be secrets.
    }
    yield from (each for key, value in given.items() if value for each in spelled(key, value))


def _of_rule(rule: Rule) -> Iterator[Narrowing]:
    """Its ``match`` says where the pattern can occur, and so takes nothing away."""
    scope = _scope(rule.match, rule.types)
    yield from (Narrowing(rule.id, each, _negates(rule.match)) for each in scope)
    left_out = [*spelled("exclude", rule.exclude.patterns, singly=True)]
    left_out += spelled("exclude_types", sorted(rule.types.none_of - {"binary"}), singly=True)
    yield from (Narrowing(rule.id, each, True) for each in left_out)


def _of_tool(
    validator: Validator, tree: Tree, files: Collection[str], exclude: Globs
) -> Iterator[Narrowing]:
    is_defence = "defence" in (validator.role, validator.adapter.role)
    configs = tool_files(validator, tree, files)
    checked = (
        (f for f in validator.select(sorted(files)) if not exclude.matches(f)) if configs else ()
    )
    in_use = {"", *directories_of(checked)}
    for file, routes in configs.items():
        is_named = not any(route.files.matches(file) for route in routes)
        if is_named or re.sub(r"(?:^|/)\.(?:config|github)$", "", os.path.dirname(file)) in in_use:
            for each in ignored_by(routes, file, tree.text_if_any(file)):
                yield Narrowing(validator.name, each, is_defence, file)
    for rule in hosted_rules(validator, tree, files):
        for key, value in rule.limits.items():
            for each in spelled(key, value, singly=key == "ignores"):
                yield Narrowing(rule.id, each, is_defence, rule.file)


def _one_or_all(patterns: Sequence[str]) -> object:
    return patterns[0] if len(patterns) == 1 else patterns
