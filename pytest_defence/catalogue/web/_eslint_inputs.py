"""Decide whether ESLint's verdict on a file depends only on that file and the config.

Its own rules read no other file. A plugin's may, and a config that is a program may read anything.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from pytest_defence.adapters.configs import read_data
from pytest_defence.adapters.inputs import UNKNOWN, Input
from pytest_defence.catalogue.web._npm_inputs import imports, installed, loaded_by, member_named

_BUILT_IN = ("eslint:recommended", "eslint:all")
_SELF_CONTAINED = {
    **dict.fromkeys(("eslint", "eslint/config"), ("eslint",)),
    **{name: (name,) for name in ("@eslint/js", "globals", "eslint-config-prettier")},
    "eslint-config-prettier/flat": ("eslint-config-prettier",),
    "typescript-eslint": ("typescript-eslint", "typescript"),
}
"""What a flat config may import, with the packages whose versions then count."""
_READS_OTHERS = re.compile(r"\b(?:project|projectService|programs|includeIgnoreFile)\b")
_REACHES_OUT = re.compile(
    r"\b(?:process|global|globalThis|Date|Temporal|Math|Intl|performance|crypto|navigator|fetch"
    r"|eval|Function|Deno|Bun|__dirname|__filename|create|ESLint|loadESLint)\b"
    r"|\bimport\s*[.(]|\bmodule\b(?!\.exports|[\"'])|\brequire\b(?![-\"']|\([\"'][^\"']+[\"']\))"
)


def of_flat_config(config: Path, key: str) -> Iterator[Input]:
    text, names = config.read_text("utf-8", "replace"), imports(config)
    is_known = all(
        name in _SELF_CONTAINED and not member_named(config.parent, name) for name in names
    )
    if not is_known or _REACHES_OUT.search(text) or _READS_OTHERS.search(text):
        yield from loaded_by(config, key)
        return
    for name in names:
        for package in _SELF_CONTAINED[name]:
            directory = installed(config.parent, package)
            manifest = read_data(directory / "package.json") if directory else None
            yield f"{package} {manifest.get('version')}" if isinstance(manifest, dict) else UNKNOWN


def of_eslintrc(config: Path, key: str) -> Iterator[Input]:
    data = read_data(config)
    if config.name == "package.json" and isinstance(data, dict):
        data = data.get(key)
    if "'parser':" in repr(data):  # Here, even a plain word names a package.
        yield UNKNOWN
    yield from loaded_by(config, key, _BUILT_IN)
