"""Every way in which a project has narrowed a validator or a rule. Nothing is run."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.hosts import Hosted, RuleHost
from pytest_defence.adapters.ignores import ignored_by, spelled
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.load import listed_projects
from pytest_defence.config.settings import PARSERS, Config, Settings
from pytest_defence.config.table import TYPE_KEYS
from pytest_defence.engine.request import names_in
from pytest_defence.engine.validators import BUILT_IN, BuiltIn, Validator
from pytest_defence.model import Diagnostic
from pytest_defence.record.decisions import NARROWING
from pytest_defence.record.history import History
from pytest_defence.rules.addopts import narrowing_options
from pytest_defence.rules.rule import Rule
from pytest_defence.rules.tool_files import tool_files, tool_of, with_ignored
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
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
    *,
    of_checks: bool = True,
) -> list[Narrowing]:
    """``files`` are all that the project has, even those that it excludes.

    Without ``of_checks``, a tool's own configs are read only if it is a defence.
    """
    found = [Narrowing(EVERYTHING, each, True) for each in _of_project(config)]
    tables = {name: Settings(name) for name in PARSERS} | {s.name: s for s in config.validators}
    for name, settings in tables.items():
        found += _of_validator(settings, validators.get(name))
    found += (each for rule in rules for each in _of_rule(rule))
    if dropped := ", ".join(dropped_checks(config)):
        found.append(Narrowing("hygiene", f"checks that leave out {dropped}", True))
    found += _of_addopts(tree, validators)
    if config.source and _is_ignored(config.source.name, tree, files):
        found.append(Narrowing(EVERYTHING, "a config that git ignores", True))
    below = dict(listed_projects(config, tree, files))
    lax = (name for name, each in below.items() if each.suppressions != "strict")
    found += (Narrowing(EVERYTHING, f"the project {n}, which is not strict", True) for n in lax)
    prefixes = tuple(f"{name}/" for name in below)
    own = [file for file in files if not file.startswith(prefixes)]
    found += _idle(validators.values(), rules, tree, own)
    if tools := [v for v in validators.values() if _has_configs(v) and (of_checks or _defends(v))]:
        nearby = with_ignored(tree, own)
        taken = sorted(file for file in own if not config.exclude.matches(file))
        found += (each for tool in tools for each in _of_tool(tool, tree, nearby, taken))
    return list(dict.fromkeys(found))


def hosted_rules(validator: Validator, tree: Tree, files: Collection[str]) -> Iterable[Hosted]:
    adapter = tool_of(validator)
    return adapter.rules(tree, files) if isinstance(adapter, RuleHost) else ()


def _defends(validator: Validator) -> bool:
    return "defence" in (validator.role, validator.adapter.role)


def _has_configs(validator: Validator) -> bool:
    adapter = tool_of(validator)
    return bool(adapter.ignores) or isinstance(adapter, RuleHost)


def _is_ignored(name: str, tree: Tree, files: Collection[str]) -> bool:
    """The index also lacks a file that is only untracked."""
    disk = Disk(tree.root)
    return name not in files and disk.exists(name) and name not in disk.files().files


def _of_addopts(tree: Tree, validators: Mapping[str, Validator]) -> Iterator[Narrowing]:
    defences = {name for name, each in validators.items() if each.role == "defence"}
    checks = validators.keys() - defences
    for file, flag, value in narrowing_options(tree):
        named = {*value.split("::")[1:]} if flag == "--deselect" else {*names_in([value])}
        if flag == "--deselect" and not named <= validators.keys():
            continue  # It names a test.
        of_checks = flag in ("--defence-skip", "--deselect") and bool(named) and named <= checks
        yield Narrowing(EVERYTHING, f"{flag} {value}".strip(), not of_checks, file)


def dropped_checks(config: Config) -> list[str]:
    """If hygiene is on, its default checks that none of its tables has."""
    tables = [each for each in config.validators if (each.adapter or each.name) == "hygiene"]
    chosen = [each.checks for each in tables if each.enabled and not each.is_own]
    if not chosen or None in chosen:
        return []
    from pytest_defence.catalogue.hygiene._checks import DEFAULT

    return [check for check in DEFAULT if not any(check in (each or ()) for each in chosen)]


def _idle(
    validators: Iterable[Validator], rules: Sequence[Rule], tree: Tree, files: Sequence[str]
) -> Iterator[Narrowing]:
    """The project's own defences that take no file, so that nothing can fail them."""
    own = (each for each in validators if each.settings.is_own and each.role == "defence")
    idle = [(v.name, v.match) for v in own if not v.on(tree).select(files)]
    idle += [(rule.id, rule.match) for rule in rules if not rule.select(files, tree)]
    history = History(tree, ())
    for name, match in idle:
        if not match.filter(history.sparse):
            (said,) = spelled("match", _one_or_all(match.patterns))
            yield Narrowing(name, f"{said}, with which it checks no file", True)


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
    validator: Validator, tree: Tree, files: Collection[str], taken: Sequence[str]
) -> Iterator[Narrowing]:
    """``files`` may hold its configs, and ``taken`` are those that the project checks."""
    is_defence = _defends(validator)
    in_use = {"", *directories_of(validator.select(taken))}
    for file, routes in tool_files(validator, tree, files, in_use).items():
        for each in ignored_by(routes, file, tree.text_if_any(file)):
            yield Narrowing(validator.name, each, is_defence, file)
    hosted = list(hosted_rules(validator, tree, files))
    if isinstance(validator.adapter, RuleHost) and not (hosted or validator.settings.args):
        yield Narrowing(validator.name, "having no rule in this project", is_defence)
    for rule in hosted:
        for key, value in rule.limits.items():
            for each in spelled(key, value, singly=key == "ignores"):
                yield Narrowing(rule.id, each, is_defence, rule.file)


def _one_or_all(patterns: Sequence[str]) -> object:
    return patterns[0] if len(patterns) == 1 else patterns
