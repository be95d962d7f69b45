"""The keys of a config.

``Config``, ``Settings``, ``Formatter`` and ``Advice`` are the one table of keys. A field's name is
the key, its annotation chooses the reader and the schema's type, and the string below it is its
documentation, in Markdown. Python drops those strings as it compiles, so a sweep never loads them;
``keys`` reads them from the source. After changing one, run ``scripts/reference.py``.
"""

# Annotations here are read at run time, so they are not postponed.

import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pytest_defence.config.commands import Command
from pytest_defence.config.table import TYPE_KEYS, Table
from pytest_defence.system.paths import normpath
from pytest_defence.tree.globs import Globs
from pytest_defence.tree.types import Types

Output = Literal["adapter", "exit-code", "regex", "sarif", "rewrite"]
Role = Literal["defence", "check", "runner"]
Scope = Literal["file", "program"]
Stage = Literal["pre-commit", "pre-push", "commit-msg"]
Suppressions = Literal["allow", "forbid", "strict"]
Tier = Literal["fast", "slow"]
When = Literal["always", "new-file", "existing-file"]

Strings = tuple[str, ...]
Regex = re.Pattern[str]
Options = Mapping[str, Any]
Texts = Mapping[str, str]
Arguments = Annotated[Strings, "a string is split as a shell would"]
Operations = Annotated[Strings, "each is one of OPERATIONS"]
Stages = tuple[Stage, ...]
Variables = Annotated[Texts, "numbers and booleans become their text"]
Hours = Annotated[float, "unlike other numbers, it may be 0"]

PARSERS = ("py-syntax", "jsonlint", "yaml-check", "tomllint", "inilint", "xml-check")
"""The validators that are on in every project that does not turn them off."""
NPM = "npm:"
"""The prefix of a Node package in ``packages``."""
LOCAL_FILE = "defence.local.toml"
RECIPES_DIRECTORY = "defence-recipes"
RULES_DIRECTORY = "defence-rules"
RECORD_FILE = "defence-record.toml"
LOCK_FILE = "defence.lock"
REGION_START = "<!-- defence:begin -->"
"""Marks the part of ``context_file`` that we write."""
OPERATIONS = ("edit", "replace", "replace_lines", "paste", "append", "vim", "guard")
DEFAULT_TIMEOUT = 60.0
DEFAULT_MAX_FILE_BYTES = 64 * 2**20
HOOK_TIMEOUT = 600
"""For a pre-commit hook, which had no time limit and is not known to be quick."""
VALIDATOR_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
SPELLINGS = {
    "types": TYPE_KEYS,
    "resolve_from_validator": ("resolve_from_validator", "resolveFromValidator"),
}
"""The fields that are read from several keys."""

_NOT_KEYS = ("name", "lock", "root", "source", "bases", "table")
_EVERYTHING = Globs("*")


class LockEntry(NamedTuple):
    """What ``defence.lock`` holds for one list of packages."""

    digest: str
    sections: Options
    problem: str = ""
    """Why the lock cannot be used for them."""

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:  # It is a part of every cache key of its validator.
        return self.digest


class Settings(NamedTuple):
    """One ``[validators.NAME]`` table. Where a value is ``None``, the adapter decides."""

    name: str
    adapter: str | None = None
    """A [bundled adapter](catalogue.md), a plugin's, or a [recipe](recipes.md) of the project's.
    By default, the one with the table's name."""
    cmd: Command | None = None
    """A [command of your own](configuration.md#commands), in place of an adapter."""
    forbid: str | None = None
    """In place of `cmd`: a regular expression, each match of which is a finding."""
    hook: str | None = None
    """In place of `cmd`: the id of a pre-commit hook, to run through
    [the bridge](from-pre-commit.md#the-bridge)."""
    output: Output = "adapter"
    """How to read [what a `cmd` reports](configuration.md#commands)."""
    pattern: Regex | None = None
    """With `output = "regex"`: matches a finding. It has the group `msg`, and may have `file`,
    `line`, `col`, `severity` and `code`. It needs `file` unless the command takes `{file}`."""
    bad: Strings = ()
    """Texts that the tool objects to, for [canaries](outcomes.md#evidence). They replace the
    adapter's."""
    fix: Command | None = None
    """A command that [mends](fixing.md#fixers) the files that it is given, in place of the
    adapter's fix."""
    optional: bool = False
    """`true` lets a missing tool skip even [in CI or a git hook](outcomes.md#missing-tools),
    unless `require` names it."""
    warn: bool = False
    """`true` [shows its findings as warnings](outcomes.md#findings-that-only-warn), which do not
    fail. No verdict still does."""
    autofix: bool = True
    """`false` has `defence fix --staged`, and so the commit hook, report its findings and not fix
    them."""
    writes_files: bool | None = None
    """`false` vouches that it writes nothing as it checks, so it may run in the project and not in
    [the sandbox](sandbox.md). By default the adapter says, and a `cmd` may write."""
    packages: Strings = ()
    """The tool and its plugins, [pinned](packages.md), for `defence sync` to install."""
    lock: LockEntry | None = None
    args: Arguments = ()
    """More arguments for the tool."""
    cwd: str = "."
    """Where the tool runs. Left at the root, it runs in [the file's package](monorepos.md)."""
    env: Variables = {}
    """Variables for the tool. A `PATH` here is the only place where it is looked for."""
    match: Globs | None = None
    """Its files. By default the adapter's, within `cwd`; for a `cmd`, all of those."""
    include: Globs = Globs()
    """Of the files that it matches, keep only these."""
    exclude: Globs = Globs()
    """Of the files that it matches, leave these out."""
    types: Types = Types()
    """Its files must have all (`types`), any (`types_or`) or none (`exclude_types`) of these
    [tags](configuration.md#globs-and-types)."""
    dialect: str | None = None
    """How `jsonlint` or `inilint` [reads its files](configuration.md#dialects). By default each
    file's name decides."""
    checks: Strings | None = None
    """The [hygiene checks](tools.md#hygiene) to run."""
    options: Options = {}
    """A table of settings for each [hygiene check](tools.md#hygiene)."""
    enabled: bool = True
    """`false` turns it off, even if it is a parser."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds for one run of the tool. For a `hook` the default is 600."""
    scope: Scope | None = None
    """`program` if one file's verdict depends on others. By default the adapter says."""
    serial: bool = False
    """`true` gives a run's files to the tool together, and does not share them out among cores."""
    syntax: bool | None = None
    """It only parses, so `@syntax` selects it. By default the adapter says."""
    opt_in: bool = False
    """Run it only when it is selected, named in a node id, or called by one of its `stages`."""
    stages: Stages | None = None
    """The [git hooks](git-hooks.md#stages) that run it. By default `pre-commit`, unless it is
    `opt_in`. The push hook also runs those of `pre-commit`. A sweep leaves out a validator that is
    only for `commit-msg`."""
    resolve: Command | None = None
    """A command that prints the file to check in place of `{file}`, or nothing to skip it."""
    cache: bool | None = None
    """Whether its verdicts are [cached](cache.md). By default the adapter says,
    and those of a `cmd` are not."""
    fingerprint_paths: Strings = ()
    """More files, directories or globs for its cache key, and to copy into the sandbox."""
    docs: str | None = None
    """Where [`defence explain`](rules.md#explaining-an-identifier) finds its identifiers: a path
    with `{code}` in it, a directory, a page or a URL."""
    summary: str | None = None
    """Its line in `defence list` and in the instructions for agents."""
    role: Role | None = None
    """What it counts as under [Defence Before Fix](conformance.md#roles). A `runner` waits until
    the others find nothing. By default the adapter says, and a `cmd` is a `check`."""
    identifiers: Texts = {}
    """Each identifier that it can print, with [its documentation](conformance.md)."""
    suppressions: Strings | None = None
    """Regular expressions for [the comments that silence a `cmd`](conformance.md). An empty list
    says that there are none."""
    hooks_into: Operations = OPERATIONS
    """The [guarded edits](guarded-edits.md#what-rolls-back) that run it. By default, all.
    `delete` and `move` count as `paste`."""
    rollback_on_fail: bool | None = None
    """A regression [undoes a guarded edit](guarded-edits.md#what-rolls-back). By default, as
    `syntax`; behind `validate-code`, as its server says."""
    tolerate: Strings = ()
    """Identifiers that are reported, but never undo or block an edit."""
    tier: Tier = "fast"
    """In a batch of edits, a `slow` validator runs once at the end, and never rolls back."""
    server: Command | None = None
    """The command that starts the server of a [warm validator](tools.md#warm-validators)."""
    warm_unsafe: Strings = ()
    """Regular expressions. A file whose text matches one is skipped, and no server is asked."""
    autospawn: bool = False
    """Leave the server running after a sweep."""
    idle_timeout: float = 600.0
    """Seconds without a request after which the server ends."""
    engine_glitches: Strings | None = None
    """Parts of the messages that come from
    [an MCP analyser's own failure](tools.md#warm-validators). They replace the adapter's."""

    @property
    def is_own(self) -> bool:
        """Whether the table itself says what to run, so that it names no adapter."""
        return bool(self.cmd or self.forbid or self.hook)

    @property
    def is_swept(self) -> bool:
        """Whether a run that selects no validator, and is not for a git hook, includes it."""
        return not self.opt_in and set(self.stages or ()) != {"commit-msg"}

    def runs_at(self, stage: Stage | None) -> bool:
        """Return whether a git hook runs it unasked. ``None`` stands for a sweep or an edit."""
        if stage is None:
            return self.is_swept
        if self.stages is None:
            return stage != "commit-msg" and not self.opt_in
        return stage in self.stages or (stage == "pre-push" and "pre-commit" in self.stages)


class Formatter(NamedTuple):
    """One ``[formatters.NAME]`` table."""

    name: str
    cmd: Command
    """The command that rewrites `{file}` or `{files}`."""
    match: Globs = _EVERYTHING
    """Its files."""
    exclude: Globs = Globs()
    """Of the files that it matches, leave these out."""
    hooks_into: Operations = OPERATIONS
    """The guarded edits that run it. By default, all."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds for one run."""
    cwd: str = "."
    """Where it runs."""
    env: Variables = {}
    """Variables for it."""
    enabled: bool = True
    """`false` turns it off."""

    def as_validator(self) -> Settings:
        """Return the settings of the rewriting command that this table stands for."""
        keys: dict[str, Any] = self._asdict() | {"name": f"formatters.{self.name}"}
        return Settings(**keys, output="rewrite")


class Advice(NamedTuple):
    """One ``[advice.NAME]`` table."""

    name: str
    message: str = ""
    """The line to add. `{path}`, `{op}` and `{target}` are filled in."""
    match: Globs = _EVERYTHING
    """The files that it is about."""
    hooks_into: Operations = OPERATIONS
    """The guarded edits that it is about. By default, all."""
    when: When = "always"
    """Whether the file must be new, or must not be."""
    contains: Regex | None = None
    """The added lines must match this."""
    resolve: Command | None = None
    """A command with `{file}`, which must exit 3. The last line of its standard error is
    `{target}`."""
    resolve_from_validator: bool = False
    """Use the first `resolve` that a validator declares."""


class Base(NamedTuple):
    """A config that a project builds on."""

    name: str
    """What reports call it: its package, or its path from the project's root."""
    directory: str
    """Where its rules and recipes are: from the root if that is in the repository, or absolute."""
    table: Table
    is_installed: bool


class Config(NamedTuple):
    """A project's settings, and the ``source`` file that they came from."""

    root: Path
    source: Path | None = None
    bases: tuple[Base, ...] = ()
    """All that it extends, directly or not. A later one wins over an earlier."""
    table: Table | None = None
    """What ``source`` itself says, if there are bases."""
    extends: Strings = ()
    """[Configs to build on](sharing.md), with their rules and recipes: a path or `package:NAME`."""
    validators: tuple[Settings, ...] = ()
    """A table for each validator, which turns it on. The [parsers](configuration.md) need none."""
    formatters: tuple[Formatter, ...] = ()
    """A table for each [formatter](guarded-edits.md#formatters) that runs in guarded edits and
    `defence fix`."""
    advice: tuple[Advice, ...] = ()
    """A table for each [line of advice](guarded-edits.md#advice) that an edit may earn."""
    pins: Texts = {}
    """The version of each package that [several validators share](packages.md)."""
    plugins: Strings = ()
    """Python files or modules that offer [adapters](adapters.md)."""
    projects: Strings = ()
    """Globs for the directories that have [configs of their own](monorepos.md)."""
    exclude: Globs = Globs()
    """Files that get no item, even when they are named."""
    require: Strings = ()
    """Validators that give no verdict, rather than skip, when they cannot run. `"*"` is all.
    `--require`, `DEFENCE_REQUIRE` and `SUPERTOOL_REQUIRE_VALIDATORS` add to it."""
    cache: bool = True
    """`false` turns [the cache](cache.md) off."""
    cache_ttl_hours: Hours | None = None
    """How long every entry of the cache lasts. 0 means no expiry."""
    fingerprint_paths: Strings = ()
    """Files, directories or globs that go into every cache key."""
    max_file_bytes: int = DEFAULT_MAX_FILE_BYTES
    """A larger file gets no verdict."""
    suppressions: Suppressions = "allow"
    """`forbid` fails each comment that silences a tool, so that only [the record](record.md)
    accepts a finding. `strict` also wants an entry there for
    [each narrowing of a defence](record.md#narrowings)."""
    context_file: str = "AGENTS.md"
    """Where `defence context` writes the
    [instructions for coding agents](agent-hook.md#standing-instructions)."""

    @property
    def uses_cache(self) -> bool:
        return self.cache and not os.environ.get("SUPERTOOL_NO_VALIDATOR_CACHE")

    def places(self, name: str) -> list[str]:
        """Return the project's file or directory of this name, and then each base's."""
        inherited = (normpath(f"{base.directory}/{name}") for base in reversed(self.bases))
        return list(dict.fromkeys((name, *inherited)))


def kinds_of(section: type) -> dict[str, Any]:
    """Return the type of each field that a config can set, without its ``| None``."""
    return {
        name: get_args(hint)[0] if NoneType in getattr(hint, "__args__", ()) else hint
        for name, hint in section.__annotations__.items()
        if name not in _NOT_KEYS
    }


def at_version(package: str, version: str) -> str:
    """Return the entry of ``packages`` that pins a package to a version."""
    separator = {"npm": "@", "conda": "="}.get(package.partition(":")[0], "==")
    return f"{package}{separator}{version}"
