"""``cargo check``, once for each package, writing nothing there and replaying nothing stale."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.adapters.configs import unconfigured, upwards
from pytest_defence.adapters.inputs import Input
from pytest_defence.catalogue.rust import _cargo_inputs
from pytest_defence.catalogue.rust._cargo_inputs import CLIPPY_CONFIGS, OFFLINE, listings
from pytest_defence.errors import NotInstalled, ToolFault
from pytest_defence.model import Diagnostic, Edit, Fix, NoVerdict, Skipped, Verdict
from pytest_defence.system.locks import locked
from pytest_defence.system.paths import normpath, slashed
from pytest_defence.system.process import Completed, Deadline
from pytest_defence.text import decode, split_lines

_ERROR_CODE = re.compile(r"E\d{4}")
_INCLUDED = re.compile(r'(?:\binclude(?:_str|_bytes)?!\s*[(\[{]|#\[\s*path\s*=)\s*r?#*"([^"]+)"')
_REWRITING = ("--fix", "--allow-dirty", "--allow-staged", "--allow-no-vcs", "--broken-code")


class CargoCheck(Adapter):
    name = "cargo-check"
    subcommand = "check"

    def inputs(self, batch: Batch, config: Path | None) -> Iterator[Input]:
        """Yield the local packages that this one builds on, and the manifests read with it."""
        yield from _cargo_inputs.declared(batch, config)
        if config is not None:
            return
        waiting, seen = [batch.cwd], {batch.cwd}
        while waiting:
            package = waiting.pop()
            top, manifest = _workspace_of(package)
            yield top / "Cargo.toml"
            if package == batch.cwd:
                yield top / "Cargo.lock"
                for members in manifest.get("workspace", {}).get("members", ()):
                    yield from top.glob(f"{members}/Cargo.toml")
            for path in _path_dependencies(package, top, manifest, tests=package == batch.cwd):
                path = Path(normpath(path))
                if path not in seen:
                    seen.add(path)
                    waiting.append(path)
                    yield path

    def depends_on(self, batch: Batch, file: str) -> Iterator[Path]:
        """Yield the files that a source includes. A build script may read its whole package."""
        path = Path(batch.path(file))
        yield from (path.parent / name for name in _INCLUDED.findall(batch.text(file)))
        if path == batch.cwd / "build.rs":
            yield batch.cwd

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        batch.which()
        if not (batch.cwd / "Cargo.toml").exists():
            return unconfigured(batch, "the file is in no package: no Cargo.toml", ["Cargo.toml"])
        built = build(batch, self.subcommand)
        # A crate is compiled twice, with and without its tests, and says most things both times.
        parsed = (_diagnostic(batch, built.workspace, message) for message in built.diagnostics)
        diagnostics = dict.fromkeys(filter(None, parsed))
        errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
        if built.done.code and not errors:
            raise ToolFault(f"cargo {built.done.describe()}")
        otherwise: Verdict = Skipped("no crate includes this file with the features that are on")
        if errors:
            otherwise = NoVerdict(f"cargo stopped early, since {errors[0].file} does not compile")
        compiled = filter(None, map(batch.find, built.compiled))
        return batch.judge(diagnostics, examined=compiled, otherwise=otherwise)

    def would_write(self, batch: Batch) -> bool:
        """Return whether there is no lock file, in which case cargo would make one."""
        with contextlib.suppress(OSError, ValueError):  # Cargo will say what is wrong.
            if (batch.cwd / "Cargo.toml").exists():
                return not (_workspace_of(batch.cwd)[0] / "Cargo.lock").exists()
        return False

    def explains(self, code: str, batch: Batch) -> bool:
        return bool(_ERROR_CODE.fullmatch(code))

    def explain(self, code: str, batch: Batch) -> str | None:
        if not _ERROR_CODE.fullmatch(code):
            return None
        done = batch.run("--explain", code, tool="rustc", ok=None, env=OFFLINE)
        return done.stdout if done.code == 0 else None


def require_component(done: Completed, name: str) -> None:
    """Raise if a component is missing. rustup has a proxy for it even then."""
    absent = rf"^error: (?:no such command: .{name}|'(?:cargo-)?{name}' is not installed)"
    if done.code and re.search(absent, done.stderr, re.MULTILINE):
        raise NotInstalled(f"{name} is not installed. Install it: rustup component add {name}")


def edition_of(directory: Path) -> str | None:
    """Return the edition of the package in a directory, or ``None`` if it holds no package."""
    package = _manifest_in(directory).get("package")
    if package is None:
        return None
    edition = package.get("edition", "2015")
    if isinstance(edition, dict):
        edition = _workspace_of(directory)[1].get("workspace", {}).get("package", {}).get("edition")
    return edition and str(edition)


def _manifest_in(directory: Path) -> dict[str, Any]:
    import tomli

    path = directory / "Cargo.toml"
    return tomli.loads(decode(path.read_bytes())) if path.is_file() else {}


def _workspace_of(package: Path) -> tuple[Path, dict[str, Any]]:
    """Return the directory and the manifest of a package's workspace, or else its own."""
    package_manifest = _manifest_in(package)
    named = package_manifest.get("package", {}).get("workspace")
    candidates = [package / named] if named else upwards(package)
    for directory in candidates:
        manifest = _manifest_in(directory)
        if "workspace" in manifest:
            return directory, manifest
    return package, package_manifest


def _path_dependencies(
    package: Path, top: Path, workspace: Mapping[str, Any], *, tests: bool
) -> Iterator[Path]:
    manifest = _manifest_in(package)
    kinds = ["dependencies", "build-dependencies"]
    if tests:
        kinds.append("dev-dependencies")
    inherited = workspace.get("workspace", {}).get("dependencies", {})
    patches = [*workspace.get("patch", {}).values(), workspace.get("replace", {})]
    declared = [(top, spec) for table in patches for spec in table.values()]
    for table in (manifest, *manifest.get("target", {}).values()):
        for kind in kinds:
            for name, spec in table.get(kind, {}).items():
                declared.append(
                    (top, inherited.get(name)) if "workspace" in spec else (package, spec)
                )
    for directory, spec in declared:
        if isinstance(spec, dict) and "path" in spec:
            yield directory / spec["path"]


def _diagnostic(batch: Batch, workspace: Path, message: Mapping[str, Any]) -> Diagnostic | None:
    """Convert a compiler message, unless it is a summary or points outside the project."""
    for span in _primary_spans(message):
        file = batch.find(str(workspace / span["file_name"]))
        if file and not file.startswith("../"):
            break
    else:
        return None
    code = (message["code"] or {}).get("code")
    fixes = dict(_fixes(message, span["file_name"]))
    safe = next(iter(fixes)) if list(fixes.values()) == [True] else None
    return Diagnostic(
        msg=": ".join(filter(None, (message["message"], span["label"]))),
        line=span["line_start"],
        col=span["column_start"],
        code=code,
        severity="error" if message["level"].startswith("error") else "warning",
        file=file,
        end_line=span["line_end"],
        end_col=span["column_end"],
        see_also=_rule_url(code or ""),
        fix=safe,
        suggestions=() if safe else tuple(fixes),
    )


def _rule_url(code: str) -> str | None:
    if code.startswith("clippy::"):
        return (
            f"https://rust-lang.github.io/rust-clippy/stable/index.html#{code.partition('::')[2]}"
        )
    documented = _ERROR_CODE.fullmatch(code)
    return f"https://doc.rust-lang.org/error_codes/{code}.html" if documented else None


def _primary_spans(message: Mapping[str, Any]) -> Iterator[Any]:
    """Yield where a message points, and then each macro call that led there."""
    for span in message["spans"]:
        if not span["is_primary"]:
            continue
        while span:
            yield span
            span = span["expansion"] and span["expansion"]["span"]


def _fixes(message: Mapping[str, Any], file_name: str) -> Iterator[tuple[Fix, bool]]:
    """Yield each suggestion for this file, and whether rustc is sure of it."""
    for child in message["children"]:
        spans = [span for span in child["spans"] if span["suggested_replacement"] is not None]
        if not spans or any(span["file_name"] != file_name for span in spans):
            continue
        keys = ("line_start", "column_start", "line_end", "column_end", "suggested_replacement")
        edits = [Edit(*(span[key] for key in keys)) for span in spans]
        sure = all(span["suggestion_applicability"] == "MachineApplicable" for span in spans)
        # Edits at one place are alternatives, not parts of one change.
        alternatives = len({edit[:4] for edit in edits}) < len(edits)
        groups = [[edit] for edit in edits] if alternatives else [edits]
        for group in groups:
            yield Fix(child["message"], tuple(group)), sure


@dataclass(frozen=True)
class Build:
    workspace: Path
    """What the paths in diagnostics are relative to."""
    done: Completed
    diagnostics: list[Any]
    compiled: set[str]
    """The sources of each local crate that rustc accepted."""


@dataclass(frozen=True)
class _Crate:
    """One compilation of a local crate, as its dependency file describes it."""

    outputs: list[Path]
    sources: list[Path]
    stamp: Path
    replayed: bool

    def digest(self) -> bytes:
        whole = hashlib.sha256()
        for path in self.sources:
            whole.update(hashlib.sha256(path.read_bytes() if path.is_file() else b"").digest())
        return whole.digest()

    def settle(self) -> bool:
        """Record what was compiled. If cargo replayed other text, delete it and return false.

        Cargo goes by modification times, which a restored file or a copy can fool.
        """
        if not self.replayed:
            self.stamp.write_bytes(self.digest())
        elif not self.stamp.exists() or self.stamp.read_bytes() != self.digest():
            for path in self.outputs:
                path.unlink(missing_ok=True)
            return False
        return True


def build(batch: Batch, subcommand: str) -> Build:
    located = batch.run("locate-project", "--workspace", ok=(0,), env=OFFLINE)
    workspace = Path(batch.json(located)["root"]).parent
    target = slashed(batch.cache_dir / "target")
    env = {**OFFLINE, "CARGO_TARGET_DIR": target, "CARGO_BUILD_BUILD_DIR": target}
    required = ("--all-targets", "--keep-going", "--message-format=json")
    flags = (
        *required,
        *(arg for arg in batch.settings.args if arg not in (*required, *_REWRITING)),
    )
    batch.cache_dir.mkdir(parents=True, exist_ok=True)
    deadline = Deadline("waiting for another cargo", batch.settings.timeout, batch.cancelled)
    lock_flags = ["--locked"] if (workspace / "Cargo.lock").exists() else []
    with locked(batch.cache_dir / "lock", deadline):
        for _ in range(2):
            done = batch.run(subcommand, *lock_flags, *flags, ok=(0, 1, 101), env=env)
            require_component(done, subcommand)
            lines = [line for line in split_lines(done.stdout) if line.startswith('{"reason":')]
            messages = [batch.json(done, line) for line in lines]
            if not any(message["reason"] == "build-finished" for message in messages):
                raise ToolFault(f"cargo {done.describe()}")
            crates = [crate for message in messages for crate in _crates(message, workspace)]
            up_to_date = [crate.settle() for crate in crates]  # Each one must be settled.
            if not all(up_to_date):
                continue
            if not done.code:  # Cargo does not say what a crate that failed has read.
                batch.consulted(_cargo_inputs.consulted(batch, messages, workspace))
            diagnostics = [
                message["message"]
                for message in messages
                if message["reason"] == "compiler-message"
            ]
            compiled = {slashed(path) for crate in crates for path in crate.sources}
            return Build(workspace, done, diagnostics, compiled)
    raise ToolFault("cargo keeps replaying its verdict on an earlier text")


def _crates(message: Mapping[str, Any], workspace: Path) -> Iterator[_Crate]:
    if message["reason"] != "compiler-artifact" or "path+file:" not in message["package_id"]:
        return
    # Cargo notices a change to Clippy's config, but not that there is a new one.
    above = Path(message["manifest_path"]).parents
    configs = [
        directory / name
        for directory in above
        for name in CLIPPY_CONFIGS
        if (directory / name).is_file()
    ]
    for listing in listings(message):
        sources = [*(workspace / name for name in listing.sources), *configs]
        yield _Crate(
            listing.outputs, sources, listing.path.with_suffix(".defence"), message["fresh"]
        )
