"""What every installer is given, and how it is run."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_defence.adapters.environments import PackageSet
from pytest_defence.adapters.indexes import without_credentials
from pytest_defence.errors import ToolFault
from pytest_defence.redaction import redact
from pytest_defence.system import process, programs
from pytest_defence.system.paths import abspath

INSTALL_SECONDS = 1800
# These would choose another project or Python, or other packages than the ones asked for.
_UNSET_VARIABLES = (
    *("PYTHONHOME", "PYTHONPATH", "UV_PROJECT", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY"),
    *("UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_MANAGED_PYTHON", "UV_PYTHON_PREFERENCE"),
    *("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE"),
)
# Installers run in another directory, where these would mean something else if they are relative.
_PATH_VARIABLES = ("UV_FIND_LINKS", "UV_CONFIG_FILE", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
_NPM_PATH_VARIABLES = ("NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG", "NPM_CONFIG_CAFILE")


class Job(NamedTuple):
    """A set of packages for the installers to work on."""

    wanted: PackageSet
    public: Collection[str]
    """The names of packages that are known not to be private."""
    cancelled: threading.Event

    def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        variables: Mapping[str, str] | None = None,
        *,
        stdin: bytes | None = None,
        name: str = "",
    ) -> process.Completed:
        """Run an installer. If it fails, raise ``ToolFault`` with its output, less any secrets."""
        env = {**installer_variables(), **(variables or {})}
        done = process.run(
            argv, cwd=cwd, env=env, stdin=stdin, timeout=INSTALL_SECONDS, cancelled=self.cancelled
        )
        if done.code:
            output = redact(without_credentials(f"{done.stdout}\n{done.stderr}".strip()))
            raise ToolFault(f"{name or programs.name_of(argv[0])} exited {done.code}\n{output}")
        return done


def installer_variables() -> dict[str, str]:
    """Return our variables, as an installer that runs in another directory needs them."""
    variables = process.environment({**dict.fromkeys(_UNSET_VARIABLES), "NO_COLOR": "1"})
    for name, value in variables.items():
        if name.upper() in (*_PATH_VARIABLES, *_NPM_PATH_VARIABLES):
            paths = (abspath(path) if os.path.exists(path) else path for path in value.split(","))
            variables[name] = ",".join(paths)
    return variables
