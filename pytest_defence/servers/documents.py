"""Showing texts to a language server, and hearing what it says about exactly those texts."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote_to_bytes

from pytest_defence.errors import ToolFault, ToolTimeout
from pytest_defence.servers.jsonrpc import Endpoint
from pytest_defence.servers.watch import FileEvent
from pytest_defence.system.pipes import Wire
from pytest_defence.system.process import Deadline

Said: TypeAlias = list[dict[str, Any]]
"""One list of diagnostics, as the server sent it."""

_PULL = "textDocument/diagnostic"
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
        self._rpc = Endpoint(wire, self._hear)
        self._folders = [{"uri": _uri(root), "name": os.path.basename(root)}]
        self._versions = itertools.count(1)
        self._open: dict[str, int] = {}
        self._published: dict[str, list[Said]] = {}
        self._unversioned = False
        self._at_work: set[object] = set()
        self._pulls = False
        hello = {
            "processId": os.getpid(),
            "clientInfo": {"name": "pytest-defence"},
            "rootUri": _uri(root),
            "workspaceFolders": self._folders,
            "capabilities": _CAPABILITIES,
        }
        welcome = self._rpc.request("initialize", hello, deadline)
        self._pulls |= welcome["capabilities"].get("diagnosticProvider") not in (None, False)
        self.encoding: str = welcome["capabilities"].get("positionEncoding") or "utf-16"
        self.server: str | None = (welcome.get("serverInfo") or {}).get("name")
        self._rpc.notify("initialized", {}, deadline)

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
            self._rpc.notify("textDocument/didClose", _about(path), deadline)

    def show(
        self,
        texts: Mapping[str, str],
        beside: Mapping[str, str],
        enough: Callable[[str, list[Said]], bool],
        deadline: Deadline,
    ) -> dict[str, list[Said]]:
        """The lists sent for each of ``texts``, oldest first, while ``beside`` is open too.

        A server that publishes unasked is heard until ``enough`` holds for each path's lists.
        """
        for path, text in {**beside, **texts}.items():
            self._open[path] = self._did_open(path, text, deadline)
            self._published[path] = []
        self._await(lambda: all(enough(path, self._published[path]) for path in texts), deadline)
        lists = {
            path: [self._pull(path, deadline)] if self._pulls else self._published[path]
            for path in texts
        }
        for path in self._open:
            self._rpc.notify("textDocument/didClose", _about(path), deadline)
        self._open.clear()
        self._published.clear()
        return lists

    def shut_down(self, deadline: Deadline) -> None:
        self._rpc.request("shutdown", None, deadline)
        self._rpc.notify("exit", None, deadline)

    def _did_open(self, path: str, text: str, deadline: Deadline) -> int:
        version = next(self._versions)
        opened = {"uri": _uri(path), "languageId": language(path), "version": version, "text": text}
        self._rpc.notify("textDocument/didOpen", {"textDocument": opened}, deadline)
        return version

    def _await(self, published: Callable[[], bool], deadline: Deadline) -> None:
        """A server may offer pull diagnostics only now, in place of publishing."""
        self._unversioned = False
        try:
            while self._at_work or not (self._pulls or published()):
                self._rpc.listen(deadline)
        except ToolTimeout as timeout:
            if self._unversioned:
                why = "its diagnostics carry no version, so they cannot be tied to this text"
                raise ToolTimeout(f"{timeout}: {why}") from None
            raise

    def _pull(self, path: str, deadline: Deadline) -> Said:
        report = self._rpc.request(_PULL, _about(path), deadline)
        if report["kind"] != "full":
            raise ToolFault(f"{self.name} answered with an earlier report, not about this text")
        return _listed(report["items"])

    def _hear(self, method: str, params: Any) -> object:
        if method == "textDocument/publishDiagnostics":
            path = os.fsdecode(unquote_to_bytes(params["uri"].removeprefix("file://")))
            if path in self._open and params.get("version") in (self._open[path], None):
                self._unversioned = params.get("version") is None
                if not self._unversioned:
                    self._published[path].append(_listed(params["diagnostics"]))
        elif method == "window/logMessage" and _BROKEN_CONFIG.match(params["message"]):
            raise ToolFault(f"{self.name} would go on without its config: {params['message']}")
        elif method == "client/registerCapability":
            self._pulls |= any(each["method"] == _PULL for each in params["registrations"])
        elif method == "$/progress" and params["value"].get("kind") in ("begin", "end"):
            begins = params["value"]["kind"] == "begin"
            (self._at_work.add if begins else self._at_work.discard)(params["token"])
        elif method == "workspace/configuration":
            return [None] * len(params["items"])
        elif method == "workspace/workspaceFolders":
            return self._folders
        return None


def _listed(diagnostics: object) -> Said:
    if not isinstance(diagnostics, list):
        raise TypeError("the diagnostics are not a list")
    return diagnostics


def _about(path: str) -> object:
    return {"textDocument": {"uri": _uri(path)}}


def _uri(path: str) -> str:
    return Path(path).as_uri()


def language(path: str) -> str:
    """The protocol's name for a file's language."""
    extension = Path(path).suffix[1:].lower()
    return next((name for name, own in _LANGUAGES.items() if extension in own.split()), extension)
