"""All that tsc's verdicts came from: its configs, the files that it listed and its lookups.

Its trace is silent about a file in a directory that does not exist, so those are worked out here.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import read_data
from pytest_defence.adapters.inputs import UNKNOWN, Input, Inventory, Since
from pytest_defence.catalogue._lookups import is_within, looked_at, repository
from pytest_defence.catalogue.web._npm_inputs import strings
from pytest_defence.catalogue.web._tsc_projects import Project, Trail
from pytest_defence.system.paths import joinpath, normpath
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
    yield Since(min(trail.moments))
    top, lines = repository(batch), set[str]().union(*set(trail.reports))
    listed = {line for line in lines if line.startswith("/")}
    own = {os.path.dirname(each) for each in listed if _is_library(batch, each, top)}
    read = {each for each in listed if os.path.dirname(each) not in own}
    sources = read.difference(map(str, trail.built))
    if _is_untraced(batch, lines) or not all(map(os.path.isfile, sources)):
        yield UNKNOWN
    sought = {*_traced(lines), *(path for each in sources for path in _referenced(each))}
    sought |= {path for each in set(map(os.path.dirname, read)) for path in _scopes(each)}
    read |= {str(at / name) for at in trail.members for name in ("package.json", "tsconfig.json")}
    for project in {each.path: each for each in trail.projects}.values():
        configs = list(_configs(project.path, set()))
        if UNKNOWN in configs:
            yield UNKNOWN
        read.update(str(each) for each in configs if isinstance(each, Path))
        sought.update(map(str, (*project.files, *project.references)))
        for inventory in _globs(project, [each for each in configs if isinstance(each, Path)]):
            sought.add(inventory.path)
            yield from [inventory] if os.path.isdir(inventory.path) else ()
    # Its own files go by its identity, and what lies above a sandbox is no part of the project.
    package = tuple(f"{os.path.dirname(each)}/" for each in own)
    above = places_above()
    sought -= {str(at / name) for at in above for name in ("package.json", "node_modules")}
    sought = {each for each in sought if not each.startswith(package)}
    manifests = {each for each in sought if each.endswith("/package.json")}
    sought.update(path for each in manifests for path in _versioned(each))
    yield from looked_at(batch, read | manifests, sought)


def _is_untraced(batch: Batch, lines: set[str]) -> bool:
    text = "\n".join(lines)
    is_mapped = "Trying substitution" in text or "'baseUrl' option" in text
    has_options_file = any(word.startswith("@") for word in batch.settings.args)
    return has_options_file or (is_mapped and "'Classic'" in text) or bool(_NO_FILE.search(text))


def _versioned(manifest: str) -> Iterator[str]:
    """The directories to which ``typesVersions`` sends tsc."""
    path = Path(manifest)
    if path.is_file() and b'"typesVersions"' in path.read_bytes():
        for each in strings((read_data(path) or {}).get("typesVersions")):
            yield joinpath(path.parent, os.path.dirname(each.partition("*")[0]))


def _is_library(batch: Batch, path: str, top: str) -> bool:
    """Whether it is one of those that come with tsc."""
    is_installed = "/node_modules/" in path or not is_within(path, top, batch.tree.at_home(top))
    return is_installed and bool(_LIBRARY.search(path))


def _traced(lines: set[str]) -> Iterator[str]:
    named: set[tuple[str, str]] = set()
    for line in lines:
        if found := _MODULE.match(line) or _TYPES.match(line):
            named.add((found[1], os.path.dirname(found[2])))
        elif found := _QUOTED.search(line):
            yield found[1]
    folders: dict[str, list[str]] = {"": []}
    pairs: set[tuple[str, str]] = set()
    for name, directory in named:
        if name.startswith((".", "/")):
            yield joinpath(directory, name)
        else:
            pairs.update((each, name) for each in _package_folders(directory, folders))
    yield from (f"{directory}/node_modules" for directory in folders if directory)
    for folder, name in pairs:
        mangled = name[1:].replace("/", "__", 1) if name.startswith("@") else name
        yield from (f"{folder}/{name}", f"{folder}/@types/{mangled}")


def _package_folders(directory: str, known: dict[str, list[str]]) -> list[str]:
    """Each ``node_modules`` that there is for code in a directory."""
    if directory not in known:
        own = [f"{directory}/node_modules"] * os.path.isdir(f"{directory}/node_modules")
        known[directory] = own + _package_folders(directory.rpartition("/")[0], known)
    return known[directory]


def _scopes(directory: str) -> Iterator[str]:
    """The places for the ``package.json`` that says what kind of module a file is."""
    while directory:
        yield (path := f"{directory}/package.json")
        directory = "" if os.path.isfile(path) else directory.rpartition("/")[0]


def _referenced(file: str) -> Iterator[str]:
    """A reference with no extension means the first of several files."""
    for name in map(os.fsdecode, _REFERENCE.findall(Path(file).read_bytes())):
        if not name.endswith(".ts"):
            yield from (joinpath(os.path.dirname(file), name + each) for each in _ENDINGS)


def _configs(config: Path, seen: set[Path]) -> Iterator[Input]:
    """A config, and each place where it may find one that it extends."""
    yield config
    if config in seen or not config.is_file():
        return
    seen.add(config)
    if not isinstance(data := read_data(config), dict):
        yield UNKNOWN
        return
    for name in strings(data.get("extends")):
        if name.startswith((".", "/")):
            places = [config.parent / name, config.parent / f"{name}.json"]
        else:
            places = list(_in_packages(config.parent, name))
        places = [Path(normpath(each)) for each in places]
        yield from places
        found = [each for each in places if each.name != "package.json" and each.is_file()]
        if not found:
            yield UNKNOWN
        for each in found:
            yield from _configs(each.resolve(), seen)
            yield from _configs(each, seen) if name.startswith((".", "/")) else ()


def _in_packages(directory: Path, name: str) -> Iterator[Path]:
    """Where a package's config may be: by its name, or wherever the manifest could send tsc."""
    package = "/".join(name.split("/")[: 2 if name.startswith("@") else 1])
    for folder in (each / "node_modules" for each in (directory, *directory.parents)):
        places = (name, f"{name}.json", f"{name}/tsconfig.json", f"{package}/package.json")
        yield from (folder / each for each in places)
        if isinstance(manifest := read_data(folder / package / "package.json"), dict):
            for each in strings([manifest.get("tsconfig"), manifest.get("exports")]):
                if each.endswith(".json") or "*" in each:
                    pattern = normpath(re.sub(r"\*.*", "**/*.json", each.replace("*", "/*")))
                    yield from sorted((folder / package).glob(pattern))
            return


def _globs(project: Project, configs: list[Path]) -> Iterator[Inventory]:
    """What decides which sources and which packages of types a project starts from."""
    options, home = project.options, project.path.parent
    if "*" in options.get("types", "*"):
        default = (str(each / "node_modules/@types") for each in (home, *home.parents))
        for root in options.get("typeRoots", default):
            yield Inventory(str(project.place(root)), r"[^./][^/]*/")
    # tsc does not show an `include` that is the same as the default.
    written = [each if isinstance(each, dict) else {} for each in map(read_data, configs)]
    has_list = "files" in written[0] and not any("include" in each for each in written)
    scripts = "|[cm]?jsx?" if options.get("allowJs") or options.get("checkJs") else ""
    for spec in project.config.get("include", () if has_list else ["**/*"]):
        fixed, wild = re.split(r"(?=/[^/]*[*?])|$", str(project.place(spec)), maxsplit=1)
        if not wild and os.path.isfile(fixed):
            continue
        kinds = f"[cm]?tsx?{scripts}" + "|json" * spec.endswith(".json")
        # Only a pattern that names a hidden or a package's directory takes tsc into one.
        unnamed = (
            "" if re.search(rf"/\.|{_PACKAGE_FOLDERS}", wild) else rf"\.|(?:{_PACKAGE_FOLDERS})/|"
        )
        step = rf"(?!{unnamed}__pycache__/)[^/]+"
        left_out = "|".join(_excluded(project, fixed)) or "/"
        depth = "*" if "**" in wild or not wild or wild.count("/") > 1 else "{0}"
        yield Inventory(fixed, rf"(?!{left_out})(?:{step}/){depth}(?:{step}\.(?:{kinds}))?")


def _excluded(project: Project, directory: str) -> Iterator[str]:
    """The plain directories below this one that ``exclude`` names, which need not be walked."""
    for path in (str(project.place(each)) for each in project.config.get("exclude", ())):
        if path.startswith(f"{directory}/") and not re.search(r"[*?]", path):
            yield re.escape(f"{path[len(directory) + 1 :]}/")
