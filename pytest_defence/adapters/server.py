"""What the adapters of long-lived servers share."""

from __future__ import annotations

import json
import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeAlias

from pytest_defence.adapters.base import Adapter, Batch
from pytest_defence.errors import NotInstalled, ToolFault, ToolTimeout, how_to_add
from pytest_defence.model import Finding, NoVerdict, Skipped, Verdict
from pytest_defence.servers import client
from pytest_defence.servers.spec import Protocol, Spec
from pytest_defence.system import process
from pytest_defence.system.paths import normpath, slashed
from pytest_defence.tree.disk import Disk

Ask: TypeAlias = Callable[[object], Any]

_INSIDE_VARIABLE = "DEFENCE_SERVING"
_FAULTS_IN_A_ROW = 3


class ServerAdapter(Adapter):
    """Asks a server, which is started once for a sweep or is already running."""

    scope = "program"
    protocol: Protocol
    files_per_question = 1
    restarts_on: Sequence[str] = (
        *("*.toml", "*.cfg", "*.ini", "*.lock", "*config*.json", ".*rc", ".*rc.*", ".*.yml"),
        *(".flake8", ".clangd", "compile_commands.json", "go.mod", "go.work", "package.json"),
    )
    """Patterns for the names of files that the server may read only as it starts."""

    @abstractmethod
    def examine(self, batch: Batch, ask: Ask, unsaved: Mapping[str, str]) -> Mapping[str, Verdict]:
        """Verdicts for a few files. ``unsaved`` has the texts that the server's disk lacks."""

    def sees(self, batch: Batch, unsaved: Sequence[str]) -> bool:
        """Whether a server that runs in the project itself can be shown these unsaved files."""
        return False

    def decline(self, batch: Batch, file: str) -> Skipped | None:
        """Return a skip for a file that needs no server."""
        return None

    def arguments(self, batch: Batch) -> Sequence[str]:
        """Return the arguments that follow the program's name."""
        server = batch.settings.server
        return (*(server.argv()[1:] if server else ()), *batch.settings.args)

    def path(self, batch: Batch, file: str) -> str:
        """The path by which the server knows a file."""
        return normpath(f"{batch.home}/{file}")

    def locate(self, batch: Batch, reported: str) -> str:
        """The project-relative name of a file that the server named."""
        return _at_home(batch).locate(reported)

    def spec(self, batch: Batch) -> Spec:
        """How to start a server in the project itself."""
        settings, server = batch.settings, batch.settings.server
        if not (server or self.tool):
            raise ToolFault(f"validators.{settings.name} needs `server`, its server's command line")
        env = {**settings.env, **(server.variables() if server else {})}
        at_home = replace(_at_home(batch), settings=settings._replace(env=env))
        inside = {_INSIDE_VARIABLE: " ".join([*_enclosing(), settings.name])}
        environ = process.environment({"NO_COLOR": "1", **env, **inside})
        pinned = at_home.toolbox.environment
        arguments = map(at_home.toolbox.pinned_python, self.arguments(at_home))
        return Spec(
            validator=settings.name,
            project=slashed(batch.home),
            protocol=self.protocol,
            argv=[at_home.which(server and server.argv()[0]), *arguments],
            cwd=slashed(at_home.cwd),
            environ=pinned.activated(environ) if pinned else environ,
            configured=list(env),
            config_names=self.restarts_on,
            fingerprint_paths=settings.fingerprint_paths,
            timeout=settings.timeout,
            idle_timeout=settings.idle_timeout,
        )

    def try_starting(self, batch: Batch) -> None:
        """Start a server of its own and end it. Raises ``NotInstalled`` or ``ToolFault``."""
        with client.reach(self.spec(batch), "private"):
            pass

    def check(self, batch: Batch) -> Mapping[str, Verdict]:
        if batch.settings.name in _enclosing():  # `defence serve` would start itself for ever.
            return dict.fromkeys(batch.files, Skipped("this is that validator's own server"))
        declined = {file: skip for file in batch.files if (skip := self.decline(batch, file))}
        batch = batch.only(file for file in batch.files if file not in declined)
        if not batch.files:
            return declined
        lifetime: client.Lifetime = "sweep" if batch.settings.resolve else "batch"
        if batch.settings.autospawn:
            lifetime = "idle"
        unsaved = list(batch.tree.unsaved)
        present = all(batch.tree.kind(file) == "file" for file in unsaved)
        if unsaved and not (present and self.sees(batch, unsaved)):
            batch, lifetime, unsaved = replace(batch, tree=Disk(batch.root)), "private", []
        spec = self.spec(batch)
        texts = {self.path(batch, file): batch.text(file) for file in unsaved}
        with client.reach(spec, lifetime, batch.cancelled) as server:
            return {**declined, **dict(self._verdicts(batch, server, spec, texts))}

    def _verdicts(
        self, batch: Batch, server: client.Server, spec: Spec, unsaved: Mapping[str, str]
    ) -> Iterator[tuple[str, Verdict]]:
        """A fault costs the files of one question, and the next question gets a new server."""
        faults: list[NoVerdict] = []
        for start in range(0, len(batch.files), self.files_per_question):
            part = batch.only(batch.files[start : start + self.files_per_question])
            if len(faults) < _FAULTS_IN_A_ROW:
                try:
                    verdicts = self._examined(part, server, spec, unsaved)
                except ToolFault as fault:
                    faults.append(NoVerdict(str(fault), isinstance(fault, ToolTimeout)))
                else:
                    faults.clear()
            yield from (dict.fromkeys(part.files, faults[-1]) if faults else verdicts).items()

    def _examined(
        self, batch: Batch, server: client.Server, spec: Spec, unsaved: Mapping[str, str]
    ) -> Mapping[str, Verdict]:
        try:
            return self.examine(batch, partial(server.ask, spec), unsaved)
        except (ToolFault, LookupError, TypeError, ValueError, AttributeError) as error:
            from pytest_defence.servers.supervisor import as_fault

            server.discard()
            raise as_fault(error, spec) from None


class McpAdapter(ServerAdapter):
    """Calls one tool of an MCP server for each file."""

    protocol = "mcp"
    mcp_tool: str
    glitches: Sequence[str] = ()
    """The default for ``engine_glitches``."""

    @abstractmethod
    def inputs_for(self, batch: Batch, file: str) -> Mapping[str, object]:
        """Return the arguments of the call."""

    @abstractmethod
    def read(self, batch: Batch, file: str, reply: Any) -> Verdict:
        """Return the verdict in a reply. Any error raised here counts as the server's fault."""

    def refusal(self, batch: Batch, words: str) -> Skipped | None:
        """Return a skip if a failed call only says that the server does not handle the file."""
        return None

    def spec(self, batch: Batch) -> Spec:
        """Describe how to start the server."""
        spec = super().spec(batch)
        if find_spec("mcp") is None:
            raise NotInstalled(f"the MCP SDK is not installed. {how_to_add('mcp')}")
        return spec

    def examine(self, batch: Batch, ask: Ask, unsaved: Mapping[str, str]) -> Mapping[str, Verdict]:
        """Judge a few files. ``unsaved`` has the texts that the server's disk lacks."""
        (file,) = batch.files
        if re.search("[\ud800-\udfff]", self.path(batch, file)):
            return {file: NoVerdict("its name is not UTF-8, which MCP cannot carry")}
        result = ask({"tool": self.mcp_tool, "arguments": self.inputs_for(batch, file)})
        reply = result["data"] or _parsed(result["text"])
        complaint = reply.get("error") if isinstance(reply, dict) else None
        if result["failed"] or complaint or not isinstance(reply, dict):
            words = str(complaint or result["text"] or "an empty reply")
            if skip := self.refusal(batch, words):
                return {file: skip}
            raise ToolFault(f"{self.mcp_tool} failed: {words}")
        return {file: self._without_glitches(batch, self.read(batch, file, reply))}

    def _without_glitches(self, batch: Batch, verdict: Verdict) -> Verdict:
        """A glitch is not a finding. Nor, as the analysis broke off, is it a pass."""
        if not isinstance(verdict, Finding):
            return verdict
        chosen = batch.settings.engine_glitches
        signs = list(filter(None, self.glitches if chosen is None else chosen))
        glitches = [
            diagnostic
            for diagnostic in verdict.diagnostics
            if any(sign in diagnostic.msg for sign in signs)
        ]
        real = tuple(diagnostic for diagnostic in verdict.diagnostics if diagnostic not in glitches)
        if glitches and not any(diagnostic.severity == "error" for diagnostic in real):
            raise ToolFault(f"the server had an engine glitch: {glitches[0].msg}")
        return replace(verdict, diagnostics=real)


def _at_home(batch: Batch) -> Batch:
    return replace(
        batch,
        tree=Disk(batch.home).at(batch.home, batch.tree.top),
        cwd=batch.home / batch.cwd.relative_to(batch.root),
    )


def _enclosing() -> list[str]:
    """The validators whose server started this process."""
    return os.environ.get(_INSIDE_VARIABLE, "").split()


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return None
