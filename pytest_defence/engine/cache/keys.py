"""Cache keys: everything that a verdict depends on, hashed."""

from __future__ import annotations

import hashlib
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path

from pytest_defence import __version__, model, payload
from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.inputs import Input
from pytest_defence.config.settings import Config
from pytest_defence.engine import inputs
from pytest_defence.engine.cache.digests import Digests
from pytest_defence.engine.cache.state import State
from pytest_defence.engine.cache.tools import tool_of
from pytest_defence.system.paths import joinpath, relpath, slashed
from pytest_defence.system.store import Namespace
from pytest_defence.tree.names import DirectoryCache

_HOURS_IF_IN_DOUBT = 24


class Keys:
    """The keys for one run of a tool in one directory. Raises ``Unkeyable`` or ``NotInstalled``.

    What all its files depend on makes the ``namespace``, and the rest makes each file's name in it.
    """

    def __init__(
        self, batch: Batch, config: Config, digests: Digests, listings: DirectoryCache
    ) -> None:
        self.batch, self._digests, self._listings = batch, digests, listings
        self.state = state = State(batch, digests)
        self._root = slashed(batch.root).removesuffix("/")
        settings, adapter = batch.settings, batch.adapter
        self._configs = frozenset(map(_first_part, (*adapter.config_files, *adapter.markers)))
        self._sought = self._configs.union(map(_first_part, adapter.landmarks))
        self._sought_seen: dict[str, frozenset[str]] = {}
        self._directories: dict[str, str] = {}
        tool = tool_of(batch, state.content, state.stamp)
        self._prefix = tool.prefix
        state.anchor_tool(tool.prefix)
        prefixes = (*adapter.env_prefixes, *filter(None, [adapter.tool_variable]))
        variables = sorted(item for item in os.environ.items() if item[0].startswith(prefixes))
        patterns = (*config.fingerprint_paths, *settings.fingerprint_paths)
        is_declared = adapter.cacheable and settings.scope in (None, adapter.scope)
        key = digest(
            __version__,
            (sys.implementation.name, sys.version_info) if adapter.in_process else None,
            list(self._place()) if adapter.reads_neighbours else None,
            state.portable(repr((settings._replace(pattern=None), variables))),
            settings.pattern and settings.pattern.pattern,  # Its repr is cut short.
            list(self._code()),
            adapter.definition.data,
            tool.identity,
            [self._matching(pattern) for pattern in patterns],
            state.configs(self._declared(inputs.shared(batch))),
            self._above(),
            # Where the user vouches for the inputs, another project's verdicts must not serve.
            None if is_declared or not config.source else _read_config(batch, config.source),
            None if is_declared else [base.table.data for base in config.bases],
        )
        hours = config.cache_ttl_hours
        if hours is None:
            hours = 0 if is_declared and tool.is_whole else _HOURS_IF_IN_DOUBT
        self.namespace = Namespace(key.encode(), hours or math.inf)

    def names(self, digests: Mapping[str, str]) -> dict[str, str]:
        """Return each file's name in the namespace, given the digest of its content."""
        if not self._sought:
            return {file: content + file for file, content in digests.items()}
        names, known = {}, self._directories
        for file, content in digests.items():
            parent = file.rpartition("/")[0]
            configs = known.get(parent) or self.directory(parent)  # Spares a call for each file.
            names[file] = f"{configs}{content}{file}"
        return names

    def configured_directories(self) -> Iterator[str]:
        """Yield the directories seen so far whose digests depend on more than the names in them."""
        simple = {name.lower() for name in self.batch.adapter.landmarks if "/" not in name}
        for directory, present in self._sought_seen.items():
            paths = (f"{self._root}/{directory}/{name}" for name in present)
            if not present <= simple - self._configs or any(map(os.path.islink, paths)):
                yield directory

    def new_state(self, *, watches: bool) -> State:
        """Return a state that has looked at nothing yet."""
        state = State(self.batch, self._digests, watches=watches)
        state.anchor_tool(self._prefix)
        return state

    def are_current(self, listings: DirectoryCache) -> bool:
        """Whether every file that went into the keys is still as it was, or still absent."""
        return self.state.is_current() and all(
            self._sought_in(directory, listings) == seen
            for directory, seen in self._sought_seen.items()
        )

    def _place(self) -> Iterator[str]:
        """Yield the locations that a tool's answer can depend on."""
        batch, name = self.batch, self.state.name
        yield name(slashed(batch.cwd))
        yield relpath(batch.home, batch.packages[-1] if batch.packages else batch.home)
        if self.state.stamp(f"{self._root}/__init__.py"):  # A package is named by its directory.
            yield batch.home.name
        if batch.is_program:
            yield name(batch.which())

    def _declared(self, declared: Iterable[Input]) -> Iterable[Input]:
        """Leave out directories for a program, which reports the files that it took from them."""
        if not self.batch.is_program:
            return declared
        return (entry for entry in declared if not (isinstance(entry, Path) and entry.is_dir()))

    def _above(self) -> list[object]:
        """Describe the config files and landmarks above the project."""
        parents = (slashed(parent).removesuffix("/") for parent in self.batch.root.parents)
        declared: list[Input] = []
        if self._sought:
            for parent in parents:
                declared += inputs.in_directory(self.batch, parent)
        return self.state.configs(self._declared(declared))

    def directory(self, directory: str) -> str:
        """Digest the config files and landmarks in a directory of the project, and above it."""
        if known := self._directories.get(directory):
            return known
        known = self.directory(directory.rpartition("/")[0]) if directory else "-"
        present = self._sought_seen[directory] = self._sought_in(directory, self._listings)
        path = f"{self._root}/{directory}".removesuffix("/")
        if not present.isdisjoint(self._configs):
            declared = inputs.in_directory(self.batch, path, lambda n: _first_part(n) in present)
            found = self.state.configs(self._declared(declared))
        else:  # At most there are landmarks, as in each of a project's many Python packages.
            landmarks = self.batch.adapter.landmarks if present else ()
            found = [f"{directory}/{n}" for n in landmarks if self.state.stamp(f"{path}/{n}")]
        return self._directories.setdefault(directory, digest(known, found) if found else known)

    def _sought_in(self, directory: str, listings: DirectoryCache) -> frozenset[str]:
        names = listings[directory]
        return self._sought if names is None else self._sought & names

    def _matching(self, pattern: str) -> list[object]:
        """Describe a ``fingerprint_paths`` entry: a file, a directory or a glob."""
        import glob

        names = [pattern, *sorted(glob.glob(pattern, root_dir=self._root, recursive=True))]
        paths = {name: joinpath(self._root, name) for name in names if "__pycache__" not in name}
        state = self.state
        return [(name, state.content(path), state.below(path)) for name, path in paths.items()]

    def _code(self) -> Iterator[object]:
        """Yield the content of each module that reaches a verdict or reads a stored one."""
        adapter, content = self.batch.adapter, self.state.content
        modules = [sys.modules.get(base.__module__) for base in type(adapter).__mro__[:-2]]
        for module in (*modules, model, payload):
            file = getattr(module, "__file__", None)
            yield getattr(module, "__source__", None) or (file and content(file))
        for spec in map(find_spec, adapter.libraries):
            yield spec and spec.origin and content(spec.origin)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:40]


def _first_part(name: str) -> str:
    """Return the first part of a path, in lower case, as a ``DirectoryCache`` lists it."""
    return name.partition("/")[0].lower()


def _read_config(batch: Batch, source: Path) -> bytes:
    """Read our own config. A sandbox that needs nothing else of the project has no copy of it."""
    copy = batch.root / relpath(source, batch.home)
    return (copy if copy.exists() else source).read_bytes()
