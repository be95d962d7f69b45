"""The adapter interface: an ``Adapter`` is handed a ``Batch`` of files, and returns verdicts."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, final

from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.adapters.toolbox import Toolbox
from pytest_defence.config.settings import Role, Scope, Settings
from pytest_defence.config.table import Table
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import (
    Clean,
    Diagnostic,
    Finding,
    NoVerdict,
    Patch,
    Severity,
    Skipped,
    Verdict,
)
from pytest_defence.system import process, programs
from pytest_defence.system.directories import cache_directory, make_private
from pytest_defence.system.files import Revision
from pytest_defence.system.paths import (
    comparable,
    joinpath,
    normpath,
    realpath,
    relpath,
    slashed,
)
from pytest_defence.system.process import Completed
from pytest_defence.text import Unit, code_points, decode, split_lines
from pytest_defence.tree import Tree
from pytest_defence.tree.names import by_nearest
from pytest_defence.tree.types import Types

if TYPE_CHECKING:
    from pytest_defence.tree.sandbox.box import Sandbox

_T = TypeVar("_T")
_CONFIG_NAME = re.compile(r"(?<![\w./-])(?!/)[\w./-]+\.(?:cfg|dist|ini|neon|toml|xml|ya?ml)\b")
_LEAST_FREE_BYTES = 2**16
_FIXED_ENV = {"NO_COLOR": "1", "UV_PYTHON_DOWNLOADS": "never"}


class Adapter(ABC):
    """Turns one tool's output into verdicts.

    A subclass sets ``name`` and ``match`` and implements ``check``. All else is optional.
    One instance serves concurrent batches, so it must keep no state.
    """

    name: str
    """What a config calls it."""
    definition: Table = Table({}, Path())
    """The TOML file that declares it, if one does."""
    match: str | Sequence[str]
    """The files that it checks unless the config says otherwise."""
    shebangs: Sequence[str] = ()
    """Interpreters whose scripts it also checks, when they have no extension."""
    types: Types = Types()
    """What its files must also be, such as text, unless the config gives types."""
    summary: str = ""
    """What it requires of a file, in one line."""
    clean_means: str | None = None
    """A limit of a pass that users could overlook."""
    notes: str = ""
    """What else a user should know of the tool, in Markdown, for ``defence explain NAME``."""
    role: Role = "check"
    """``runner`` if it executes the project's code. ``defence`` only if the project can write rules
    for it, each identifier resolves offline, and every way to silence it is declared."""

    tool: str | None = None
    """The program that ``Batch.run`` starts."""
    tool_variable: str | None = None
    """An environment variable that names another copy of that program."""
    packages: Sequence[str] = ()
    """Where it is published: a name on PyPI, or one after ``npm:``, ``conda:`` or ``apt:``."""
    self_contained: bool = False
    """It loads no plugins and none of the project's libraries, so its package alone will do."""
    install: str | None = None
    """The command that installs it, if that does not follow from ``packages``."""
    url: str | None = None
    """Its home page."""
    rule_url: str | None = None
    """Where ``{code}`` is documented."""
    codes: str = ".+"
    """A regular expression for the shape of its identifiers."""
    detect: Sequence[str] = ()
    """Signs that a project uses it: a glob, or ``GLOB:PATTERN`` for a file that holds a match."""
    hooks: Sequence[str] = ()
    """The ids of the pre-commit hooks that run it."""
    oldest: str | None = None
    """The oldest release of it that the adapter can read."""
    dialects: Sequence[str] = ()
    """What the config's ``dialect`` may be."""
    batch_size: int | None = None
    """The most files that one run takes."""
    parallel: bool = False
    """The tool uses every core itself, so splitting its batch gains nothing."""

    syntax: bool = False
    """It only parses: ``@syntax`` selects it, and its regressions undo a guarded edit."""
    rolls_back: bool = False
    """Its regressions undo a guarded edit too, unless the ``Finding`` has ``must_fix`` off."""
    scope: Scope = "file"
    """``program`` if a file's verdict depends on other files: one run for each program."""
    markers: Sequence[str] = ()
    """File names that mark the top directory of a program."""
    formatter: bool = False
    """Its fixes are layout, so it takes its turn on a file after the linters."""
    guesses: bool = False
    """Its fixes are guesses, as a speller's are. Only ``--unsafe`` makes them, and only in text."""
    finds_secrets: bool = False
    """No validator's report quotes a file in which this one has a finding."""
    secret_codes: Container[str] = ()
    """As ``finds_secrets``, for findings with these identifiers only."""

    in_process: bool = False
    """Its work is Python code, which the engine may pickle and move to a helper process."""
    may_hang: bool = False
    """In process it runs the project's code or patterns, so it always goes to a helper."""
    reads_neighbours: bool = True
    """It may read other files than its own, its ``config_files`` and its ``landmarks``."""
    writes_files: bool = True
    """It may write in the project, so it runs in a sandbox."""
    writes_if: Sequence[str] = ()
    """Regular expressions for the settings, in a config of the tool's, that make it write."""
    rewrites: bool = False
    """Its check is a run that rewrites the files, so it is given copies."""

    bad: Sequence[str] = ()
    """Varied texts that the tool objects to. They are its canaries, and its test in the doctor."""
    example: str | None = None
    """A name for a file of such text, which no project would tell the tool to ignore."""
    parse_errors: Sequence[str] = ()
    """Regular expressions for its identifiers that mean that a file did not parse."""

    cacheable: bool = False
    """Set it only when the declarations below cover all that a verdict depends on. For a program,
    ``check`` gives the rest to ``Batch.consulted``."""
    depends_by_content: bool = False
    """What ``depends_on`` returns follows from the declared inputs, the file's content and that of
    the paths returned. So it is not asked again while those stay the same."""
    config_files: Sequence[str] = ()
    """Config and ignore files that the tool looks for, from a file's directory upwards."""
    landmarks: Sequence[str] = ()
    """As ``config_files``, for files whose presence matters but whose content does not."""
    pyproject_tables: Sequence[str] | None = None
    """The names of the ``[tool.NAME]`` tables that it reads, or ``"*"`` if it may read any. Then
    metadata such as ``version`` does not count. By default any change does."""
    env_prefixes: Sequence[str] = ()
    """The prefixes of the environment variables that the tool reads."""
    libraries: Sequence[str] = ()
    """Top-level Python modules that do the checking."""
    version_args: Sequence[str] = ("--version",)
    """The arguments that make the tool print its version, for when a wrapper starts it."""

    suppressions: Sequence[str] = ()
    """Regular expressions for the comments that silence the tool, such as ``#\\s*noqa``."""
    baselines: Sequence[str] = ()
    """Globs for the files in which the tool itself records findings to ignore."""
    ignores: Sequence[str] = ()
    """Where its own config can silence it: a glob for an ignore file, or ``GLOB:KEY``, with
    ``=VALUE`` if only that counts, or ``GLOB:re:PATTERN``. See docs/recipes.md."""

    @abstractmethod
    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        """Return a verdict for each of ``batch.files``. One that is left out gets no verdict.

        Raise ``ToolFault`` when the run as a whole is unusable. The engine then calls again
        with smaller batches, to find the file that is to blame.
        """

    def configured(self, table: Table) -> Adapter:
        """Return the adapter for a validator whose ``checks`` and ``options`` are in ``table``."""
        for key in table.data:
            table.fail(key, f"{self.name} takes none")
        return self

    def also_checks(self, batch: Batch) -> Iterable[str]:
        """Return the files that the tool's config adds to ``match``. It must not start the tool."""
        return ()

    def prepare(self, batch: Batch) -> str | None:
        """Download whatever else it needs, for ``defence sync``, and say what that was."""
        return None

    def fix(self, batch: Batch, *, unsafe: bool = False) -> Mapping[str, Patch]:
        """Return a patch for each of ``batch.files`` that the tool can fix.

        The files are copies, so the tool may rewrite them inside ``Batch.rewriting``. It is given
        those that have a diagnostic with a ``fix`` or, if ``unsafe``, with ``suggestions``.
        """
        return {}

    def would_write(self, batch: Batch) -> bool:
        """Tell whether its check writes in this project, for a tool that does so only in some."""
        return self.rewrites

    @property
    def fixes(self) -> bool:
        return type(self).fix is not Adapter.fix

    def inputs(self, batch: Batch, config: Path | None) -> Iterable[Input]:
        """Return what else verdicts depend on, for the cache key and for widening a partial run.

        A path stands for its content, or that of all below it, and a string for itself. This is
        called once with ``None``, and once with each config file found or returned, so that it
        can follow one that extends another. The batch has a ``cwd``, but no files. By default,
        any word of a config that could name another config counts as an input.
        """
        if config is None or not (
            config.name in self.markers or _CONFIG_NAME.fullmatch(config.name)
        ):
            return ()
        return [
            config.parent / name
            for name in _CONFIG_NAME.findall(config.read_text("utf-8", "replace"))
        ]

    def depends_on(self, batch: Batch, file: str) -> Iterable[Input]:
        """Return what else this file's verdict depends on, such as a script that it sources.

        It is asked of every file, for its cache key and in a partial run, so it must be quick.
        """
        return ()

    def explain(self, code: str, batch: Batch) -> str | None:
        """Return the tool's own offline documentation for an identifier, if it has any."""
        return None

    def explains(self, code: str, batch: Batch) -> bool:
        """Tell whether ``explain`` has a page for an identifier that the tool has just printed.

        It is asked for each finding, so it does not start the tool. In doubt the answer is no.
        """
        return type(self).explain is not Adapter.explain and bool(re.fullmatch(self.codes, code))


@final
@dataclass(frozen=True)
class Batch:
    """Files for one run of a tool. Each was a readable regular file a moment ago."""

    files: tuple[str, ...]
    """Their names, relative to ``root``. Verdicts are keyed by these."""
    tree: Tree
    """The tree that holds them, which is always on disk."""
    cwd: Path
    """Where the tool runs: a program's top directory, else the validator's ``cwd``."""
    settings: Settings
    """The validator's table in the config."""
    adapter: Adapter
    cancelled: threading.Event | None = None
    _consulted: list[Input] | None = field(default=None, repr=False)
    _sandbox: Sandbox | None = field(default=None, repr=False)
    _memo: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def root(self) -> Path:
        """The project's directory, or its copy in a sandbox."""
        return self.tree.root

    @property
    def home(self) -> Path:
        """The project itself, of which ``root`` may be a sandbox's copy."""
        return self.tree.home

    @property
    def is_program(self) -> bool:
        return (self.settings.scope or self.adapter.scope) == "program"

    @property
    def is_kept(self) -> bool:
        """Whether ``consulted`` counts, for a tool that takes longer to say what it read."""
        return self._consulted is not None

    def consulted(self, inputs: Iterable[Input]) -> None:
        """Say what else a program's verdicts came from: all that the tool read or looked for.

        Unless this is called, they are not cached. A generator is not run if they will not be.
        """
        if self._consulted is not None:
            try:
                self._consulted.extend(inputs)
            except (OSError, ValueError, ToolFault, NotInstalled):
                self._consulted.append(UNKNOWN)

    def halves(self) -> list[Batch]:
        return [self.only(half) for half in halves(self.files)]

    def only(self, files: Iterable[str]) -> Batch:
        """Return the same batch with other files."""
        return replace(self, files=tuple(files))

    def by_nearest(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Group the files by the nearest directory that holds one of ``names``, or else ``cwd``."""
        return by_nearest(self.tree, names, self.files, self.settings.cwd)

    def on(self, tree: Tree) -> Batch:
        """Return the same batch in another copy of the project."""
        cwd = normpath(tree.root / relpath(self.cwd, self.root))
        return replace(self, tree=tree, cwd=Path(cwd))

    def inside(self, sandbox: Sandbox, tree: Tree) -> Batch:
        """Return the same batch in a sandbox that shows ``tree``."""
        return replace(self.on(sandbox.view(tree)), _sandbox=sandbox)

    def take_back(self) -> dict[str, Revision]:
        """Undo all that was written in its sandbox, and return what became of each file."""
        if self._sandbox is None:
            raise ToolFault(f"{self.settings.name} may rewrite copies only")
        revisions = self._sandbox.take_back()
        if revisions:
            self._refuse_full_disk()
        return {relpath(path, self.home): revision for path, revision in revisions.items()}

    def once(self, work: Callable[[Batch, str], _T], about: str) -> _T:
        """Return ``work(self, about)``, and remember it for as long as this batch lives."""
        if (work, about) not in self._memo:
            self._memo[work, about] = work(self, about)
        answer: _T = self._memo[work, about]
        return answer

    def has(self, file: str) -> bool:
        return comparable(self.path(file)) in self._by_path

    def path(self, file: str) -> str:
        """Return a file's absolute path."""
        path = f"{slashed(self.root)}/{file}"
        if "/." in path or "//" in path or file[-1:] in ("", "/"):
            return normpath(path)
        return path

    def arg(self, file: str) -> str:
        """Return a file's name for the command line, where no tool takes it for an option."""
        return "./" + (file if self.cwd == self.root else relpath(self.path(file), self.cwd))

    @property
    def args(self) -> list[str]:
        """Every file, as ``arg`` spells it."""
        return [self.arg(file) for file in self.files]

    def read(self, file: str) -> bytes:
        """Return a file's content."""
        path = self.path(file)
        if path in self.tree.changes:  # Only its inputs are asked of a tree that is not on disk.
            return self.tree.read(file)
        with open(path, "rb", buffering=0) as stream:
            return stream.read()

    def text(self, file: str) -> str:
        """Return a file's text, without its byte order mark. Undecodable bytes become U+FFFD."""
        return decode(self.read(file), "replace")

    @property
    def cache_dir(self) -> Path:
        """A directory outside the project for the tool's own cache. It may not exist yet."""
        project = hashlib.sha256(os.fsencode(self.home)).hexdigest()[:16]
        tools = cache_directory() / "tools"
        with contextlib.suppress(OSError):  # The tool will say that it cannot write there.
            make_private(tools)
        return tools / project / self.settings.name

    def getenv(self, name: str) -> str | None:
        """Return a variable from the validator's ``env``, or else from the environment."""
        return self.toolbox.getenv(name)

    def which(self, tool: str | None = None) -> str:
        """Find a program, by default the adapter's: in its packages, the project, then PATH."""
        return self.toolbox.which(tool)

    @property
    def packages(self) -> list[Path]:
        """Where environments may be: ``cwd`` in the project itself, and up to the repository."""
        return self.toolbox.packages

    @cached_property
    def toolbox(self) -> Toolbox:
        return Toolbox(self.adapter, self.settings, self.tree, self.cwd)

    def version(self) -> tuple[int, ...] | None:
        """Return the tool's version, if it tells one. An npm package's is in its manifest."""
        program = Path(self.which()).resolve()
        if package := re.match(r".*/node_modules/(?:@[^/]+/)?[^./][^/]*", slashed(program)):
            with contextlib.suppress(OSError, ValueError, LookupError):
                manifest = Path(package[0], "package.json").read_bytes()
                return parse_version(json.loads(manifest)["version"])
        if not self.adapter.version_args:
            return None
        done = self.run(*self.adapter.version_args, ok=None)
        return parse_version(done.stdout or done.stderr) if done.code == 0 else None

    def run(
        self,
        *args: str,
        ok: Container[int] | None = (0, 1),
        tool: str | None = None,
        stdin: bytes | None = None,
        env: Mapping[str, str | None] | None = None,
    ) -> Completed:
        """Run the tool. A signal, a timeout or an exit code outside ``ok`` is a ``ToolFault``."""
        program = self.which(tool)
        variables = process.environment({**_FIXED_ENV, **self.settings.env, **(env or {})})
        if environment := self.toolbox.environment:
            variables = environment.activated(variables)
            args = tuple(map(self.toolbox.pinned_python, args))
        argv = [program, *args]
        is_cut_short = False
        if self.root == self.home:
            done = self._start(argv, variables, stdin)
        else:
            from pytest_defence.adapters import sandboxed

            with sandboxed.in_sandbox(variables, self.toolbox, argv) as variables:
                done = self._start(argv, variables, stdin)
            is_cut_short = sandboxed.reports_full_disk(done.stderr)
        if done.code < 0 or (ok is not None and done.code not in ok) or is_cut_short:
            raise ToolFault(f"{programs.name_of(program)} {done.describe()}")
        return done

    def _start(self, argv: list[str], env: Mapping[str, str], stdin: bytes | None) -> Completed:
        return process.run(
            argv,
            cwd=self.cwd,
            env=env,
            timeout=self.settings.timeout,
            stdin=stdin,
            cancelled=self.cancelled,
        ).with_lf_endings()

    def _refuse_full_disk(self) -> None:
        """Raise ``ToolFault`` if no room is left, since what a tool wrote may be cut short."""
        import shutil

        if shutil.disk_usage(self.root).free < _LEAST_FREE_BYTES:
            raise ToolFault("the disk that holds the sandbox is full")

    @contextlib.contextmanager
    def rewriting(self) -> Iterator[dict[str, Patch]]:
        """Collect patches from what the block does to the files, and then restore the files."""
        if self.files and self.root == self.home:
            raise ToolFault(f"{self.settings.name} may rewrite copies only")
        paths = {file: Path(self.path(file)) for file in self.files}
        before = {file: path.read_bytes() for file, path in paths.items()}
        patches: dict[str, Patch] = {}
        removed = []
        try:
            yield patches
            if paths:
                self._refuse_full_disk()
        finally:
            for file, path in paths.items():
                if not path.is_file():
                    removed.append(file)
                elif (after := path.read_bytes()) == before[file]:
                    continue
                else:
                    patches[file] = Patch.between(before[file], after)
                path.write_bytes(before[file])
        if removed:
            raise ToolFault(f"{self.settings.name} removed {self.arg(removed[0])}")

    def json(self, done: Completed, text: str | None = None) -> Any:
        """Parse ``text``, by default the standard output. What is not JSON is a ``ToolFault``."""
        try:
            return json.loads(done.stdout if text is None else text)
        except (ValueError, RecursionError):
            name = self.adapter.tool or self.settings.name
            raise ToolFault(f"{name} gave no JSON report. It {done.describe()}") from None

    def find(self, reported: str) -> str | None:
        """Return the project-relative name of a path that the tool printed, if it is a file."""
        if file := self._by_path.get(comparable(reported)):
            return file
        path = normpath(joinpath(self.cwd, reported))
        if file := self._by_path.get(comparable(path)):
            return file
        if not os.path.isfile(path):
            return None
        real = realpath(path)
        root = realpath(self.root)
        linked = self.root != self.home and not Path(real).is_relative_to(root)
        return self._by_real_path.get(real) or relpath(real, self.home if linked else root)

    def locate(self, reported: str) -> str:
        """Return what ``find`` does, but raise ``ToolFault`` for a name that is no file."""
        if file := self.find(reported):
            return file
        raise ToolFault(f"{self.settings.name} reported on {reported!r}, which is not a file")

    def column(self, file: str, line: int, col: int, unit: Unit) -> int:
        """Convert a 1-based column that counts bytes or UTF-16 units to code points."""
        lines = self.once(_lines, file)
        return code_points(lines[line - 1], col - 1, unit) + 1 if 0 < line <= len(lines) else col

    def judge(
        self,
        diagnostics: Iterable[Diagnostic],
        *,
        examined: Iterable[str],
        otherwise: Verdict | None = None,
        failing: Sequence[Severity] = ("error",),
    ) -> dict[str, Verdict]:
        """Turn diagnostics, each with its ``file`` set, into verdicts.

        A file with a ``failing`` diagnostic has a finding. Any other is clean only if it is
        among ``examined``, the files that the tool is known to have opened; the rest get
        ``otherwise``, or no verdict. Diagnostics about files outside the batch are kept.
        """
        by_file: dict[str, list[Diagnostic]] = {file: [] for file in self.files}
        foreign = []
        for diagnostic in diagnostics:
            if diagnostic.file is None:
                raise ToolFault(f"{self.settings.name} named no file for: {diagnostic.msg}")
            if diagnostic.file in by_file:
                by_file[diagnostic.file].append(replace(diagnostic, file=None))
            else:
                foreign.append(diagnostic)
        opened = set(examined)
        verdicts: dict[str, Verdict] = {}
        for file, reported in by_file.items():
            if any(diagnostic.severity in failing for diagnostic in reported):
                verdicts[file] = Finding(tuple(reported))
            elif file in opened:
                verdicts[file] = Clean(tuple(reported))
            elif otherwise:
                verdicts[file] = otherwise
        return _attach_foreign(verdicts, foreign) if foreign else verdicts

    @cached_property
    def _by_path(self) -> dict[str, str]:
        paths = {comparable(self.path(file)): file for file in self.files}
        # Some tools print U+FFFD for each byte of a name that is not UTF-8.
        unprintable = [path for path in paths if not path.isprintable()]
        return {
            os.fsencode(path).decode(errors="replace"): paths[path] for path in unprintable
        } | paths

    @cached_property
    def _by_real_path(self) -> dict[str, str]:
        return {realpath(self.path(file)): file for file in self.files}


def idle(adapter: Adapter) -> Skipped:
    """Return the verdict for a file that a tool passed with every rule off."""
    return Skipped(f"every rule of {adapter.name} is turned off for it", ignored=True)


def parse_version(text: str) -> tuple[int, ...] | None:
    found = re.search(r"\d+(?:\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else None


def halves(items: Sequence[_T]) -> tuple[Sequence[_T], Sequence[_T]]:
    """Split work that failed as a whole in two, to find the part that is to blame."""
    return items[: len(items) // 2], items[len(items) // 2 :]


def _lines(batch: Batch, file: str) -> list[str]:
    return split_lines(batch.text(file))


def _attach_foreign(
    verdicts: dict[str, Verdict], foreign: Sequence[Diagnostic]
) -> dict[str, Verdict]:
    """Have one verdict carry the diagnostics about other files, for the engine to deliver."""
    for file, verdict in verdicts.items():
        if isinstance(verdict, Clean | Finding):
            return verdicts | {file: replace(verdict, diagnostics=(*verdict.diagnostics, *foreign))}
    for file, verdict in verdicts.items():
        if isinstance(verdict, NoVerdict):
            return verdicts | {file: replace(verdict, elsewhere=tuple(foreign))}
    return verdicts
