"""What every installer is given, and how it is run."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_defence.adapters.environments import PackageSet
from pytest_defence.adapters.indexes import without_credentials
from pytest_defence.config.settings import LOCK_FILE
from pytest_defence.errors import BrokenLock, ToolFault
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
_WRONG_HASH = r"(?i)hash mismatch|EINTEGRITY"
_NO_SOLUTION = r"No solution found|ETARGET|ENOVERSIONS|ERESOLVE|Cannot solve the request"


class Unsolvable(ToolFault):
    """No releases in the index meet the requirements."""


class Job(NamedTuple):
    """A set of packages for the installers to work on."""

    wanted: PackageSet
    public: Collection[str]
    """The names of packages that are known not to be private."""
    cancelled: threading.Event

    def locked(self, registry: str) -> Mapping[str, Any] | None:
        """Return the lock's section for a registry, or ``None`` if no lock governs the set."""
        if self.wanted.lock is None:
            return None
        if registry not in self.wanted.lock.sections:
            raise self.misfit(f"it has no {registry} packages")
        section: Mapping[str, Any] = self.wanted.lock.sections[registry]
        return section

    def misfit(self, reason: str) -> BrokenLock:
        """Return the error for a lock whose entry is not what we would have written."""
        return BrokenLock(
            f"{LOCK_FILE} does not fit {self.wanted}: {reason}. "
            "Restore it, or delete that entry and run: defence sync --lock"
        )

    def wrong_hash(self, detail: str) -> BrokenLock:
        return BrokenLock(
            f"a download for {self.wanted} does not have the hash that {LOCK_FILE} gives it. "
            f"Find out which of the two was changed.\n{detail}"
        )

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
        if not done.code:
            return done
        output = redact(without_credentials(f"{done.stdout}\n{done.stderr}".strip()))
        if self.wanted.lock and re.search(_WRONG_HASH, output):
            raise self.wrong_hash(output)
        kind = Unsolvable if re.search(_NO_SOLUTION, output) else ToolFault
        raise kind(f"{name or programs.name_of(argv[0])} exited {done.code}\n{output}")


def installer_variables() -> dict[str, str]:
    """Return our variables, as an installer that runs in another directory needs them."""
    variables = process.environment({**dict.fromkeys(_UNSET_VARIABLES), "NO_COLOR": "1"})
    for name, value in variables.items():
        if name.upper() in (*_PATH_VARIABLES, *_NPM_PATH_VARIABLES):
            paths = (abspath(path) if os.path.exists(path) else path for path in value.split(","))
            variables[name] = ",".join(paths)
    return variables
