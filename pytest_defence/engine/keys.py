"""Cache keys: everything that a verdict depends on, hashed."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from pytest_defence import __version__, model, payload
from pytest_defence.adapters.batch import Batch
from pytest_defence.adapters.parser import Parser
from pytest_defence.tree.disk import Signature, signature_at

_HASHED_UP_TO_BYTES = 2**20


class Keys:
    """One validator's keys for one run. Raises ``NotInstalled`` if its tool is absent."""

    def __init__(self, batch: Batch, fingerprint_paths: Iterable[str]) -> None:
        self._batch = batch
        self._watched: dict[str, Signature | None] = {}
        self._directories: dict[str, bytes] = {}
        settings, adapter = batch.settings, batch.adapter
        prefixes = (*adapter.env_prefixes, *filter(None, [adapter.tool_variable]))
        self._base = _hash(
            __version__,
            sys.version,
            # A parser sees only bytes, so its verdicts can follow a checkout that moves.
            "" if isinstance(adapter, Parser) else batch.root,
            replace(settings, pattern=None),
            settings.pattern and settings.pattern.pattern,  # Its repr is cut short.
            sorted(item for item in os.environ.items() if item[0].startswith(prefixes)),
            [self._content(path) for path in self._code()],
            self._tool() if adapter.tool else None,
            [self._config(path) for path in self._named_in_command()],
            [self._tree(each) for each in (*fingerprint_paths, *settings.fingerprint_paths)],
            self._inputs(None, frozenset()),
        )
        self._root = str(batch.root).removesuffix("/")

    def key(self, file: str, digest: bytes) -> bytes:
        directory = self._directory(f"{self._root}/{file}".rpartition("/")[0])
        return hashlib.sha256(directory + digest + os.fsencode(file)).digest()[:20]

    def are_current(self) -> bool:
        """Whether every file that went into the keys is still as it was, or still absent."""
        return all(signature_at(path) == seen for path, seen in self._watched.items())

    def _directory(self, directory: str) -> bytes:
        """The base, with the config files and landmarks in ``directory`` and above it."""
        if known := self._directories.get(directory):
            return known
        adapter = self._batch.adapter
        if not (adapter.config_files or adapter.landmarks):
            return self._base
        above = self._directory(directory.rpartition("/")[0]) if directory else self._base
        configs = [self._config(f"{directory}/{name}") for name in adapter.config_files]
        marks = [self._signature(f"{directory}/{name}") is not None for name in adapter.landmarks]
        depth = directory.count("/") - self._root.count("/")
        known = _hash(above, depth, configs, marks) if any(configs) or any(marks) else above
        self._directories[directory] = known
        return known

    def _signature(self, path: str) -> Signature | None:
        exists = os.access(path, os.F_OK)  # Most do not, and this is quicker than a failing stat.
        return self._watched.setdefault(path, signature_at(path) if exists else None)

    def _config(self, path: str, seen: frozenset[str] = frozenset()) -> object:
        """A config file's content, with whatever the adapter says that it brings in."""
        content = self._content(path)
        if content is None or path in seen or not os.path.isfile(path):
            return content
        return content, self._inputs(Path(path), seen | {path})

    def _inputs(self, config: Path | None, seen: frozenset[str]) -> list[object]:
        return [
            each if isinstance(each, str) else self._config(os.path.normpath(each), seen)
            for each in self._batch.adapter.inputs(self._batch, config)
        ]

    def _content(self, path: str) -> object:
        """A small file's hash. A large one, such as a program, goes by its signature."""
        signature = self._signature(path)
        if signature is None:
            return None
        if not signature[0] or not os.path.isfile(path):
            return "empty"
        if signature[0] > _HASHED_UP_TO_BYTES or not os.access(path, os.R_OK):
            return signature
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).digest()

    def _tree(self, pattern: str) -> list[object]:
        """A ``fingerprint_paths`` entry: a file, a directory or a glob."""
        import glob

        root = self._batch.root
        named = [pattern, *sorted(glob.glob(pattern, root_dir=root, recursive=True))]
        paths = [
            each for name in named for each in (root / name, *sorted((root / name).rglob("*")))
        ]
        return [
            (os.path.relpath(path, root), self._content(str(path)))
            for path in paths
            if "__pycache__" not in path.parts
        ]

    def _code(self) -> Iterator[str]:
        """The modules that reach a verdict, and those that say what a stored one means."""
        adapter = self._batch.adapter
        modules = [sys.modules.get(each.__module__) for each in type(adapter).__mro__[:-2]]
        origins = [getattr(module, "__file__", None) for module in (*modules, model, payload)]
        origins += [spec and spec.origin for spec in map(find_spec, adapter.libraries)]
        return filter(None, origins)

    def _tool(self) -> object:
        """The program's identity. A wrapper outlives upgrades, so that is asked its version."""
        path = self._batch.which()
        real = os.path.realpath(path)
        identity = (real, self._signature(real))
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
