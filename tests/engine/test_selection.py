"""Which files a validator takes, and which validators a run leaves out."""

import json

import pytest

from tests.rules.support import rule
from tests.support import FINDS_BAD

FILES = {
    "a.py": "",
    "src/b.py": "",
    "src/b2.py": "",
    "bin/run": "#!/usr/bin/env python3\n",
    "bin/go": "#!/bin/sh\n",
    "notes": "words\n",
    "logo.png": b"\x89PNG\0",
    "blob": b"\0\1\2",
}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("types = ['python']", "a.py bin/run src/b.py src/b2.py"),
        ("types = ['python', 'executable']", "bin/run"),
        ("types_or = ['shell', 'image']", "bin/go logo.png"),
        ("exclude_types = ['text']", "blob logo.png"),
        (r"include = ['re:^src/[a-z]{1}\.py$']", "src/b.py"),
        ("include = ['src', 'bin']\nexclude = ['re:[0-9]|go']", "bin/run src/b.py"),
    ],
)
def test_narrowing(box, keys, expected):
    command = f"{box.script('for file in files: reply(file)')} {{files}}"
    box.write(FILES).config(f"[validators.t]\ncmd = '{command}'\nmatch = '*'\n{keys}")
    (box.root / "bin/run").chmod(0o755)
    assert list(box.check().statuses("::t")) == [f"{each}::t" for each in expected.split()]


def test_include_narrows_an_adapters_own_match_where_match_replaces_it(box):
    box.write({"a.json": "{}", "src/b.json": "{}", "src/c.txt": "{}"})
    found = box.config("[validators.jsonlint]\ninclude = ['src']").check().statuses("jsonlint")
    assert list(found) == ["src/b.json::jsonlint"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [("types = ['pyton']", "python"), ("include = ['re:(']", "include"), ("dialect = 'x'", "'x'")],
)
def test_a_mistake_is_named(box, keys, cause):
    done = box.config(f"[validators.tomllint]\n{keys}").defence("check")
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_args_on_a_parser_get_a_warning(box):
    shown = box.config("[validators.jsonlint]\nargs = ['--comments']").defence("check").stdout
    assert "validators.jsonlint.args does nothing" in shown


def test_a_skipped_validator_does_not_run_and_says_so(box, monkeypatch):
    box.tool(FINDS_BAD).write({"a.txt": "bad"})
    checked = box.check("--skip=t")
    assert (checked.code, "--skip" in checked.reason("a.txt::t")) == (0, True)
    assert box.pytest("--defence-only", "--defence-skip=t", "-n", "2").ids["a.txt::t"] == "skipped"
    monkeypatch.setenv("DEFENCE_SKIP", "t")
    assert box.check().statuses("::t") == {"a.txt::t": "skipped"}
    assert box.check("--require=t").statuses("::t") == {"a.txt::t": "no_verdict"}
    assert box.runs() == []


def test_an_edit_is_guarded_whatever_is_skipped(box, monkeypatch):
    monkeypatch.setenv("DEFENCE_SKIP", "jsonlint")
    box.write({"a.json": "{}"}).defence("guard", "a.json", "--", "sh", "-c", "echo { > a.json")
    assert (box.root / "a.json").read_text() == "{}"


def test_list_unmatched(box):
    box.config("exclude = ['gone.md']").write({"a.json": "", "d/b.md": "", "gone.md": ""})
    assert box.defence("list", "--unmatched").stdout == "d/b.md\n"
    assert box.defence("list", "--unmatched", cwd="d").stdout == "b.md\n"
    document = json.loads(box.defence("list", "--unmatched", "--format=json").stdout)
    assert document["unmatched"] == ["d/b.md"]


def test_rules_are_skipped_as_one(box):
    box.write(rule() | {"a.py": "float(1)\n"})
    assert box.check("--skip=rules").statuses("a.py::rules") == {"a.py::rules": "skipped"}
    assert "name 'rules'" in box.defence("check", "--skip=shop.money").stderr
