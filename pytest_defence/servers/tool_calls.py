"""Calling an MCP server's tools, through the official SDK.

The SDK's own stdio transport would start the server itself. Ours is started by ``pipes.started``,
so that it dies with us however we die.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import ClientSession, MCPError, types
from mcp.shared.message import SessionMessage

from pytest_defence.errors import ToolFault
from pytest_defence.servers.spec import Spec
from pytest_defence.servers.watch import FileEvent
from pytest_defence.system.pipes import Child, Wire
from pytest_defence.system.process import Deadline

_T = TypeVar("_T")

for _name in ("mcp", "client"):  # The SDK logs tracebacks for faults that we report ourselves.
    logging.getLogger(_name).addHandler(logging.NullHandler())


class ToolServer:
    def __init__(self, name: str, portal: BlockingPortal, client: ClientSession) -> None:
        self._name = name
        self._portal = portal
        self._client = client

    def notice(self, changes: Mapping[str, FileEvent], deadline: Deadline) -> bool:
        """MCP has no way to say that a file changed. These servers look for themselves."""
        return True

    def ask(self, question: Any, deadline: Deadline) -> Any:
        call = partial(self._client.call_tool, question["tool"], question["arguments"])
        result = self.wait(call, deadline)
        texts = [part.text for part in result.content if isinstance(part, types.TextContent)]
        return {
            "failed": result.is_error,
            "data": result.structured_content,
            "text": "\n".join(texts),
        }

    def wait(self, call: Callable[[], Awaitable[_T]], deadline: Deadline) -> _T:
        future = self._portal.start_task_soon(call)
        try:
            while not future.done():
                concurrent.futures.wait([future], deadline.slice())
            return future.result()
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED:
                raise EOFError from None
            raise ToolFault(f"{self._name} refused the request: {error}") from None
        finally:
            future.cancel()


@contextlib.contextmanager
def session(child: Child, spec: Spec, deadline: Deadline) -> Iterator[ToolServer]:
    with start_blocking_portal() as portal, contextlib.ExitStack() as stack:
        connection = portal.wrap_async_context_manager(_connected(child.wire))
        client = connection.__enter__()
        # A task group would wrap any fault that passed through it.
        stack.callback(connection.__exit__, None, None, None)
        server = ToolServer(spec.program, portal, client)
        server.wait(client.initialize, deadline)
        yield server


@contextlib.asynccontextmanager
async def _connected(wire: Wire) -> AsyncIterator[ClientSession]:
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
    closing = threading.Event()
    until_closed = Deadline(wire.name, float("inf"), closing)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_read, wire, received, until_closed)
        tasks.start_soon(_write, wire, to_send, until_closed)
        try:
            async with incoming, outgoing, ClientSession(incoming, outgoing) as client:
                yield client
        finally:
            closing.set()
            tasks.cancel_scope.cancel()


async def _read(
    wire: Wire, received: ObjectSendStream[SessionMessage | Exception], deadline: Deadline
) -> None:
    async with received:
        with contextlib.suppress(EOFError, ToolFault, anyio.BrokenResourceError):
            while True:
                line = await anyio.to_thread.run_sync(wire.take_through, b"\n", deadline)
                with contextlib.suppress(ValueError):  # PHP prints its notices on this stream.
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                    await received.send(SessionMessage(message))


async def _write(
    wire: Wire, to_send: ObjectReceiveStream[SessionMessage], deadline: Deadline
) -> None:
    async with to_send:
        async for outgoing in to_send:
            line = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
            with contextlib.suppress(EOFError, ToolFault):  # The reader meets the same end.
                send = partial(wire.send, line.encode(), deadline, reading=False)
                await anyio.to_thread.run_sync(send)
