"""list, explain and context."""

import json
import re
import subprocess
import sys

from tests.rules.support import ADOPT, HAZARD, exception, failures, rule
from tests.support import need


def test_the_listing_follows_the_config_and_runs_nothing(box):
    box.tool(settings="summary = 'Say nothing bad.'", top="exclude = 'vendor/'")
    box.write({"a.txt": "bad"} | rule() | exception())
    listed = json.loads(box.defence("list", "--format", "json").stdout)
    assert [each["id"] for each in listed["validators"][-4:]] == ["t", "rules", "proof", "record"]
    assert listed["rules"][0]["docs"] == "defence explain shop.money"
    assert listed["record"]["exceptions"][0]["hazard"] == HAZARD
    text = box.defence("list").stdout
    for expected in ("Say nothing bad.", "Keep money exact.", "vendor/", "T1 in a.txt", HAZARD):
        assert expected in text
    assert not box.runs()


def test_explain_resolves_rules_validators_and_a_command_s_docs(box):
    box.write(rule() | {"docs/T1.md": "Write good.", "all.md": "T2: be kind."})
    assert "Decimal(price)" in box.defence("explain", "shop.money").stdout
    assert "Python files must compile." in box.defence("explain", "py-syntax").stdout
    for docs, code, page in (
        ("docs", "T1", "good"),
        ("docs/{code}.md", "T1", "good"),
        ("all.md", "T2", "kind"),
    ):
        assert page in box.tool(settings=f"docs = '{docs}'").defence("explain", code).stdout
    assert box.defence("explain", "T").returncode == 1
    done = box.tool(settings="docs = 'https://example.invalid/{code}'").defence("explain", "T1")
    assert (done.returncode, "https://example.invalid/T1" in done.stderr) == (1, True)


def test_explain_asks_the_tool_and_needs_no_config_for_our_own(box):
    need("ruff")
    assert "unused-import" in box.config("[validators.ruff]").defence("explain", "F401").stdout
    assert "## Right" in box.config("[").defence("explain", "defence.syntax").stdout


def test_context_keeps_every_other_byte_and_a_stale_region_fails(box):
    before, after = b"\xef\xbb\xbf# Ours \xff\r\n", b"The end"
    agents = box.root / "AGENTS.md"
    box.write(rule() | {"real.md": before, "a.json": "{"})
    agents.symlink_to("real.md")
    box.defence("context")
    agents.write_bytes(agents.read_bytes() + after)
    box.defence(*ADOPT)
    assert box.check().code == 0
    assert failures(box.write(rule("time")).check()) == {"AGENTS.md::context"}
    box.defence("context")
    written = agents.read_bytes()
    assert (written[: len(before)], written[-len(after) :]) == (before, after)
    assert b"- Keep time exact. (`defence explain shop.time`)\r\n" in written
    assert (box.check().code, agents.is_symlink()) == (0, True)


def test_context_refuses_a_region_with_no_end(box):
    text = "<!-- defence:begin -->\nMine.\n"
    box.config("context_file = 'docs/AI.md'").write({"docs/AI.md": text})
    assert box.defence("context").returncode == 2
    assert (box.root / "docs/AI.md").read_text() == text
    assert failures(box.check()) == {"docs/AI.md::context"}


def test_a_project_without_governance_imports_none_of_it(box):
    code = "import sys, pytest_defence.cli as c; c.main(['check']); print(*sys.modules)"
    box.write({"a.json": "{}", "AGENTS.md": "Mine.\n"})
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "pytest_defence.workspace" in loaded
    assert not re.search(r"pytest_defence\.(rules|record)\.", loaded)
