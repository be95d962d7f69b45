"""Validators that are a regular expression."""

import pytest

from tests.rules.support import rule

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR TODO\n"


def forbid(box, pattern, files, more=""):
    box.config(f"[validators.t]\nforbid = '{pattern}'\nexclude = '*.toml'\n{more}")
    return box.write(files).check()


def places(checked, file):
    return [(each["line"], each["col"]) for each in checked.results[f"{file}::t"]["errors"]]


def test_each_match_is_a_finding_at_its_place(box):
    files = {"a": "fine\r\né TODO TODO\n", "b": "fine\n", "c": ""}
    files["d.txt"] = "\ntodo".encode("utf-16")
    checked = forbid(box, "(?i)todo", files, "summary = 'Finish it.'")
    assert [places(checked, file) for file in ("a", "d.txt")] == [[(2, 3), (2, 8)], [(2, 1)]]
    first = checked.results["a::t"]["errors"][0]
    assert (first["code"], first["msg"]) == ("t", "Finish it.")
    assert [checked.statuses()[f"{file}::t"] for file in "bc"] == ["clean", "clean"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"a\s+b", []),
        (r"(?s)a\s+b", [(1, 1)]),
        (r"(?im)^B", [(2, 1)]),
        (r"(?s:a.+b)", []),
        (r"\Ab", [(2, 1)]),
        (r"a\r\n", [(1, 1)]),
        (r"\xe2\x80\x94", [(2, 2)]),
        (r"[“”]", [(2, 3)]),
        (r"\u201c", [(2, 3)]),
        (r"x*", [(1, 1), (2, 1)]),
    ],
)
def test_lines_are_searched_with_their_ends_unless_a_flag_says_otherwise(box, pattern, expected):
    assert places(forbid(box, pattern, {"a": "a\r\nb—“\n"}), "a") == expected


@pytest.mark.parametrize("more", ["", "types = 'file'"])
def test_a_binary_file_is_never_searched_and_never_clean(box, more):
    statuses = forbid(box, "TODO", {"a.png": PNG, "b.txt": PNG}, more).statuses("::t")
    assert set(statuses.values()) == {"skipped"}


def test_a_file_can_be_forbidden_whatever_it_holds(box):
    files = {"a.png": PNG, "empty": "", "text": "one\ntwo\n"}
    checked = forbid(box, r"(?s)\A", files)
    assert [checked.results[f"{file}::t"]["count"] for file in files] == [1, 1, 1]


def test_a_pattern_that_hangs_costs_only_its_file(box):
    checked = forbid(box, "^(a+)+$", {"a": "a" * 60 + "!", "b": "b"}, "timeout = 2")
    assert checked.statuses("::t") == {"a::t": "no_verdict", "b::t": "clean"}


def test_a_verdict_is_cached_until_the_pattern_changes(box):
    long = "x" * 300
    assert forbid(box, f"{long}|a", {"f": "b"}).statuses("::t") == {"f::t": "clean"}
    assert box.check().results["f::t"]["cached"]
    assert forbid(box, f"{long}|b", {}).statuses("::t") == {"f::t": "finding"}


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("forbid = '('", "not a valid regular expression"),
        ("forbid = ''", "cannot be empty"),
        ("forbid = 'a'\ncmd = 'a {files}'", "together with forbid"),
        ("hook = 'a'\nargs = '-v'", "together with hook"),
    ],
)
def test_a_table_that_makes_no_sense_is_refused(box, table, problem):
    assert problem in box.config(f"[validators.t]\n{table}").defence("check").stderr


def test_a_house_rule_for_every_file_finds_nothing_in_an_image(box):
    box.write(rule("todo", "regex: TODO", "TODO", "done", "*") | {"a.png": PNG, "b": "TODO"})
    statuses = box.check().statuses("::rules")
    assert (statuses.get("a.png::rules"), statuses["b::rules"]) == (None, "finding")
