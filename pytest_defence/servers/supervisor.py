"""Owning one server: starting it, keeping it up to date, and replacing it after a fault."""

from __future__ import annotations

import atexit
import contextlib
import threading
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from pytest_defence.errors import ToolFault
from pytest_defence.servers.spec import Spec
from pytest_defence.servers.watch import FileEvent, Snapshot, scan
from pytest_defence.system import pipes
from pytest_defence.system.process import Deadline

_SESSIONS = {"lsp": "pytest_defence.servers.lsp", "mcp": "pytest_defence.servers.tool_calls"}
_MOST_CHANGES = 500  # After a change of branch, starting again is quicker than catching up.


class Session(Protocol):
    """A conversation with a running server. Questions and answers are JSON values."""

    def notice(self, changes: Mapping[str, FileEvent], deadline: Deadline) -> bool:
        """Tell the server of changes on disk. False if only a new server would see them."""

    def ask(self, question: Any, deadline: Deadline) -> Any: ...


class _Running(NamedTuple):
    child: pipes.Child
    session: Session
    identity: object


class Supervisor:
    """Not for two threads at once. Only one that outlives an edit needs to ``watch``."""

    def __init__(self, cancelled: threading.Event | None, *, watch: bool) -> None:
        self.cancelled = cancelled
        self._watch = watch
        self._snapshot = Snapshot({}, {})
        self._stack = contextlib.ExitStack()
        self._child: pipes.Child | None = None
        self._running: _Running | None = None

    def prepare(self, spec: Spec) -> None:
        """Have a server running that knows of every change so far."""
        with self._faults(spec):
            self._prepared(spec)

    def ask(self, spec: Spec, question: object) -> Any:
        with self._faults(spec):
            running = self._serving(spec) or self._prepared(spec)
            running.child.clear_log()
            return running.session.ask(question, self._deadline(spec))

    def discard(self) -> None:
        """End the server. It gets the chance to tidy up."""
        self._child = self._running = None
        with contextlib.suppress(Exception):
            self._stack.close()

    def _serving(self, spec: Spec) -> _Running | None:
        running = self._running
        usable = running and running.child.alive and running.identity == spec.identity
        return running if usable else None

    def _prepared(self, spec: Spec) -> _Running:
        earlier = self._snapshot
        if self._watch:
            self._snapshot = scan(spec, self._deadline(spec))
        running = self._serving(spec)
        if running and self._snapshot.setup == earlier.setup:
            changes = self._snapshot.changes_since(earlier)
            deadline = self._deadline(spec)
            if len(changes) <= _MOST_CHANGES and running.session.notice(changes, deadline):
                return running
        self.discard()
        converse = import_module(_SESSIONS[spec.protocol]).session
        self._child = child = self._stack.enter_context(
            pipes.started(spec.argv, spec.cwd, spec.environ)
        )
        session = self._stack.enter_context(converse(child, spec, self._deadline(spec)))
        self._running = _Running(child, session, spec.identity)
        return self._running

    def _deadline(self, spec: Spec) -> Deadline:
        return Deadline(spec.program, spec.timeout, self.cancelled)

    @contextlib.contextmanager
    def _faults(self, spec: Spec) -> Iterator[None]:
        """After any failure nothing is known about what the server holds, so it is killed."""
        try:
            yield
        except BaseException as error:
            child, self._child, self._running = self._child, None, None
            with self._stack:
                if isinstance(error, EOFError) and child:
                    raise child.fault() from None
                if isinstance(error, Exception):
                    raise as_fault(error, spec) from None
                raise


_residents: dict[tuple[str, str], tuple[Supervisor, threading.Lock]] = {}


@contextlib.contextmanager
def resident(spec: Spec, cancelled: threading.Event | None) -> Iterator[Supervisor]:
    """In place of a daemon: a server that lasts as long as this process. Threads take turns."""
    new = Supervisor(None, watch=True), threading.Lock()
    supervisor, turn = _residents.setdefault((spec.project, spec.validator), new)
    with turn:
        supervisor.cancelled = cancelled
        supervisor.prepare(spec)
        yield supervisor


@atexit.register
def dismiss_residents() -> None:
    while _residents:
        supervisor, _ = _residents.popitem()[1]
        supervisor.discard()


def as_fault(error: Exception, spec: Spec) -> ToolFault:
    """Whatever went wrong in reading a server's words is that server's fault."""
    if isinstance(error, ToolFault):
        return error
    cause = f"{type(error).__name__}: {error}"
    return ToolFault(f"{spec.program} gave an answer that cannot be read ({cause})")
