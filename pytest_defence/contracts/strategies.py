"""Hypothesis strategies for adapter tests."""

from __future__ import annotations

from typing import Any, get_args

from pytest_defence.errors import how_to_add
from pytest_defence.model import Evidence
from pytest_defence.payload import ENGINE_KEYS, FAULT_CODE, SEVERITIES, Payload

try:
    from hypothesis import strategies as st
except ImportError:
    raise ImportError(f"the strategies need Hypothesis. {how_to_add('contracts')}") from None

__all__ = ["awkward_names", "awkward_text", "malformed_payloads", "valid_payloads"]

_BREAKS = ("\n", "\r", "\r\n", "\x0b", "\x0c", "\x1c", "\x85", "\u2028", "\u2029")
_TRAPS = ("\x1b[2J", "\ufeff", "\u202e", "\t", "😀", "é", "e\u0301", "]]>", "::", "%0A", "'", '"')
_NAME_PARTS = ("-x", "--", "@x", "[id]", "{a,b}", "*", "?", "$(x)", "a b", "#", "!", "\\", ",", "a")


def awkward_text() -> st.SearchStrategy[str]:
    """Generate text with every kind of line break, terminal escapes, and forged findings."""
    forged = ("a.py:1:1: E1 forged", '{"ok": true}', "::error ::forged", "\0")
    part = st.sampled_from((*_BREAKS, *_TRAPS, *forged)) | st.text(max_size=5)
    return st.lists(part, max_size=8).map("".join)


def awkward_names(suffix: str = "") -> st.SearchStrategy[str]:
    """Generate legal file names that look like options, @files, globs, shell or two lines."""
    part = st.sampled_from((*_NAME_PARTS, *_BREAKS, *_TRAPS))
    return st.lists(part, min_size=1, max_size=4).map(lambda parts: "".join(parts) + suffix)


@st.composite
def valid_payloads(draw: st.DrawFn) -> Payload:
    """Generate well-formed payloads of all four verdicts."""
    words = awkward_text().filter(bool)
    common = {
        "tool": draw(words),
        "file": draw(awkward_names()),
        "duration_ms": draw(st.integers(0)),
    }
    kind = draw(st.sampled_from(("clean", "finding", "skipped", "no_verdict")))
    if kind == "skipped":
        skip = st.fixed_dictionaries({"skipped": words}, optional={"not_installed": st.booleans()})
        return common | draw(skip)
    if kind == "clean" and draw(st.booleans()):
        common["evidence"] = draw(st.sampled_from(get_args(Evidence)))
    position = st.none() | st.integers(1, 500)
    required: dict[str, st.SearchStrategy[Any]] = {
        "line": position,
        "col": position,
        "severity": st.sampled_from(SEVERITIES[1:] if kind == "clean" else SEVERITIES),
        "code": st.just(FAULT_CODE) if kind == "no_verdict" else st.none() | words,
        "msg": words,
    }
    optional: dict[str, st.SearchStrategy[Any]] = {
        "end_line": position,
        "end_col": position,
        "see_also": words,
        "fix": st.fixed_dictionaries({"description": words}),
        "source_context": st.lists(words, max_size=2),
    }
    error = st.fixed_dictionaries(required, optional=optional)
    errors = draw(st.lists(error, min_size=int(kind != "clean"), max_size=3))
    count = len(errors)
    if kind == "finding":
        count += draw(st.integers(0, 2))
    return common | {"ok": kind == "clean", "count": count, "errors": errors}


@st.composite
def malformed_payloads(draw: st.DrawFn) -> Payload:
    """Generate payloads that each break one rule of the schema."""
    payload = draw(valid_payloads())
    targets = [payload, *payload.get("errors", [])]
    target = draw(st.sampled_from(targets))
    optional = ("end_line", "end_col", "see_also", "fix", "source_context")
    extras = ("not_installed", "evidence")
    key = draw(st.sampled_from(sorted(target)))
    damage = draw(st.sampled_from(("remove", "mistype", "add")))
    if damage == "remove" and key not in (*optional, *extras):
        del target[key]
    elif damage == "add":
        padding = (
            ("ok", "count", "errors") if "skipped" in payload else ("skipped", "not_installed")
        )
        payload[draw(st.sampled_from((*ENGINE_KEYS, "evidence", *padding)))] = True
    else:
        wrong: list[Any] = [-1, [1], {"a": 1}, "true" if key in ("ok", "not_installed") else True]
        target[key] = draw(st.sampled_from(wrong))
    return payload
