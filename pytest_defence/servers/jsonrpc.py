"""The framing of the Language Server Protocol: JSON-RPC messages, each after a header."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable
from typing import Any

from pytest_defence.errors import ToolFault
from pytest_defence.system.pipes import Wire
from pytest_defence.system.process import Deadline

_ASK_AGAIN = (-32801, -32802)  # The content was modified, or the server cancelled the request.


class Endpoint:
    """A JSON-RPC peer with no thread, which reads only while it waits for something."""

    def __init__(self, wire: Wire, handle: Callable[[str, Any], object]) -> None:
        """``handle`` gets each message that the server starts, and returns the answer, if any."""
        self._wire = wire
        self._handle = handle
        self._numbers = itertools.count(1)

    def notify(self, method: str, params: object, deadline: Deadline) -> None:
        self._send(_call(method, params), deadline)

    def request(self, method: str, params: object, deadline: Deadline) -> Any:
        while True:
            response = self._exchange(method, params, deadline)
            error = response.get("error")
            if error is None:
                return response["result"]
            if error["code"] not in _ASK_AGAIN:
                raise ToolFault(f"{self._wire.name} refused {method}: {error['message']}")

    def catch_up(self, deadline: Deadline) -> None:
        """Hear all that the server has said so far. It must refuse a request that it lacks."""
        self._exchange("$/defence/catchUp", None, deadline)

    def listen(self, deadline: Deadline) -> dict[str, Any] | None:
        """Take one message, and return it if it is a response."""
        header = self._wire.take_through(b"\r\n\r\n", deadline)
        length = re.search(rb"(?i)content-length: *(\d+)", header)
        if length is None:
            raise ToolFault(f"{self._wire.name} does not speak LSP. It sent {header[:200]!r}")
        message: dict[str, Any] = json.loads(self._wire.take(int(length[1]), deadline))
        if "method" not in message:
            return message
        answer = self._handle(message["method"], message.get("params"))
        if "id" in message:
            self._send({"id": message["id"], "result": answer}, deadline)
        return None

    def _exchange(self, method: str, params: object, deadline: Deadline) -> dict[str, Any]:
        number = next(self._numbers)
        self._send({"id": number, **_call(method, params)}, deadline)
        while (response := self.listen(deadline)) is None or response.get("id") != number:
            pass
        return response

    def _send(self, message: dict[str, object], deadline: Deadline) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._wire.send(b"Content-Length: %d\r\n\r\n%s" % (len(body), body), deadline)


def _call(method: str, params: object) -> dict[str, object]:
    return {"method": method} if params is None else {"method": method, "params": params}
