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
from pytest_defence.adapters.base import Batch
from pytest_defence.system.files import Stamp, stamp_at, walk
from pytest_defence.tree import LARGEST_COPY

_HASHED_UP_TO_BYTES = 2**20


class Keys:
    """One validator's keys for one run. Raises ``NotInstalled`` if its tool is absent."""

    def __init__(self, batch: Batch, fingerprint_paths: Iterable[str]) -> None:
        self._batch = batch
        self._watched: dict[str, Stamp | None] = {}
        self._directories: dict[str, bytes] = {}
        self._root = str(batch.root).removesuffix("/")
        settings, adapter = batch.settings, batch.adapter
        prefixes = (*adapter.env_prefixes, *filter(None, [adapter.tool_variable]))
        self._base = _hash(
            __version__,
            sys.version,
            # A parser sees only bytes, so its verdicts can follow a checkout that moves.
            batch.home if adapter.reads_neighbours else "",
            replace(settings, pattern=None),
            settings.pattern and settings.pattern.pattern,  # Its repr is cut short.
            sorted(item for item in os.environ.items() if item[0].startswith(prefixes)),
            list(self._code()),
            self._tool() if adapter.tool else None,
            [self._config(path) for path in self._named_in_command()],
            [self._matching(each) for each in (*fingerprint_paths, *settings.fingerprint_paths)],
            self._inputs(None, frozenset()),
        )

    def key(self, file: str, digest: bytes) -> bytes:
        directory = self._directory(f"{self._root}/{file}".rpartition("/")[0])
        return hashlib.sha256(directory + digest + os.fsencode(file)).digest()[:20]

    def are_current(self) -> bool:
        """Whether every file that went into the keys is still as it was, or still absent."""
        return all(stamp_at(path) == seen for path, seen in self._watched.items())

    def _directory(self, directory: str) -> bytes:
        """The base, with the config files and landmarks in ``directory`` and above it."""
        if known := self._directories.get(directory):
            return known
        adapter = self._batch.adapter
        if not (adapter.config_files or adapter.landmarks):
            return self._base
        above = self._directory(directory.rpartition("/")[0]) if directory else self._base
        configs = [self._config(f"{directory}/{name}") for name in adapter.config_files]
        marks = [self._stamp(f"{directory}/{name}") is not None for name in adapter.landmarks]
        depth = directory.count("/") - self._root.count("/")
        known = _hash(above, depth, configs, marks) if any(configs) or any(marks) else above
        self._directories[directory] = known
        return known

    def _stamp(self, path: str) -> Stamp | None:
        exists = os.access(path, os.F_OK)  # Most do not, and this is quicker than a failing stat.
        return self._watched.setdefault(path, stamp_at(path) if exists else None)

    def _config(self, path: str, seen: frozenset[str] = frozenset()) -> object:
        """A config file's content, with whatever the adapter says that it brings in."""
        content = self._content(path)
        if content is None or path in seen or not os.path.isfile(path):
            return content
        return content, self._inputs(Path(path), seen | {path})

    def _inputs(self, config: Path | None, seen: frozenset[str]) -> list[object]:
        found: list[object] = []
        for each in self._batch.adapter.inputs(self._batch, config):
            if isinstance(each, str):
                found.append(each)
            elif content := self._config(path := os.path.normpath(each), seen):
                found.append((self._batch.tree.at_home(path), content))
                found += self._below(path) if os.path.isdir(path) else ()
        return found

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

    def _tool(self) -> object:
        """The program's identity. A wrapper outlives upgrades, so that is asked its version."""
        path = self._batch.which()
        real = os.path.realpath(path)
        # A mirror copies a project's own script. Its content is keyed with the command's words.
        inside = path.startswith(f"{self._root}/")
        is_script = inside and path in map(os.path.normpath, self._named_in_command())
        identity = os.access(real, os.X_OK) if is_script else (real, self._stamp(real))
        with open(real, "rb") as file:
            wrapped = file.read(2) == b"#!" or os.path.basename(real) != os.path.basename(path)
        if wrapped and self._batch.adapter.version_args:
            return identity, self._batch.run(*self._batch.adapter.version_args, ok=None).stdout
        return identity

    def _named_in_command(self) -> Iterator[str]:
        """Each word of the command, and each ``--option=value``, that could be a file."""
        settings = self._batch.settings
        for word in (*(settings.cmd.argv() if settings.cmd else ()), *settings.args):
            for name in dict.fromkeys((word, word.rpartition("=")[2])):
                path = os.path.join(self._batch.cwd, name)
                if os.path.isfile(path):
                    yield path


def _hash(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
