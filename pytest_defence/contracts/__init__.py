"""The contract kit: a full test suite for an adapter, from a good and a bad example.

The fixtures ``run_adapter``, ``fake_tool`` and ``skip_if_stalled`` need no import. Hypothesis
strategies are in ``pytest_defence.contracts.strategies``.
"""

from pytest_defence.contracts.shape import (
    assert_adapter_ok_or_skip_if_stalled,
    assert_finding,
    assert_no_verdict,
    assert_ok,
    assert_schema,
    assert_skipped,
    payload_schema,
    skip_if_stalled,
    stalled_at_its_own_wall,
)
from pytest_defence.contracts.suite import AdapterContract

__all__ = [
    "AdapterContract",
    "assert_adapter_ok_or_skip_if_stalled",
    "assert_finding",
    "assert_no_verdict",
    "assert_ok",
    "assert_schema",
    "assert_skipped",
    "payload_schema",
    "skip_if_stalled",
    "stalled_at_its_own_wall",
]
