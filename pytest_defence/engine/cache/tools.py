"""Which tool would run, told by what it holds and not by where it is or when it was installed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import text_of
from pytest_defence.adapters.registries import registry_of
from pytest_defence.engine.cache.state import Unkeyable
from pytest_defence.errors import NotInstalled
from pytest_defence.system import programs
from pytest_defence.system.files import Stamp
from pytest_defence.system.paths import joinpath, realpath, slashed

_HEAD_BYTES = 2**12
# The second form is for an interpreter whose path is long, or holds a space.
_PYTHON_SHEBANG = re.compile(rb"#!(?:/bin/sh\n'''exec')?.*python.*\n")
_NPM_PACKAGE = r"(?P<prefix>.*?)/node_modules/(?:.*/node_modules/)?(?:@[^/]+/)?[^/]+"
_PNPM_SHIM = rb'exec node +"\$basedir/(\.\./[^"$]+)" "\$@"'
_NO_DOWNLOADS = {"RUSTUP_AUTO_INSTALL": "0", "GOTOOLCHAIN": "local", "CHECKPOINT_DISABLE": "1"}
_UNPUBLISHED = r"^(?:npm:)?[./]|://|file:"


class Tool(NamedTuple):
    identity: object = None
    prefix: str = ""
    """The directory of its installation."""
    is_whole: bool = True
    """The identity covers all of its code."""


def tool_of(
    batch: Batch, content: Callable[[str], object], stamp: Callable[[str], Stamp | None]
) -> Tool:
    """Identify the tool, or raise ``NotInstalled`` or ``Unkeyable``.

    ``content`` and ``stamp`` watch a file.
    """
    tool = _program(batch, content, stamp) if batch.adapter.tool else Tool()
    wanted = batch.toolbox.package_set
    found = wanted.find() if wanted else None
    if not (wanted and found):
        return tool
    lock = f"{found.path}/node_modules/.package-lock.json"
    unpublished = any(re.search(_UNPUBLISHED, package) for package in wanted.packages)
    built = (slashed(found.path), stamp(found.python), stamp(lock)) if unpublished else None
    identity = tool.identity, found.contents(), content(found.python), built, wanted.indexes.key
    return Tool(identity, slashed(found.path), tool.is_whole and not unpublished)


def may_load_unversioned_code(batch: Batch) -> bool:
    """Tell whether a Python tool may load code that can change without a new version."""
    adapter = batch.adapter
    if not (adapter.tool and adapter.packages and registry_of(adapter.packages) == "pypi"):
        return False
    if adapter.self_contained and not batch.getenv("PYTHONPATH"):
        return False
    try:
        _program(batch, lambda path: None, lambda path: None)
    except Unkeyable:
        return True
    except NotInstalled:
        return False
    return False


def _program(
    batch: Batch, content: Callable[[str], object], stamp: Callable[[str], Stamp | None]
) -> Tool:
    path = batch.which()
    real = realpath(path)
    prefix, seen = os.path.dirname(os.path.dirname(real)), stamp(real)
    with open(real, "rb") as file:
        head = file.read(_HEAD_BYTES)
    shebang = _PYTHON_SHEBANG.match(head)
    if (shebang or programs.SHIMS_ARE_BINARY) and (installed := _installed(prefix)):
        names = sorted(f"{path.parent.parent.name}/{path.name}" for path in installed.values())
        distribution = _normalised(next(iter(batch.adapter.packages), ""))
        if _loads_plugins(batch) and distribution not in installed:  # It is a wrapper.
            raise Unkeyable
        if distribution in installed and _has_unversioned_code(batch, distribution, installed):
            raise Unkeyable
        if (shebang and len(head) == _HEAD_BYTES) or not (
            files := _record(installed.get(distribution))
        ):
            at_home = batch.tree.at_home(real)  # A sandbox has copies of the project's scripts.
            return Tool((content(real), at_home, stamp(at_home), names), prefix, False)
        if batch.adapter.self_contained:
            needed = {installed[name].name for name in _required(distribution, installed)}
            names = [name for name in names if name.partition("/")[2] in needed]
        # Otherwise it may load a plugin that is installed from a directory, which has no version.
        is_whole = batch.adapter.self_contained or batch.is_program
        return Tool(
            (head[shebang.end() :] if shebang else content(real), files, names), prefix, is_whole
        )
    if "/node_modules/.bin/" in real and (shim := re.search(_PNPM_SHIM, head)):
        real = realpath(joinpath(os.path.dirname(real), os.fsdecode(shim[1])))
    if package := re.match(_NPM_PACKAGE, real):
        modules = f"{package['prefix']}/node_modules"
        lock = content(f"{modules}/.package-lock.json") or content(f"{modules}/.pnpm/lock.yaml")
        if manifest := content(f"{package[0]}/package.json"):
            return Tool((content(real), manifest, lock or seen), package["prefix"], bool(lock))
    may_be_shim = head.startswith(b"#!") or programs.SHIMS_ARE_BINARY
    if not may_be_shim and os.path.basename(real) == os.path.basename(path):
        return Tool(content(real), prefix)
    if _loads_plugins(batch):  # No version says which plugins are behind a wrapper.
        raise Unkeyable
    if not batch.adapter.version_args:
        return Tool(content(real), prefix, False)
    # A wrapper outlives upgrades, so it is asked for its version.
    done = batch.run(*batch.adapter.version_args, ok=None, env=_NO_DOWNLOADS)
    return Tool((content(real), done.stdout or done.stderr), prefix, False)


def _loads_plugins(batch: Batch) -> bool:
    """Whether the tool is a Python package that may load others from its environment."""
    adapter = batch.adapter
    is_on_pypi = bool(adapter.packages) and registry_of(adapter.packages) == "pypi"
    return is_on_pypi and not adapter.self_contained


def _has_unversioned_code(batch: Batch, distribution: str, installed: dict[str, Path]) -> bool:
    """Whether ``PYTHONPATH`` or an editable install has a plugin, or ``PYTHONPATH`` the tool.

    Such code changes without a new version, and may import anything beside it.
    """
    search_path = batch.getenv("PYTHONPATH")
    on_path: list[Path] = []
    for entry in search_path.split(os.pathsep) if search_path else ():
        directory = batch.cwd / entry
        if any((directory / f"{distribution}{end}").exists() for end in (".py", "/__init__.py")):
            return True
        on_path += directory.glob("*-info")
    editable = filter(_is_editable, installed.values())
    groups = {
        _normalised(group)
        for metadata in (*on_path, *editable)
        for group in re.findall(r"(?m)^\[([\w-]+)", text_of(metadata / "entry_points.txt"))
    }
    # A group of entry points is named for the package that loads it.
    return bool(groups) and not groups.isdisjoint(_required(distribution, installed))


def _is_editable(metadata: Path) -> bool:
    origin = metadata / "direct_url.json"
    return origin.is_file() and b'"editable"' in origin.read_bytes()


def _installed(prefix: str) -> dict[str, Path]:
    """Return the metadata directory of each package in a Python environment."""
    libraries = sorted(Path(prefix).glob(programs.LIBRARIES))
    found = (
        library / name
        for library in libraries
        for name in os.listdir(library)
        if name.endswith("-info")
    )
    return {_normalised(path.stem.partition("-")[0]): path for path in sorted(found)}


def _record(metadata: Path | None) -> list[str]:
    """Return the installer's digests of a package's files. An editable one has none that count."""
    if not (metadata and (metadata / "RECORD").is_file()):
        return []
    if _is_editable(metadata):
        return []
    lines = (metadata / "RECORD").read_text("utf-8").split("\n")
    hashed = (line for line in lines if "=" in line and not line.startswith(("../", metadata.name)))
    return sorted(line.rstrip("\r") for line in hashed)


def _required(name: str, installed: dict[str, Path]) -> list[str]:
    """Return a package and every installed package that it could depend on."""
    found = [name]
    for package in found:
        metadata = installed[package] / "METADATA"
        text = metadata.read_text("utf-8").partition("\n\n")[0] if metadata.exists() else ""
        named = set(map(_normalised, re.findall(r"\nRequires-Dist: ([\w.-]+)", text)))
        found += named.intersection(installed).difference(found)
    return found


def _normalised(requirement: str) -> str:
    return re.sub(r"[-.]", "_", requirement.partition("[")[0]).lower()
