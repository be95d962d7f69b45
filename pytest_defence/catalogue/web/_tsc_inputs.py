"""Collect what tsc's verdicts came from: its configs, the files that it listed and its lookups.

Its trace is silent about a file in a directory that does not exist, so those are worked out here.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import read_data, upwards
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Since
from pytest_defence.catalogue._lookups import is_within, lookup_inputs, repository
from pytest_defence.catalogue.web._npm_inputs import package_name, strings
from pytest_defence.catalogue.web._tsc_projects import Project, Trail
from pytest_defence.system.paths import from_bytes, joinpath, normpath
from pytest_defence.tree.sandbox.storage import places_above

_QUOTED = re.compile(
    r"(?:^File|^Directory|^Found 'package.json' at|module location|references|real path for) "
    r"'(/.*?)'(?:,? (?:does|exists|target|result)|\.$)"
)
_MODULE = re.compile(r"======== Resolving module '(.*)' from '(/.*)'\. =")
_TYPES = re.compile(
    r"======== Resolving type reference directive '(.*)', containing file '(/.*?)',"
)
# A path in a reference comment is looked for with no trace.
_NO_FILE = re.compile(r"error TS(?:6053|6054|6231|6504):")
_REFERENCE = re.compile(rb"""<reference\s+path\s*=\s*["']([^"'\n]+)""")
_LIBRARY = re.compile(r"/(?:typescript|@typescript/[^/]+)/lib/lib\.(?:[\w.]+\.)?d\.ts$")
_ENDINGS = ("", ".ts", ".tsx", ".d.ts", ".js", ".jsx")
_PACKAGE_FOLDERS = "node_modules|bower_components|jspm_packages"


def consulted(batch: Batch, trail: Trail) -> Iterator[Input]:
    yield Since(min(trail.start_times))
    top, lines = repository(batch), set[str]().union(*set(trail.reports))
    listed = {line for line in lines if line.startswith("/")}
    libraries = {os.path.dirname(path) for path in listed if _is_library(batch, path, top)}
    read = {path for path in listed if os.path.dirname(path) not in libraries}
    sources = read.difference(map(str, trail.built))
    if _is_untraced(batch, lines) or not all(map(os.path.isfile, sources)):
        yield UNKNOWN
    sought = set(_traced(lines))
    for source in sources:
        sought.update(_referenced(source))
    for directory in set(map(os.path.dirname, read)):
        sought.update(_scopes(directory))
    for member in trail.members:
        read.update(str(member / name) for name in ("package.json", "tsconfig.json"))
    for project in {project.path: project for project in trail.projects}.values():
        inputs = list(_configs(project.path, set()))
        if UNKNOWN in inputs:
            yield UNKNOWN
        configs = [config for config in inputs if isinstance(config, Path)]
        read.update(map(str, configs))
        sought.update(map(str, (*project.files, *project.references)))
        for inventory in _globs(project, configs):
            sought.add(inventory.path)
            if os.path.isdir(inventory.path):
                yield inventory
    # What lies above a sandbox is no part of the project, and tsc's identity covers its own files.
    for above in places_above():
        sought -= {str(above / name) for name in ("package.json", "node_modules")}
    tsc_packages = tuple(f"{os.path.dirname(library)}/" for library in libraries)
    sought = {path for path in sought if not path.startswith(tsc_packages)}
    manifests = {path for path in sought if path.endswith("/package.json")}
    for manifest in manifests:
        sought.update(_versioned(manifest))
    yield from lookup_inputs(batch, read | manifests, sought)


def _is_untraced(batch: Batch, lines: set[str]) -> bool:
    """Return whether tsc may have looked for a file without tracing it."""
    text = "\n".join(lines)
    is_mapped = "Trying substitution" in text or "'baseUrl' option" in text
    has_options_file = any(word.startswith("@") for word in batch.settings.args)
    return has_options_file or (is_mapped and "'Classic'" in text) or bool(_NO_FILE.search(text))


def _versioned(manifest: str) -> Iterator[str]:
    """Yield the directories to which ``typesVersions`` sends tsc."""
    path = Path(manifest)
    if path.is_file() and b'"typesVersions"' in path.read_bytes():
        for target in strings((read_data(path) or {}).get("typesVersions")):
            yield joinpath(path.parent, os.path.dirname(target.partition("*")[0]))


def _is_library(batch: Batch, path: str, top: str) -> bool:
    """Return whether a file is one of the ``lib.*.d.ts`` that come with tsc."""
    is_installed = "/node_modules/" in path or not is_within(path, top, batch.tree.at_home(top))
    return is_installed and bool(_LIBRARY.search(path))


def _traced(lines: set[str]) -> Iterator[str]:
    """Yield each path that the trace shows, or implies, that tsc looked for."""
    imported: set[tuple[str, str]] = set()
    for line in lines:
        if match := _MODULE.match(line) or _TYPES.match(line):
            imported.add((match[1], os.path.dirname(match[2])))
        elif match := _QUOTED.search(line):
            yield match[1]
    folders: dict[str, list[str]] = {"": []}
    pairs: set[tuple[str, str]] = set()
    for name, directory in imported:
        if name.startswith((".", "/")):
            yield joinpath(directory, name)
        else:
            pairs.update((folder, name) for folder in _package_folders(directory, folders))
    yield from (f"{directory}/node_modules" for directory in folders if directory)
    for folder, name in pairs:
        mangled = name[1:].replace("/", "__", 1) if name.startswith("@") else name
        yield from (f"{folder}/{name}", f"{folder}/@types/{mangled}")


def _package_folders(directory: str, known: dict[str, list[str]]) -> list[str]:
    """Return the ``node_modules`` directories that code in a directory can import from."""
    if directory not in known:
        folder = f"{directory}/node_modules"
        above = _package_folders(directory.rpartition("/")[0], known)
        known[directory] = [folder, *above] if os.path.isdir(folder) else above
    return known[directory]


def _scopes(directory: str) -> Iterator[str]:
    """Yield where tsc looks for the ``package.json`` that gives a file's kind of module."""
    while directory:
        path = f"{directory}/package.json"
        yield path
        if os.path.isfile(path):
            return
        directory = directory.rpartition("/")[0]


def _referenced(file: str) -> Iterator[str]:
    """Yield the files that a reference comment with no extension could mean."""
    for name in map(from_bytes, _REFERENCE.findall(Path(file).read_bytes())):
        if not name.endswith(".ts"):
            yield from (joinpath(os.path.dirname(file), name + ending) for ending in _ENDINGS)


def _configs(config: Path, seen: set[Path]) -> Iterator[Input]:
    """Yield a config, and each path at which tsc may find one that it extends."""
    yield config
    if config in seen or not config.is_file():
        return
    seen.add(config)
    data = read_data(config)
    if not isinstance(data, dict):
        yield UNKNOWN
        return
    for name in strings(data.get("extends")):
        is_path = name.startswith((".", "/"))
        if is_path:
            candidates = [config.parent / name, config.parent / f"{name}.json"]
        else:
            candidates = list(_in_packages(config.parent, name))
        candidates = [Path(normpath(path)) for path in candidates]
        yield from candidates
        found = [path for path in candidates if path.name != "package.json" and path.is_file()]
        if not found:
            yield UNKNOWN
        for path in found:
            yield from _configs(path.resolve(), seen)
            if is_path:
                yield from _configs(path, seen)


def _in_packages(directory: Path, name: str) -> Iterator[Path]:
    """Yield where a package's config may be: under its name, or where its manifest points."""
    package = package_name(name)
    for parent in upwards(directory):
        folder = parent / "node_modules"
        for file in (name, f"{name}.json", f"{name}/tsconfig.json", f"{package}/package.json"):
            yield folder / file
        manifest = read_data(folder / package / "package.json")
        if isinstance(manifest, dict):
            for target in strings([manifest.get("tsconfig"), manifest.get("exports")]):
                if target.endswith(".json") or "*" in target:
                    pattern = normpath(re.sub(r"\*.*", "**/*.json", target.replace("*", "/*")))
                    yield from sorted((folder / package).glob(pattern))
            return


def _globs(project: Project, configs: list[Path]) -> Iterator[Inventory]:
    """Yield the listings that decide which sources and type packages a project starts from."""
    options, home = project.options, project.path.parent
    if "*" in options.get("types", "*"):
        default = (str(directory / "node_modules/@types") for directory in upwards(home))
        for root in options.get("typeRoots", default):
            yield Inventory(str(project.resolve(root)), r"[^./][^/]*/")
    # tsc does not show an `include` that is the same as the default.
    written = [data if isinstance(data, dict) else {} for data in map(read_data, configs)]
    has_list = "files" in written[0] and not any("include" in data for data in written)
    scripts = "|[cm]?jsx?" if options.get("allowJs") or options.get("checkJs") else ""
    for spec in project.config.get("include", () if has_list else ["**/*"]):
        fixed, wild = re.split(r"(?=/[^/]*[*?])|$", str(project.resolve(spec)), maxsplit=1)
        if not wild and os.path.isfile(fixed):
            continue
        kinds = f"[cm]?tsx?{scripts}"
        if spec.endswith(".json"):
            kinds += "|json"
        # Only a pattern that names a hidden or a package's directory takes tsc into one.
        unnamed = rf"\.|(?:{_PACKAGE_FOLDERS})/|"
        if re.search(rf"/\.|{_PACKAGE_FOLDERS}", wild):
            unnamed = ""
        step = rf"(?!{unnamed}__pycache__/)[^/]+"
        left_out = "|".join(_excluded(project, fixed)) or "/"
        depth = "*" if "**" in wild or not wild or wild.count("/") > 1 else "{0}"
        yield Inventory(fixed, rf"(?!{left_out})(?:{step}/){depth}(?:{step}\.(?:{kinds}))?")


def _excluded(project: Project, directory: str) -> Iterator[str]:
    """Yield a pattern for each subdirectory that ``exclude`` names with no wildcard."""
    for spec in project.config.get("exclude", ()):
        path = str(project.resolve(spec))
        if path.startswith(f"{directory}/") and not re.search(r"[*?]", path):
            yield re.escape(f"{path[len(directory) + 1 :]}/")
