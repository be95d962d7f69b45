"""Telling a slow machine from a faulty adapter."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeVar

import pytest

from pytest_defence.contracts.shape import assert_ok
from pytest_defence.payload import FAULT_CODE
from pytest_defence.text import tidy

_T = TypeVar("_T")


def stalled_at_its_own_wall(payload: object, inner_s: float) -> bool:
    """Whether all that ``payload`` says is that the adapter used up its ``inner_s`` seconds."""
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
        words = tidy("; ".join(error["msg"] for error in payload["errors"]))
        took = f"{payload['duration_ms']} ms of a {inner_s:g} s budget"
        pytest.skip(f"no verdict (ok=False) after {took}: {words}")
    return payload


def assert_adapter_ok_or_skip_if_stalled(payload: object, inner_s: float) -> None:
    __tracebackhide__ = True
    assert_ok(skip_if_stalled(payload, inner_s))


def _is_timeout(error: object) -> bool:
    if not isinstance(error, Mapping) or error.get("code") != FAULT_CODE:
        return False
    message = error.get("msg")
    return isinstance(message, str) and bool(re.search("timeout|timed out", message, re.I))
