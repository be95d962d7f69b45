"""A validator: an adapter under a name, with the project's settings for it."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.toolbox import TOOL_DIRECTORIES
from pytest_defence.catalogue import BUNDLED, bundled, is_bundled
from pytest_defence.catalogue.python.py_syntax import PySyntax
from pytest_defence.config.settings import PARSERS, RECIPES_DIRECTORY, Config, Role, Settings
from pytest_defence.config.table import Table
from pytest_defence.errors import UsageError, suggest
from pytest_defence.model import POSSIBLE_FIX, Diagnostic, Fix, Result
from pytest_defence.system.files import Stamp, stamp_at
from pytest_defence.system.paths import normpath
from pytest_defence.text import tidy
from pytest_defence.tree import Tree
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.names import DirectoryCache, by_nearest
from pytest_defence.tree.types import interpreter_in

Writes = Literal["nothing", "its files", "anything"]

BUILT_IN = ("rules", "proof", "suppressions", "context", "record")
"""Made from the project's rules and record. The config can tune them, as it can any other."""


class BuiltIn(Adapter):
    """An adapter that is made from the project, so no fixed glob says which files are its own."""

    match: Sequence[str] = ()
    role = "defence"
    in_process = True
    writes_files = False
    bookkeeping = False
    """It looks after the defences themselves, so its pass does not mean that a file was checked."""
    own_files: Sequence[str] = ()
    """The files that it checks even if git does not list them, as in a submodule."""

    @abstractmethod
    def among(self, files: Sequence[str], tree: Tree) -> list[str]:
        """Return the files that this adapter checks, in order. The config can only narrow them."""


@dataclass(frozen=True, eq=False, repr=False)
class Validator:
    tree: Tree
    settings: Settings
    adapter: Adapter
    part_of: str | None = None
    """The validator that does this one's work along with more: ``rules``, for a single rule."""
    is_stopped_by: Callable[[Any, Sequence[Result]], bool] | None = None
    """For a runner: whether a plan's raw results hold a finding that is not accepted."""
    fingerprint_paths: Sequence[str] = ()
    """The ``fingerprint_paths`` of its own table and of the whole project."""

    def on(self, tree: Tree) -> Validator:
        return self if tree is self.tree else replace(self, tree=tree)

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def family(self) -> str:
        """The name that the record and ``require`` know it by."""
        return self.part_of or self.name

    @property
    def summary(self) -> str:
        return tidy(
            self.settings.summary or self.adapter.summary or f"Files must pass {self.name}."
        )

    @property
    def role(self) -> Role:
        return self.settings.role or self.adapter.role

    @property
    def suppressions(self) -> tuple[str, ...]:
        return (*self.adapter.suppressions, *(self.settings.suppressions or ()))

    @cached_property
    def match(self) -> Globs:
        return Globs(self.adapter.match) if self.settings.match is None else self.settings.match

    @property
    def program_scoped(self) -> bool:
        return (self.settings.scope or self.adapter.scope) == "program"

    @property
    def syntax(self) -> bool:
        return self.adapter.syntax if self.settings.syntax is None else self.settings.syntax

    @property
    def rolls_back(self) -> bool:
        if self.settings.rollback_on_fail is not None:
            return self.settings.rollback_on_fail
        return self.syntax or self.adapter.rolls_back

    @property
    def writes(self) -> Writes:
        """What its check may write, whatever the tool's own configs say."""
        may_write = self.settings.writes_files
        if may_write is None:
            may_write = self.adapter.writes_files or bool(self.settings.resolve)
        if may_write:
            return "anything"
        return "its files" if self.adapter.rewrites else "nothing"

    @property
    def is_bundled(self) -> bool:
        """Whether it comes with this package, so that what it leaves behind is a by-product."""
        return isinstance(self.adapter, BuiltIn) or is_bundled(self.adapter)

    @property
    def bookkeeping(self) -> bool:
        return isinstance(self.adapter, BuiltIn) and self.adapter.bookkeeping

    @property
    def bad(self) -> Sequence[str]:
        return self.settings.bad or self.adapter.bad

    @property
    def fixes(self) -> bool:
        return bool(self.settings.fix or self.adapter.fixes) and not self.settings.resolve

    def fix_for(self, diagnostic: Diagnostic, *, unsafe: bool = False) -> Fix | None:
        """Return the fix that ``defence fix`` would try for a diagnostic, if it would try one."""
        if diagnostic.file or not self.fixes:
            return None
        if self.settings.fix:
            from pytest_defence.adapters.command import names_a_speller

            is_withheld = names_a_speller(self.settings.fix) and not unsafe
            return None if is_withheld else diagnostic.fix or POSSIBLE_FIX
        if diagnostic.fix:
            return diagnostic.fix
        return POSSIBLE_FIX if unsafe and diagnostic.suggestions else None

    @property
    def setup_files(self) -> set[str]:
        """The names of the files, beside a checked one or above it, that can sway its verdict."""
        return {*self.adapter.config_files, *self.adapter.markers, *self.adapter.landmarks}

    @property
    def has_known_inputs(self) -> bool:
        """Whether its adapter, or the user, says what its verdicts depend on."""
        return (
            self.cacheable or replace(self, settings=self.settings._replace(cache=None)).cacheable
        )

    @cached_property
    def is_pinned(self) -> bool:
        """Whether its ``packages``, or the project's lock file, say which tool to install."""
        return bool(self.settings.packages) or self.batch().toolbox.is_locked

    @property
    def cacheable(self) -> bool:
        """Whether its verdicts may be kept, since all that they depend on can be known."""
        adapter, settings = self.adapter, self.settings
        if settings.resolve:
            return False
        is_declared = adapter.cacheable and settings.scope in (None, adapter.scope)
        if self.program_scoped:
            return is_declared and not adapter.batch_size and settings.cache is not False
        return is_declared if settings.cache is None else settings.cache

    def select(self, files: Sequence[str], links: Collection[str] | None = None) -> list[str]:
        """Return the files that this validator checks. ``links`` are those among them, if known."""
        added: set[str] = set()
        if isinstance(self.adapter, BuiltIn):
            files = self.adapter.among(files, self.tree)
            files = list(files) if self.settings.match is None else self.match.filter(files)
        elif self.settings.match is not None:
            files = self.match.filter(files)
        else:
            scripts = []
            if self.adapter.shebangs:
                extensionless = [file for file in files if file.rfind(".") <= file.rfind("/")]
                scripts = list(filter(self._has_shebang, extensionless))
            added.update(self.adapter.also_checks(self.batch(files)))
            files = self.match.filter(files)
            if scripts or added:
                files = sorted({*files, *scripts, *added})
            if self.settings.cwd != ".":
                files = [file for file in files if file.startswith(f"{self.settings.cwd}/")]
        settings = self.settings
        if settings.include:
            files = settings.include.filter(files)
        files = settings.exclude.reject(files)
        if any(settings.types):
            return settings.types.filter(files, self.tree, links)
        typed = self.adapter.types.filter(files, self.tree, links)
        return sorted(added.intersection(files).union(typed)) if added else typed

    def programs(
        self, files: Iterable[str], listings: DirectoryCache | None = None
    ) -> dict[str, list[str]]:
        """Group files by where their tool runs, which is ``cwd`` if nothing nearer says so.

        That is the nearest directory with a marker or, for a tool that has none, with its own copy.
        """
        tool, settings = self.adapter.tool, self.settings
        chosen = settings.cmd or settings.packages or "PATH" in settings.env
        placed = chosen or settings.cwd != "." or self.program_scoped
        copies = [] if placed or not tool else [f"{bin}/{tool}" for bin in TOOL_DIRECTORIES]
        return by_nearest(self.tree, self.adapter.markers or copies, files, settings.cwd, listings)

    def by_nearest(self, names: Sequence[str], files: Iterable[str]) -> dict[str, list[str]]:
        return by_nearest(self.tree, names, files, self.settings.cwd)

    def batch(self, files: Iterable[str] = (), directory: str | None = None) -> Batch:
        cwd = Path(normpath(self.tree.root / (directory or self.settings.cwd)))
        return Batch(tuple(files), self.tree, cwd, self.settings, self.adapter)

    def _has_shebang(self, file: str) -> bool:
        try:
            named = interpreter_in(self.tree.head(file, 200))
        except OSError:
            return False
        return named in self.adapter.shebangs and self.tree.real_name(file) == file


def build_validators(config: Config, tree: Tree) -> dict[str, Validator]:
    """Build the validators that are turned on, by name: the parsers, then the config's."""
    named = {name: Settings(name) for name in PARSERS} | {s.name: s for s in config.validators}
    named = {n: s for n, s in named.items() if n not in BUILT_IN or s.is_own or s.adapter}
    wanted = {settings.adapter or name for name, settings in named.items() if not settings.is_own}
    adapters = find_adapters(wanted, tree, config.plugins, config.places(RECIPES_DIRECTORY))
    validators = (
        _validator(tree, settings, _adapter(settings, adapters, config, tree), config)
        for settings in named.values()
        if settings.enabled or not settings.hook
    )
    return _with_compilers({v.name: v for v in validators if v.settings.enabled})


def build_formatters(config: Config, tree: Tree) -> list[Validator]:
    """Build a rewriting validator for each ``[formatters.NAME]`` that is turned on."""
    validators = []
    for settings in (table.as_validator() for table in config.formatters if table.enabled):
        adapter = _adapter(settings, {}, config, tree)
        adapter.formatter = True
        validators.append(_validator(tree, settings, adapter, config))
    return validators


def _validator(tree: Tree, settings: Settings, adapter: Adapter, config: Config) -> Validator:
    paths = (*config.fingerprint_paths, *settings.fingerprint_paths)
    return Validator(tree, settings, adapter, fingerprint_paths=paths)


def _with_compilers(validators: dict[str, Validator]) -> dict[str, Validator]:
    """Tell ``py-syntax`` of each ``py-compile``, to which it gives way on a newer Python."""
    compilers = [
        validator.on(Disk(validator.tree.root))  # They go with it to a helper process.
        for validator in validators.values()
        if validator.adapter.name == "py-compile"
        and validator.syntax
        and not validator.settings.opt_in
    ]
    parser = validators.get("py-syntax")
    if parser and isinstance(parser.adapter, PySyntax):
        validators[parser.name] = replace(parser, adapter=parser.adapter.with_compilers(compilers))
    return validators


def find_adapters(
    names: Collection[str],
    tree: Tree,
    plugins: Sequence[str] = (),
    recipes: Sequence[str] = (RECIPES_DIRECTORY,),
) -> dict[str, Adapter]:
    """Load only the named adapters: from the first of ``recipes``, else plugins, else our own."""
    adapters: dict[str, Adapter] = {}
    for directory in recipes:
        if not tree.for_settings(directory).exists(directory):
            continue
        for name in set(names) - adapters.keys():
            path = Path(normpath(tree.root / directory / f"{name}.toml"))
            source = tree.for_settings(path)
            if source.exists(path):
                from pytest_defence.adapters.recipe import Recipe

                adapters[name] = Recipe.load(path, source)
    others = set(names) - adapters.keys() - set(PARSERS)
    if plugins or others - set(BUNDLED) or (others and _any_plugin_is_installed()):
        from pytest_defence.adapters.plugins import offered_adapters

        adapters = offered_adapters(tree, plugins, taken=PARSERS) | adapters
    return {n: bundled(n) for n in names if n in BUNDLED and n not in adapters} | adapters


def _any_plugin_is_installed() -> bool:
    """Look for our entry point directly, to spare most runs loading every package's metadata."""
    return any(_offers_plugin(place, stamp_at(place or ".")) for place in sys.path)


@cache
def _offers_plugin(directory: str, stamp: Stamp | None) -> bool:
    """Tell whether a package in a directory has our entry point. Installing changes the stamp."""
    declared = Path(directory).glob("*-info/entry_points.txt")
    return any(b"[pytest_defence]" in file.read_bytes() for file in declared)


def _adapter(
    settings: Settings, adapters: Mapping[str, Adapter], config: Config, tree: Tree
) -> Adapter:
    if settings.cmd:
        from pytest_defence.adapters.command import CommandAdapter

        return CommandAdapter(settings.name, settings.cmd, rewrites=settings.output == "rewrite")
    if settings.forbid:
        from pytest_defence.adapters.forbid import Forbid

        return Forbid(settings.name, settings.forbid)
    if settings.hook:
        from pytest_defence.adapters.bridge import Bridge

        try:
            return Bridge(settings.name, settings.hook, tree, settings.cwd)
        except UsageError as error:
            raise UsageError(f"{config.source}: validators.{settings.name}.hook: {error}") from None
    wanted = settings.adapter or settings.name
    where = f"{config.source}: validators.{settings.name}"
    if adapter := adapters.get(wanted):
        if settings.dialect not in (None, *adapter.dialects):
            advice = suggest(str(settings.dialect), adapter.dialects)
            raise UsageError(f"{where}.dialect: {wanted} has no {settings.dialect!r}. {advice}")
        return configured(adapter, settings, config.source or config.root)
    choices = {*BUNDLED, *adapters}
    if config.bases and not settings.adapter:  # The table may be meant to change an inherited one.
        choices |= {other.name for other in config.validators} - {wanted}
    problem = f"no adapter is called {wanted!r}. {suggest(wanted, choices)}"
    if settings.adapter:
        raise UsageError(f"{where}.adapter: {problem}")
    raise UsageError(f"{where}: {problem} A validator of your own needs a cmd or a recipe.")


def configured(adapter: Adapter, settings: Settings, source: Path) -> Adapter:
    keys: dict[str, object] = {"options": settings.options} if settings.options else {}
    if settings.checks is not None:
        keys["checks"] = list(settings.checks)
    return adapter.configured(Table(keys, source, f"validators.{settings.name}."))
