"""The changes that choose the files of a partial run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_defence.system import git


class Changes(NamedTuple):
    paths: Mapping[str, bool]
    """Absolute paths, from the whole repository, each with whether the file has come or gone."""
    base: str | None = None
    """The commit that they are measured from, if they all are from one."""
    is_thorough: bool = False
    """They reach every pair whose inputs are unknown. A commit cannot wait for that."""
    starting_points: Sequence[str] | None = None
    """For a push, the commits that the remote has and that the new ones build on."""

    @classmethod
    def since(cls, ref: str, directory: Path, *, staged: bool) -> Changes:
        """Ask git what differs from the merge base with a ref."""
        base = git.merge_base(git.top_level(f"since {ref!r}", directory), ref)
        return cls(git.changed_files(directory, base, staged=staged), base, is_thorough=True)

    def content_before(self, path: str, directory: Path) -> bytes:
        """Return a file as the base has it, or else HEAD. It is empty if there was none."""
        return git.content_in(self.base or "HEAD", Path(path), directory)
