"""Show texts to a language server, and collect its diagnostics for exactly those texts."""

from __future__ import annotations

import itertools
import os
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pytest_defence.errors import ToolFault
from pytest_defence.servers import tsserver
from pytest_defence.servers.jsonrpc import Endpoint
from pytest_defence.servers.watch import FileEvent
from pytest_defence.system.paths import comparable, from_uri
from pytest_defence.system.pipes import Wire
from pytest_defence.system.process import Deadline

Diagnostics: TypeAlias = list[dict[str, Any]]
"""One list of diagnostics, as the server sent it."""

_PULL = "textDocument/diagnostic"
_PATIENCE_SECONDS = 5
"""How long a server may take to find an error in a broken text, once it has warned."""
_BROKEN_CONFIG = re.compile(r"Config file .* could not be parsed")  # As pyright words it.
_CAPABILITIES = {
    "general": {"positionEncodings": ["utf-32", "utf-16", "utf-8"]},
    "window": {"workDoneProgress": True},
    "workspace": {"workspaceFolders": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "textDocument": {
        "diagnostic": {"dynamicRegistration": True, "codeDescriptionSupport": True},
        "publishDiagnostics": {"versionSupport": True, "codeDescriptionSupport": True},
    },
}
# yaml-language-server would download its catalogue of schemas, and judge files while it waits.
_SETTINGS = {"yaml": {"schemaStore": {"enable": False}}}
# Any other language is called by its extension.
_LANGUAGES = {
    "cpp": "cc cxx hh hpp",
    "c": "h",
    "csharp": "cs",
    "elixir": "ex exs",
    "haskell": "hs",
    "javascript": "js cjs mjs",
    "javascriptreact": "jsx",
    "kotlin": "kt kts",
    "markdown": "md",
    "perl": "pl pm",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "shellscript": "sh bash",
    "terraform": "tf",
    "typescript": "ts cts mts",
    "typescriptreact": "tsx",
    "yaml": "yml",
}


class Documents:
    """No document stays open between calls, so the server holds no text but the disk's."""

    def __init__(self, wire: Wire, root: str, deadline: Deadline) -> None:
        self.name = wire.name
        self._wire = wire
        self._rpc = Endpoint(wire, self._handle)
        self._folders = [{"uri": _uri(root), "name": os.path.basename(root)}]
        self._versions = itertools.count(1)
        self._open: dict[str, int] = {}
        self._published: dict[str, list[Diagnostics]] = {}
        self._versioned = False
        self._has_closed = False
        self.guessed = False
        """It has taken a list that had no version for one about the text then open."""
        self._in_progress: set[object] = set()
        self._pulls = False
        self._only_warns: set[str] = set()
        """The names under which a broken text got warnings, and no error."""
        hello = {
            "processId": os.getpid(),
            "clientInfo": {"name": "pytest-defence"},
            "rootUri": _uri(root),
            "workspaceFolders": self._folders,
            "capabilities": _CAPABILITIES,
            **({"initializationOptions": tsserver.OPTIONS} if self.name == tsserver.NAME else {}),
        }
        welcome = self._rpc.request("initialize", hello, deadline)
        self._pulls |= welcome["capabilities"].get("diagnosticProvider") not in (None, False)
        self.is_tsserver = tsserver.is_behind(welcome["capabilities"])
        self._pulls |= self.is_tsserver
        self.encoding: str = welcome["capabilities"].get("positionEncoding") or "utf-16"
        self.server: str | None = (welcome.get("serverInfo") or {}).get("name")
        self._rpc.notify("initialized", {}, deadline)
        # Older releases of pyright analyse nothing until they have heard about the settings.
        self._rpc.notify("workspace/didChangeConfiguration", {"settings": None}, deadline)

    @property
    def unversioned(self) -> bool:
        """Whether only their order ties the server's lists to texts."""
        return self.guessed and not (self._versioned or self._pulls)

    def announce(self, changes: Mapping[str, FileEvent], deadline: Deadline) -> None:
        if changes:
            events = [{"uri": _uri(path), "type": kind} for path, kind in changes.items()]
            self._rpc.notify("workspace/didChangeWatchedFiles", {"changes": events}, deadline)

    def edit(self, texts: Mapping[str, str], deadline: Deadline) -> None:
        """Act out an edit that ends in each text, so that its importers are analysed again.

        Pyright puts off events for what it takes for libraries, and opening a file is not enough.
        """
        for path, text in texts.items():
            self._did_open(path, text, deadline)
            document = {"uri": _uri(path), "version": next(self._versions)}
            change = {"textDocument": document, "contentChanges": [{"text": text}]}
            self._rpc.notify("textDocument/didChange", change, deadline)
            self._did_close(path, deadline)

    def show(
        self,
        texts: Mapping[str, str],
        beside: Mapping[str, str],
        enough: Callable[[str, list[Diagnostics]], bool],
        canary_for: Callable[[str], tuple[str, str]],
        deadline: Deadline,
    ) -> dict[str, list[Diagnostics]]:
        """Return the lists sent for each of ``texts``, oldest first, while ``beside`` is open too.

        A server that publishes unasked is heard until ``enough`` holds for each path's lists.
        ``canary_for`` gives the name and the text of a broken file that is like a path.
        """
        if self._has_closed and not (self._versioned or self._pulls):
            self._rpc.catch_up(deadline)  # A server publishes an empty list for what is closed.
        for path, text in {**beside, **texts}.items():
            self._open[path] = self._did_open(path, text, deadline)
            self._published[path] = []

        def published() -> bool:
            # With no version, a list still on its way would pass for one about the next text.
            awaited = self._open if self.unversioned else texts
            return all(enough(path, self._published[path]) for path in awaited)

        while self._in_progress or not (self._pulls or published()):  # It may offer pulls only now.
            self._rpc.listen(deadline)
        if not self._pulls:
            warned = [path for path in texts if _has_only_warnings(self._published[path])]
            self._await_errors(dict(map(canary_for, warned)), deadline)
        lists = {
            path: [self._pull(path, deadline)] if self._pulls else self._published[path]
            for path in texts
        }
        for path in self._open:
            self._did_close(path, deadline)
        self._open.clear()
        self._published.clear()
        return lists

    def shut_down(self, deadline: Deadline) -> None:
        self._rpc.request("shutdown", None, deadline)
        self._rpc.notify("exit", None, deadline)

    def _await_errors(self, canaries: Mapping[str, str], deadline: Deadline) -> None:
        """Listen until the server finds errors in broken texts, which are opened last.

        A server may publish warnings first. By then it has sent the errors of the earlier texts.
        """
        names = canaries.keys() - self._only_warns
        for name in names - self._open.keys():
            self._open[name] = self._did_open(name, canaries[name], deadline)
            self._published[name] = []

        def awaited() -> list[str]:
            return [name for name in names if not any(map(_has_error, self._published[name]))]

        end = time.monotonic() + _PATIENCE_SECONDS
        while self._in_progress or (awaited() and time.monotonic() < end):
            if self._wire.poll(deadline):
                self._rpc.listen(deadline)
        self._only_warns.update(name for name in awaited() if any(self._published[name]))

    def _did_open(self, path: str, text: str, deadline: Deadline) -> int:
        version = next(self._versions)
        opened = {"uri": _uri(path), "languageId": language(path), "version": version, "text": text}
        self._rpc.notify("textDocument/didOpen", {"textDocument": opened}, deadline)
        return version

    def _did_close(self, path: str, deadline: Deadline) -> None:
        self._has_closed = True
        self._rpc.notify("textDocument/didClose", _about(path), deadline)

    def _pull(self, path: str, deadline: Deadline) -> Diagnostics:
        if self.is_tsserver:
            return tsserver.pull(self._rpc, _uri(path), deadline)
        report = self._rpc.request(_PULL, _about(path), deadline)
        if report["kind"] != "full":
            raise ToolFault(f"{self.name} answered with an earlier report, not about this text")
        return _listed(report["items"])

    def _take(self, path: str, version: int | None, diagnostics: object) -> None:
        """Once a server has given a version, only lists that have the right one count."""
        if version is not None and not self._versioned:
            self._versioned = True
            self._published = {opened: [] for opened in self._published}
        if path in self._open and version == (self._open[path] if self._versioned else None):
            self.guessed |= version is None and not self._pulls
            self._published[path].append(_listed(diagnostics))

    def _as_opened(self, path: str) -> str:
        """Return a path as it was opened. A server may respell it, as with a drive's letter."""
        same = (opened for opened in self._open if comparable(opened) == comparable(path))
        return path if path in self._open else next(same, path)

    def _handle(self, method: str, params: Any) -> object:
        if method == "textDocument/publishDiagnostics":
            path = self._as_opened(from_uri(params["uri"]))
            self._take(path, params.get("version"), params["diagnostics"])
        elif method == "window/logMessage" and _BROKEN_CONFIG.match(params["message"]):
            raise ToolFault(f"{self.name} would go on without its config: {params['message']}")
        elif method == "client/registerCapability":
            self._pulls |= any(item["method"] == _PULL for item in params["registrations"])
        elif method == "$/progress" and params["value"].get("kind") in ("begin", "end"):
            if params["value"]["kind"] == "begin":
                self._in_progress.add(params["token"])
            else:
                self._in_progress.discard(params["token"])
        elif method == "workspace/configuration":
            return [_SETTINGS.get(item.get("section")) for item in params["items"]]
        elif method == "workspace/workspaceFolders":
            return self._folders
        return None


def _has_error(diagnostics: Diagnostics) -> bool:
    return any(entry.get("severity") in (None, 1) for entry in diagnostics)


def _has_only_warnings(lists: list[Diagnostics]) -> bool:
    return bool(lists and lists[-1]) and not _has_error(lists[-1])


def _listed(diagnostics: object) -> Diagnostics:
    if not isinstance(diagnostics, list):
        raise TypeError("the diagnostics are not a list")
    return diagnostics


def _about(path: str) -> object:
    return {"textDocument": {"uri": _uri(path)}}


def _uri(path: str) -> str:
    return Path(path).as_uri()


def language(path: str) -> str:
    """Return the protocol's name for a file's language."""
    extension = Path(path).suffix[1:].lower()
    return next(
        (name for name, extensions in _LANGUAGES.items() if extension in extensions.split()),
        extension,
    )
