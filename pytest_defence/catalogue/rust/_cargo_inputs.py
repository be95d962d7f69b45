"""Collect what cargo's verdicts come from. The lock file stands for downloaded crates."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import upwards
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Variable
from pytest_defence.catalogue._lookups import is_within, lookup_inputs, repository
from pytest_defence.system.files import walk
from pytest_defence.system.paths import from_bytes, normpath
from pytest_defence.text import split_lines

OFFLINE = {"RUSTUP_AUTO_INSTALL": "0", "CARGO_NET_OFFLINE": "true"}
CLIPPY_CONFIGS = (".clippy.toml", "clippy.toml")
_READMES = ("README.md", "README.txt", "README")
"""Cargo takes the first for a package's ``readme``, which Clippy can ask for."""
_TARGETS = (
    r"build\.rs|src/(?:lib\.rs|main\.rs)?"
    r"|(?:src/bin|tests|examples|benches)/(?:[^/]+\.rs|[^/]+/(?:main\.rs)?)?"
)
# Another compiler, another config, or a target that a file describes.
_UNFOLLOWED = re.compile(
    r"""(?im)(?:^|[\s._"'{,])(?:rustc(?:[-_]workspace)?(?:[-_]wrapper)?|include)["']?\s*="""
    r"""(?!\s*["']?(?:\S*/)?sccache\b)|--(?:config|sysroot|manifest-path)\b|\.json\b|^\+"""
)
_RERUN = re.compile(r"(?m)^cargo::?rerun-if-(env-)?changed=(.*?)\s*$")


class Listing(NamedTuple):
    """What rustc says that one compilation read and wrote."""

    path: Path
    outputs: list[Path]
    sources: list[str]
    variables: list[str]


def listings(artifact: Mapping[str, Any]) -> Iterator[Listing]:
    output = Path(artifact["filenames"][0])
    is_build_script = "custom-build" in artifact["target"]["kind"]
    for path in output.parent.glob(
        "*.d" if is_build_script else f"{output.stem.removeprefix('lib')}.d"
    ):
        text = from_bytes(path.read_bytes())
        lines = [line.replace("\\ ", " ") for line in split_lines(text) if not line.startswith("#")]
        outputs = [Path(rule[1]) for line in lines if (rule := re.match(r"(/.*?): ", line))]
        yield Listing(
            path,
            [file for file in outputs if file.parent == path.parent],
            [line[:-1] for line in lines if line.endswith(":")],
            re.findall(r"(?m)^# env-dep:([^=\n]+)", text),
        )


def declared(batch: Batch, config: Path | None) -> Iterator[Input]:
    if config is None:
        # Behind rustup, the programs stay the same when the toolchain changes.
        yield batch.run("-vV", tool="rustc", ok=None, env=OFFLINE).stdout
        home = Path(batch.getenv("CARGO_HOME") or os.path.expanduser("~/.cargo"))
        configs = (home / name for name in ("config.toml", "config"))
        texts = [path.read_text("utf-8", "replace") for path in configs if path.is_file()]
        yield from texts
        yield str((home / "bin/cargo-clippy").exists())  # Cargo may prefer it to the one on PATH.
        if chosen := batch.getenv("CLIPPY_CONF_DIR"):
            for directory in upwards(batch.cwd / chosen):
                yield from (directory / name for name in CLIPPY_CONFIGS)
        texts += batch.settings.args
        for name in (*os.environ, *batch.settings.env):
            if name.startswith(("RUST", "CARGO_")) and (value := batch.getenv(name)):
                texts.append(f"{name}={value}")
    else:
        texts = [config.read_text("utf-8", "replace")] if config.parent.name == ".cargo" else []
    if any(map(_UNFOLLOWED.search, texts)):
        yield UNKNOWN


def consulted(batch: Batch, messages: Sequence[Any], workspace: Path) -> Iterator[Input]:
    """Yield the inputs of a build that succeeded, given its messages."""
    artifacts = [message for message in messages if message["reason"] == "compiler-artifact"]
    packages = {
        artifact["package_id"]: Path(artifact["manifest_path"]).parent for artifact in artifacts
    }
    local = {name: Path(normpath(path)) for name, path in packages.items() if "path+file:" in name}
    if len(local) < len(packages) and not (workspace / "Cargo.lock").exists():
        yield UNKNOWN
    read = {workspace / "Cargo.lock"}
    for artifact in artifacts:
        found = list(listings(artifact))
        yield from (Variable(name) for listing in found for name in listing.variables)
        if artifact["package_id"] in local:
            if not found:
                yield UNKNOWN
            for listing in found:
                read.update(Path(normpath(workspace / name)) for name in listing.sources)
    for message in messages:
        if message["reason"] != "build-script-executed":
            continue
        for watched in _watched(batch, message, local.get(message["package_id"])):
            if isinstance(watched, Path):
                read.add(watched)
            else:
                yield watched
    top = repository(batch)
    for package in local.values():
        yield Inventory(str(package), _TARGETS)
        around = [directory for directory in package.parents if directory.is_relative_to(top)]
        read.update(
            directory / name
            for directory in (package, *around)
            for name in ("Cargo.toml", *CLIPPY_CONFIGS)
        )
    written = str(batch.cache_dir)  # By build scripts, from what they read.
    sources = (str(path) for path in read if not is_within(str(path), written))
    readmes = (str(package / name) for package in local.values() for name in _READMES)
    yield from lookup_inputs(batch, sources, readmes)


def _watched(batch: Batch, script: Mapping[str, Any], package: Path | None) -> Iterator[Input]:
    """Yield what a build script says that it depends on. ``package`` is set if it is local."""
    output = Path(script["out_dir"]).with_name("output")
    lines = _RERUN.findall(from_bytes(output.read_bytes()))
    yield from (Variable(name) for is_variable, name in lines if is_variable)
    if package is None:
        return
    if not lines:  # Then any file of the package counts.
        yield UNKNOWN
    for is_variable, name in lines:
        if is_variable:
            continue
        path = Path(normpath(package / name))
        if not path.exists() or is_within(str(path), str(batch.cache_dir)):
            yield UNKNOWN  # Cargo runs the script every time.
        elif path.is_dir():
            yield Inventory(str(path), ".*")
        for file in (path, *map(Path, walk(path))):
            # Cargo goes by modification times, so it may have replayed the script's last output.
            yield file if file.stat().st_ctime_ns < output.stat().st_mtime_ns else UNKNOWN
