"""A validator with ``warn = true`` shows its findings and fails only for want of a verdict."""

import pytest

from pytest_defence.reports import FORMATS
from tests.agents.payloads import claude, refusal, send
from tests.rules.support import rule

REASONS = [
    "--hazard",
    "A wrong word may reach our readers.",
    "--scope",
    "Notes older than the tool.",
]


@pytest.fixture
def warned(box):
    return box.tool(settings="warn = true").write({"a.txt": "bad\n", "b.txt": "good\n"})


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_shows_the_finding_and_passes(warned, name):
    done = warned.defence("check", "--format", name)
    assert done.returncode == 0
    assert "T1" in done.stdout


def test_json_counts_what_was_waived(warned):
    checked = warned.check()
    result = checked.results["a.txt::t"]
    assert (result["status"], result["waived"]) == ("clean", 1)
    assert [error["severity"] for error in result["errors"]] == ["warning"]
    assert checked.document["summary"]["waived"] == 1


@pytest.mark.parametrize("options", [["-x"], ["-n", "2"]])
def test_the_item_passes_and_pytest_shows_the_finding(warned, options):
    done = warned.pytest("--defence-only", *options)
    assert done.returncode == 0
    assert "a.txt:1:1: T1 bad (warning)" in done.stdout


def test_no_verdict_still_fails(box):
    checked = box.tool("sys.exit(3)", settings="warn = true").write({"a.txt": ""}).check()
    assert (checked.code, checked.statuses("::t")) == (1, {"a.txt::t": "no_verdict"})


def test_findings_that_the_tool_did_not_list_are_counted(box):
    box.tool("reply(files[0], error(), count=3)", settings="warn = true").write({"a.txt": ""})
    result = box.check().results["a.txt::t"]
    assert result["waived"] == 3
    assert result["errors"][1]["msg"] == "t did not list 2 findings"


def test_a_cached_finding_fails_once_the_setting_is_gone(box):
    box.config("validators.jsonlint.warn = true").write({"a.json": "{"})
    assert box.check().code == 0
    assert box.config("").check().code == 1


def test_an_edit_is_not_undone(box):
    box.config("validators.jsonlint.warn = true").write({"a.json": "{}"})
    done = box.defence("apply", "paste", "a.json", stdin="{")
    assert (done.returncode, box.read("a.json").strip()) == (0, b"{"), done.stderr
    assert "(warning)" in done.stdout


def test_a_fix_that_breaks_the_file_is_still_refused(box):
    breaks = box.script("open(files[0], 'w').write('{')")
    box.config(f"""
        validators.jsonlint.warn = true
        formatters.f = {{cmd = '{breaks} {{file}}', match = '*.json'}}
    """)
    box.write({"a.json": "{}"}).defence("fix")
    assert box.read("a.json") == b"{}"


def test_warnings_are_not_adopted_and_keep_their_baseline(box):
    box.tool().write({"a.txt": "bad\n"}).defence("record", "adopt", *REASONS)
    box.tool(settings="warn = true").write({"b.txt": "bad\n"})
    assert "no findings to adopt" in box.defence("record", "adopt", *REASONS).stdout
    assert "Dropped 0" in box.defence("record", "prune").stdout
    assert box.check().results["a.txt::t"]["accepted"]


@pytest.mark.parametrize("name", ["jsonlint", "suppressions"])
def test_strict_wants_a_reason_for_it(box, name):
    done = box.config(f"suppressions = 'strict'\nvalidators.{name}.warn = true").defence("check")
    assert done.returncode != 0
    assert "warn = true" in done.stdout + done.stderr


def test_an_agents_write_is_not_refused(box):
    box.config("validators.jsonlint.warn = true")
    assert not refusal(claude, send(box, claude, "before", "a.json", None, "{"))
    assert refusal(claude, send(box.config(""), claude, "before", "a.json", None, "{"))


def test_prove_still_says_that_a_rule_fires(box):
    box.config("validators.rules.warn = true").write({**rule(), "a.py": "float(1)"})
    assert box.check().code == box.check("--select", "shop.money").code == 0
    assert box.defence("prove", "shop.money", "a.py").returncode == 1
