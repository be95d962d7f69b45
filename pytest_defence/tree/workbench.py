"""One mirror for a series of overlays that differ in the same few files, as rounds of fixing do."""

from __future__ import annotations

import contextlib
import copy
import os
import threading
from collections.abc import Collection, Iterator, Mapping

from pytest_defence.errors import UsageError
from pytest_defence.system.files import Version, read_version
from pytest_defence.tree import Needs, Tree
from pytest_defence.tree.overlay import Overlay
from pytest_defence.tree.scratch import put


class Workbench(contextlib.ExitStack):
    """The mirror is made on first use, lent to one run at a time, and removed on closing.

    It serves only tools that leave nothing behind. Any other run gets a mirror of its own.
    """

    def __init__(self, base: Tree, files: Collection[str], configs: Collection[str]) -> None:
        """``files`` may change, and none is a link. ``configs`` are as for ``Needs``."""
        super().__init__()
        self._base, self._files, self._configs = base, frozenset(files), frozenset(configs)
        self._mirror: Tree | None = None
        self._in_use = threading.Lock()

    def overlay(self, contents: Mapping[str, bytes]) -> Tree:
        """The base, with these files changed."""
        return _OnWorkbench(self._base, contents, self)

    @contextlib.contextmanager
    def lent(self, tree: _OnWorkbench, needs: Needs) -> Iterator[Tree | None]:
        """The mirror as this tree, or ``None`` if it is in use or will not do."""
        if not (self._suits(tree, needs) and self._in_use.acquire(blocking=False)):
            yield None
            return
        try:
            yield self._showing(tree, needs)
        finally:
            self._in_use.release()

    def _suits(self, tree: _OnWorkbench, needs: Needs) -> bool:
        return (
            not (needs.program or needs.writes)
            and tree.root == self._base.root
            and self._files.issuperset([*needs.files, *tree.contents])
            and self._configs.issuperset(needs.configs)
        )

    def _showing(self, tree: _OnWorkbench, needs: Needs) -> Tree:
        """Each copy is compared, whatever an earlier run was meant to do to it."""
        if self._mirror is None:
            whole = needs._replace(files=self._files, configs=self._configs, neighbours=True)
            self._mirror = self.enter_context(Overlay(self._base, {}).on_disk(whole))
        mirror = copy.copy(self._mirror)
        mirror.unsaved = sorted({*mirror.unsaved, *tree.contents})
        for file in self._files:
            path = mirror.root / file
            try:
                data = tree.contents[file] if file in tree.contents else self._base.read(file)
            except OSError:  # It has gone from the project, and the tool will say so.
                path.unlink(missing_ok=True)
                continue
            try:
                if not read_version(path).reads_as(Version("file", data)):
                    put(os.fspath(path), data, self._base.is_executable(file))
            except OSError as error:
                raise UsageError(f"cannot write in a temporary mirror: {error}") from None
        return mirror


class _OnWorkbench(Overlay):
    def __init__(self, base: Tree, contents: Mapping[str, bytes], workbench: Workbench) -> None:
        super().__init__(base, {name: Version("file", data) for name, data in contents.items()})
        self.contents, self._workbench = contents, workbench

    @contextlib.contextmanager
    def on_disk(self, needs: Needs) -> Iterator[Tree]:
        with contextlib.ExitStack() as stack:
            lent = stack.enter_context(self._workbench.lent(self, needs))
            yield lent or stack.enter_context(super().on_disk(needs))
