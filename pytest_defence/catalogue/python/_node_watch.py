"""Records what a Node program reads, for a tool that does not report it."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.base import Batch
from pytest_defence.system.paths import realpath


class Watch(NamedTuple):
    variables: dict[str, str]
    """The variables to add to the program's environment."""
    scratch: str

    def paths(self) -> dict[str, set[str]]:
        """Return the paths by kind of access. Those under ``main`` are the scripts that ran."""
        found: dict[str, set[str]] = {kind: set() for kind in ("main", "read", "list", "seek")}
        for line in Path(self.scratch, "log").read_bytes().split(b"\n")[:-1]:
            kind, path = json.loads(line)
            if not f"{path}/".startswith(f"{self.scratch}/"):
                found[kind].add(path)
        return found


@contextlib.contextmanager
def watching(batch: Batch) -> Iterator[Watch]:
    batch.which()  # Without the tool nothing need be made, and then a sweep can be repeated.
    with tempfile.TemporaryDirectory(prefix="defence-") as directory:
        scratch = realpath(directory)
        script = json.dumps(str(Path(__file__).with_suffix(".cjs")), ensure_ascii=False)
        options = f"{batch.getenv('NODE_OPTIONS') or ''} --require {script}".lstrip()
        variables = {
            "NODE_OPTIONS": options,
            "DEFENCE_WATCH_LOG": f"{scratch}/log",
            "TMPDIR": scratch,
        }
        yield Watch(variables, scratch)
