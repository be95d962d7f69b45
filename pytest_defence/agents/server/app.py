"""Runs the server on standard input and output, with each call in a thread under a deadline."""

from __future__ import annotations

import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from pytest_defence import __version__
from pytest_defence.agents.server import lookups, wording
from pytest_defence.agents.server.budget import dumps
from pytest_defence.agents.server.fixes import propose_fixes
from pytest_defence.agents.server.options import Options
from pytest_defence.agents.server.validate import Reply, validate
from pytest_defence.errors import UsageError, suggest
from pytest_defence.system import signals
from pytest_defence.system.process import Cancellation
from pytest_defence.text import tidy

_CALLS_AT_ONCE = 8
_READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)

_LOOKUPS = {"list_defences": lookups.list_defences, "explain": lookups.explain}


def serve(options: Options) -> None:
    """Answer one client until it leaves. A broken config is a ``UsageError`` at the start."""
    anyio.run(_serve, options, wording.instructions(options.workspace(), options))


async def _serve(options: Options, instructions: str) -> None:
    server: Server[Any] = Server(
        "defence",
        version=__version__,
        instructions=instructions,
        on_list_tools=_list_tools,
        on_call_tool=partial(_call_tool, options, anyio.CapacityLimiter(_CALLS_AT_ONCE)),
    )

    async def run() -> None:
        await server.run(reader, writer, server.create_initialization_options())
        group.cancel_scope.cancel()

    received = None
    async with stdio_server() as (reader, writer):
        receiver = (
            anyio.open_signal_receiver(*signals.AWAITED) if signals.AWAITED else _no_signals()
        )
        with receiver as arriving:
            async with anyio.create_task_group() as group:
                group.start_soon(run)
                received = await anext(arriving)
                group.cancel_scope.cancel()
        if received:  # The calls have cleaned up, and the reader of our input cannot be stopped.
            signals.die_of(received)


@contextlib.contextmanager
def _no_signals() -> Iterator[AsyncIterator[int]]:
    """Stand in for a signal receiver, on a system that has no signals to await."""
    send, receive = anyio.create_memory_object_stream[int]()
    with send, receive:
        yield receive


async def _list_tools(_context: object, _params: object) -> types.ListToolsResult:
    tools = [
        types.Tool(name=name, description=description, input_schema=schema, annotations=_READ_ONLY)
        for name, (description, schema) in wording.TOOLS.items()
    ]
    return types.ListToolsResult(tools=tools)


async def _call_tool(
    options: Options,
    threads: anyio.CapacityLimiter,
    _context: ServerRequestContext[Any],
    params: types.CallToolRequestParams,
) -> types.CallToolResult:
    """Answer a call in a thread.

    A cancelled call still waits for its thread, which ends the tools and frees the sandbox.
    """
    stop = Cancellation(f"the deadline of {options.deadline:g} s passed")

    async def stop_when_late_or_cancelled() -> None:
        try:
            await anyio.sleep(options.deadline)
        finally:
            stop.set()

    async with anyio.create_task_group() as group:
        group.start_soon(stop_when_late_or_cancelled)
        result = await anyio.to_thread.run_sync(_answer, options, params, stop, limiter=threads)
        group.cancel_scope.cancel()
    return result


def _answer(
    options: Options, params: types.CallToolRequestParams, stop: Cancellation
) -> types.CallToolResult:
    arguments = params.arguments or {}
    try:
        if params.name == "validate_code":
            reply = validate(options, arguments, stop)
        elif params.name == "propose_fixes":
            reply = Reply(propose_fixes(options, arguments, stop))
        elif params.name in _LOOKUPS:
            reply = Reply(_LOOKUPS[params.name](options, arguments))
        else:
            name = tidy(params.name, 80)
            raise UsageError(f"unknown tool {name!r}. {suggest(name, wording.TOOLS)}")
    except UsageError as error:
        reply = Reply({"error": tidy(str(error))}, refused=True)
    text = dumps(reply.document)
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=json.loads(text),
        is_error=reply.refused,
    )
