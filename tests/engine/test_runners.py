"""Runners wait for the detectors."""

import pytest

from pytest_defence.catalogue import BUNDLED, bundled
from tests.rules.support import ADOPT, exception, failures


@pytest.fixture
def broken(box):
    return box.tool(settings="role = 'runner'").write({"a.txt": "bad", "a.json": '{"a":1,"a":2}'})


def test_a_finding_keeps_a_runner_from_starting(broken):
    checked = broken.check()
    assert (checked.code, checked.statuses("::t")) == (1, {"a.txt::t": "skipped"})
    for flags in ((), ("-n", "2")):
        assert broken.pytest("--defence-only", *flags).ids["a.txt::t"] == "skipped"
    assert not broken.runs()
    assert broken.pytest("--defence-only", "--defence-keep-going").ids["a.txt::t"] == "failed"
    assert failures(broken.check("--select", "t")) == {"a.txt::t"}


def test_one_that_the_record_accepts_does_not(broken):
    broken.write(exception("defence.duplicate-key", "a.json"))
    assert failures(broken.check()) == {"a.txt::t"}
    assert broken.pytest("--defence-only", "-n", "2").ids["a.txt::t"] == "failed"


def test_a_runner_s_findings_are_adopted_with_the_rest_and_not_stale_while_it_waits(broken):
    assert "Adopted 2 findings" in broken.defence(*ADOPT).stdout
    assert failures(broken.write({"b.json": "{"}).check()) == {"b.json::jsonlint"}


def test_it_waits_for_its_own_project_only(broken):
    config = (broken.root / "defence.toml").read_text()
    broken.write({"sub/defence.toml": config, "sub/b.txt": "bad"}).config(
        f"projects = 'sub'\n{config}"
    )
    assert broken.check().statuses("::t") == {"a.txt::t": "skipped", "sub/b.txt::t": "finding"}


def test_the_roles_of_the_catalogue():
    roles = {name: bundled(name).role for name in BUNDLED}
    assert {name for name, role in roles.items() if role == "runner"} == {"phpunit", "phpunit-mcp"}
    tools = {name for name, role in roles.items() if role == "defence" and bundled(name).tool}
    assert tools == {"ast-grep"}
