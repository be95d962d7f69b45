"""Which version of a tool a project's own lock file pins."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

_VERSION = r"(\d[\w.+-]*)"
_ENTRIES = {
    "pypi": {
        r"(?:uv|poetry|pdm)\.lock|pylock.*\.toml": rf'^name = "NAME"\s+version = "{_VERSION}"',
        r".*requirements.*\.txt": rf"^NAME(?:\[.*?\])?=={_VERSION}",
    },
    "npm": {
        r"package-lock\.json": rf'"node_modules/NAME": \{{\s*"version": "{_VERSION}"',
        r"pnpm-lock\.yaml": rf"^  ['/]?NAME@{_VERSION}",
        r"yarn\.lock": rf'^"?NAME@.*\s+version:? "?{_VERSION}',
    },
}


def locked_version(root: Path, registry: str, package: str) -> tuple[str, str] | None:
    """Return the first lock file that pins exactly one version of a package, and that version."""
    name = re.escape(package.removeprefix("npm:").partition("[")[0])
    for file_pattern, entry in _ENTRIES.get(registry, {}).items():
        for file in sorted(
            child for child in os.listdir(root) if re.fullmatch(file_pattern, child)
        ):
            with contextlib.suppress(OSError):
                text = (root / file).read_text("utf-8", "replace")
                versions = set(re.findall(entry.replace("NAME", name), text, re.M | re.I))
                if len(versions) == 1:
                    return file, versions.pop()
    return None
