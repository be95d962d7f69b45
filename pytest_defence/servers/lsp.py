"""Asking a language server about texts, and believing its silence only with proof.

An empty list can mean "clean", "ignored" or "not analysed yet". So the server is also shown a
canary: a text that is broken in every language. Under the file's own name, the canary shows that
the file is not ignored. Under a name of its own, it shows how many empty lists the server
publishes before it has really looked.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_defence.errors import ToolFault
from pytest_defence.servers import tsserver
from pytest_defence.servers.documents import Diagnostics, Documents, language
from pytest_defence.servers.spec import Spec
from pytest_defence.servers.watch import FileEvent
from pytest_defence.system.pipes import Child
from pytest_defence.system.process import Deadline
from pytest_defence.text import decode

CANARY_VARIABLE = "DEFENCE_LSP_CANARY"
_CANARY = ") ] } = = : ( [ { <?php ) {% \" '\n] [\n"  # The first line alone is valid YAML.


class LanguageServer:
    def __init__(self, child: Child, spec: Spec, deadline: Deadline) -> None:
        self.documents = Documents(child.wire, spec.cwd, deadline)
        self._root = spec.cwd
        self._canary = spec.environ.get(CANARY_VARIABLE) or _CANARY
        self._edited: set[str] = set()
        self._languages: set[str] = set()
        """Those of the files that it was asked about."""
        self._examines: dict[str, bool] = {}
        """Whether it found the canary, by the name that it was shown under."""
        self._false_starts = 0
        self._rehearsed = False

    def notice(self, changes: Mapping[str, FileEvent], deadline: Deadline) -> bool:
        """Tell the server of changes, or return false if it needs a restart to see them.

        Servers remember where imports led, and pyright does not always resolve them again.
        """
        sources = [path for path in changes if _family(path) in self._languages]
        if any(changes[path] is not FileEvent.CHANGED for path in sources):
            return False
        others = map(_family, changes.keys() - sources)
        if self.documents.is_tsserver and any(family in tsserver.READS for family in others):
            return False  # It watches the disk for itself, and may not have heard yet.
        self.documents.announce(changes, deadline)
        self._edited.update(sources)
        return True

    def ask(self, question: Any, deadline: Deadline) -> Any:
        """Diagnose ``texts`` as if ``unsaved`` were on disk. An ignored file's list is ``None``."""
        texts, unsaved = question["texts"], question["unsaved"]
        self._languages.update(map(_family, texts))
        beside = self._edited_texts() | unsaved
        if not (self.documents.unversioned or self.documents.is_tsserver):
            self.documents.edit(beside, deadline)
            beside = unsaved
        reports = self._diagnose(texts, beside, deadline)
        self._restore(unsaved, deadline)
        if self.documents.guessed and not self._rehearsed:
            self._rehearse(next(iter(texts)), deadline)
            return self.ask(question, deadline)
        if unproven := [path for path in texts if not reports[path] and path not in self._examines]:
            assumed = self._false_starts
            own_names = set(map(self._own_name, unproven)) - self._examines.keys()
            self._show_canaries(unproven, own_names, deadline)
            if self._false_starts > assumed:
                return self.ask(question, deadline)
        return {
            "server": self.documents.server,
            "encoding": self.documents.encoding,
            "said": {
                path: report if report or self._examines[path] else None
                for path, report in reports.items()
            },
        }

    def _diagnose(
        self, texts: Mapping[str, str], beside: Mapping[str, str], deadline: Deadline
    ) -> dict[str, Diagnostics]:
        shown = self.documents.show(
            texts, beside, lambda _, lists: self._final(lists), self._canary_for, deadline
        )
        return {path: lists[-1] for path, lists in shown.items()}

    def _final(self, lists: list[Diagnostics]) -> bool:
        return len(lists) > self._false_starts or bool(lists and lists[-1])

    def _rehearse(self, path: str, deadline: Deadline) -> None:
        """Learn whether the server really gives no version, and what it sends late on closing."""
        self._rehearsed = True
        for _ in range(2):
            self._show_canaries([], {self._own_name(path)}, deadline)

    def _own_name(self, path: str) -> str:
        return f"{self._root}/defence_canary{Path(path).suffix}"

    def _canary_for(self, path: str) -> tuple[str, str]:
        return self._own_name(path), self._canary

    def _show_canaries(self, paths: list[str], own_names: set[str], deadline: Deadline) -> None:
        def enough(path: str, lists: list[Diagnostics]) -> bool:
            if path not in own_names:
                return self._final(lists)
            if not any(lists):
                return False
            self._false_starts = max(self._false_starts, list(map(bool, lists)).index(True))
            return True

        # Their own names go first, so that the others are judged by what those reveal.
        canaries = dict.fromkeys([*own_names, *paths], self._canary)
        shown = self.documents.show(canaries, {}, enough, self._canary_for, deadline)
        self._restore(canaries, deadline)
        self._examines |= {path: any(lists) for path, lists in shown.items()}
        if not all(self._examines[name] for name in own_names):
            raise ToolFault(
                f"{self.documents.name} reports nothing even for a broken text, so its silence "
                f"proves nothing. Set {CANARY_VARIABLE} in env to a text that it rejects."
            )

    def _edited_texts(self) -> dict[str, str]:
        texts = {}
        while self._edited:
            with contextlib.suppress(OSError):
                path = self._edited.pop()
                texts[path] = decode(Path(path).read_bytes(), "replace")
        return texts

    def _restore(self, paths: Iterable[str], deadline: Deadline) -> None:
        """Have the server drop texts that are not the disk's."""
        self.notice(dict.fromkeys(filter(os.path.exists, paths), FileEvent.CHANGED), deadline)


def _family(path: str) -> str:
    return language(path).removesuffix("react")


@contextlib.contextmanager
def session(child: Child, spec: Spec, deadline: Deadline) -> Iterator[LanguageServer]:
    server = LanguageServer(child, spec, deadline)
    yield server
    server.documents.shut_down(Deadline(spec.program, 1))
