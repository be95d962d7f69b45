"""Collect what go vet's verdicts come from. ``go.sum`` stands for downloaded modules."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory
from pytest_defence.catalogue._lookups import is_within, lookup_inputs
from pytest_defence.system.paths import normpath

_EMBEDS = ("EmbedPatterns", "TestEmbedPatterns", "XTestEmbedPatterns")
FIELDS = ",".join(("Dir", "ImportPath", "Standard", "Module", "Error", "CgoFiles", *_EMBEDS))
_SOURCE = r"[^/]+\.(?:go|[chmsSfF]|cc|[ch](?:pp|xx)|hh|sx|for|f90|swig(?:cxx)?|syso)"
_LOCAL_MODULE = re.compile(r'(?m)(?:=>|^\s*use|^)\s*("[^"\n]+"|`[^`\n]+`|(?:\.|/(?!/))[^\s)]*)')
# Other programs, other files in place of the project's, or packages that `go list` does not show.
_UNFOLLOWED = re.compile(
    r"-(?:vettool|toolexec|overlay|modfile|pkgdir|pgo|race|[am]san|compiler|C)\b|GO111MODULE=off"
)


def local_modules(config: Path) -> Iterator[Path]:
    """Return the directories that ``replace`` and ``use`` name."""
    names = _LOCAL_MODULE.findall(config.read_text("utf-8", "replace"))
    return (config.parent / name.strip('"`') for name in names)


def declared(batch: Batch) -> Iterator[Input]:
    root = Path(batch.getenv("GOROOT") or Path(batch.which()).resolve().parent.parent)
    home = os.path.expanduser("~")
    config_homes = (
        batch.getenv("XDG_CONFIG_HOME"),
        f"{home}/.config",
        f"{home}/Library/Application Support",
    )
    paths = (batch.getenv("GOENV"), *(f"{base}/go/env" for base in config_homes if base))
    settings = [*(Path(path) for path in paths if path), root / "go.env", root / "VERSION"]
    texts = [path.read_text("utf-8", "replace") for path in settings if path.is_file()]
    yield from texts
    given = (f"{name}={batch.getenv(name)}" for name in ("GOFLAGS", "GO111MODULE"))
    if any(map(_UNFOLLOWED.search, (*batch.settings.args, *given, *texts))):
        yield UNKNOWN
    if any(re.search(r"(?m)^GO(?:ROOT|WORK)=", text) for text in texts):
        yield UNKNOWN
    # Without a C compiler it turns cgo off, which changes the files that a package has.
    compilers = (shutil.which(name, path=batch.getenv("PATH")) for name in ("gcc", "clang", "cc"))
    yield str([bool(compiler) for compiler in (batch.getenv("CC"), *compilers)])


def consulted(batch: Batch, packages: Sequence[Any]) -> Iterator[Input]:
    """Yield the inputs of a module's packages and their imports, as ``go list`` gives them."""
    # A missing package could turn up anywhere, and C may include any header.
    if any(
        package.get("Error") or (package.get("CgoFiles") and "Module" in package)
        for package in packages
    ):
        yield UNKNOWN
        return
    read, sought, modules = set(_manifests(batch)), set[str](), {}
    for package in packages:
        if package.get("Standard"):
            continue
        directory, module = package["Dir"], package.get("Module") or {}
        source = module.get("Replace", module)
        if source.get("Version") and is_within(directory, source.get("Dir", "/vendored")):
            continue
        yield Inventory(directory, _SOURCE)
        names = (name for name in os.listdir(directory) if re.fullmatch(_SOURCE, name))
        read.update(f"{directory}/{name}" for name in names)
        if top := source.get("Dir"):
            modules[module["Path"]] = top
            between = (
                parent for parent in Path(directory, "go.mod").parents if parent.is_relative_to(top)
            )
            read.update(f"{parent}/go.mod" for parent in between)
        for pattern in (glob for key in _EMBEDS for glob in package.get(key, ())):
            first = pattern.removeprefix("all:").partition("/")[0]
            start = re.escape(re.split(r"[*?[\\]", first)[0])
            yield Inventory(directory, rf"(?!\.git/){start}.*")
    # An import is ambiguous if a second module has a directory for it.
    for name in {package["ImportPath"].partition(" ")[0] for package in packages}:
        rivals = (top + name[len(path) :] for path, top in modules.items() if is_within(name, path))
        sought.update(rivals)
    yield from lookup_inputs(batch, read, sought)


def _manifests(batch: Batch) -> Iterator[str]:
    """Yield each local module's manifests, since any can change which versions are chosen."""
    above = [batch.cwd, *batch.cwd.parents]
    works = [batch.getenv("GOWORK") or "", *(f"{directory}/go.work" for directory in above)]
    configs = [batch.cwd / "go.mod", *map(Path, filter(os.path.isfile, works))]
    for config in configs:
        names = (config.name, "go.sum", f"{config.name}.sum", "vendor/modules.txt")
        yield from (str(config.parent / name) for name in names)
        if not config.is_file():
            continue
        for module in local_modules(config):
            path = Path(normpath(module / "go.mod"))
            if path not in configs:
                configs.append(path)
