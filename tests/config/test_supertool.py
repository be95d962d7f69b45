"""``.supertool.json`` works as it is."""

import json

import pytest

from pytest_defence.config.load import load_config
from pytest_defence.tree.disk import Disk
from tests.support import FINDS_BAD


def bundled(name):
    return f"{{python}} {{supertool_dir}}/validators/{name}/{name}.py {{file}}"


def configure(box, validators, **top):
    return box.write({".supertool.json": json.dumps({"validators": validators, **top})})


def test_bundled_commands_and_their_twins_become_our_adapters(box):
    entry = {"hooks_into": ["edit", "vim"], "rollback_on_fail": True, "timeout": 10, "_why": "x"}
    validators = {
        "_comment": "parsers",
        "lint": {
            "cmd": bundled("ruff"),
            "match": "src/*.py",
            "exclude": "*tests/*",
            "tier": "slow",
        },
        "yaml-check-yaml": {"cmd": bundled("yaml-check-yaml"), "match": "*.yaml", **entry},
    }
    configure(box, validators, ops={"unrelated": 1}, parallel=True)
    box.write(dict.fromkeys(["src/deep/a.py", "src/tests/b.py"], "import os\n"))
    statuses = box.write({"a.yaml": "[", "b.yml": "["}).check().statuses()
    red = [pair for pair, status in statuses.items() if status != "clean"]
    assert red == ["a.yaml::yaml-check-yaml", "b.yml::yaml-check", "src/deep/a.py::lint"]


@pytest.mark.parametrize(
    ("top", "variable", "cached"),
    [({}, "", True), ({"validator_cache": False}, "", False), ({}, "1", False)],
)
def test_a_command_is_cached_unless_that_is_turned_off(box, monkeypatch, top, variable, cached):
    monkeypatch.setenv("SUPERTOOL_NO_VALIDATOR_CACHE", variable)
    validators = {"t": {"cmd": box.script(FINDS_BAD) + " {file}", "match": "*.txt"}}
    configure(box, validators, validator_fingerprint_paths=["lock"], **top).write({"a.txt": ""})
    assert [box.check().results["a.txt::t"]["cached"] for _ in range(2)] == [False, cached]
    assert not box.write({"lock": "new"}).check().results["a.txt::t"]["cached"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"cmd": bundled("jsonlnt")}, "Did you mean 'jsonlint'?"),
        ({"cmd": "a {file} | b"}, "validators.t.cmd: '|' needs a shell"),
        ({"cmd": "a {file}", "timout": 1}, "Did you mean 'timeout'?"),
        ({"cmd": "{supertool_dir}/x {file}"}, "can only name a bundled validator"),
        ("a {file}", "validators.t: must be a table"),
    ],
)
def test_what_cannot_carry_over_is_a_clear_error(box, entry, message):
    done = configure(box, {"t": entry}).defence("check")
    assert (done.returncode, ".supertool.json" in done.stderr) == (2, True)
    assert message in done.stderr


def test_lsp_diag_with_no_server_skips_and_the_run_goes_on(box):
    configure(box, {"t": {"cmd": bundled("lsp-diag")}}).write({"a.py": "a = 1\n"})
    checked = box.check("a.py")
    assert (checked.code, checked.statuses()) == (
        0,
        {"a.py::py-syntax": "clean", "a.py::t": "skipped"},
    )
    assert "no language server" in checked.reason("a.py::t")
    assert box.check("--require", "t").code == 1


def test_warm_entries_take_their_servers_from_the_mcp_block(box):
    bridged = [
        {"extensions": ["py"], "command": ["pylsp"]},
        {"extensions": ["go"], "command": ["gopls"]},
    ]
    mcp = {"lsp": {"cmd": "cclsp"}, "phpstan-warm": {"cmd": "warm --level 8", "idle_timeout": 5}}
    validators = {
        "lsp-diag": {"cmd": bundled("lsp-diag"), "match": "*.{py,php}", "mcp_autospawn": True},
        "phpstan": {"cmd": "PHPSTAN_MCP_PATHS=src " + bundled("phpstan-mcp")},
    }
    configure(box, validators, mcp=mcp).write({"cclsp.json": json.dumps({"servers": bridged})})
    lsp, phpstan = load_config(box.root, Disk(box.root)).validators
    assert (lsp.server.words, lsp.match.patterns, lsp.autospawn) == (("pylsp",), ("*.py",), True)
    assert (phpstan.server.words, phpstan.idle_timeout) == (("warm", "--level", "8"), 5)
    assert phpstan.env == {"PHPSTAN_MCP_PATHS": "src"}
