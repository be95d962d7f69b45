import json

import pytest

from pytest_defence.errors import UsageError
from pytest_defence.record.decisions import parse_record
from pytest_defence.record.justification import objection
from tests.rules.support import ADOPT, HAZARD, SCOPE, exception, failures, places, rule
from tests.support import need
from tests.trees import check_unsaved

RECORD = "defence-record.toml::record"
CRASHES_ON_BAD = """
for file in files:
    if "bad" not in text(file):
        reply(file)
"""


@pytest.fixture
def adopted(box):
    need("ruff")
    box.config("[validators.ruff]\nargs = '--select F'")
    box.write({"a.py": "import os\n", "lib/b.py": "import re\nPASSWORD = hunter2\n"})
    assert "Adopted 3 findings in 2 files" in box.defence(*ADOPT).stdout
    return box


def baseline(box):
    lines = (box.root / "defence-baseline.jsonl").read_text().split("\n")[1:-1]
    return [(each["path"], each["id"]) for each in map(json.loads, lines)]


def test_no_tool_is_given_a_baseline_that_the_record_names(box):
    mend = box.script("for file in files:\n    open(file, 'a').write('mended')")
    box.config(
        "[validators.digests]\nmatch = '*'\nexclude = '*.toml'\nforbid = '[0-9a-f]{16}|bad'\n"
        f"[formatters.mend]\nmatch = '*.jsonl'\ncmd = '{mend} {{files}}'"
    )
    assert box.write({"a.txt": "bad"}).defence(*ADOPT).returncode == 0
    written = (box.root / "defence-baseline.jsonl").read_text()
    assert (box.check().code, box.defence("fix").returncode) == (0, 0)
    assert box.defence("apply", "append", "defence-baseline.jsonl", stdin="\n").returncode == 0
    assert (box.root / "defence-baseline.jsonl").read_text() == f"{written}\n"
    assert box.defence("apply", "append", "defence-baseline.jsonl", stdin="torn").returncode == 1
    unnamed = box.write({"defence-baseline-2.jsonl": written}).check()
    assert failures(unnamed) == {"defence-baseline-2.jsonl::digests"}


def test_what_was_accepted_in_a_baseline_itself_is_not_stale(adopted):
    entry = {"path": "defence-baseline.jsonl", "validator": "ruff", "id": "T1", "identity": "0"}
    record, first = (adopted.root / name for name in ("defence-record.toml", entry["path"]))
    first.write_text(f"{first.read_text()}{json.dumps(entry)}\n")
    before = record.read_text()
    for paths, stale in {entry["path"]: set(), "*": {RECORD}}.items():
        record.write_text(f"{before}\n{exception(paths=paths)[record.name]}")
        assert failures(adopted.check()) == stale


def test_an_exception_takes_effect_with_a_warm_cache_and_is_shown(box):
    box.tool(settings="cache = true").write({"a.txt": "bad", "b.txt": "bad"})
    assert box.check().code == 1
    checked = box.write(exception()).check()
    assert failures(checked) == {"b.txt::t"}
    result = checked.results["a.txt::t"]
    assert (result["cached"], result["count"], result["accepted"][0]["code"]) == (True, 0, "T1")
    assert checked.document["summary"]["accepted"] == 1
    assert "1 finding accepted by the record: T1 (1)" in box.defence("check").stdout


def test_an_expired_exception_stops_applying(box):
    box.tool().write({"a.txt": "bad"})
    assert box.write(exception(more="expires = 2999-01-01")).check().code == 0
    checked = box.write(exception(more="expires = 2020-01-01")).check()
    assert failures(checked) == {"a.txt::t"}
    assert places(checked.results[RECORD]) == [("defence.expired-exception", 1, None)]


def test_an_exception_that_matches_nothing_fails_only_a_full_sweep(box):
    box.tool().write({"a.txt": "fine"} | exception())
    done = box.pytest("--defence-only", "-n", "2")
    assert (done.returncode, done.ids[RECORD]) == (1, "failed")
    assert "rerun: pytest --defence-only .\n" in done.output
    assert box.pytest("--defence-only", "--deselect", "a.txt").ids[RECORD] == "skipped"
    assert box.check("--select", "record,tomllint").code == 0


@pytest.mark.parametrize(
    "tool", [{"body": CRASHES_ON_BAD}, {"settings": "opt_in = true"}], ids=["crashed", "opt-in"]
)
def test_an_exception_is_not_stale_when_its_tool_did_not_answer(box, tool):
    assert not failures(box.tool(**tool).write({"a.txt": "bad"} | exception()).check())


def test_findings_that_a_tool_only_counts_are_never_accepted(box):
    box.tool("reply(files[0], error(), count=2)").write({"a.txt": "bad"} | exception())
    assert failures(box.check()) == {"a.txt::t"}
    assert box.defence(*ADOPT).returncode == 1


def test_not_checked_is_a_strict_xfail(box):
    box.tool(CRASHES_ON_BAD).write({"a.txt": "bad"})
    box.write(exception("defence.not-checked", more="validator = 't'"))
    done = box.pytest("--defence-only")
    assert (done.returncode, done.ids["a.txt::t"]) == (0, "xfailed")
    checked = box.check()
    assert (checked.code, checked.results["a.txt::t"]["excused"]) == (0, True)
    done = box.write({"a.txt": "fine"}).pytest("--defence-only")
    assert (done.returncode, done.ids["a.txt::t"]) == (1, "failed")
    assert "XPASS(strict)" in done.output


def test_a_baseline_survives_line_drift_but_not_a_second_copy(adopted):
    assert adopted.write({"a.py": "\n" * 100 + "import os\n"}).check().code == 0
    adopted.write({"lib/b.py": "import re\nPASSWORD = hunter2\nPASSWORD = hunter2\n"})
    checked = adopted.check()
    assert failures(checked) == {"lib/b.py::ruff"}
    assert places(checked.results["lib/b.py::ruff"]) == [("F821", 3, 12)]
    serial, parallel = adopted.pytest("--defence-only"), adopted.pytest("--defence-only", "-n", "2")
    assert serial.ids == parallel.ids
    assert [id for id, outcome in parallel.ids.items() if outcome != "passed"] == ["lib/b.py::ruff"]


def test_a_swap_is_one_new_finding_and_one_stale_entry_and_prune_only_shrinks(adopted):
    checked = adopted.write({"a.py": "import sys\n"}).check()
    assert [checked.results[pair]["count"] for pair in ("a.py::ruff", RECORD)] == [1, 1]
    assert "hunter2" not in (adopted.root / "defence-baseline.jsonl").read_text()
    adopted.defence("record", "prune")
    assert sorted(baseline(adopted)) == [("lib/b.py", "F401"), ("lib/b.py", "F821")]
    assert failures(adopted.check()) == {"a.py::ruff"}


def test_prune_drops_nothing_that_it_did_not_check(adopted):
    (adopted.root / "a.py").unlink()
    assert "F401 in a.py" in adopted.check().reason(RECORD)
    adopted.write({"lib/b.py": "import re\nPASSWORD = (\n"}).defence("record", "prune", "lib")
    assert len(baseline(adopted)) == 3
    adopted.write({"ruff.toml": "bogus = 1"})
    assert adopted.defence("record", "prune").returncode == 1
    assert [path for path, _ in baseline(adopted)] == ["lib/b.py"] * 2


def test_a_second_adoption_has_its_own_reasons_and_keeps_the_record(adopted):
    record = adopted.root / "defence-record.toml"
    record.write_text(before := f"# Ours.\n{record.read_text()}")
    assert "no findings to adopt" in adopted.defence(*ADOPT).stdout
    hazard = 'Quoted "names"\nand a \\ backslash survive'
    adopted.write({"c.py": "import os\n"}).defence(*ADOPT, "--hazard", hazard)
    assert record.read_text().startswith(before)
    listed = json.loads(adopted.defence("record", "list", "--format", "json").stdout)["baselines"]
    assert [(each["findings"], each["hazard"]) for each in listed] == [(3, HAZARD), (1, hazard)]
    assert adopted.check().code == 0


def test_rules_and_the_baseline_apply_in_a_small_sandbox(box):
    box.write(rule() | {"a.py": "float(1)\n"}).defence(*ADOPT)
    (result,) = check_unsaved(box.root, {"a.py": b"float(2)\nfloat(1)\n"}, select=("rules",))
    assert [each.line for each in (*result.verdict.diagnostics, *result.accepted)] == [1, 2]


def test_a_guarded_edit_that_breaks_the_record_is_undone(box):
    box.tool().write({"a.txt": "bad"} | exception())
    done = box.defence("apply", "edit", "defence-record.toml", HAZARD, "legacy")
    assert (done.returncode, "defence.invalid-record" in done.stdout) == (1, True)
    assert box.check().code == 0


def test_a_damaged_baseline_or_a_generic_reason_changes_nothing(box):
    box.write({"a.json": "{"})
    done = box.defence(*ADOPT, "--hazard", "legacy")
    assert (done.returncode, "--hazard: 'legacy' is generic" in done.stderr) == (2, True)
    assert not list(box.root.glob("defence-*"))
    box.defence(*ADOPT)
    for text, complaint in (('{"version": 2}', "upgrade"), ('{"version": 1}\n<<<<', "line 2")):
        done = box.write({"defence-baseline.jsonl": text}).defence("record", "prune")
        assert (done.returncode, complaint in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "legacy",
        "TODO",
        "Needed for now.",
        "This is legacy code that we need to keep for now; TODO: fix it later, at some time.",
        "false positive, safe to ignore",
        "xxx yyy zzz 123",
        "import import import",
    ],
)
def test_a_generic_justification_is_rejected(text):
    assert objection(text, SCOPE)[0] == "hazard"
    assert objection(HAZARD, text)[0] == "scope"


def test_a_specific_justification_passes_in_any_script_but_not_twice():
    assert objection("Legacy callers import this name by string.", "Only shop/api.py.") is None
    assert objection("未使用的导入可能掩盖依赖", "仅限此文件") is None
    assert objection(HAZARD, HAZARD)[0] == "scope"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("hazard =", "#", r"exception\[1\].hazard: is required"),
        ("scope =", "#", "scope: is required"),
        ("paths =", "#", "paths: is required"),
        ("paths =", "path =", "Did you mean 'paths'"),
        ("'T1'", "'defence.not-checked'", "validator: is required"),
        ("id =", "expires = 'soon'\nid =", "must be a date"),
        ("[[exception]]", "[exception]", "must be written"),
        ("[[exception]]", "[[baseline]]\nfile = '../x'\n[[exception]]", "inside the project"),
    ],
)
def test_a_malformed_record_is_a_clear_error(tmp_path, old, new, complaint):
    (text,) = exception().values()
    with pytest.raises(UsageError, match=complaint):
        parse_record(tmp_path, text.replace(old, new))


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("validator", "tool", "file", "text"),
    [
        ("shellcheck", "shellcheck", "a.sh", "#!/bin/sh\necho $1\n"),
        ("actionlint", "actionlint", ".github/workflows/a.yml", "on: [pussh]\n"),
        ("go-vet", "go", "a.go", 'package a\nimport "fmt"\nfunc F() { fmt.Printf("%d", "") }\n'),
    ],
)
def test_a_syntax_error_makes_no_entry_stale(box, validator, tool, file, text):
    need(tool)
    box.config(f"[validators.{validator}]").write({file: text, "go.mod": "module a\ngo 1.20\n"})
    assert "Adopted" in box.defence(*ADOPT).stdout
    box.write({file: f"{text}if [ ((( {{\n"})
    assert "Dropped 0 " in box.defence("record", "prune").stdout


NOTES = """
owner = "Dana Okafor"

[[calibration]]
subject = "How far a sweep reaches"
ruling = "Generated clients are out."

[[convention]]
subject = "Rule ids"
ruling = "They start with shop."

[[deferred]]
defect = "A refund rounds twice."
class = "Money held in a float"

[[undetectable]]
defect = "The wrong tax year was used."
tried = ["a text search for years", "an ast-grep pattern on dates"]
"""


def test_the_record_holds_an_owner_and_decisions_that_accept_nothing(box):
    checked = box.tool().write({"a.txt": "bad", "defence-record.toml": NOTES}).check()
    assert failures(checked) == {"a.txt::t"}
    (more,) = exception(more="default_owner = 'Lee, as Dana was away.'").values()
    assert box.write({"defence-record.toml": NOTES + more}).check().code == 0
    listed = json.loads(box.defence("record", "list", "--format", "json").stdout)
    assert (listed["owner"], listed["notes"][2]["class"]) == (
        "Dana Okafor",
        "Money held in a float",
    )
    text = box.defence("list").stdout
    for expected in (
        "owner: Dana",
        "calibration: How far",
        "deferred: A refund",
        "years; an",
        "Lee",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"Dana Okafor"', '" "', "owner: cannot be empty"),
        ('ruling = "Gen', '# "', r"calibration\[1\].ruling: is required"),
        ("class =", "kind =", r"deferred\[1\].kind: unknown key"),
        ('"a text search for years", ', "", "at least two"),
    ],
)
def test_an_incomplete_note_is_a_clear_error(tmp_path, old, new, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_record(tmp_path, NOTES.replace(old, new))
