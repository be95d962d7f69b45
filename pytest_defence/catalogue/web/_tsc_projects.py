"""TypeScript projects: what each one reads, and running tsc against fresh declarations.

tsc reads a referenced project only through its built declarations. So those are emitted anew
from source, into a sandbox, and the project that needs them is checked there.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import read_data
from pytest_defence.catalogue._lookups import repository
from pytest_defence.catalogue.web._npm import is_before, scratch
from pytest_defence.catalogue.web._npm_inputs import imports, installed, members, strings
from pytest_defence.errors import ToolFault
from pytest_defence.system.files import Version, walk
from pytest_defence.system.paths import joinpath, normpath, relpath, slashed
from pytest_defence.text import split_lines
from pytest_defence.tree.disk import Disk
from pytest_defence.tree.overlay import Overlay
from pytest_defence.tree.sandbox import Needs, Sandboxes

ERROR = re.compile(
    r"(?m)^(?:(?P<file>\S.*?)\((?P<line>\d+),(?P<col>\d+)\): )?"
    r"error (?P<code>TS\d+): (?P<msg>.*(?:\n  .*)*)"
)
DECLARATION = re.compile(r"\.d\.(?:[cm]?|[^./]+\.)ts$")
_REPORT = ("--pretty", "false", "--locale", "en", "--explainFiles", "false", "--listFiles")
_EMIT = (
    *("--declaration", "--emitDeclarationOnly", "--incremental", "--declarationMap", "false"),
    *("--noEmit", "false", "--noEmitOnError", "false"),
)
_T = TypeVar("_T")
_NOT_PORTABLE = re.compile(r"error TS(?:2742|2883)")
_RUNS: WeakKeyDictionary[object, dict[object, Any]] = WeakKeyDictionary()
"""What the batches of one run have learnt, so that a library is built once for all its users."""


class Project(NamedTuple):
    path: Path
    config: Mapping[str, Any]
    """The config as ``tsc --showConfig`` resolves it."""

    @property
    def options(self) -> Mapping[str, Any]:
        return self.config.get("compilerOptions") or {}

    @property
    def files(self) -> list[Path]:
        return [self.resolve(name) for name in self.config.get("files") or ()]

    @property
    def references(self) -> list[Path]:
        references = self.config.get("references") or ()
        return [config_at(self.resolve(reference["path"])) for reference in references]

    @property
    def output(self) -> Path:
        """The directory in which a build puts its declarations."""
        if bundle := self.options.get("outFile"):
            return self.resolve(bundle).parent
        directories = (self.options.get(key) for key in ("declarationDir", "outDir", "rootDir"))
        return self.resolve(next(filter(None, directories), "."))

    def resolve(self, name: str) -> Path:
        return Path(normpath(self.path.parent / name))


class Trail(NamedTuple):
    """A record of what tsc read and did to reach its answers."""

    projects: list[Project]
    reports: list[frozenset[str]]
    """The lines of each report, which include tsc's lookups and the files that it read."""
    members: list[Path]
    """The directories of the workspace members that might have been built."""
    built: list[Path]
    start_times: list[int]
    """When each part of the work began."""


class Compiler:
    """Runs tsc for one batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.trail = Trail([], [], [], [], [time.time_ns()])
        # Each run has its own event for cancelling, so nothing here outlives it.
        run = _RUNS.setdefault(batch.cancelled, {}) if batch.cancelled else {}
        self._known = run.setdefault((batch.settings.name, batch.which(), batch.is_kept), {})

    def projects(self, top: Path) -> Iterator[Project]:
        """Yield a project and then those that it references, nearest first."""
        paths = [config_at(top)]
        for path in paths:
            project = self._project(path)
            yield project
            paths += [other for other in dict.fromkeys(project.references) if other not in paths]

    def check(self, project: Project, *more: str) -> str:
        """Return tsc's report, which lists the files that it read and how long it checked them."""
        with scratch() as directory:
            flags = ["--noEmit", "--extendedDiagnostics", *more]
            if project.options.get("incremental") or project.options.get("composite"):
                flags += ["--tsBuildInfoFile", f"{directory}/info"]  # Written despite --noEmit.
            return self._run(project, flags, ())

    def _project(self, path: Path) -> Project:
        def show_config() -> Project:
            batch = self._batch
            self.trail.projects.append(Project(path, {}))  # It counts even if it is broken.
            done = batch.run(*batch.settings.args, "-p", slashed(path), "--showConfig", ok=(0,))
            self.trail.projects[-1] = Project(path, batch.json(done))
            return self.trail.projects[-1]

        return self._once(path, show_config)

    def _once(self, key: object, work: Callable[[], _T]) -> _T:
        """Do some work once for the run, and add its trail to that of each batch that uses it."""
        lists = cast(tuple[list[object], ...], self.trail)
        if key in self._known:
            answer, earlier = self._known[key]
            for entries, recorded in zip(lists, earlier, strict=True):
                entries.extend(recorded.values())
        else:
            starts = [len(entries) for entries in lists]
            self.trail.start_times.append(time.time_ns())
            answer = work()
            added = (entries[start:] for entries, start in zip(lists, starts, strict=True))
            self._known[key] = (
                answer,
                [{id(entry): entry for entry in entries} for entries in added],
            )
        return cast(_T, answer)

    def _run(self, project: Project, flags: list[str], users: tuple[Path, ...]) -> str:
        if project.path in users:
            raise ToolFault(f"the project references of {project.path} form a cycle")
        projects, users = list(self.projects(project.path)), (*users, project.path)
        built: dict[Path, bytes] = {}
        for member in self._members(projects):
            if member.path not in users:
                with contextlib.suppress(ToolFault):  # Then something else builds it.
                    built |= self._declarations(member, users)
        for reference in reversed(projects[1:]):
            built |= self._declarations(reference, users)
        if not built:
            return self._report(project.path, flags)
        self.trail.built.extend(built)
        sources = {slashed(path) for part in projects for path in (part.path, *part.files)}
        return self._run_in_sandbox(built, sources, project, flags)

    def _members(self, projects: list[Project]) -> Iterator[Project]:
        """Yield the workspace members that are imported with no reference and built by tsc."""
        directories = {directory for project in projects for directory in self._imported(project)}
        self.trail.members.extend(directories)
        for directory in sorted(directories):
            config = directory / "tsconfig.json"
            if not config.exists() or any(project.path == config for project in projects):
                continue
            with contextlib.suppress(ToolFault, OSError):
                member = self._project(config)
                declares = member.options.get("composite") or member.options.get("declaration")
                output = f"{relpath(member.output, directory)}/".encode()
                is_published = (
                    output != b"./" and output in (directory / "package.json").read_bytes()
                )
                if declares and is_published and not member.options.get("noEmit"):
                    yield member

    def _imported(self, project: Project) -> set[Path]:
        names = (name for file in project.files for name in imports(file) if name[0] not in "./")
        return self._once(
            ("imported", project.path), lambda: members(project.path.parent, set(names))
        )

    def _run_in_sandbox(
        self, built: Mapping[Path, bytes], sources: set[str], project: Project, flags: list[str]
    ) -> str:
        """Run tsc in a sandbox that has these declarations, and real copies of all that it reads.

        Through a link it would meet a member's stale build, and a package's types may get no name.
        """
        versions = {slashed(path): Version("file", data) for path, data in built.items()}
        tree = Overlay(Disk(Path(repository(self._batch))), versions)
        with Sandboxes() as sandboxes:
            while True:
                with sandboxes.lend(tree, Needs(sources, writes=False)) as sandbox:
                    config, copy = sandbox.path_of(slashed(project.path)), sandbox.view(tree)
                    report = self._report(Path(config), flags, sandbox.base)
                packages_matter = _NOT_PORTABLE.search(report)
                read_through_links = {
                    line
                    for line in split_lines(report)
                    if line.startswith(joinpath(tree.root, "")) and os.path.isfile(line)
                }
                if not packages_matter:
                    read_through_links = {
                        path for path in read_through_links if "/node_modules/" not in path
                    }
                if read_through_links <= sources:
                    break
                sources = sources | read_through_links

        def with_absolute_name(error: re.Match[str]) -> str:
            name = error["file"]
            if not name:
                return error[0]
            return normpath(self._batch.cwd / name) + error[0][len(name) :]

        return copy.at_home(ERROR.sub(with_absolute_name, report))

    def _report(self, config: Path, flags: list[str], base: str = "") -> str:
        batch = self._batch
        if batch.is_kept and "--listFilesOnly" not in flags:
            flags = [*flags, "--traceResolution"]
        done = batch.run(
            *batch.settings.args, "-p", slashed(config), *_REPORT, *flags, ok=(0, 1, 2)
        )
        report = _after_trace(done.stdout)
        if done.code and not ERROR.search(report):
            raise ToolFault(f"tsc {done.describe()}")
        if batch.is_kept:
            self.trail.reports.append(frozenset(split_lines(done.stdout.replace(base, ""))))
        return report

    def _declarations(self, project: Project, users: tuple[Path, ...]) -> dict[Path, bytes]:
        """Return the declarations that a build would write, by the path it would give each."""
        return self._once(("declarations", project.path), lambda: self._emit(project, users))

    def _emit(self, project: Project, users: tuple[Path, ...]) -> dict[Path, bytes]:
        sources = [
            file
            for file in project.files
            if file.suffix != ".json" and not DECLARATION.search(file.name)
        ]
        if not sources:
            return {}
        with scratch() as directory:
            out = directory / "out"
            flags = [*_EMIT, *self._no_check_flags, "--tsBuildInfoFile", f"{directory}/info"]
            if bundle := project.options.get("outFile"):
                flags += ["--outFile", f"{out}/{os.path.basename(bundle)}"]
                sources = sources[:1]
            else:
                flags += ["--declarationDir", slashed(out)]
            report = self._run(project, flags, users)
            written = [Path(entry) for entry in walk(out) if entry.is_file()]
            if len(written) < len(sources):
                error = ERROR.search(report)
                reason = error[0] if error else "tsc left a file out"
                raise ToolFault(f"the referenced project {project.path} does not build: {reason}")
            return {project.output / path.relative_to(out): path.read_bytes() for path in written}

    @cached_property
    def _no_check_flags(self) -> tuple[str, ...]:
        """The flags that skip type checking, since a reference's errors belong to its own run."""
        return () if is_before(self._batch, "5.6") else ("--noCheck",)


def _after_trace(output: str) -> str:
    """Return the output from the first error, or else from the first file that is listed."""
    starts = [
        offset for offset in (output.find("error TS"), f"\n{output}".find("\n/")) if offset >= 0
    ]
    return output[output.rfind("\n", 0, min(starts, default=0)) + 1 :]


def config_at(path: Path) -> Path:
    path = Path(normpath(path))
    return path / "tsconfig.json" if path.is_dir() else path


def reads(config: Path, seen: set[Path], base: Path | None = None) -> Iterator[Path]:
    """Yield a config, those that it extends and references, and the sources that they name.

    ``base`` is the directory of the project that inherits this config.
    """
    if config in seen:
        return
    seen.add(config)
    yield config
    data = read_data(config)
    if not isinstance(data, dict):
        return
    here, base = config.parent, base or config.parent
    for name in strings(data.get("extends")):
        for candidate in (name, f"{name}.json", f"{name}/tsconfig.json"):
            path = here / candidate if name.startswith((".", "/")) else installed(here, candidate)
            if path and not path.is_dir():
                yield from reads(Path(normpath(path)), seen, base)
    for name in strings(data.get("references")):
        reference = config_at(here / name)
        yield reference.parent
        yield from reads(reference, seen)
    options = data.get("compilerOptions")
    options = options if isinstance(options, dict) else {}
    named = [
        *strings([data.get("files"), data.get("include"), options.get("typeRoots")]),
        *(
            joinpath(*strings(options.get("baseUrl")), target)
            for target in strings(options.get("paths"))
        ),
    ]
    for pattern in named:
        fixed = re.sub(r"[^/]*[*?].*", "", pattern.replace("${configDir}", slashed(base)))
        yield Path(normpath(here / fixed))
