"""Our parsers, hygiene and rules against the detector specification, by its clause numbers."""

import json

import pytest

from pytest_defence.reports import FORMATS
from tests.rules.support import failures, places, rule
from tests.support import need

FAULTS = {
    "a.py": ("py-syntax", "defence.syntax", "a = (\n"),
    "a.json": ("jsonlint", "defence.duplicate-key", '{"a": 1, "a": 2}\n'),
    "a.yml": ("yaml-check", "defence.syntax", "a: b: c\n"),
    "a.toml": ("tomllint", "defence.encoding", b"a = '\xff'\n"),
    "a.ini": ("inilint", "defence.syntax", "[a\n"),
    "a.xml": ("xml-check", "defence.syntax", "<a>\n"),
    "a.txt": ("hygiene", "defence.trailing-whitespace", "a \n"),
    "b.py": ("rules", "shop.money", "float(1)\n"),
}
CODES = {code for _, code, _ in FAULTS.values()}


@pytest.fixture
def faulty(box):
    box.write(rule() | {file: text for file, (*_, text) in FAULTS.items()})
    return box.config("suppressions = 'strict'\n[validators.hygiene]\n")


def test_4_2_one_rule_runs_alone_on_the_code_that_it_is_given(faulty):
    faulty.write(rule("time", "regex: float") | {"all.py": "float(1) \nb = ("})
    codes = ["shop.money", "shop.time", "defence.trailing-whitespace", "defence.end-of-file"]
    for code in codes[::2]:
        done = faulty.defence("prove", code, "all.py")
        assert (done.returncode, [each for each in codes if each in done.stdout]) == (1, [code])
        assert faulty.defence("prove", code, "a.xml").returncode == 0
    assert faulty.check("--select", "py-syntax", "all.py").statuses() == {
        "all.py::py-syntax": "finding"
    }


def test_4_3_each_format_prints_the_identifier_wherever_the_rule_is_kept(faulty):
    ((name, text),) = rule().items()
    faulty.write({name: None, "defence-rules/moved/other.md": text})
    faulty.defence("check", *(f"--report={each}:{faulty.outside}/{each}" for each in FORMATS))
    outputs = [(faulty.outside / each).read_text() for each in FORMATS]
    outputs += [faulty.defence("check").stdout, faulty.pytest("--defence-only").output]
    assert all(code in output for code in CODES for output in outputs)


def test_5_one_file_is_checked_locally_and_the_result_is_printed(faulty):
    for file, (validator, code, _) in FAULTS.items():
        results = faulty.check(file).results
        assert {each["file"] for each in results.values()} == {file}
        assert places(results[f"{file}::{validator}"])[0][0] == code


def test_6_each_printed_identifier_resolves_alone_to_the_right_construction(faulty):
    printed = {
        d["code"] for each in faulty.check().results.values() for d in each.get("errors", ())
    }
    assert printed >= CODES
    assert all("## Right" in faulty.defence("explain", code).stdout for code in printed)


def test_7_no_comment_silences_them(faulty):
    hush = "# noqa nosec nolint type: ignore ast-grep-ignore yamllint disable defence: ignore"
    commented = ("a.py", "a.yml", "a.ini", "a.txt", "b.py")
    faulty.write({f: f"{hush}\n{FAULTS[f][2][:-1]} {hush} \n" for f in commented})
    assert failures(faulty.check()) >= {f"{file}::{FAULTS[file][0]}" for file in commented}


@pytest.mark.catalogue
def test_ast_grep_as_we_wrap_it_meets_the_same_clauses(box):
    need("ast-grep")
    for name in ("print", "eval"):
        keys = {"id": f"no-{name}", "language": "python", "severity": "error", "note": "Log it."}
        box.write({f"sg/{name}.yml": json.dumps(keys | {"rule": {"pattern": f"{name}($A)"}})})
    box.write({"sgconfig.yml": "ruleDirs: [sg]", "a.py": "print(eval(1))\n"})
    box.config("suppressions = 'strict'\n[validators.ast-grep]")
    assert box.check("a.py").results["a.py::ast-grep"]["count"] == 2
    done = box.defence("prove", "no-eval", "a.py")
    assert (done.returncode, "no-eval" in done.stdout, "no-print" in done.stdout) == (
        1,
        True,
        False,
    )
    assert "Log it." in box.defence("explain", "no-eval").stdout
    box.write({"a.py": "# ast-grep-ignore\nprint(1)\n"})
    assert failures(box.check()) == {"a.py::suppressions"}
