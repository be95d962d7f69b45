"""Cache keys: everything that a verdict depends on, hashed.

Inputs are read where the tool will read them, and named as they are in the project itself. So a
verdict reached in a mirror serves the disk, and the reverse, only if the tool saw the same there.
"""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from pytest_defence import __version__, model, payload
from pytest_defence.adapters.base import UNKNOWN, Batch, Input, Landmark
from pytest_defence.engine import inputs
from pytest_defence.system.files import Stamp, stamp_at, walk
from pytest_defence.tree import LARGEST_COPY

_HASHED_UP_TO_BYTES = 2**20


class Unkeyable(Exception):
    """The adapter cannot say what its tool will read."""


class Keys:
    """The keys for one run of a tool in one directory. Raises ``Unkeyable`` or ``NotInstalled``."""

    def __init__(self, batch: Batch, fingerprint_paths: Iterable[str]) -> None:
        self._batch = batch
        self._watched: dict[str, Stamp | None] = {}
        self._directories: dict[str, bytes] = {}
        self._present: dict[Landmark, list[str]] = {}
        self._root = str(batch.root).removesuffix("/")
        settings, adapter = batch.settings, batch.adapter
        prefixes = (*adapter.env_prefixes, *filter(None, [adapter.tool_variable]))
        self._base = _hash(
            __version__,
            sys.version,
            # A parser sees only bytes, so its verdicts can follow a checkout that moves.
            batch.tree.at_home(str(batch.cwd)) if adapter.reads_neighbours else "",
            replace(settings, pattern=None),
            settings.pattern and settings.pattern.pattern,  # Its repr is cut short.
            sorted(item for item in os.environ.items() if item[0].startswith(prefixes)),
            list(self._code()),
            self._tool() if adapter.tool else None,
            self._packages(),
            [self._matching(each) for each in (*fingerprint_paths, *settings.fingerprint_paths)],
            self._described(inputs.shared(batch)),
        )

    def key(self, file: str, digest: bytes) -> bytes:
        directory = self._directory(f"{self._root}/{file}".rpartition("/")[0])
        if (own := self._batch.adapter.depends_on(self._batch, file)) and (
            described := self._described(own)
        ):
            directory = _hash(directory, described)
        return hashlib.sha256(directory + digest + os.fsencode(file)).digest()[:20]

    def are_current(self) -> bool:
        """Whether every file that went into the keys is still as it was, or still absent."""
        return all(stamp_at(path) == seen for path, seen in self._watched.items())

    def _directory(self, directory: str) -> bytes:
        """The base, with the config files and landmarks in ``directory`` and above it."""
        if known := self._directories.get(directory):
            return known
        adapter = self._batch.adapter
        if not (adapter.config_files or adapter.markers or adapter.landmarks):
            return self._base
        above = self._directory(directory.rpartition("/")[0]) if directory else self._base
        found = self._described(inputs.in_directory(self._batch, directory))
        known = _hash(above, found) if found else above
        self._directories[directory] = known
        return known

    def _stamp(self, path: str) -> Stamp | None:
        exists = os.access(path, os.F_OK)  # Most do not, and this is quicker than a failing stat.
        return self._watched.setdefault(path, stamp_at(path) if exists else None)

    def _described(self, declared: Iterable[Input]) -> list[object]:
        """Each input that exists, with its name and its content."""
        found: list[object] = []
        for each in declared:
            if each is UNKNOWN:
                raise Unkeyable
            if isinstance(each, Landmark):
                if each not in self._present:
                    paths = (each.path + ending for ending in each.endings)
                    self._present[each] = [self._name(path) for path in paths if self._stamp(path)]
                found += self._present[each]
            elif not isinstance(each, Path):
                found.append(each)
            elif content := self._content(path := str(each)):
                found.append((self._name(path), content, each.is_dir() and self._below(path)))
        return found

    def _name(self, path: str) -> str:
        return self._batch.tree.at_home(path).removeprefix(f"{self._batch.home}/")

    def _content(self, path: str) -> object:
        """A file's hash. One too large to be copied, such as a program, goes by its stamp."""
        stamp = self._stamp(path)
        if stamp is None:
            return None
        if not stamp[0] or not os.path.isfile(path):
            return "empty"
        most = LARGEST_COPY if path.startswith(f"{self._root}/") else _HASHED_UP_TO_BYTES
        if stamp[0] > most or not os.access(path, os.R_OK):
            return stamp
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).digest()

    def _matching(self, pattern: str) -> list[object]:
        """A ``fingerprint_paths`` entry: a file, a directory or a glob."""
        import glob

        names = [pattern, *sorted(glob.glob(pattern, root_dir=self._root, recursive=True))]
        paths = {
            name: os.path.join(self._root, name) for name in names if "__pycache__" not in name
        }
        return [(name, self._content(path), self._below(path)) for name, path in paths.items()]

    def _below(self, directory: str) -> list[object]:
        """A directory's files. A mirror only links to some parts, so the real one is listed too."""
        tops = {directory, self._batch.tree.at_home(directory)}
        found = (os.path.relpath(entry, top) for top in tops for entry in walk(top))
        paths = {n: f"{directory}/{n}" for n in sorted(found) if "__pycache__" not in n}
        contents = {name: self._content(p) for name, p in paths.items() if not os.path.isdir(p)}
        return [(name, content) for name, content in contents.items() if content]

    def _code(self) -> Iterator[object]:
        """The modules that reach a verdict, and those that say what a stored one means."""
        adapter = self._batch.adapter
        modules = [sys.modules.get(each.__module__) for each in type(adapter).__mro__[:-2]]
        for module in (*modules, model, payload):
            file = getattr(module, "__file__", None)
            yield getattr(module, "__source__", None) or (file and self._content(file))
        for spec in map(find_spec, adapter.libraries):
            yield spec and spec.origin and self._content(spec.origin)

    def _packages(self) -> object:
        """What the validator's ``packages`` came to. Each installation has a path of its own."""
        wanted = self._batch.package_set
        if not (found := wanted and wanted.find()):
            return None
        watched = (found.python, f"{found.path}/node_modules/.package-lock.json")
        return str(found.path), found.contents(), [self._stamp(each) for each in watched]

    def _tool(self) -> object:
        """The program's identity. A wrapper outlives upgrades, so that is asked its version."""
        path = self._batch.which()
        real = os.path.realpath(path)
        # A mirror copies a project's own script. Its content is keyed with the command's words.
        inside = path.startswith(f"{self._root}/")
        is_script = inside and path in map(os.path.normpath, inputs.named_in_command(self._batch))
        identity = os.access(real, os.X_OK) if is_script else (real, self._stamp(real))
        with open(real, "rb") as file:
            head = file.read(200)
        if b"python" in head.partition(b"\n")[0] and (installed := _installed_beside(real)):
            return identity, installed  # Its plugins and libraries too, and with no process.
        wrapped = head.startswith(b"#!") or os.path.basename(real) != os.path.basename(path)
        if wrapped and self._batch.adapter.version_args:
            return identity, self._batch.run(*self._batch.adapter.version_args, ok=None).stdout
        return identity


def _installed_beside(script: str) -> list[str]:
    """The packages of a Python script's own environment, with their versions."""
    libraries = Path(script).parent.parent.glob("lib/python*/site-packages")
    return sorted(name for each in libraries for name in os.listdir(each) if name.endswith("-info"))


def _hash(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
