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
    """As tsc resolves it."""

    @property
    def options(self) -> Mapping[str, Any]:
        return self.config.get("compilerOptions") or {}

    @property
    def files(self) -> list[Path]:
        return [self.place(name) for name in self.config.get("files") or ()]

    @property
    def references(self) -> list[Path]:
        return [config_at(self.place(each["path"])) for each in self.config.get("references") or ()]

    @property
    def output(self) -> Path:
        """The directory in which a build puts its declarations."""
        if bundle := self.options.get("outFile"):
            return self.place(bundle).parent
        places = (self.options.get(key) for key in ("declarationDir", "outDir", "rootDir"))
        return self.place(next(filter(None, places), "."))

    def place(self, name: str) -> Path:
        return Path(normpath(self.path.parent / name))


class Trail(NamedTuple):
    """What some answers came from."""

    projects: list[Project]
    reports: list[frozenset[str]]
    """The lines of each, among which are tsc's lookups and the files that it read."""
    members: list[Path]
    """The directories of the workspace members that might have been built."""
    built: list[Path]
    moments: list[int]
    """When each part of the work began."""


class Compiler:
    """tsc for one batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.trail = Trail([], [], [], [], [time.time_ns()])
        # Each run has its own event for cancelling, so nothing here outlives it.
        run = _RUNS.setdefault(batch.cancelled, {}) if batch.cancelled else {}
        self._known = run.setdefault((batch.settings.name, batch.which(), batch.is_kept), {})

    def projects(self, top: Path) -> Iterator[Project]:
        """A project and then those that it references, nearest first."""
        paths = [config_at(top)]
        for path in paths:
            yield (project := self._project(path))
            paths += [each for each in dict.fromkeys(project.references) if each not in paths]

    def check(self, project: Project, *more: str) -> str:
        """tsc's report, with the files that it read and how long it checked them."""
        with scratch() as directory:
            flags = ["--noEmit", "--extendedDiagnostics", *more]
            if project.options.get("incremental") or project.options.get("composite"):
                flags += ["--tsBuildInfoFile", f"{directory}/info"]  # These write, even so.
            return self._run(project, flags, ())

    def _project(self, path: Path) -> Project:
        def shown() -> Project:
            batch = self._batch
            self.trail.projects.append(Project(path, {}))  # It counts even if it is broken.
            done = batch.run(*batch.settings.args, "-p", slashed(path), "--showConfig", ok=(0,))
            self.trail.projects[-1] = Project(path, batch.json(done))
            return self.trail.projects[-1]

        return self._once(path, shown)

    def _once(self, key: object, work: Callable[[], _T]) -> _T:
        """Whichever batch uses an answer depends on what that came from."""
        lists = cast(tuple[list[object], ...], self.trail)
        if key in self._known:
            answer, earlier = self._known[key]
            for ours, more in zip(lists, earlier, strict=True):
                ours.extend(more.values())
        else:
            starts = [len(each) for each in lists]
            self.trail.moments.append(time.time_ns())
            answer = work()
            added = (each[start:] for each, start in zip(lists, starts, strict=True))
            self._known[key] = answer, [{id(it): it for it in each} for each in added]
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
        sources = {slashed(path) for each in projects for path in (each.path, *each.files)}
        return self._beside(built, sources, project, flags)

    def _members(self, projects: list[Project]) -> Iterator[Project]:
        """Workspace members that these import with no reference, and whose types tsc builds."""
        places = {place for each in projects for place in self._imported(each)}
        self.trail.members.extend(places)
        for place in sorted(places):
            if not (config := place / "tsconfig.json").exists() or any(
                each.path == config for each in projects
            ):
                continue
            with contextlib.suppress(ToolFault, OSError):
                member = self._project(config)
                declares = member.options.get("composite") or member.options.get("declaration")
                output = f"{relpath(member.output, place)}/".encode()
                is_published = output != b"./" and output in (place / "package.json").read_bytes()
                if declares and is_published and not member.options.get("noEmit"):
                    yield member

    def _imported(self, project: Project) -> set[Path]:
        names = (name for file in project.files for name in imports(file) if name[0] not in "./")
        return self._once(
            ("imported", project.path), lambda: members(project.path.parent, set(names))
        )

    def _beside(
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
                strays = {
                    line
                    for line in split_lines(report)
                    if line.startswith(joinpath(tree.root, "")) and os.path.isfile(line)
                    if packages_matter or "/node_modules/" not in line
                }
                if strays <= sources:
                    break
                sources = sources | strays

        def with_absolute_name(error: re.Match[str]) -> str:
            name = error["file"] or ""
            return (name and normpath(self._batch.cwd / name)) + error[0][len(name) :]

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
        """What a build would write for other projects to read, by where it would write it."""
        return self._once(("declarations", project.path), lambda: self._emit(project, users))

    def _emit(self, project: Project, users: tuple[Path, ...]) -> dict[Path, bytes]:
        due = [f for f in project.files if f.suffix != ".json" and not DECLARATION.search(f.name)]
        if not due:
            return {}
        with scratch() as directory:
            out = directory / "out"
            flags = [*_EMIT, *self._unchecked, "--tsBuildInfoFile", f"{directory}/info"]
            if bundle := project.options.get("outFile"):
                flags += ["--outFile", f"{out}/{os.path.basename(bundle)}"]
                due = due[:1]
            else:
                flags += ["--declarationDir", slashed(out)]
            report = self._run(project, flags, users)
            written = [Path(entry) for entry in walk(out) if entry.is_file()]
            if len(written) < len(due):
                why = error[0] if (error := ERROR.search(report)) else "tsc left a file out"
                raise ToolFault(f"the referenced project {project.path} does not build: {why}")
            return {project.output / path.relative_to(out): path.read_bytes() for path in written}

    @cached_property
    def _unchecked(self) -> tuple[str, ...]:
        """A reference's own errors are for its own run to find."""
        return () if is_before(self._batch, "5.6") else ("--noCheck",)


def _after_trace(output: str) -> str:
    """From the first error, or else the first file that is listed."""
    marks = [at for at in (output.find("error TS"), f"\n{output}".find("\n/")) if at >= 0]
    return output[output.rfind("\n", 0, min(marks, default=0)) + 1 :]


def config_at(path: Path) -> Path:
    path = Path(normpath(path))
    return path / "tsconfig.json" if path.is_dir() else path


def reads(config: Path, seen: set[Path], base: Path | None = None) -> Iterator[Path]:
    """A config, those that it extends and references, and the sources that any of them names.

    ``base`` is the directory of the project that inherits this config.
    """
    if config in seen:
        return
    seen.add(config)
    yield config
    if not isinstance(data := read_data(config), dict):
        return
    here, base = config.parent, base or config.parent
    for name in strings(data.get("extends")):
        for each in (name, f"{name}.json", f"{name}/tsconfig.json"):
            path = here / each if name.startswith((".", "/")) else installed(here, each)
            if path and not path.is_dir():
                yield from reads(Path(normpath(path)), seen, base)
    for name in strings(data.get("references")):
        yield (reference := config_at(here / name)).parent
        yield from reads(reference, seen)
    options = data.get("compilerOptions")
    options = options if isinstance(options, dict) else {}
    named = [
        *strings([data.get("files"), data.get("include"), options.get("typeRoots")]),
        *(joinpath(*strings(options.get("baseUrl")), p) for p in strings(options.get("paths"))),
    ]
    for pattern in named:
        fixed = re.sub(r"[^/]*[*?].*", "", pattern.replace("${configDir}", slashed(base)))
        yield Path(normpath(here / fixed))
