"""Pull diagnostics for typescript-language-server, through the tsserver behind it.

What it publishes has no version, and comes in stages with no sign of which is the last.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytest_defence.errors import ToolFault
from pytest_defence.servers.jsonrpc import Endpoint
from pytest_defence.system.process import Deadline

NAME = "typescript-language-server"
OPTIONS = {"disableAutomaticTypingAcquisition": True}  # Or a download could change a verdict.
READS = ("typescript", "javascript", "json")
_COMMAND = "typescript.tsserverRequest"
_SEVERITIES = {"error": 1, "warning": 2, "message": 3, "suggestion": 4}


def is_behind(capabilities: Mapping[str, Any]) -> bool:
    commands = (capabilities.get("executeCommandProvider") or {}).get("commands", ())
    if "_typescript.organizeImports" not in commands:
        return False
    if _COMMAND not in commands:
        raise ToolFault(f"this {NAME} is too old. Install {NAME} 4.4 or newer")
    return True


def pull(rpc: Endpoint, uri: str, deadline: Deadline) -> list[dict[str, Any]]:
    entries = []
    for request in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
        call = {"command": _COMMAND, "arguments": [request, {"file": uri}]}
        entries += rpc.request("workspace/executeCommand", call, deadline)["body"]
    return [
        {
            "range": {end: _position(entry[end]) for end in ("start", "end")},
            "message": entry["text"],
            "code": entry.get("code"),
            "severity": _SEVERITIES[entry["category"]],
        }
        for entry in entries
    ]


def _position(place: Mapping[str, int]) -> dict[str, int]:
    return {"line": place["line"] - 1, "character": place["offset"] - 1}
