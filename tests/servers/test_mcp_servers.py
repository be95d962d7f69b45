"""The adapters of MCP servers. Each checked file holds the scripted server's reply about it."""

import json
import sys

import pytest

from pytest_defence.model import Edit
from pytest_defence.payload import read_reply
from tests.agents.payloads import claude, send
from tests.support import DEFENCE

pytest.importorskip("mcp")

pytestmark = pytest.mark.catalogue

STAN_ERROR = {"file": "$FILE", "line": 3, "message": "wrong type", "identifier": "return.type"}
STAN_CLEAN = {"exit_code": 0, "errors": []}
VIOLATION = {"beginLine": 3, "endLine": 3, "description": "unused", "rule": "UnusedVariable"}
CHANGE = {"file": "$FILE", "diff": "-a\n+b\n", "applied_rectors": ["Rector\\Php\\ReadOnlyRector"]}
TOTALS = {"changed_files": 0, "errors": 0}
UNPARSED = {"fileName": "$FILE", "message": "Unexpected end of token stream in file: $FILE."}
CASE = {"class": "ATest", "method": "testA", "file": "$FILE", "line": 3, "message": "not equal"}
DIED = CASE | {"file": None, "line": None, "message": "phpunit child produced no result"}
OK = {"status": "ok", "must_fix_before_write": False, "errors": [], "warnings": [], "infos": []}
PROBLEM = {"check": "Unknown", "message": "no such filter", "line": 3, "column": 1}


def failed(error):
    return {"result": {"isError": True, "content": [], "structuredContent": {"error": error}}}


def report(code, **output):
    return {"exit_code": code, "output": json.dumps(output)}


def threw(error):
    return {"exit_code": -1, "output": "", "errors": [], "error": error, "error_class": "Exception"}


def ran(code, **counts):
    nothing = {"tests": 0, "assertions": 0, "failures": [], "errors": [], "skipped": [], "time": 0}
    return report(code, **nothing | counts)


def unchecked(reason):
    return OK | {"status": "not_applicable", "not_applicable_reason": reason}


# PHPMD's and PHPUnit's are as their servers sent them, and the other PHP ones follow the source.
# The first reply is clean and the second a finding. The rest follow the status that each earns.
REPLIES = {
    "phpstan-mcp": [
        ("clean", STAN_CLEAN),
        ("finding", {"exit_code": 1, "errors": [STAN_ERROR]}),
        ("no_verdict", {"exit_code": 1, "errors": []}),
        ("no_verdict", {"exit_code": 0}),
        ("skipped", threw("analyse: path is outside the configured --paths allowlist.")),
        ("no_verdict", threw("PHPStan worker died before connecting.")),
        ("skipped", failed("Not Our House")),
    ],
    "phpmd-mcp": [
        ("clean", report(0, package="phpmd", files=[])),
        ("finding", report(2, files=[{"file": "$FILE", "violations": [VIOLATION]}])),
        ("no_verdict", report(0, files=[], errors=[UNPARSED])),
        ("no_verdict", report(2, files=[])),
        ("skipped", threw("not our house")),
        ("no_verdict", threw("phpmd_analyse: path is outside the configured working directory.")),
        ("no_verdict", {"exit_code": 0, "output": ""}),
    ],
    "phpunit-mcp": [
        ("clean", ran(0, tests=1, assertions=1)),
        ("finding", ran(1, tests=1, assertions=1, failures=[CASE])),
        ("finding", ran(2, tests=1, errors=[CASE])),
        ("clean", ran(0, tests=1, assertions=1, skipped=[CASE])),  # And one that needs PHP 99.
        ("skipped", ran(0, tests=1, skipped=[CASE])),
        ("skipped", ran(0, tests=0, skipped=[CASE])),  # Its setUp skips it.
        ("skipped", ran(0, tests=1)),  # It is marked incomplete.
        ("no_verdict", ran(2)),  # Its setUpBeforeClass throws.
        ("no_verdict", ran(2, tests=1, assertions=1)),  # Another test's data provider throws.
        ("no_verdict", ran(255, errors=[DIED])),  # It calls exit, or does not parse.
        ("clean", ran(0, tests=2, assertions=2)),  # Three without a verdict have not ended the run.
        ("no_verdict", {"exit_code": 0, "output": ""}),
    ],
    "rector-mcp": [
        ("clean", report(0, totals=TOTALS)),
        (
            "finding",
            report(2, totals=TOTALS, file_diffs=[CHANGE], errors=[{"message": "System error: x"}]),
        ),
        ("no_verdict", report(1, totals=TOTALS, errors=[{"message": "System error: x"}])),
        (
            "finding",
            report(1, totals=TOTALS, errors=[{"message": "Syntax error", "file": "$FILE"}]),
        ),
        ("finding", report(2, totals=TOTALS | {"changed_files": 1}, changed_files=["$FILE"])),
        ("no_verdict", {"exit_code": 0, "output": "[OK] Rector is done!"}),
        ("no_verdict", failed("path is outside the working directory")),
    ],
    "validate-code": [
        ("clean", OK | {"status": "warning", "warnings": [PROBLEM]}),
        ("finding", OK | {"status": "error", "errors": [PROBLEM]}),
        ("no_verdict", OK | {"errors": [PROBLEM]}),
        ("no_verdict", {"status": "ok"}),
        ("skipped", unchecked("ignored")),
        ("no_verdict", unchecked("timed_out")),
        (
            "no_verdict",
            OK | {"not_checked": [{"validator": "v", "status": "no_verdict", "reason": "r"}]},
        ),
    ],
}
CALLS = {
    "phpstan-mcp": ("phpstan_analyse", "path", "return.type", 3),
    "phpmd-mcp": ("phpmd_analyse", "path", "UnusedVariable", 3),
    "phpunit-mcp": ("phpunit_run", "testFile", "failure", 3),
    "rector-mcp": ("rector_process", "path", "ReadOnlyRector", None),
    "validate-code": ("validate_code", "file_path", "Unknown", 3),
}


def configure(servers, name, settings=""):
    server = servers.command("mcp")
    servers.box.config(f"[validators.{name}]\nserver = '{server}'\nmatch = '*.php'\n{settings}")


@pytest.mark.parametrize("name", REPLIES)
def test_each_reply_earns_its_verdict(box, servers, name):
    variable = f"{name.upper().replace('-', '_')}_SKIP_PATTERNS"
    configure(servers, name, f"env.{variable} = 'other, not our house'")
    box.write({f"{n:x}.php": json.dumps(reply) for n, (_, reply) in enumerate(REPLIES[name])})
    verdicts = servers.verdicts(name)
    assert [each.status for each in verdicts.values()] == [status for status, _ in REPLIES[name]]
    tool, key, code, line = CALLS[name]
    called, arguments = servers.events("call")[0]
    assert (called, arguments[key]) == (tool, str(box.root / "0.php"))
    assert arguments.get("dryRun") is (name == "rector-mcp" or None)
    assert [(d.code, d.line, d.file) for d in verdicts["1.php"].diagnostics] == [(code, line, None)]
    servers.assert_nothing_left()


@pytest.mark.parametrize(("text", "words"), [("die", "out of memory"), ("hang", "timed out")])
def test_a_file_that_stops_the_server_costs_only_its_own_verdict(box, servers, text, words):
    configure(servers, "phpstan-mcp", f"timeout = {3 if text == 'hang' else 60}")
    box.write({"a.php": text, "b.php": json.dumps(STAN_CLEAN)})
    verdicts = servers.verdicts("phpstan-mcp")
    assert words in verdicts["a.php"].reason
    assert verdicts["b.php"].status == "clean"
    servers.assert_nothing_left()


@pytest.mark.parametrize("behaviour", ["silent", "noise", "crash", "hang"])
def test_a_program_that_is_no_mcp_server(run_adapter, fake_tool, behaviour):
    env = fake_tool("mcp-phpmd-warm", behaviour)
    payload = run_adapter("phpmd-mcp", {"a.php": "<?php"}, env=env, timeout=0.5)["a.php"]
    assert read_reply(payload).status == "no_verdict"


def test_a_server_that_keeps_failing_is_given_up(box, servers):
    configure(servers, "phpstan-mcp")
    box.write({f"{n}.php": "die" for n in range(9)})
    assert {each.status for each in servers.verdicts("phpstan-mcp").values()} == {"no_verdict"}
    assert len(servers.started()) == 3


def test_engine_glitches_can_be_chosen(box, servers):
    configure(servers, "phpstan-mcp", "engine_glitches = ['wrong type']")
    box.write({"a.php": json.dumps(REPLIES["phpstan-mcp"][1][1])})
    assert "engine glitch: wrong type" in servers.verdicts("phpstan-mcp")["a.php"].reason


def test_paths_decline_without_a_server(box, servers):
    configure(servers, "phpstan-mcp", "env.PHPSTAN_MCP_PATHS = 'src:lib, app'")
    box.write(dict.fromkeys(["srcbad/a.php", "app/a.php"], json.dumps(STAN_CLEAN)))
    assert "PHPSTAN_MCP_PATHS" in servers.verdicts("phpstan-mcp", "srcbad")["srcbad/a.php"].reason
    assert servers.started() == []
    assert servers.verdicts("phpstan-mcp", "app")["app/a.php"].status == "clean"


def test_phpstans_server_is_given_the_paths_and_the_config_that_it_needs(box, servers):
    configure(servers, "phpstan-mcp")
    box.write({"a.php": json.dumps(STAN_CLEAN), "phpstan.neon.dist": ""})
    assert servers.verdicts("phpstan-mcp")["a.php"].evidence == "assumed"
    configure(servers, "phpstan-mcp", "args = '--config=own.neon --paths=lib'")
    servers.verdicts("phpstan-mcp")
    assert [arguments for _, arguments in servers.events("start")] == [
        ["--config=phpstan.neon.dist", "--paths=."],
        ["--config=own.neon", "--paths=lib"],
    ]


def test_a_file_that_phpmds_server_would_pass_unread_is_not_clean(box, servers):
    statuses = {
        ".github/a.php": "skipped",
        "a.phtml": "skipped",
        "a,b.php": "no_verdict",
        "a[1].php": "no_verdict",
        "a.php": "clean",
    }
    box.config(f"[validators.phpmd-mcp]\nserver = '{servers.command('mcp')}'\nmatch = '*.ph*'")
    box.write(dict.fromkeys(statuses, json.dumps(report(0, files=[]))))
    assert {file: found.status for file, found in servers.verdicts("phpmd-mcp").items()} == statuses


def test_the_program_and_its_config_come_from_variables(box, servers):
    command = servers.command("mcp").format(python=sys.executable)
    box.write(
        {"bin/r": f'#!/bin/sh\nexec {command} "$@"', "a.php": json.dumps(report(0, totals=TOTALS))}
    )
    (box.root / "bin/r").chmod(0o755)
    box.config("[validators.rector-mcp]")
    assert "composer require --dev dpt/mcp-rector-warm" in box.check().reason("a.php::rector-mcp")
    box.config(
        "[validators.rector-mcp]\nenv = {MCP_RECTOR_BIN = 'bin/r', MCP_RECTOR_CONFIG = 'r.php'}"
    )
    assert servers.verdicts("rector-mcp")["a.php"].status == "clean"
    assert servers.events("start")[0][1] == [f"--working-dir={box.root}", "--config=r.php"]


def test_without_the_sdk_it_is_not_installed(box, servers, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    configure(servers, "validate-code")
    box.write({"a.php": ""})
    verdict = servers.verdicts("validate-code")["a.php"]
    assert verdict.unavailable
    assert "pip install 'mcp>=" in verdict.reason


def test_a_server_that_reads_the_disk_gets_unsaved_text_cold(box, servers):
    configure(servers, "phpstan-mcp", "autospawn = true")
    box.write({"a.php": json.dumps(STAN_CLEAN)})
    assert box.check().code == 0
    broken = json.dumps(REPLIES["phpstan-mcp"][1][1])
    assert servers.unsaved("phpstan-mcp", "a.php", broken) == "finding"
    assert box.check().code == 0
    assert len(servers.started()) == 2


def test_validate_code_counts_utf16_and_what_was_cut(box, servers):
    edit = {"start_index": 2, "end_index": 3, "new_text": "y"}
    error = PROBLEM | {"line": 1, "column": 3, "fix": {"description": "mend", "edits": [edit]}}
    cut = {"errors": {"returned": 1, "total": 5}}
    configure(servers, "validate-code")
    reply = OK | {"status": "error", "errors": [error], "truncated": cut}
    box.write({"a.php": f"😀x\n{json.dumps(reply)}"})
    verdict = servers.verdicts("validate-code")["a.php"]
    (said,) = verdict.diagnostics
    assert (verdict.count, said.col, said.fix.edits) == (5, 2, (Edit(1, 2, 1, 3, "y"),))


def test_validate_code_against_our_own_server(box, servers):
    settings = "match = ['*.json', '*.xyz']\nautospawn = true"
    box.config(f"[validators.validate-code]\nserver = '{DEFENCE} serve'\n{settings}")
    box.write({"good.json": "[]", "bad.json": '\n["😀" 1]', "other.xyz": ""})
    checked = box.check()
    assert checked.statuses("validate-code") == {
        "bad.json::validate-code": "finding",
        "good.json::validate-code": "clean",
        "other.xyz::validate-code": "skipped",
    }
    theirs, ours = (
        checked.results[f"bad.json::{v}"]["errors"][0] for v in ("validate-code", "jsonlint")
    )
    assert (theirs["line"], theirs["col"]) == (ours["line"], ours["col"])
    assert servers.unsaved("validate-code", "good.json", "[") == "finding"
    assert servers.unsaved("validate-code", "bad.json", "[]") == "clean"


@pytest.mark.parametrize(
    ("must_fix", "settings", "lands"),
    [
        (True, "", False),
        (False, "", True),
        (True, "rollback_on_fail = false", True),
        (False, "rollback_on_fail = true", False),
    ],
)
def test_the_server_decides_the_rollback_unless_the_config_has(
    box, servers, must_fix, settings, lands
):
    configure(servers, "validate-code", settings)
    text = json.dumps(
        OK | {"status": "error", "errors": [PROBLEM], "must_fix_before_write": must_fix}
    )
    box.write({"a.php": json.dumps(OK)})
    assert (send(box, claude, "before", "a.php", None, text).returncode == 0) == lands
    assert (box.defence("apply", "paste", "a.php", stdin=text).returncode == 0) == lands


def test_init_detects_a_platformos_project_and_its_server_is_started(box, servers):
    box.write({".platformos-check.yml": "", "app/views/pages/a.liquid": json.dumps(OK)})
    assert "validate-code" in box.defence("init", "--no-agents").stdout
    pair = "app/views/pages/a.liquid::validate-code"
    assert "@platformos/platformos-mcp-supervisor" in box.check().reason(pair)
    program = "node_modules/.bin/platformos-mcp-supervisor"
    command = servers.command("mcp").replace("{python}", sys.executable)
    (box.write({program: f'#!/bin/sh\nexec {command} "$@"\n'}).root / program).chmod(0o755)
    assert box.check().statuses()[pair] == "clean"
    assert servers.events("start")[0][1] == ["--project", str(box.root)]
