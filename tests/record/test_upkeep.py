"""The record says what it holds and when it will lapse, and outlasts a rule's rewording."""

import datetime
import json

import pytest

from tests.rules.support import ADOPT, exception, failures, rule

# What the release 51ae7aa wrote for `rule()` and "float(1)" in a.py.
OLDER_ENTRY = {
    "path": "a.py",
    "validator": "rules",
    "id": "shop.money",
    "identity": "53d95b7a13f56e9e",
}


def in_days(days):
    return datetime.date.today() + datetime.timedelta(days)


def reworded():
    return {name: text.replace("Keep money exact", "Use Decimal") for name, text in rule().items()}


def test_list_counts_a_baseline_by_rule_and_by_directory(box):
    box.write({f"d{number}/a.py": "float(1)" for number in range(12)})
    box.write({**rule(), "d9/b.py": "float(1)\nfloat(2)", "a.json": "{"}).defence(*ADOPT)
    (baseline,) = json.loads(box.defence("record", "list", "--format=json").stdout)["baselines"]
    assert baseline["by_rule"] == {"shop.money": 14, "defence.syntax": 1}
    assert baseline["by_directory"] == {f"d{n}": 1 for n in range(12)} | {"d9": 3, ".": 1}
    lines = [line.split() for line in box.defence("record", "list").stdout.splitlines()]
    assert lines[lines.index(["by", "directory:"]) + 1] == ["3", "d9"]
    assert lines[-1] == ["3", "(3", "others)"]


@pytest.mark.parametrize(("days", "warns"), [(14, False), (13, True), (0, True)])
def test_an_exception_warns_in_its_last_two_weeks_even_in_a_commit(box, days, warns):
    box.tool().write({"a.txt": "bad", **exception(more=f"expires = {in_days(days)}")}).commit()
    box.write({"b.txt": ""}).git("add", "-A")
    done = box.defence("check", "--staged")
    warning = (
        f"warning: defence-record.toml: the exception for T1 in a.txt expires on {in_days(days)}"
    )
    assert (done.returncode, warning in done.stdout) == (0, warns)
    in_json = box.check("--staged").document["summary"].get("warnings", [])
    assert [f"warning: {text}".startswith(warning) for text in in_json] == ([True] if warns else [])


def test_a_finding_says_why_it_is_back(box):
    box.tool().write({"a.txt": "bad"}).defence(*ADOPT, "--expires", in_days(1))
    assert "the baseline defence-baseline.jsonl expires on" in box.defence("check").stdout
    record = box.read("defence-record.toml").decode().replace(str(in_days(1)), "2020-01-01")
    record += exception(paths="b.txt", more="expires = 2021-01-01")["defence-record.toml"]
    results = box.write({"defence-record.toml": record, "b.txt": "bad", "c.txt": "bad"}).check()
    assert [results.reason(f"{name}.txt::t") for name in "abc"] == [
        "bad (its entry in defence-record.toml expired on 2020-01-01)",
        "bad (its entry in defence-record.toml expired on 2021-01-01)",
        "bad",
    ]


def test_a_reworded_summary_keeps_its_baseline(box):
    forbid = "[validators.f]\nforbid = 'float'\nmatch = '*.py'\nsummary = '{}'"
    box.config(forbid.format("No floats.")).write({**rule(), "a.py": "float(1)"}).defence(*ADOPT)
    box.config(forbid.format("Use Decimal.")).write(reworded())
    assert box.check().code == box.check("--select", "shop.money").code == 0
    assert failures(box.write({"a.py": "float(1)\nfloat(1)"}).check()) == {"a.py::rules", "a.py::f"}


def test_an_older_baseline_still_matches_and_prune_frees_it_of_the_summary(box):
    box.write({**rule(), "a.py": "float(1)"}).defence(*ADOPT)
    box.write({"defence-baseline.jsonl": f'{{"version": 1}}\n{json.dumps(OLDER_ENTRY)}\n'})
    assert box.check().code == 0
    assert "Dropped 0" in box.defence("record", "prune").stdout
    assert box.write(reworded()).check().code == 0
