"""``go vet``, once for each module."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import option, unconfigured, upwards
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue._positions import Place, edit_at
from pytest_defence.catalogue.go import _go_inputs
from pytest_defence.errors import ToolFault
from pytest_defence.model import Diagnostic, Fix, NoVerdict, Skipped, Verdict
from pytest_defence.system.paths import joinpath, normpath, realpath, relpath, slashed
from pytest_defence.system.process import Completed
from pytest_defence.text import byte_order_mark

_OFFLINE = {"GOPROXY": "off", "GONOPROXY": "none", "GOSUMDB": "off", "GOTOOLCHAIN": "local"}
_SOURCES = ("GoFiles", "CgoFiles", "TestGoFiles", "XTestGoFiles", "InvalidGoFiles")
_FIELDS = ",".join(("Dir", "ImportPath", "ForTest", "Deps", "Error", "DepsErrors", *_SOURCES))
_DOCUMENT = re.compile(r"(?ms)^\{(?:\}|\n.*?^\})$")
_POSITION = re.compile(r"(.+?):(\d+)(?::(\d+))?")
_ERROR = re.compile(r"(?m)^(?:vet: )?([^\t\n].*?\.go:\d+(?::\d+)?): (.*(?:\n\t.*)*)")
_NOT_DOWNLOADED = re.compile(r"GOPROXY=off|go\.sum|cannot find module providing")
_NO_CGO = Skipped(
    "it uses cgo, which go has turned off here. Install a C compiler, or set CGO_ENABLED in env",
    unavailable=True,
)


@dataclass
class _Package:
    """A directory, with its tests."""

    files: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    errors: list[Any] = field(default_factory=list)
    has_inner_tests: bool = False
    units: set[str] = field(default_factory=set)
    """What vet reports on separately: the package itself, and its external tests."""


class GoVet(Adapter):
    name = "go-vet"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        """Yield the local modules that ``replace`` and ``use`` name, and the vendored ones."""
        if config is None:
            if workspace := batch.getenv("GOWORK"):
                yield Path(workspace)
            yield from _go_inputs.declared(batch)
        elif config.suffix == ".work" or config == batch.cwd / "go.mod":
            paths = (*_go_inputs.local_modules(config), config.parent / "vendor")
            yield from (path for path in paths if normpath(path) != slashed(batch.cwd))

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path]:
        """Embedded files, C and assembly lie in a package's directory or below it."""
        directory = Path(batch.path(file)).parent
        if re.search(r'(?m)^\s*//go:embed |^import "C"|^func .*[^{}\s,(]$', batch.text(file)):
            yield directory

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        if not any((directory / "go.mod").exists() for directory in upwards(batch.cwd)):
            return unconfigured(batch, "the file is in no module: there is no go.mod", ["go.mod"])
        packages = _packages(batch)
        diagnostics = [
            error for package in packages.values() for error in _load_errors(batch, package)
        ]
        stopped = {
            name: package.errors[0]["Err"] for name, package in packages.items() if package.errors
        }
        # A run names the packages that do not compile, but not the importers that it then skips.
        # So it is repeated without both kinds, until it succeeds.
        while remaining := {
            name: package for name, package in packages.items() if name not in stopped
        }:
            done = _go(
                batch, "vet", "-json", *_with_gcflags(batch, _cache_flag(remaining)), *remaining
            )
            if done.code == 0:
                diagnostics += _findings(batch, done, remaining)
                break
            diagnostics += [_diagnostic(batch, *error) for error in _ERROR.findall(done.stderr)]
            stopped |= _stopped_by(batch, done, remaining)
        batch.consulted(_consulted(batch))
        vetted = {file for package in remaining.values() for file in package.files}
        verdicts = batch.judge(dict.fromkeys(diagnostics), examined=vetted, otherwise=NoVerdict(""))
        reasons = {
            file: reason for name, reason in stopped.items() for file in packages[name].files
        }
        verdicts = {
            file: _explained(verdict, reasons.get(file)) for file, verdict in verdicts.items()
        }
        left_out = [file for file in batch.files if isinstance(verdicts[file], Skipped)]
        return verdicts | dict.fromkeys(_needing_cgo(batch, left_out), _NO_CGO)

    def explain(self, code: str, batch: Batch) -> str | None:
        if not re.fullmatch(r"[a-z][a-z0-9]*", code):
            return None
        done = batch.run("tool", "vet", "help", code, ok=None, env=_OFFLINE)
        return done.stdout if done.code == 0 else None


def _explained(verdict: Verdict, stopped: str | None) -> Verdict:
    """Add the reason to the verdict of a file that was not vetted."""
    if not isinstance(verdict, NoVerdict):
        return verdict
    if stopped is None:
        return Skipped("go leaves this file out, for its name, directory or build constraints")
    return replace(verdict, reason=f"go vet could not check this package: {stopped}")


def _needing_cgo(batch: Batch, left_out: Sequence[str]) -> list[str]:
    """Return the files that are left out only because go, unasked, has turned cgo off."""
    suspects = [file for file in left_out if '"C"' in batch.text(file)]
    if not suspects or batch.getenv("CGO_ENABLED"):
        return []
    env = {**batch.settings.env, "CGO_ENABLED": "1"}
    with_cgo = replace(batch, settings=batch.settings._replace(env=env))
    listed = {file for package in _packages(with_cgo).values() for file in package.files}
    return [file for file in suspects if file in listed]


def _go(batch: Batch, command: str, *args: str) -> Completed:
    # With -trimpath, Go's cache would replay positions from another copy of the module.
    flags = ["-buildvcs=false", "-trimpath=false"]
    if "-mod=mod" in (batch.getenv("GOFLAGS") or ""):  # It would rewrite go.mod.
        flags.append("-mod=readonly")
    return batch.run(command, *flags, *args, env=_OFFLINE)


def _cache_flag(packages: Mapping[str, _Package]) -> str:
    """Return a flag that only gives the named packages their own entries in Go's cache.

    Go 1.26 would replay the silence of a package that it last saw as a mere import. A named
    package with tests inside is also such an import, so the flag says which have them.
    """
    tested = sorted(name for name, package in packages.items() if package.has_inner_tests)
    return f"-gcflags=-I=defence-{zlib.crc32(ascii(tested).encode())}"


def _with_gcflags(batch: Batch, flag: str) -> list[str]:
    """Insert a flag in ``args`` before any package, and after the last ``-gcflags``."""
    args, place = batch.settings.args, 0
    for index, word in enumerate(args):
        name, equals, _ = word.partition("=")
        if name in ("-gcflags", "--gcflags"):
            place = index + (1 if equals else 2)
    return [*args[:place], flag, *args[place:]]


def _go_list(batch: Batch, *flags: str) -> list[Any]:
    chosen = {flag: option(batch.settings.args, flag, f"-{flag}") for flag in ("-tags", "-mod")}
    given = [f"{flag}={value}" for flag, value in chosen.items() if value]
    done = _go(batch, "list", "-e", "-test", *flags, *given, "./...")
    entries = [batch.json(done, text) for text in _DOCUMENT.findall(done.stdout)]
    if done.code or not (entries or "matched no packages" in done.stderr):
        raise ToolFault(f"go list {done.describe()}")
    return entries


def _consulted(batch: Batch) -> Iterator[Input]:
    yield from _go_inputs.consulted(batch, _go_list(batch, "-deps", f"-json={_go_inputs.FIELDS}"))


def _packages(batch: Batch) -> dict[str, _Package]:
    """Return the packages that hold the batch's files, by their names on a command line."""
    packages: dict[str, _Package] = {}
    for entry in _go_list(batch, f"-json={_FIELDS}"):
        if "Dir" not in entry:
            raise ToolFault(f"go list failed: {entry['Error']['Err']}")
        name = relpath(realpath(entry["Dir"]), realpath(batch.cwd))
        package = packages.setdefault(f"./{name}", _Package())
        paths = [joinpath(name, source) for key in _SOURCES for source in entry.get(key, ())]
        package.files.update(file for file in map(batch.find, paths) if file and batch.has(file))
        package.names.add(entry.get("ImportPath", "").partition(" ")[0])
        package.has_inner_tests |= bool(entry.get("TestGoFiles"))
        if entry.get("XTestGoFiles"):
            package.units.add("external tests")
        is_own = not entry.get("ForTest") and not entry.get("ImportPath", "").endswith(".test")
        if is_own and any(map(entry.get, ("GoFiles", "CgoFiles", "TestGoFiles"))):
            package.units.add("package")
        package.imports.update(dep.partition(" ")[0] for dep in entry.get("Deps", ()))
        package.errors += filter(None, [entry.get("Error"), *entry.get("DepsErrors", ())])
    return {name: package for name, package in packages.items() if package.files}


def _load_errors(batch: Batch, package: _Package) -> Iterator[Diagnostic]:
    """Yield the loading errors that a line of source causes, and not the machine."""
    for error in package.errors:
        if error["Pos"] and not _NOT_DOWNLOADED.search(error["Err"]):
            yield _diagnostic(batch, error["Pos"], error["Err"])


def _stopped_by(batch: Batch, done: Completed, packages: Mapping[str, _Package]) -> dict[str, str]:
    """Return the packages that a failed run could not vet, with the reason for each."""
    stopped = {}
    for header, text in re.findall(r"(?m)^# ([^\s\[]\S*).*\n((?:(?!# [^\[]).*\n)*)", done.stderr):
        for position, _ in _ERROR.findall(text):
            file = _place(batch, position)[0]
            for name, package in packages.items():
                inside = normpath(batch.cwd / name) == os.path.dirname(batch.path(file))
                if inside or (header in package.imports and not file.endswith("_test.go")):
                    stopped[name] = f"{file} does not compile"
    if not stopped:
        raise ToolFault(f"go vet {done.describe()}")
    return stopped


def _findings(
    batch: Batch, done: Completed, packages: Mapping[str, _Package]
) -> Iterator[Diagnostic]:
    """Read each package's JSON document, which is on standard error before Go 1.26.

    Go 1.26 also replays what it once reported about their imports.
    """
    imported = {name for package in packages.values() for name in package.imports}
    imported.difference_update(*(package.names for package in packages.values()))
    documents = _DOCUMENT.findall(f"{done.stdout}\n{done.stderr}")
    if len(documents) < sum(len(package.units) or 1 for package in packages.values()):
        raise ToolFault(f"go vet did not report on every package. It {done.describe()}")
    for document in documents:
        for name, analysers in batch.json(done, document).items():
            if name in imported:
                continue
            for code, entries in analysers.items():
                if isinstance(entries, dict):
                    raise ToolFault(f"go vet's {code} analyser failed: {entries['error']}")
                yield from (_finding(batch, code, entry) for entry in entries)


def _finding(batch: Batch, code: str, entry: Mapping[str, Any]) -> Diagnostic:
    file, start = _place(batch, entry["posn"])
    end = _place(batch, entry.get("end") or entry["posn"])[1]
    return Diagnostic(
        entry["message"],
        *start,
        code=code,
        file=file,
        end_line=end[0] if end > start else None,
        end_col=end[1] if end > start else None,
        suggestions=tuple(_fixes(batch, file, entry.get("suggested_fixes") or ())),
    )


def _fixes(batch: Batch, file: str, fixes: Sequence[Any]) -> Iterator[Fix]:
    for fix in fixes:
        if all(batch.find(edit["filename"]) == file for edit in fix["edits"]):
            text = batch.text(file)
            bom_length = len(byte_order_mark(batch.read(file))[0])
            spans = [
                (edit["start"] - bom_length, edit["end"] - bom_length, edit["new"])
                for edit in fix["edits"]
            ]
            yield Fix(fix["message"], tuple(edit_at(text, *span, "utf-8") for span in spans))


def _diagnostic(batch: Batch, position: str, message: str) -> Diagnostic:
    file, place = _place(batch, position)
    return Diagnostic(message, *place, file=file)


def _place(batch: Batch, position: str) -> tuple[str, Place]:
    parts = _POSITION.fullmatch(position)
    if not parts:
        raise ToolFault(f"go gave a position that cannot be read: {position!r}")
    file, line = batch.locate(parts[1]), int(parts[2])
    return file, (line, batch.column(file, line, int(parts[3] or 1), "utf-8"))
