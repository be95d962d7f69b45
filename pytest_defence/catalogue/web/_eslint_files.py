"""Finds the files that a config adds to those that ``eslint .`` takes by their extension."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pytest_defence.adapters.base import Batch
from pytest_defence.adapters.configs import option, text_in_tree
from pytest_defence.catalogue.web._globs_in_code import computed, written_out
from pytest_defence.system.paths import relpath
from pytest_defence.tree.globs import Globs

# The shared configs of these plugins have globs of their own.
_BY_PLUGIN = {
    "vue": "*.vue",
    "svelte": "*.svelte",
    "astro": "*.astro",
    "markdown": "*.md",
    "mdx": "*.{md,mdx}",
    "jsonc": "*.{json,jsonc,json5}",
    "yml": "*.{yaml,yml}",
    "toml": "*.toml",
}
_PLUGIN = re.compile(r"""["'](?:eslint-plugin-|@eslint/)(\w+)["']""")
_ANY_NAME = re.compile(r"^!|(?:^|/)\*+$")  # ESLint adds no file for such a glob.


def added_by_config(batch: Batch, config_names: Sequence[str]) -> Iterator[str]:
    """Yield the files that the nearest config names, or that a plugin which it loads takes."""
    others = batch.only(Globs(batch.adapter.match).reject(list(batch.files)))
    named = option(batch.settings.args, "--config") or option(batch.settings.args, "-c")
    groups = {"": others.files} if named else others.by_nearest(config_names)
    for directory, files in groups.items():
        base = batch.cwd if named else batch.root / directory
        names = [named] if named else config_names
        code = "\n".join(text_in_tree(batch, base / name) for name in names)
        globs = [glob for glob in written_out(code) if glob and not _ANY_NAME.search(glob)]
        globs += [_BY_PLUGIN[name] for name in _PLUGIN.findall(code) if name in _BY_PLUGIN]
        wanted = Globs([*globs, *computed(code)])
        yield from (file for file in files if wanted.matches(relpath(batch.path(file), base)))
