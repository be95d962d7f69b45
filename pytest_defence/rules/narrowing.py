"""Lists every way in which a project has narrowed a validator or a rule, and runs no tool."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.hosts import Hosted, RuleHost
from pytest_defence.adapters.ignores import ignored_by, spelled
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.load import listed_projects
from pytest_defence.config.settings import DEFAULT_MAX_FILE_BYTES, PARSERS, Config, Settings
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
_MAX_MESSAGE_LENGTH = 300


class Narrowing(NamedTuple):
    of: str
    """A validator's name, a rule's id, or ``EVERYTHING``."""
    setting: str
    needs_entry: bool
    """Whether it weakens a defence, so that under ``strict`` the record must say why."""
    file: str | None = None
    """The tool's own config file that has the setting, if it is in one."""

    @property
    def message(self) -> str:
        """Describe the narrowing. The record quotes this, so only a new setting may change it."""
        subject = "every validator" if self.of == EVERYTHING else self.of
        whole = f"{subject} is narrowed by {self.setting}"
        if self.file:
            whole += f" in {self.file}"
        if len(whole) <= _MAX_MESSAGE_LENGTH:
            return tidy(whole)
        digest = hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:8]
        return f"{tidy(whole, _MAX_MESSAGE_LENGTH)} (content {digest})"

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
    """Return a project's narrowings. ``files`` are all its files, even the excluded ones.

    Without ``of_checks``, a tool's own configs are read only if it is a defence.
    """
    found = [Narrowing(EVERYTHING, setting, True) for setting in _of_project(config)]
    tables = {name: Settings(name) for name in PARSERS} | {s.name: s for s in config.validators}
    for name, settings in tables.items():
        found += _of_validator(settings, validators.get(name))
    for rule in rules:
        found += _of_rule(rule)
    if dropped := ", ".join(dropped_checks(config)):
        found.append(Narrowing("hygiene", f"checks that leave out {dropped}", True))
    found += _of_addopts(tree, validators)
    if config.source and _is_ignored(config.source.name, tree, files):
        found.append(Narrowing(EVERYTHING, "a config that git ignores", True))
    subprojects = dict(listed_projects(config, tree, files))
    for name, subproject in subprojects.items():
        if subproject.suppressions != "strict":
            found.append(Narrowing(EVERYTHING, f"the project {name}, which is not strict", True))
    prefixes = tuple(f"{name}/" for name in subprojects)
    own_files = [file for file in files if not file.startswith(prefixes)]
    found += _matching_no_file(validators.values(), rules, tree, own_files)
    tools = [
        validator
        for validator in validators.values()
        if _has_configs(validator) and (of_checks or _defends(validator))
    ]
    if tools:
        nearby = with_ignored(tree, own_files)
        checked = sorted(file for file in own_files if not config.exclude.matches(file))
        for tool in tools:
            found += _of_tool(tool, tree, nearby, checked)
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
    """Tell whether git ignores a file. One that the index lacks may be merely untracked."""
    disk = Disk(tree.root)
    return name not in files and disk.exists(name) and name not in disk.files().files


def _of_addopts(tree: Tree, validators: Mapping[str, Validator]) -> Iterator[Narrowing]:
    defences = {name for name, validator in validators.items() if validator.role == "defence"}
    checks = validators.keys() - defences
    for file, flag, value in narrowing_options(tree):
        named = set() if flag == "--deselect" else set(names_in([value]))
        if flag == "--deselect" and "::" in value:  # pytest takes it as the start of a node id.
            start = value.partition("::")[2]
            named = {name for name in (*validators, *BUILT_IN, "strict") if name.startswith(start)}
            if not named:
                continue  # It names a test.
        of_checks = flag in ("--defence-skip", "--deselect") and bool(named) and named <= checks
        yield Narrowing(EVERYTHING, f"{flag} {value}".strip(), not of_checks, file)


def dropped_checks(config: Config) -> list[str]:
    """Return the default hygiene checks that no table selects, if hygiene is on."""
    tables = [table for table in config.validators if (table.adapter or table.name) == "hygiene"]
    chosen = [table.checks for table in tables if table.enabled and not table.is_own]
    if not chosen or None in chosen:
        return []
    from pytest_defence.catalogue.hygiene._checks import DEFAULT

    return [check for check in DEFAULT if not any(check in (checks or ()) for checks in chosen)]


def _matching_no_file(
    validators: Iterable[Validator], rules: Sequence[Rule], tree: Tree, files: Sequence[str]
) -> Iterator[Narrowing]:
    """Yield the project's own defences that match no file, and so can never fail."""
    defences = (
        validator
        for validator in validators
        if validator.settings.is_own and validator.role == "defence"
    )
    idle = [(v.name, v.match) for v in defences if not v.on(tree).select(files)]
    own_rules = (rule for rule in rules if not rule.base)  # A base's may be for another language.
    idle += [(rule.id, rule.match) for rule in own_rules if not rule.select(files, tree)]
    history = History(tree, ())
    for name, match in idle:
        if not match.filter(history.sparse):
            (setting,) = spelled("match", _one_or_all(match.patterns))
            yield Narrowing(name, f"{setting}, with which it checks no file", True)


def _of_project(config: Config) -> Iterator[str]:
    config_pattern = (
        f"!/{config.source.name}" if config.source else None
    )  # Under strict, we may add this.
    excluded = [pattern for pattern in config.exclude.patterns if pattern != config_pattern]
    yield from spelled("exclude", excluded, singly=True)
    yield from spelled("projects", config.projects, singly=True)
    if config.max_file_bytes < DEFAULT_MAX_FILE_BYTES:
        yield from spelled("max_file_bytes", config.max_file_bytes)


def _of_validator(settings: Settings, validator: Validator | None) -> Iterator[Narrowing]:
    """Yield the narrowings in a validator's settings. ``validator`` is ``None`` if it is off."""
    name = settings.name
    adapter = validator.adapter if validator else _if_bundled(settings)
    is_ours = name in PARSERS or name in BUILT_IN or bool(settings.forbid)
    is_defence_by_default = is_ours or bool(adapter and adapter.role == "defence")
    is_defence = is_defence_by_default or settings.role == "defence"

    def narrowed_by(descriptions: Iterable[str], needs_entry: bool = True) -> Iterator[Narrowing]:
        return (Narrowing(name, setting, is_defence and needs_entry) for setting in descriptions)

    if not settings.enabled:
        yield from narrowed_by(spelled("enabled", False))
        return
    if name in PARSERS and type(adapter) is not type(bundled(name)):
        yield from narrowed_by(["another tool in its place"])
    if is_defence_by_default and settings.role not in (None, "defence"):
        yield from narrowed_by(spelled("role", settings.role))
    if settings.is_own:
        yield from narrowed_by(_scope(settings.match, settings.types), _negates(settings.match))
    else:
        kept = settings.match is None or _covers(settings.match, adapter)
        yield from narrowed_by(_scope(None if kept else settings.match, settings.types))
    yield from narrowed_by(_limits(settings))
    if settings.checks is not None:
        yield from narrowed_by(spelled("checks", settings.checks), needs_entry=False)
    for check, options in settings.options.items():
        if isinstance(options, dict):
            for key, value in options.items():
                name_in_config = f"options.{check}.{key}"
                yield from narrowed_by(spelled(name_in_config, value, singly=key == "exclude"))


def _if_bundled(settings: Settings) -> Adapter | None:
    name = settings.adapter or settings.name
    return bundled(name) if name in BUNDLED and not settings.is_own else None


def _covers(match: Globs, adapter: Adapter | None) -> bool:
    """Tell whether ``match`` takes at least every file that the adapter would take."""
    if adapter is None or isinstance(adapter, BuiltIn) or adapter.shebangs:
        return match.patterns == ("*",)
    return not _negates(match) and {*Globs(adapter.match).expanded} <= {*match.expanded}


def _negates(match: Globs | None) -> bool:
    return bool(match and any(pattern.startswith("!") for pattern in match.patterns))


def _scope(match: Globs | None, types: Types) -> Iterator[str]:
    if match is not None and match.patterns != ("*",):
        yield from spelled("match", _one_or_all(match.patterns))
    for key, tags in zip(TYPE_KEYS[:2], types, strict=False):
        if tags:
            yield from spelled(key, sorted(tags))


def _limits(settings: Settings) -> Iterator[str]:
    """Describe the keys that can only take files or findings away, or that reach the tool."""
    yield from spelled("exclude", settings.exclude.patterns, singly=True)
    yield from spelled("exclude_types", sorted(settings.types.none_of), singly=True)
    yield from spelled("warm_unsafe", settings.warm_unsafe, singly=True)
    given = {
        "opt_in": settings.opt_in,
        "warn": settings.warn,
        "include": _one_or_all(settings.include.patterns),
        "args": settings.args,
        "cwd": settings.cwd != "." and settings.cwd,
        "dialect": settings.dialect in ("jsonc", "lenient") and settings.dialect,
        "resolve": settings.resolve and settings.resolve.words,
        "engine_glitches": settings.engine_glitches,
        "env": sorted(settings.env.keys() - {"PATH"}),  # The values may be secrets.
    }
    if settings.stages is not None and "pre-commit" not in settings.stages:
        given["stages"] = settings.stages or "none"
    for key, value in given.items():
        if value:
            yield from spelled(key, value)


def _of_rule(rule: Rule) -> Iterator[Narrowing]:
    """Yield a rule's narrowings.

    A ``match`` only says where the pattern can occur, so it needs no entry unless it negates.
    """
    scope = _scope(rule.match, rule.types)
    yield from (Narrowing(rule.id, setting, _negates(rule.match)) for setting in scope)
    left_out = [*spelled("exclude", rule.exclude.patterns, singly=True)]
    left_out += spelled("exclude_types", sorted(rule.types.none_of - {"binary"}), singly=True)
    yield from (Narrowing(rule.id, setting, True) for setting in left_out)
    if rule.replaces:
        yield Narrowing(rule.id, f"another rule in place of that of {rule.replaces.name}", True)


def _of_tool(
    validator: Validator, tree: Tree, files: Collection[str], checked: Sequence[str]
) -> Iterator[Narrowing]:
    """Yield the narrowings in a tool's own configs, which are among ``files``.

    ``checked`` are the files that the project checks.
    """
    is_defence = _defends(validator)
    in_use = {"", *directories_of(validator.select(checked))}
    for file, routes in tool_files(validator, tree, files, in_use).items():
        for setting in ignored_by(routes, file, tree.text_if_any(file)):
            yield Narrowing(validator.name, setting, is_defence, file)
    hosted = list(hosted_rules(validator, tree, files))
    if isinstance(validator.adapter, RuleHost) and not (hosted or validator.settings.args):
        yield Narrowing(validator.name, "having no rule in this project", is_defence)
    for rule in hosted:
        for key, value in rule.limits.items():
            for setting in spelled(key, value, singly=key == "ignores"):
                yield Narrowing(rule.id, setting, is_defence, rule.file)


def _one_or_all(patterns: Sequence[str]) -> object:
    return patterns[0] if len(patterns) == 1 else patterns
