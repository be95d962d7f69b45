"""All that cargo's verdicts come from, as cargo tracks it. Downloaded crates go by their lock."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Variable
from pytest_defence.catalogue._lookups import is_within, looked_at, repository
from pytest_defence.system.files import walk
from pytest_defence.system.paths import normpath
from pytest_defence.text import split_lines

OFFLINE = {"RUSTUP_AUTO_INSTALL": "0", "CARGO_NET_OFFLINE": "true"}
CLIPPY_CONFIGS = (".clippy.toml", "clippy.toml")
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
    script = "custom-build" in artifact["target"]["kind"]
    for path in output.parent.glob("*.d" if script else f"{output.stem.removeprefix('lib')}.d"):
        text = os.fsdecode(path.read_bytes())
        lines = [line.replace("\\ ", " ") for line in split_lines(text) if not line.startswith("#")]
        outputs = [Path(rule[1]) for line in lines if (rule := re.match(r"(/.*?): ", line))]
        yield Listing(
            path,
            [each for each in outputs if each.parent == path.parent],
            [line[:-1] for line in lines if line.endswith(":")],
            re.findall(r"(?m)^# env-dep:([^=\n]+)", text),
        )


def declared(batch: Batch, config: Path | None) -> Iterator[Input]:
    if config is None:
        # Behind rustup, the programs stay the same when the toolchain changes.
        yield batch.run("-vV", tool="rustc", ok=None, env=OFFLINE).stdout
        home = Path(batch.getenv("CARGO_HOME") or os.path.expanduser("~/.cargo"))
        own = (home / name for name in ("config.toml", "config"))
        texts = [each.read_text("utf-8", "replace") for each in own if each.is_file()]
        yield from texts
        if chosen := batch.getenv("CLIPPY_CONF_DIR"):
            yield from (at / n for at in (batch.cwd / chosen / "_").parents for n in CLIPPY_CONFIGS)
        names = (n for n in (*os.environ, *batch.settings.env) if n.startswith(("RUST", "CARGO_")))
        texts += (*batch.settings.args, *(f"{n}={v}" for n in names if (v := batch.getenv(n))))
    else:
        texts = [config.read_text("utf-8", "replace")] if config.parent.name == ".cargo" else []
    if any(map(_UNFOLLOWED.search, texts)):
        yield UNKNOWN


def consulted(batch: Batch, messages: Sequence[Any], workspace: Path) -> Iterator[Input]:
    """``messages`` are those of a build that succeeded."""
    artifacts = [each for each in messages if each["reason"] == "compiler-artifact"]
    packages = {each["package_id"]: Path(each["manifest_path"]).parent for each in artifacts}
    local = {name: Path(normpath(at)) for name, at in packages.items() if "path+file:" in name}
    if len(local) < len(packages) and not (workspace / "Cargo.lock").exists():
        yield UNKNOWN
    read = {workspace / "Cargo.lock"}
    for artifact in artifacts:
        found = list(listings(artifact))
        yield from (Variable(name) for each in found for name in each.variables)
        if artifact["package_id"] in local:
            yield from () if found else [UNKNOWN]
            read.update(Path(normpath(workspace / n)) for it in found for n in it.sources)
    for script in (each for each in messages if each["reason"] == "build-script-executed"):
        for each in _watched(batch, script, local.get(script["package_id"])):
            if isinstance(each, Path):
                read.add(each)
            else:
                yield each
    top = repository(batch)
    for package in local.values():
        yield Inventory(str(package), _TARGETS)
        around = [at for at in package.parents if at.is_relative_to(top)]
        read.update(at / n for at in (package, *around) for n in ("Cargo.toml", *CLIPPY_CONFIGS))
    written = str(batch.cache_dir)  # By build scripts, from what they read.
    yield from looked_at(batch, (str(p) for p in read if not is_within(str(p), written)), ())


def _watched(batch: Batch, script: Mapping[str, Any], package: Path | None) -> Iterator[Input]:
    """What a build script says that it depends on. ``package`` is for a local one."""
    output = Path(script["out_dir"]).with_name("output")
    lines = _RERUN.findall(os.fsdecode(output.read_bytes()))
    yield from (Variable(name) for is_variable, name in lines if is_variable)
    if package is None:
        return
    if not lines:  # Then any file of the package counts.
        yield UNKNOWN
    for name in (name for is_variable, name in lines if not is_variable):
        path = Path(normpath(package / name))
        if not path.exists() or is_within(str(path), str(batch.cache_dir)):
            yield UNKNOWN  # Cargo runs the script every time.
        elif path.is_dir():
            yield Inventory(str(path), ".*")
        for each in (path, *map(Path, walk(path))):
            # Cargo goes by modification times, so it may have replayed the script's last output.
            yield each if each.stat().st_ctime_ns < output.stat().st_mtime_ns else UNKNOWN
