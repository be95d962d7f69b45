import jsonschema
import pytest
from hypothesis import given

from pytest_defence import contracts
from pytest_defence.contracts import assert_schema, payload_schema
from pytest_defence.contracts.strategies import malformed_payloads, valid_payloads

ERROR = {"line": 3, "col": None, "severity": "error", "code": "H1", "msg": "bad"}
BASE = {"tool": "t", "file": "a", "duration_ms": 2000}
FINDING = BASE | {"ok": False, "count": 1, "errors": [ERROR]}
STALL = FINDING | {"errors": [ERROR | {"code": "adapter", "msg": "t Timed Out"}]}
SAMPLES = {
    "ok": BASE | {"ok": True, "count": 0, "errors": []},
    "finding": FINDING,
    "skipped": BASE | {"skipped": "not mine"},
    "no_verdict": STALL,
}
SCHEMA = jsonschema.Draft202012Validator(payload_schema())


@given(valid_payloads())
def test_both_schemas_accept_a_valid_payload(payload):
    assert_schema(payload)
    SCHEMA.validate(payload)


@given(malformed_payloads())
def test_both_schemas_refuse_a_malformed_payload(payload):
    assert not SCHEMA.is_valid(payload)
    with pytest.raises(AssertionError):
        assert_schema(payload)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"skipped": "no"}, "ok: a skip has no verdict; remove it"),
        ({"timeout": True}, "timeout: only the engine sets it"),
        ({"not_installed": True}, "not_installed: only a skip may have it"),
        ({"evidence": "read"}, "evidence: only a clean verdict may have it"),
        ({"ok": True, "evidence": "hope"}, "evidence: must be one of read, canary, assumed"),
        ({"count": True}, "count: must be an integer"),
        ({"errors": [ERROR, ERROR]}, "count: is 1, but must be at least the 2 listed"),
        ({"count": 0, "errors": []}, "count: is 0 though ok is false"),
        ({"errors": [ERROR | {"line": 0}]}, r"errors\[0\].line: must be an integer from 1"),
    ],
)
def test_a_failure_names_the_field_and_the_mend(change, message):
    with pytest.raises(AssertionError, match=message):
        assert_schema(FINDING | change)


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_assertion_takes_only_its_own_verdict(kind):
    check = getattr(contracts, f"assert_{kind}")
    check(SAMPLES[kind])
    for other in SAMPLES.keys() - {kind}:
        with pytest.raises(AssertionError, match="expected"):
            check(SAMPLES[other])


def test_a_stall_skips_with_the_verdict_and_the_duration(skip_if_stalled):
    with pytest.raises(pytest.skip.Exception, match=r"no verdict .* 2000 ms .* t Timed Out"):
        skip_if_stalled(STALL, inner_s=2)
    with pytest.raises(pytest.skip.Exception):
        contracts.assert_adapter_ok_or_skip_if_stalled(STALL, inner_s=2)


@pytest.mark.parametrize(
    "change",
    [
        {"ok": True},
        {"errors": []},
        {"errors": [*STALL["errors"], ERROR]},
        {"errors": [ERROR | {"msg": "timeout is unused"}]},
        {"errors": [ERROR | {"code": "adapter", "msg": "t not found"}]},
        {"duration_ms": 1999},
        {"duration_ms": None},
    ],
)
def test_anything_else_comes_back_untouched(change):
    payload = STALL | change
    assert not contracts.stalled_at_its_own_wall(payload, inner_s=2)
    assert contracts.skip_if_stalled(payload, inner_s=2) is payload


def test_a_python_adapter_s_timeout_is_a_stall(run_adapter, fake_tool):
    payload = run_adapter("ruff", {"a.py": ""}, inner_s=0.2, env=fake_tool("ruff", "hang"))["a.py"]
    assert contracts.stalled_at_its_own_wall(payload, inner_s=0.2)


def test_a_command_that_outlasts_the_outer_timeout_fails_the_test(run_adapter):
    with pytest.raises(pytest.fail.Exception, match="still running after"):
        run_adapter("sh -c 'sleep 60' {file}", {"a": ""}, inner_s=0.01)
