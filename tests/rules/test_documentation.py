"""list, explain and context."""

import json
import re
import subprocess
import sys

import pytest

from pytest_defence.cli.context import refresh
from pytest_defence.reports.explain import explain, explains
from pytest_defence.workspace import Workspace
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


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("name", "code", "words", "absent"),
    [
        ("ansible-lint", "name[missing]", "name", "bogus[x]"),
        ("bandit", "B602", "subprocess", "B999"),
        ("biome", "lint/suspicious/noDebugger", "debugger", "internalError/io"),
        ("doc8", "D002", "trailing whitespace", "D999"),
        ("eslint", "no-undef", "undeclared variables", "react/jsx-key"),
        ("flake8", "E225", "Surround operators", "F401"),
        ("markdownlint", "MD018", "space after", "MD999"),
        ("mypy", "attr-defined", "attribute exists", "bogus-code"),
        ("phpmd", "UnusedLocalVariable", "declared and/or assigned", "Bogus"),
        ("pymarkdown", "MD009", "Trailing spaces", "PML1"),
        ("sphinx-lint", "missing-backtick-after-role", "closing backticks", "E1"),
        ("sqlfluff", "LT01", "Best practice", "PRS"),
        ("yamllint", "trailing-spaces", "forbid trailing spaces", "syntax"),
    ],
)
def test_explain_finds_what_a_tool_ships_and_claims_no_more(box, name, code, words, absent):
    need(name)
    workspace = Workspace.load(box.config(f"[validators.{name}]").root)
    validator = workspace.main.validators[name]
    assert words in box.defence("explain", code).stdout
    assert (explains(validator, code), explains(validator, absent)) == (True, False)
    assert explain(workspace, absent) is None


def test_fix_refreshes_the_summary_and_only_an_existing_one(box):
    agents = box.root / "AGENTS.md"
    box.write(rule()).defence("fix")
    assert not agents.exists()
    box.defence("context")
    current = agents.read_text()
    assert box.write({"AGENTS.md": current.replace("shows the", "hides the")}).check().code == 1
    assert (box.defence("fix").returncode, agents.read_text()) == (0, current)
    assert box.write(rule("time")).defence("fix").returncode == 0
    assert "shop.time" in agents.read_text()
    box.config("validators.rules.opt_in = true").defence("fix")
    assert "shop." not in agents.read_text()


def test_refresh_rewrites_the_summary_of_each_project_that_has_one(box, capsys):
    box.config("projects = 'sub'").write({"sub/defence.toml": ""}).defence("context", cwd="sub")
    box.write({"sub/defence.toml": "[validators.hygiene]"})
    for _ in range(2):
        refresh(Workspace.load(box.root))
    assert capsys.readouterr().out == "Refreshed the instructions in sub/AGENTS.md.\n"
    assert not (box.root / "AGENTS.md").exists()


def test_the_doctor_trusts_what_runs_in_process(box):
    done = box.config("[validators.hygiene]").defence("doctor")
    assert re.search(r"(?m)^hygiene +ok ", done.stdout)


@pytest.mark.parametrize("command", ["sync", "install"])
def test_sync_and_install_refresh_the_summary(box, command):
    box.write(rule()).commit().defence("context")
    assert "Refreshed" in box.write(rule("time")).defence(command).stdout
    assert box.check().code == 0


@pytest.mark.catalogue
def test_ty_offers_a_page_only_for_a_rule(box):
    need("ty")
    box.config("[validators.ty]").write({"a.py": "a: int = ''\nreveal_type(a)\n"})
    printed = box.defence("check").stdout
    assert ("revealed-type" in printed, "explain revealed-type" in printed) == (True, False)
    assert "defence explain invalid-assignment" in printed


def test_explain_prints_the_notes_on_a_tool(box):
    box.config("[validators.mypy]")
    assert "An excluded file still fails" in box.defence("explain", "mypy").stdout
