"""What it takes to start a server, in a form that crosses a socket as JSON."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

Protocol: TypeAlias = Literal["lsp", "mcp"]

_CHOOSE_A_TOOLCHAIN = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "NODE_PATH", "GOFLAGS")


class Spec(NamedTuple):
    validator: str
    project: str
    """With ``validator``, it names the daemon."""
    protocol: Protocol
    argv: Sequence[str]
    cwd: str
    environ: Mapping[str, str]
    """The server's whole environment."""
    configured: Sequence[str]
    """The variables of it that the config sets."""
    config_names: Sequence[str]
    """Patterns for the names of files that the server reads only as it starts."""
    fingerprint_paths: Sequence[str]
    timeout: float
    idle_timeout: float

    @property
    def program(self) -> str:
        return os.path.basename(self.argv[0])

    @property
    def identity(self) -> object:
        """A running server serves another spec only if this is equal."""
        variables = {v: self.environ.get(v) for v in (*_CHOOSE_A_TOOLCHAIN, *self.configured)}
        return self.protocol, list(self.argv), self.cwd, variables
