"""Remembers a validator's last answer as a whole, so that a sweep redoes only the difference.

A file's verdict is taken from it if the file's digest is the same, and so is all that went into the
other files' names: the project's ``Layout``, the configs, and what the layout does not settle of
the files' dependencies. Otherwise each verdict is looked up under its own name, as in a small run.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pytest_defence.adapters.base import Adapter
from pytest_defence.adapters.inputs import Landmark
from pytest_defence.adapters.modules import ModuleSeeker
from pytest_defence.engine.cache.keys import Keys, digest
from pytest_defence.engine.cache.layout import Layout
from pytest_defence.system.paths import joinpath
from pytest_defence.system.store import Store

FEWEST_FILES = 64
"""Fewer than this are as quick to look up one by one."""
MOST_FILES = 2**16
"""An answer for more than this would take too much memory."""
_MOST_LEFT_OUT = 16
"""An answer is stored anew once more verdicts than this would be added to it."""


def has_whole_answers(adapter: Adapter) -> bool:
    """Tell whether an adapter's files keep their dependencies while those stay the same."""
    is_independent = type(adapter).depends_on is Adapter.depends_on
    return is_independent or adapter.depends_by_content or isinstance(adapter, ModuleSeeker)


class Answer:
    """The stored verdicts, as texts, that one run of a tool in one directory gave its files."""

    def __init__(
        self, keys: Keys, layout: Layout, store: Store, digests: Mapping[str, str]
    ) -> None:
        self._keys, self._layout, self._digests = keys, layout, digests
        self._name = f"answer for {min(digests)} to {max(digests)} in {keys.batch.home}"
        self._configured: set[str] = set()
        self._unsettled: set[str] = set()
        self.texts: dict[str, str] = {}
        """The verdict of each file for which the last answer still holds."""
        for entry in store.get(keys.namespace, [self._name]).values():
            self._recall(json.loads(entry))

    def entry(self, texts: Mapping[str, str], listings: Iterable[str]) -> dict[str, str]:
        """Return what to store once these verdicts are added, with their dependencies' listings."""
        if len(texts) <= _MOST_LEFT_OUT:
            return {}
        texts = {**self.texts, **texts}
        lines = {line for listing in set(listings) for line in listing.split("\n") if line}
        self._unsettled.update(line for line in lines if not self._is_settled(line))
        self._configured.update(self._keys.configured_directories())
        ((usual, _),) = Counter(texts.values()).most_common(1)
        whole = {
            "configured": sorted(self._configured),
            "unsettled": sorted(self._unsettled),
            "surroundings": self._surroundings(),
            "digests": {file: self._digests[file] for file in texts},
            "usual": usual,
            "others": {file: text for file, text in texts.items() if text != usual},
        }
        return {self._name: json.dumps(whole)}

    def _recall(self, whole: Mapping[str, Any]) -> None:
        self._configured, self._unsettled = set(whole["configured"]), set(whole["unsettled"])
        if self._surroundings() != whole["surroundings"]:
            self._configured, self._unsettled = set(), set()
            return
        unchanged = (file for file, _ in whole["digests"].items() & self._digests.items())
        self.texts = dict.fromkeys(unchanged, whole["usual"])
        self.texts |= {file: text for file, text in whole["others"].items() if file in self.texts}

    def _surroundings(self) -> str:
        """Hash all but the files' own content that their verdicts depend on, as it is now."""
        keys = self._keys
        configs = [keys.directory(directory) for directory in sorted(self._configured)]
        dependencies = keys.state.of_listing("\n".join(sorted(self._unsettled)))
        return digest(self._layout.digest, configs, dependencies)

    def _is_settled(self, line: str) -> bool:
        """Tell whether a line of a listing is a landmark that the layout speaks for."""
        landmark, root = self._keys.state.input_of(line), joinpath(self._keys.batch.root, "")
        return isinstance(landmark, Landmark) and all(
            path.startswith(root) and self._layout.settles(path.removeprefix(root))
            for path in (landmark.path + ending for ending in landmark.endings)
        )
