"""The sandbox: real copies of a tree, in which a tool can write without reaching the user's files.

``contents`` decides what goes into one, ``copies`` keeps a directory equal to that, and
``repository`` gives it a git directory of its own. A ``box`` joins the three, and ``storage`` knows
where each lives. ``installs`` repairs what a command installed from one. This module lends them
out, and loads the rest only when one is needed.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pytest_defence.errors import UsageError
from pytest_defence.system import observing
from pytest_defence.system.git import repository_root
from pytest_defence.system.paths import slashed
from pytest_defence.tree import Tree

if TYPE_CHECKING:
    from pytest_defence.tree.sandbox.box import Sandbox
    from pytest_defence.tree.sandbox.contents import Contents

MOST_WRITERS = 4
"""Each tool that may write has a whole copy of the work tree, so few of them run at once."""


class Needs(NamedTuple):
    """What the tools of one run need of a sandbox."""

    paths: Collection[str] = ()
    """Absolute paths of files and directories to copy, whatever their size and if ignored."""
    whole: bool = True
    """Whether the rest of the work tree must be there too."""
    writes: bool = True
    """Whether a tool may write. If none does, what is too large to copy is linked."""
    opened: Collection[str] | None = None
    """The stand-ins that the tool has opened, in order, which are now replaced by real copies.
    Anything else that is too large to copy gets a stand-in, unless this is ``None``."""
    landmarks: Collection[str] = ()
    """Paths that need only exist, for a sandbox that is not whole."""

    @classmethod
    def of_readers(cls, needs: Iterable[Needs]) -> Needs:
        """Combine the needs of tools that share one sandbox, and only read it."""
        needs = list(needs)
        paths = {path for need in needs for path in need.paths}
        landmarks = {path for need in needs for path in need.landmarks}
        return cls(paths, any(need.whole for need in needs), writes=False, landmarks=landmarks)


class Sandboxes(contextlib.ExitStack):
    """The sandboxes of one command, which any thread may borrow. Closing releases them.

    The disk is surveyed once, so this must not outlive a write to the project.
    """

    def __init__(self, cancelled: Callable[[], bool] = bool) -> None:
        super().__init__()
        self._cancelled = cancelled
        self._contents: dict[tuple[str, bool], Contents] = {}
        self._idle: dict[tuple[str, bool], list[Sandbox]] = {}
        self._lock = threading.Lock()
        self._writers = threading.Semaphore(MOST_WRITERS)

    def __exit__(self, *details: Any) -> bool | None:
        with observing.paused():
            return super().__exit__(*details)

    @contextlib.contextmanager
    def lend(self, tree: Tree, needs: Needs) -> Iterator[Sandbox]:
        """Lend a sandbox that shows ``tree``, and take back whatever is written there.

        Raises ``UsageError`` if the copies cannot be made, or ``Cancelled``.
        """
        key = _work_tree_of(tree), needs.whole
        with self._writers if needs.writes else contextlib.nullcontext():
            try:
                sandbox = self._take(key)
                sandbox.show(tree, needs)
            except OSError as error:
                raise UsageError(f"cannot copy the project into a sandbox: {error}") from None
            try:
                yield sandbox
            finally:
                with contextlib.suppress(OSError):  # After a failure, it is not lent again.
                    if needs.writes:
                        sandbox.discard_changes()
                    self._idle[key].append(sandbox)

    def _take(self, key: tuple[str, bool]) -> Sandbox:
        from pytest_defence.tree.sandbox.box import Sandbox
        from pytest_defence.tree.sandbox.contents import Contents

        with self._lock:
            if idle := self._idle.setdefault(key, []):
                return idle.pop()
            if key not in self._contents:
                self._contents[key] = Contents(*key)
            return self.enter_context(Sandbox(self._contents[key], self._cancelled))


def _work_tree_of(tree: Tree) -> str:
    """Return the top of the repository, or else of the workspace."""
    top = tree.top if tree.root.is_relative_to(tree.top) else tree.root
    return slashed(repository_root(Path(top)))
