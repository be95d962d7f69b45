"""The in-process parsers. One sweep checks every sample."""

import configparser
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.catalogue import bundled
from pytest_defence.config.settings import PARSERS

LAUGHS = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))
ENTITIES = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 9}">' for n in range(1, 12))
JSONC = '// note\n{"a": "//", /* b */ "c": [1,],}'
VALID = {
    "bom.py": b"\xef\xbb\xbfx = 1\r\n",
    "latin.py": "# coding: latin-1 é\nx = 'é'\n".encode("latin-1"),
    "warns.py": "x = '\\d' is 1\n",
    "--help.py": "",
    "año 1.json": b'\xef\xbb\xbf{"a": 1}\r\n',
    "$id.json": "1" * 5000,
    "comments/package.json": '{"//": "a", "//": "b"}',
    "tsconfig.json": JSONC,
    "tsconfig.base.json": JSONC,
    ".devcontainer/devcontainer.json": JSONC,
    "web/.vscode/settings.json": JSONC,
    "a.jsonc": JSONC,
    "base.tsconfig.json": JSONC,
    "global.json": JSONC,
    "tags.yaml": "a: !Ref B\n---\nb: &x {c: 1}\nd:\n  <<: *x\n  c: 2\n1: a\n'1': b\n",
    "empty.yml": "",
    "utf16.yaml": "a: é\n".encode("utf-16"),
    "only-1.2.yaml": ": empty key\n",
    "under-indented.yaml": "a: [\n  1,\n]\nb: 'one\ntwo'\n",
    "bomb.yaml": "a0: &a0 [1]\n" + LAUGHS,
    "chart/values.yaml": "a: 1\n",
    "chart/Chart.yaml": "name: a\n",
    "crlf.toml": b"a = 1\r\n",
    "setup.cfg": "[a]\nb =\n    c = 1\n    c = 1\n    [x\nd = 100%\n",
    "php.ini": "early = 1\n[PHP]\nextension=a\nextension=b\nflag\n; note\n",
    "quoted.ini": 'a = "one\n[two\na = 3"\n',
    "my.ini": "[mysqld]\nreplicate-do-db = a\nreplicate-do-db = b\n",
    "utf16.ini": "[a]\nb = é\n".encode("utf-16"),
    "latin.ini": "[a]\nb = é\n".encode("latin-1"),
    "utf16.xml": '<?xml version="1.0" encoding="UTF-16"?><a>é</a>'.encode("utf-16"),
    "sjis.xml": '<?xml version="1.0" encoding="Shift_JIS"?><a>あ</a>'.encode("shift_jis"),
    "fifth-edition.xml": "<ሰላም/>",
    "newer.xml": '<?xml version="1.1"?><a>&#x1;</a>',
    "Config/Engine.ini": "[Core.System]\nPaths=a\nPaths=b\n[Core.System]\n",
    "tox.ini": "[DEFAULT]\n[DEFAULT]\n[testenv:a] # note\ndeps =\n  pytest\n\n  b\nA = 1\na: 2\n",
    "pytest.ini": b"\xef\xbb\xbf[pytest]\n",
    "Cargo.toml": b"\xef\xbb\xbf[package]\n",
    "Cargo.lock": "version = 4\n",
    ".jshintrc": JSONC,
    "bundleconfig.json": JSONC,
    "nan.ipynb": '{"cells": [NaN]}',
    "a.csproj": b"\xef\xbb\xbf<Project/>",
    "external.xml": '<!DOCTYPE a SYSTEM "absent.dtd"><a>&known;</a>',
}
BROKEN = {
    "a.py": ("x = 1\n'é' +* 2\n", 2, 6, "syntax"),
    "return.py": ("x = 'é'; return 1\n", 1, 10, "syntax"),
    "null.py": ("x = 1\n\0", 2, None, "syntax"),
    "comment.py": (b"x = 1\n# \xe9\n", 2, 3, "encoding"),
    "coding.py": ("# coding: nonsense\n", 1, None, "encoding"),
    "package.json": (JSONC, 1, 1, "syntax"),
    "open.jsonc": ("{} /* open", 1, 4, "syntax"),
    "comma.jsonc": ("[,]", 1, 2, "syntax"),
    "cr.jsonc": ("// note\r[1 2]", 2, 4, "syntax"),
    "empty.json": ("", 1, 1, "syntax"),
    "nan.json": ('{"NaN": 1,\n "a": NaN}', 2, 7, "syntax"),
    "twice.json": ('{"a": {"a": 1},\n "\\u0061": 2}', 2, 2, "duplicate-key"),
    "utf16.json": ("{}".encode("utf-16"), 1, 1, "encoding"),
    "later.yaml": ("a: 1\n---\nb: c: d\n", 3, 5, "syntax"),
    "alias.yaml": ("a: &x 1\n---\nb: *x\n", 3, 4, "syntax"),
    "twice.yaml": ("a: 1\nb:\n  a: 1\n'a': 2\n", 4, 1, "duplicate-key"),
    "separator.yaml": ('a: "x\u2028y"\nb: {c: "\x85", c: 2}', 2, 13, "duplicate-key"),
    "separator-open.yaml": ('a: "x\u2028y"\nb: [', 3, 1, "syntax"),
    "control.yaml": ("a: 1\nb: \0\n", 2, 4, "syntax"),
    "templates/no-chart.yaml": ("a: 1\n{{- if x }}\n", 3, 1, "syntax"),
    "CAPITALS.JSON": ("{", 1, 2, "syntax"),
    "a.toml": ("a = 1\nb = \n", 2, 5, "syntax"),
    "twice.toml": ("a = 1\na = 2\n", 2, None, "duplicate-key"),
    "pyproject.toml": (b"\xef\xbb\xbfa = 1\n", 1, 1, "encoding"),
    "a.ini": ("[a]\nb = 1\n[c\n", 3, 1, "syntax"),
    "mypy.ini": ("[a]\nb = 1\nb: 2\n", 3, 1, "duplicate-key"),
    "after-quoted.ini": ('a = "one\n[two"\n= 1\n', 3, 1, "syntax"),
    "tox.ini": ("[testenv]\ndeps =\npytest\n", 3, 1, "syntax"),
    ".flake8": ("max-line-length = 99\nselect = E\n", 1, 1, "syntax"),
    "setup.cfg": (b"\xef\xbb\xbf[metadata]\n", 1, 1, "encoding"),
    "a.svg": ("<svg>\n<g></svg>", 2, 6, "syntax"),
    "b.csproj": ("<Project>", 1, 10, "syntax"),
    "Directory.Build.props": ("<Project>", 1, 10, "syntax"),
    "a.ipynb": ('{"cells": [\n<<<<<<< HEAD', 2, 1, "syntax"),
    "Pipfile.lock": ("{", 1, 2, "syntax"),
    "uv.lock": ("a = \n", 1, 5, "syntax"),
    ".clang-format": ("a: b: c", 1, 5, "syntax"),
    "a.xml": ("<a>\n<é></a>", 2, 6, "syntax"),
    "fifth-edition.xml": ("<ሰላም>\n</a>", 2, 3, "syntax"),
    "latin.xml": (b"<a>\n\xe9</a>", 2, 1, "encoding"),
}
TOO_MUCH = {
    "deep.py": "x = " + "-" * 200_000 + "1",
    "deep.json": "[" * 200_000 + "]" * 200_000,
    "deep.yaml": "[" * 200_000 + "]" * 200_000,
    "deep.toml": "a = " + "[" * 200_000 + "]" * 200_000,
    "bomb.xml": f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><a>&e11;</a>',
    "refused-bomb.yaml": ": 1\na0: &a0 [1]\n" + LAUGHS,
}


def test_no_valid_file_is_refused(box, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "error")
    checked = box.write(VALID).check()
    assert {r["file"]: r["status"] for r in checked.results.values()} == dict.fromkeys(
        VALID, "clean"
    )


def test_each_defect_is_placed_and_named(box):
    checked = box.write({name: sample[0] for name, sample in BROKEN.items()}).check()
    found = {
        result["file"]: [(e["line"], e["col"], e["code"]) for e in result["errors"]]
        for result in checked.results.values()
    }
    assert found == {
        n: [(line, col, f"defence.{code}")] for n, (_, line, col, code) in BROKEN.items()
    }


@pytest.mark.large
def test_a_bomb_or_a_deep_nest_costs_one_verdict(box):
    checked = box.write(TOO_MUCH | {"fine.yaml": "a: 1", "broken.yaml": "a: b: c"}).check()
    statuses = {result["file"]: result["status"] for result in checked.results.values()}
    assert statuses.pop("fine.yaml") == "clean"
    assert statuses.pop("broken.yaml") == "finding"
    assert statuses == dict.fromkeys(TOO_MUCH, "no_verdict")


def test_a_helm_template_is_skipped_once_it_has_a_chart(box):
    box.write({"c/templates/s.yaml": "a: 1\n{{- if x }}\n"})
    assert box.check().code == 1
    checked = box.write({"c/Chart.yaml": "name: c"}).check()
    assert "Helm template" in checked.results["c/templates/s.yaml::yaml-check"]["skipped"]


def test_another_format_under_an_xml_extension_is_no_finding(box):
    box.write({"db.props": "a=1\n", "Info.plist": b"bplist00\xd1", ".babelrc": "{a: 1}"})
    assert box.check().statuses() == dict.fromkeys(
        ["Info.plist::xml-check", "db.props::xml-check"], "skipped"
    )


@pytest.mark.parametrize(
    ("name", "dialect", "file", "text"),
    [
        ("jsonlint", "jsonc", "own.json", JSONC),
        ("jsonlint", "json", "tsconfig.json", JSONC),
        ("inilint", "configparser", "own.ini", "[a]\nb = 1\nb = 2\n"),
        ("inilint", "lenient", "tox.ini", "[a]\nb\n"),
    ],
)
def test_a_dialect_overrules_the_name(box, name, dialect, file, text):
    strict = dialect in ("json", "configparser")
    assert box.write({file: text}).check().code == (not strict)
    box.config(f"validators.{name}.dialect = '{dialect}'")
    assert box.check().statuses(name) == {f"{file}::{name}": "finding" if strict else "clean"}


INI_LINES = ["[a]", "[b] c", "[]", "[DEFAULT]", "a = 1", "a:", "b=:", "= 1", ":", "c", "; c", ""]


@given(st.lists(st.tuples(st.sampled_from(["", "", " ", "  "]), st.sampled_from(INI_LINES))))
def test_the_configparser_dialect_agrees_with_configparser(lines):
    text = "[a]\n" + "".join(f"{indent}{line}\n" for indent, line in lines)
    try:
        configparser.RawConfigParser().read_string(text)
        expected = "clean"
    except configparser.Error:
        expected = "finding"
    assert bundled("inilint").parse(text.encode(), "tox.ini").status == expected


def test_the_cause_is_named_where_the_parser_s_words_would_not(box):
    output = box.write({"a.json": "[1]//", "b.json": "[1,]", "c.toml": "a =\xa01"}).defence("check")
    for cause in ("a comment", "trailing comma", "invisible U+00A0"):
        assert cause in output.stdout


def test_a_pass_says_that_it_only_parsed(box):
    box.write({"a.py": "import absent"})
    assert "parsed, not imported" in box.defence("check", "--verbose").stdout


def test_helper_processes_import_nothing_from_the_project(box):
    hostile = dict.fromkeys(["json.py", "pickle.py", "yaml.py"], "raise SystemExit\n")
    bulk = {f"{n}.py": "x = 1\n" * 1000 for n in range(130)}
    assert set(box.write(hostile | bulk).check().statuses().values()) == {"clean"}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(VALUES, st.sampled_from(["a.json", "a.jsonc"]), st.booleans())
def test_any_json_document_is_clean(value, name, escaped):
    data = json.dumps(value, ensure_ascii=escaped, indent=1).encode()
    assert bundled("jsonlint").parse(data, name).status == "clean"


@pytest.mark.parametrize("name", PARSERS)
@given(st.text("ab1 \n\r\t\0é:=-[]{}<>/&*!#'\"\\,?%", max_size=30))
def test_no_text_crashes_a_parser(name, text):
    verdict = bundled(name).parse(text.replace("\\", "\\\\").encode(), "a")
    assert verdict.status in ("clean", "finding")
    assert all(said.line is None or said.line >= 1 for said in verdict.diagnostics)
