"""Writing new configs and locks: all of them, or none."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from pytest_defence.adapters.installing.sync import sync
from pytest_defence.config.settings import LOCK_FILE
from pytest_defence.edits.commit import commit
from pytest_defence.edits.journal import claim
from pytest_defence.edits.subjects import capture
from pytest_defence.edits.undo import undo
from pytest_defence.errors import UsageError
from pytest_defence.system.files import Revision, Version
from pytest_defence.tree.overlay import Overlay
from pytest_defence.updating.jobs import ask_all, uses_in
from pytest_defence.workspace import Workspace


class Draft:
    """New contents for a workspace's configs and locks, which are not yet on the disk."""

    def __init__(self, workspace: Workspace) -> None:
        self._saved = workspace
        self._old: dict[str, Version] = {}
        self._new: dict[str, bytes] = {}
        for prefix in workspace.projects:
            self.read(prefix + LOCK_FILE)

    def read(self, name: str) -> bytes:
        """Return a file's content, and remember it so that a later edit is not overwritten."""
        real = self._saved.tree.real_name(name)
        if real not in self._old:
            self._old[real] = capture(self._saved.root, real)
        return self._old[real].data

    def put(self, contents: Mapping[str, bytes]) -> None:
        """Add files. One that differs only in its line endings, as git may write them, is not."""
        for name, content in contents.items():
            if content.replace(b"\r\n", b"\n") != self.read(name).replace(b"\r\n", b"\n"):
                self._new[self._saved.tree.real_name(name)] = content

    def workspace(self) -> Workspace:
        """Return the workspace as it will be."""
        return self._saved.reloaded(Overlay.of_texts(self._saved.tree, self._new.items()))

    def install(self) -> None:
        """Install all that the new files name, which proves them. Raises ``UsageError``."""
        workspace = self.workspace()
        questions = ((use.wanted, None) for use in uses_in(workspace))
        ask_all(workspace, lambda job, _: sync(job), questions)

    def save(self, say: Callable[[str], object]) -> list[str]:
        """Write the files that differ, and return their names. Raises ``UsageError``."""
        root = self._saved.root
        old = {name: self._old[name] for name in self._new}
        new = {name: Version("file", data, old[name].mode) for name, data in self._new.items()}
        for name in new:
            if old[name].kind == "file" and not os.access(root / name, os.W_OK):
                raise UsageError(f"nothing was changed. {name} is read-only")
        if not new:
            return []
        with claim(root, list(new), lambda name: say(f"waiting for an edit of {name}")) as journal:
            journal.begin(old, new)
            try:
                revisions = {name: Revision(old[name], new[name]) for name in new}
                for name in commit(journal, revisions):
                    raise UsageError(f"nothing was changed. {name} was edited meanwhile")
                journal.remove()
                journal.old.clear()
            except OSError as error:
                undo(journal)
                cause = f"{error.filename} cannot be written: {error.strerror}"
                raise UsageError(f"nothing was changed. {cause}") from None
            except BaseException:
                undo(journal)
                raise
        return list(new)
