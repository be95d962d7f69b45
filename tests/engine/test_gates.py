"""Exit 0 means checked: at a gate, a tool that could not run is no verdict."""

import os
import subprocess

import pytest

from tests.support import need, posix_only

ABSENT = "[validators.t]\ncmd = 'no-such-tool {files}'\nmatch = '*.txt'\n"


def status(box, *args):
    return box.check(*args).statuses("::t")["a.txt::t"]


@pytest.fixture
def staged(box):
    box.config(ABSENT).commit().write({"a.txt": ""}).git("add", "-A")


@pytest.mark.usefixtures("staged")
@pytest.mark.parametrize(
    ("variables", "args", "expected"),
    [
        ({}, [], "skipped"),
        ({"CI": "false"}, [], "skipped"),
        ({"CI": "true"}, [], "no_verdict"),
        ({"__TOX_ENVIRONMENT_VARIABLE_ORIGINAL_CI": "true"}, [], "no_verdict"),
        ({"PRE_COMMIT": "1"}, ["--affected", "a.txt"], "no_verdict"),
        ({}, ["--staged"], "no_verdict"),
        ({"CI": "true"}, ["--skip", "t"], "skipped"),
        ({"CI": "true"}, ["--skip", "t", "--require", "t"], "no_verdict"),
        ({"CI": "true"}, ["--stdin-path", "a.txt"], "skipped"),
    ],
)
def test_a_missing_tool_is_no_verdict_at_a_gate(box, monkeypatch, variables, args, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert status(box, *args) == expected


def test_an_optional_validator_skips_unless_it_is_named(box, monkeypatch):
    monkeypatch.setenv("CI", "1")
    box.config(ABSENT + "optional = true").write({"a.txt": ""})
    assert (status(box), status(box, "--require", "t")) == ("skipped", "no_verdict")


@posix_only
@pytest.mark.usefixtures("staged")
def test_a_commit_is_stopped_unless_skip_names_the_validator(box, monkeypatch):
    box.defence("install")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        box.git("commit", "-qm", "unchecked")
    assert b"no-such-tool is not installed" in refusal.value.stderr
    monkeypatch.setenv("SKIP", "t")
    box.git("commit", "-qm", "skipped by choice")


def test_in_ci_neither_a_missing_tool_nor_a_conftest_makes_pytest_green(box, monkeypatch):
    monkeypatch.setenv("CI", "true")
    skip_all = """
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker("skip")
"""
    box.config(ABSENT).write({"a.txt": "", "a.json": "{", "conftest.py": skip_all})
    run = box.pytest("--defence")
    assert (run.ids["a.txt::t"], run.ids["a.json::jsonlint"]) == ("xfailed", "failed")


def test_a_missing_tool_undoes_no_edit_in_ci(box, monkeypatch):
    monkeypatch.setenv("CI", "true")
    box.config(ABSENT + "rollback_on_fail = true").write({"a.txt": "old\n"})
    assert box.defence("apply", "edit", "a.txt", "old", "new").returncode == 0


def test_a_file_over_the_limit_is_no_verdict(box):
    box.tool(top="max_file_bytes = 1000").write({"a.txt": "x" * 1001})
    assert status(box) == "no_verdict"


@posix_only
def test_the_project_s_own_tool_wins_over_one_on_the_path(box, monkeypatch):
    box.config("[validators.t]\ncmd = 'lint {files}'\nmatch = '*.txt'\noutput = 'exit-code'")
    box.write({"a.txt": "", ".venv/pyvenv.cfg": "", ".venv/bin/lint": "#!/bin/sh\nexit 1\n"})
    box.write({"../elsewhere/lint": "#!/bin/sh\n"})
    for program in (".venv/bin/lint", "../elsewhere/lint"):
        os.chmod(program, 0o755)
    monkeypatch.setenv("PATH", f"{box.root.parent}/elsewhere:{os.environ['PATH']}")
    assert status(box) == "finding"


def test_since_runs_every_pair_whose_inputs_are_unknown(box):
    body = "for file in files: reply(file, *[error()] * (text('helper.cfg') == 'strict'))"
    box.tool(body).write({"a.txt": "", "helper.cfg": ""}).commit()
    assert box.check("--since", "main").results == {}
    box.write({"helper.cfg": "strict"}).git("add", "-A")
    assert status(box, "--since", "main") == "finding"
    assert box.check("--staged").statuses("::t") == {}


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("tool", "files", "change"),
    [
        (
            "cspell",
            {
                "cspell.json": '{"dictionaries": ["w"], "dictionaryDefinitions": '
                '[{"name": "w", "path": "./dict/w.words"}]}',
                "dict/w.words": "frobnitz\n",
                "a.md": "frobnitz\n",
            },
            {"dict/w.words": "other\n"},
        ),
        (
            "sqlfluff",
            {
                ".sqlfluff": "[sqlfluff]\ndialect = ansi\nrules = CP01\n"
                "[sqlfluff:templater:jinja]\nload_macros_from_path = macros\n",
                ".sqlfluffignore": "macros\n",
                "macros/m.sql": "{% macro column() %}a{% endmacro %}\n",
                "a.sql": "SELECT {{ column() }} FROM t\n",
            },
            {"macros/m.sql": "{% macro column() %}a ((({% endmacro %}\n"},
        ),
        (
            "check-jsonschema",
            {"schema.json": '{"$ref": "part.txt"}', "part.txt": "{}", "a.yaml": "a: 1\n"},
            {"part.txt": '{"required": ["b"]}'},
        ),
        (
            "flake8",
            {
                ".flake8": "[flake8:local-plugins]\nextension = X1 = plug:check\npaths = ./lint\n",
                "lint/plug.py": "def check(tree):\n    return []\n",
                "a.py": "x = 1\n",
            },
            {"lint/plug.py": 'def check(tree):\n    return [(1, 0, "X100 no", None)]\n'},
        ),
        (
            "biome",
            {
                "biome.json": '{"extends": ["./base.txt.json"], "formatter": {"enabled": false}}',
                "base.txt.json": '{"linter": {"rules": {"suspicious": {"noDebugger": "off"}}}}',
                "a.js": "debugger;\n",
            },
            {"base.txt.json": "{}"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_since_is_red_wherever_the_full_sweep_is(box, tool, files, change):
    need(tool)
    args = "args = ['--schemafile=schema.json']" if tool == "check-jsonschema" else ""
    box.config(f"[validators.{tool}]\nmatch = '/a.*'\n{args}").write(files).commit()
    assert box.check("--select", tool).code == 0
    box.write(change).git("add", "-A")
    assert box.check("--select", tool).code == 1
    assert box.check("--select", tool, "--since", "main").code == 1
    if tool != "check-jsonschema":  # There it is a schema, and no config, that names the file.
        assert box.check("--select", tool, "--staged").code == 1
