"""Assertions about a payload, which name the field to fix and forgive a slow machine."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

import pytest

from pytest_defence.model import Edit, Evidence, Finding, Status, Verdict
from pytest_defence.payload import ENGINE_KEYS, FAULT_CODE, SEVERITIES, read_reply
from pytest_defence.text import tidy

_T = TypeVar("_T")


class _Field(NamedTuple):
    wanted: str
    accepts: Callable[[Any], object]
    required: bool = False


def _is_position(value: object) -> bool:
    return value is None or (type(value) is int and value >= 1)


def _is_fix(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("description"), str):
        return False
    edits = value.get("edits", [])
    return isinstance(edits, list) and all(
        isinstance(edit, dict)
        and isinstance(edit.get("new_text"), str)
        and all(edit.get(key) and _is_position(edit[key]) for key in Edit._fields[:4])
        for edit in edits
    )


def _list_of(accepts: Callable[[Any], object]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(map(accepts, value))


_TEXT = _Field("a string", lambda value: isinstance(value, str))
_NONEMPTY_TEXT = _Field(
    "a string that is not empty", lambda value: isinstance(value, str) and value, True
)
_POSITION = _Field("an integer from 1, or null if it is unknown", _is_position)
_FIX = f"an object with a description, and edits that each have {', '.join(Edit._fields)}"
_COMMON = {
    "tool": _NONEMPTY_TEXT,
    "file": _NONEMPTY_TEXT,
    "duration_ms": _Field("a number from 0", lambda v: type(v) in (int, float) and v >= 0, True),
}
_FLAG = _Field("true or false", lambda value: isinstance(value, bool))
_EVIDENCE = get_args(Evidence)
_VERDICT = {
    "ok": _FLAG._replace(required=True),
    "evidence": _Field(f"one of {', '.join(_EVIDENCE)}", lambda value: value in _EVIDENCE),
    "count": _Field("an integer from 0", lambda value: type(value) is int and value >= 0, True),
    "errors": _Field("a list of objects", _list_of(lambda item: isinstance(item, dict)), True),
    "metrics": _Field("an object", lambda value: isinstance(value, dict)),
    "diff": _TEXT,
}
_ERROR = {
    "line": _POSITION._replace(required=True),
    "col": _POSITION._replace(required=True),
    "severity": _Field(f"one of {', '.join(SEVERITIES)}", lambda value: value in SEVERITIES, True),
    "code": _Field("a string or null", lambda value: isinstance(value, str | None), True),
    "msg": _NONEMPTY_TEXT,
    "file": _TEXT,
    "end_line": _POSITION,
    "end_col": _POSITION,
    "see_also": _TEXT,
    "fix": _Field(_FIX, _is_fix),
    "suggestions": _Field(f"a list, each {_FIX}", _list_of(_is_fix)),
    "source_context": _Field("a list of strings", _list_of(_TEXT.accepts)),
    "context_unavailable": _TEXT,
}
_EXPECTED: dict[Status, str] = {
    "clean": "a clean verdict (ok: true)",
    "finding": "a finding (ok: false, with an error not coded 'adapter')",
    "skipped": "a skip (skipped: REASON)",
    "no_verdict": "no verdict (ok: false, with only errors coded 'adapter')",
}


def payload_schema() -> dict[str, Any]:
    """Return the payload's JSON Schema. It cannot say that ``count`` covers the errors listed."""
    schema: dict[str, Any] = json.loads(
        Path(__file__).with_name("payload.schema.json").read_bytes()
    )
    return schema


def assert_schema(payload: object) -> None:
    """Assert that the payload is well-formed, whatever its verdict."""
    __tracebackhide__ = True
    if problems := list(_problems(payload)):
        raise AssertionError("\n".join([*problems, f"in the payload {payload!r:.1000}"]))


def assert_ok(payload: object) -> None:
    __tracebackhide__ = True
    _expect(payload, "clean")


def assert_finding(payload: object, line: int | None = None, code: str | None = None) -> None:
    """Assert that the payload is a finding, with an error of this ``line`` and ``code``."""
    __tracebackhide__ = True
    verdict = _expect(payload, "finding")
    found = [(d.line, d.code) for d in verdict.diagnostics] if isinstance(verdict, Finding) else []
    has_match = any(
        line in (None, found_line) and code in (None, found_code)
        for found_line, found_code in found
    )
    if (line, code) != (None, None) and not has_match:
        raise AssertionError(
            f"errors: expected one with (line, code) = {(line, code)}, but they have {found}. "
            "Lines count from 1, and the code is the tool's own identifier."
        )


def assert_skipped(payload: object) -> None:
    __tracebackhide__ = True
    _expect(payload, "skipped")


def assert_no_verdict(payload: object) -> None:
    __tracebackhide__ = True
    _expect(payload, "no_verdict")


def _expect(payload: Any, status: Status) -> Verdict:
    __tracebackhide__ = True
    assert_schema(payload)
    verdict = read_reply(payload)
    if verdict.status != status:
        got = _EXPECTED[verdict.status]
        raise AssertionError(f"expected {_EXPECTED[status]}, but got {got}: {payload!r:.1000}")
    return verdict


def _problems(payload: object) -> Iterator[str]:
    if not isinstance(payload, dict):
        yield f"the payload must be a JSON object, not {type(payload).__name__}"
        return
    yield from _fields(payload, _COMMON)
    yield from (
        f"{key}: only the engine sets it; remove it" for key in ENGINE_KEYS if key in payload
    )
    if "skipped" in payload:
        yield from _fields(payload, {"skipped": _NONEMPTY_TEXT, "not_installed": _FLAG})
        padding = [key for key in ("ok", "count", "errors", "evidence") if key in payload]
        yield from (f"{key}: a skip has no verdict; remove it" for key in padding)
        return
    if "not_installed" in payload:
        yield "not_installed: only a skip may have it; add skipped, with the reason"
    if malformed := list(_fields(payload, _VERDICT)):
        yield from malformed
        return
    if "evidence" in payload and not payload["ok"]:
        yield "evidence: only a clean verdict may have it; remove it"
    count, errors = payload["count"], payload["errors"]
    for index, error in enumerate(errors):
        yield from _fields(error, _ERROR, f"errors[{index}].")
    if count < len(errors):
        yield f"count: is {count}, but must be at least the {len(errors)} listed in errors"
    elif not payload["ok"] and not count:
        yield "count: is 0 though ok is false; list an error, coded 'adapter' if the tool failed"


def _fields(
    data: Mapping[str, object], fields: Mapping[str, _Field], path: str = ""
) -> Iterator[str]:
    for key, field in fields.items():
        if key not in data:
            if field.required:
                yield f"{path}{key}: is missing; add it as {field.wanted}"
        elif not field.accepts(data[key]):
            yield f"{path}{key}: must be {field.wanted}, not {data[key]!r:.100}"


def stalled_at_its_own_wall(payload: object, inner_s: float) -> bool:
    """Tell whether ``payload`` says only that the adapter used up its ``inner_s`` seconds."""
    if not isinstance(payload, Mapping) or payload.get("ok") is not False or "skipped" in payload:
        return False
    errors, took = payload.get("errors"), payload.get("duration_ms")
    if not (isinstance(errors, list) and errors and all(map(_is_timeout, errors))):
        return False
    return isinstance(took, int | float) and not isinstance(took, bool) and took >= inner_s * 1000


def skip_if_stalled(payload: _T, inner_s: float) -> _T:
    """Skip the test if the adapter stalled. Any other payload comes back untouched."""
    __tracebackhide__ = True
    if isinstance(payload, Mapping) and stalled_at_its_own_wall(payload, inner_s):
        messages = tidy("; ".join(error["msg"] for error in payload["errors"]))
        took = f"{payload['duration_ms']} ms of a {inner_s:g} s budget"
        pytest.skip(f"no verdict (ok=False) after {took}: {messages}")
    return payload


def assert_adapter_ok_or_skip_if_stalled(payload: object, inner_s: float) -> None:
    __tracebackhide__ = True
    assert_ok(skip_if_stalled(payload, inner_s))


def _is_timeout(error: object) -> bool:
    if not isinstance(error, Mapping) or error.get("code") != FAULT_CODE:
        return False
    message = error.get("msg")
    return isinstance(message, str) and bool(re.search("timeout|timed out", message, re.I))
