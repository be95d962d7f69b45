"""No content, and no want of a config, makes a run green without a check."""

import json

import pytest

from tests.support import need

KEY = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{'Ab1/' * 16}\n"
HYGIENE = "[validators.hygiene]\n"


def test_python_that_is_too_new_to_parse_is_no_verdict_in_ci(box, monkeypatch):
    monkeypatch.setenv("CI", "true")
    box.write({"pyproject.toml": "[project]\nrequires-python = '>=3.99'", "a.py": "x = (\n"})
    checked = box.check()
    assert (checked.code, checked.statuses()["a.py::py-syntax"]) == (1, "no_verdict")
    assert "Python 3.99" in checked.reason("a.py::py-syntax")


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("validator", "tool", "file", "config"),
    [
        ("eslint", "eslint", "a.js", "eslint.config.mjs"),
        ("tsc-check", "tsc", "a.ts", "tsconfig.json"),
        ("stylelint", "stylelint", "a.css", ".stylelintrc.json"),
        ("ast-grep", "ast-grep", "a.py", "sgconfig.yml"),
        ("go-vet", "go", "a.go", "go.mod"),
    ],
)
def test_a_tool_with_no_config_for_any_file_is_no_verdict_in_ci(
    box, monkeypatch, validator, tool, file, config
):
    need(tool)
    monkeypatch.setenv("CI", "true")
    pair = f"{file}::{validator}"
    box.config(f"[validators.{validator}]").write({file: "a\n"})
    assert box.check("--select", validator, file).statuses() == {pair: "no_verdict"}
    box.write({f"package/{config}": ""})
    assert box.check("--select", validator, file).statuses() == {pair: "skipped"}
    box.commit().write({file: "b\n"}).git("add", "-A")
    staged = box.write({file: "c\n"}).check("--select", validator, "--staged")
    assert staged.statuses()[pair] == "skipped"


def test_text_over_the_limit_is_no_verdict_and_a_large_binary_is_not(box):
    box.config(f"max_file_bytes = 2000\n{HYGIENE}")
    box.write({"a.png": b"\0" * 3000, "blob": b"\0" * 3000})
    assert box.check().code == 0
    large = dict.fromkeys(["a.pem", "a.txt", "dump", "a.unknown"], "a\n" * 1500 + KEY)
    statuses = box.write(large).check(*large).statuses("hygiene")
    assert list(statuses.values()) == ["no_verdict"] * 4


@pytest.mark.parametrize("checks", ["", "checks = ['private-key']"])
def test_a_nul_hides_no_private_key(box, checks):
    keys = {
        "a.pem": f"\0{KEY}",
        "deploy_key": f"\0\n{KEY}",
        "late.txt": "a\n" * 600 + f"\0{KEY}",
        "little.txt": KEY.encode("utf-16-le"),
        "big.txt": KEY.encode("utf-32-be"),
        "odd.txt": b"\xff\xfe" + KEY.encode("utf-16-le") + b"a",
    }
    program = KEY.partition("\n")[0] + "\0symbol" * 20
    checked = box.config(HYGIENE + checks).write(keys | {"program": program}).check()
    found = [pair for pair, status in checked.statuses().items() if status == "finding"]
    assert sorted(found) == sorted(f"{name}::hygiene" for name in keys)
    assert checked.statuses()["program::hygiene"] == "clean"
    assert "Ab1/" not in json.dumps(checked.document)


def test_a_duplicate_key_is_found_after_what_only_yaml_12_allows(box):
    duplicates = {
        "b: 1\nb: 2": (3, 1),
        "b: 1\n'b' : 2": (3, 1),
        "b: !t\n  - c: 1\n    c: 2": (4, 5),
        'b: {"c":1, "c":2}': (2, 12),
        "b: *é.x\na: 2": (3, 1),
    }
    distinct = [
        "1: a\n'1': b",
        "b: {c: 1}\nd: {c: 1}\n---\nb: 1",
        "b: |\n  c: 1\n  c: 1\nd: 'e: f' # d: 1",
        "b: &m {c: 1}\nd:\n  <<: *m\n  <<: *m\n*é.x : 1",
        "b: [': ', \": \", 'it'': s', \"\\\": \"]",
    ]
    texts = [*duplicates, *distinct]
    box.write({f"{index}.yaml": f"a: &é.x 1\n{text}\n" for index, text in enumerate(texts)})
    results = list(box.check().results.values())
    places = [[(error["line"], error["col"]) for error in result["errors"]] for result in results]
    assert places == [[place] for place in duplicates.values()] + [[]] * len(distinct)


@pytest.mark.catalogue
def test_an_unclosed_script_is_a_finding(box):
    need("node")
    box.config("[validators.html-check]")
    box.write({"a.html": "<p>\n<script>let a = 1", "b.html": "{% if a %}<script>{% endif %}"})
    assert list(box.check().statuses("html-check").values()) == ["finding", "skipped"]


@pytest.mark.parametrize(
    ("name", "clean", "disguised"),
    [
        ("x.py", "x = 1\n", "#!/bin/sh\nx = (\n"),
        ("x.py", "x = 1\n", "#!/usr/bin/python2\nx = (\n"),
        ("x.json", "{}\n", "-----BEGIN PGP MESSAGE-----\n{\n"),
    ],
)
def test_an_edit_from_clean_to_skipped_is_rolled_back(box, name, clean, disguised):
    edit = json.dumps([{"op": "paste", "path": name, "text": disguised}])
    done = box.write({name: clean}).defence("apply", "batch", stdin=edit)
    assert (done.returncode, box.read(name).decode()) == (1, clean)
    assert "would now be skipped" in done.stdout + done.stderr
    for before in (disguised + "\n", None):
        assert box.write({name: before}).defence("apply", "batch", stdin=edit).returncode == 0


def test_an_edit_may_give_a_template_its_first_tag(box):
    box.write({"config/database.yml": "a: 1\n"})
    edit = ("config/database.yml", "a: 1", "<% if a %>\na: 1\n<% end %>")
    assert box.defence("apply", "edit", *edit).returncode == 0


@pytest.mark.parametrize("marker", ["Gemfile", "cookbooks/web/metadata.rb"])
def test_erb_at_the_top_of_a_ruby_project_is_a_template(box, marker):
    top = marker.rpartition("/")[0] or "."
    erb = "<% if a %>\nb: 1\n<% end %>\n"
    box.write({f"{top}/.kitchen.yml": erb, f"{top}/a.yml": "a: <%= b %>\nc: d: e\n"})
    box.write({f"{top}/data/a.yml": erb, marker: ""}).commit()
    statuses = box.check().statuses("yaml-check")
    assert list(statuses.values()) == ["skipped", "finding", "finding"]
    statuses = box.write({marker: None}).check().statuses("yaml-check")
    assert list(statuses.values()) == ["finding"] * 3
