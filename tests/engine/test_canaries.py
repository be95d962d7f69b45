"""What a tool's silence proves: canaries, evidence and the doctor."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_defence.system.process import cpu_count
from tests.support import IN_PROJECT, examples, need

# It says nothing of a good file, or of one that `.quietignore` names.
QUIET = """
ignored = text(".quietignore").split() if os.path.exists(".quietignore") else []
taken = [f for f in files if not any(os.path.relpath(f).startswith(each) for each in ignored)]
found = [f for f in taken if "bad" in text(f) or "worse" in text(f)]
for file in found:
    print(f"{file}:1: no good")
sys.exit(bool(found))
"""
REGEX = "output = 'regex'\npattern = '(?P<file>.+):(?P<line>1): (?P<msg>.*)'\n"
BAD = "bad = 'bad'\n"


def evidence(checked, validator="t"):
    rows = (each for each in checked.document["results"] if each["tool"] == validator)
    return {each["file"]: each.get("evidence", each["status"]) for each in rows}


@pytest.mark.parametrize("files", ["{files}", "{file}"])
@pytest.mark.parametrize("output", [REGEX, "output = 'exit-code'\n"], ids=["regex", "exit-code"])
def test_an_ignored_file_is_skipped_and_the_rest_are_proved(box, files, output):
    box.tool(QUIET, files, output + BAD).write({".quietignore": "old/"})
    contents = {"a.txt": "fine", "b.txt": "bad", "old/c.txt": "bad", "old/d.txt": "fine"}
    assert evidence(box.write(contents).check()) == {
        "a.txt": "canary",
        "b.txt": "finding",
        "old/c.txt": "skipped",
        "old/d.txt": "skipped",
    }
    assert evidence(box.check("old/c.txt")) == {"old/c.txt": "skipped"}
    assert {name: (box.root / name).read_text() for name in contents} == contents


def test_the_example_that_a_tool_last_objected_to_is_tried_first(box):
    box.tool(QUIET, settings=f"{REGEX}bad = ['fine', 'fair', 'worse']\ncache = true")
    runs = []
    for name in ("a.txt", "b.txt"):
        box.log.unlink(missing_ok=True)
        assert evidence(box.write({name: ""}).check(name)) == {name: "canary"}
        runs.append(len(box.runs()))
    assert runs[0] > runs[1] == 3  # The real run, that on its copy, and that on one example.


def test_without_an_example_a_pass_is_assumed_and_counted(box):
    checked = box.tool(QUIET, settings=REGEX).write({"a.txt": "", "a.json": "{}"}).check()
    assert evidence(checked) | evidence(checked, "jsonlint") == {
        "a.txt": "assumed",
        "a.json": "read",
    }
    assert checked.document["summary"]["assumed"] == 1
    assert "1 clean (1 assumed from the exit status)" in box.defence("check", "-v").stdout


@pytest.mark.parametrize(
    ("body", "why"),
    [("pass", "said nothing of a bad example"), ("sys.exit(os.getcwd() != REAL)", "good file")],
)
def test_a_tool_that_never_objects_or_always_does_gives_no_verdict(box, body, why):
    body = body.replace("REAL", repr(str(box.root)))
    box.tool(body, settings=f"output = 'exit-code'\n{IN_PROJECT}\n{BAD}")
    checked = box.write({"a.txt": "", "b.txt": ""}).check()
    assert set(evidence(checked).values()) == {"no_verdict"}
    assert why in checked.reason("a.txt::t")


@pytest.mark.parametrize(
    ("command", "broken"),
    [("bash -n {files}", "5.sh"), ("sh -c 'for f; do bash -n $f; done' sh {files}", "0.sh")],
)
def test_a_command_that_heeds_one_file_of_its_batch_proves_nothing(box, command, broken):
    need("bash")
    keys = "match = '*.sh'\noutput = 'exit-code'\nbad = 'if ('\ncache = true"
    box.config(f'[validators.t]\ncmd = "{command}"\n{keys}')
    box.write({f"{number}.sh": "true\n" for number in range(6)})
    assert evidence(box.check(broken)) == {broken: "canary"}
    checked = box.write({broken: "if (\n"}).check()
    assert set(evidence(checked).values()) == {"no_verdict"}
    assert "Use {file}" in checked.reason(f"{broken}::t")


def test_a_recipe_that_heeds_one_file_of_its_batch_proves_nothing(box):
    need("bash")
    recipe = r"""
        match = "*.sh"
        cacheable = true
        check = { run = "bash -n {files}", ok = [0, 2] }
        read = [{ pattern = '^(?P<file>.+?): line (?P<line>\d+): (?P<msg>.*)', stream = "stderr" }]
        examples = { filename = "example.sh", good = "true", bad = "if (" }
    """
    box.config("[validators.t]").write({"defence-recipes/t.toml": recipe, "b.sh": "true\n"})
    assert evidence(box.check()) == {"b.sh": "canary"}
    box.write({"a.sh": "true\n", "b.sh": "if (\n"})
    assert set(evidence(box.check()).values()) == {"no_verdict"}


def test_a_file_after_the_one_at_which_a_command_stops_is_not_clean(box):
    box.tool(QUIET.replace("in found:", "in found[:1]:"), settings=REGEX + BAD)
    checked = box.write({"a.txt": "bad", "b.txt": "bad"}).check()
    assert evidence(checked) == {"a.txt": "finding", "b.txt": "no_verdict"}


def test_another_example_is_tried_where_one_rule_is_off(box):
    body = QUIET.replace('if "bad" in text(f)', 'if ("bad" in text(f) and "lax" not in f[-8:])')
    box.tool(body, settings=REGEX + "bad = ['bad', 'worse']").write({"lax.txt": "", "a.txt": ""})
    assert set(evidence(box.check()).values()) == {"canary"}


def test_a_tool_that_takes_one_directory_alone_skips_the_rest(box):
    body = QUIET.replace(
        "taken = [f for f in files if", "taken = [f for f in files if '/src/' in f and"
    )
    box.tool(body, settings=REGEX + BAD).write({"src/a.txt": "", "b.txt": "bad"})
    assert evidence(box.check("b.txt")) == {"b.txt": "skipped"}


def test_the_command_s_own_scripts_and_configs_keep_their_content(box):
    lint = "import os, sys\nfrom helper import *\n"
    helper = f"import os, sys\nfiles, text = sys.argv[1:], lambda f: open(f).read()\n{QUIET}"
    helper = helper.replace('"bad"', '"b" + "ad"').replace('"worse"', '"wo" + "rse"')
    command = "cmd = '{python} -B lint.py {files}'\nexclude = 'defence.toml'"
    box.config(f"[validators.t]\n{command}\n{REGEX}bad = '# bad'")
    box.write({"lint.py": lint, "helper.py": helper, ".quietignore": "old/", "old/a": "", "b": ""})
    assert evidence(box.check()) == {
        "lint.py": "canary",
        "helper.py": "canary",
        ".quietignore": "canary",
        "old/a": "skipped",
        "b": "canary",
    }


def test_an_ignored_path_is_remembered_until_a_change_of_config(box):
    cached = "cache = true\nfingerprint_paths = '.quietignore'\n"
    box.tool(QUIET, settings=REGEX + BAD + cached)
    box.write({"a.txt": "", "old/b.txt": "", ".quietignore": "old/"}).check()
    runs = len(box.runs())
    assert evidence(box.check()) == {"a.txt": "canary", "old/b.txt": "skipped"}
    assert len(box.runs()) == runs
    assert evidence(box.write({"a.txt": "new"}).check())["a.txt"] == "canary"
    assert {name for run in box.runs()[runs:] for name in run} == {"a.txt"}
    box.write({".quietignore": "a.txt"})
    assert evidence(box.check()) == {"a.txt": "skipped", "old/b.txt": "canary"}


@pytest.mark.parametrize("output", [REGEX, "output = 'exit-code'\n"], ids=["regex", "exit-code"])
def test_a_file_that_is_skipped_for_its_content_is_not_proved(box, output):
    body = QUIET.replace("in files if", "in files if 'hush' not in text(f) and")
    box.tool(body, settings=f"{output}{BAD}cache = true").write({"a.txt": "", "b.txt": ""})
    assert evidence(box.check()) == {"a.txt": "canary", "b.txt": "canary"}
    box.write({"b.txt": "hush\nbad\n"})
    assert evidence(box.check()) == {"a.txt": "canary", "b.txt": "assumed"}
    assert evidence(box.write({"b.txt": "fine"}).check())["b.txt"] == "canary"


@pytest.mark.catalogue
def test_a_bundled_tool_s_canary_outlasts_an_edit_unless_that_may_turn_it_off(box):
    need("codespell")
    box.config("[validators.codespell]\nmatch = '*.txt'")
    config = "[codespell]\nignore-multiline-regex = .generated.*\n"
    box.write({".codespellrc": config, "a.txt": ""})
    assert evidence(box.check(), "codespell") == {"a.txt": "canary"}
    assert evidence(box.write({"a.txt": "new"}).check(), "codespell") == {"a.txt": "canary"}
    box.write({"a.txt": "@generated\nteh\n"})
    assert evidence(box.check(), "codespell") == {"a.txt": "assumed"}


@pytest.mark.catalogue
@pytest.mark.parametrize("is_glob", [False, True])
def test_a_file_that_is_ignored_by_its_absolute_path_is_not_proved(box, is_glob):
    need("flake8")
    root = box.root.parent / "*" if is_glob else box.root
    config = f"[flake8]\nper-file-ignores = {root}/old/*.py: E,F,W\n"
    box.config("[validators.flake8]").write({".flake8": config, "a.py": "", "old/b.py": "x=y\n"})
    assert evidence(box.check(), "flake8") == {
        "a.py": "assumed" if is_glob else "canary",
        "old/b.py": "assumed",
    }


def test_every_route_has_canaries(box):
    box.tool(QUIET, settings=REGEX + BAD).commit()
    box.write({"a.txt": "", "old/b.txt": "", ".quietignore": "old/"}).git("add", "-A")
    box.write({".quietignore": "a.txt"})
    assert evidence(box.check("--staged")) == {"a.txt": "canary", "old/b.txt": "skipped"}
    assert evidence(box.check("--stdin-path", "new/c.txt")) == {"new/c.txt": "canary"}
    ids = box.pytest("--defence-only", "-n", "2").ids
    assert (ids["a.txt::t"], ids["old/b.txt::t"]) == ("skipped", "passed")


@settings(max_examples=examples(6), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ignored=st.sets(st.sampled_from(["a", "d/", "d/e/", "z/b"])), named=st.booleans())
def test_canaries_find_exactly_the_ignored_files(box, ignored, named):
    names = ["a.txt", "b.txt", "d/a.txt", "d/e/a.txt", "z/a.txt", "z/b.txt"]
    box.tool(QUIET, settings=REGEX + BAD).write(dict.fromkeys(names, ""))
    box.write({".quietignore": "\n".join(ignored)})
    asked = names[2:4] if named else names
    expected = {n: "skipped" if n.startswith(tuple(ignored)) else "canary" for n in asked}
    assert evidence(box.check(*asked)) == expected


@pytest.mark.catalogue
def test_codespell_as_a_command_skips_what_its_config_does(box):
    need("codespell")
    box.config(r"""
        [validators.t]
        cmd = "codespell {files}"
        output = "regex"
        pattern = '(?P<file>.+?):(?P<line>\d+): (?P<msg>.*)'
        bad = "teh"
        exclude = "defence.toml"
    """)
    box.write({".codespellrc": "[codespell]\nskip = *.po\n", "a.po": "teh\n", "a.txt": "the\n"})
    found = evidence(box.check())
    assert (found["a.po"], found["a.txt"]) == ("skipped", "canary")


def doctor(box):
    done = box.defence("doctor", "--format", "json")
    return done.returncode, {row["validator"]: row for row in json.loads(done.stdout)["validators"]}


def test_the_doctor_tells_a_tool_that_sees_from_one_that_is_blind(box):
    box.tool(QUIET, settings=REGEX + BAD).write({"a.txt": "fine"})
    code, rows = doctor(box)
    assert (code, rows["t"]["status"], rows["t"]["files"]) == (0, "ok", 1)
    code, rows = doctor(box.write({".quietignore": "a.txt"}))
    assert (code, rows["t"]["status"]) == (1, "blind")
    assert "1 validator cannot check this project" in box.defence("doctor").stdout
    code, rows = doctor(box.tool(QUIET, settings=REGEX))
    assert (code, rows["t"]["status"]) == (0, "untested")


@pytest.mark.catalogue
def test_the_doctor_names_the_program_its_version_and_its_configs(box):
    need("black")
    box.config("[validators.black]").write({"a.py": "", "pyproject.toml": "[tool.black]\n"})
    code, rows = doctor(box)
    assert (code, rows["black"]["status"], rows["black"]["configs"]) == (
        0,
        "ok",
        ["pyproject.toml"],
    )
    assert rows["black"]["program"].endswith("/black")
    assert int(rows["black"]["version"].split(".")[0]) >= 24


def test_the_doctor_fails_for_a_tool_that_is_missing_or_too_old(box):
    box.config(f"[validators.ruff]\nenv.PATH = '{box.outside}'").write({"a.py": ""})
    code, rows = doctor(box)
    assert (code, rows["ruff"]["status"]) == (1, "missing")
    (box.outside / "ruff").write_text("#!/bin/sh\necho ruff 0.1.0\n")
    (box.outside / "ruff").chmod(0o755)
    code, rows = doctor(box)
    assert (code, rows["ruff"]["status"], rows["ruff"]["version"]) == (1, "unsupported", "0.1.0")


@pytest.mark.skipif(cpu_count() < 2, reason="one core runs one tool at a time")
def test_a_new_path_s_canaries_run_beside_the_real_run(box):
    real, canary = (box.outside / "real").as_posix(), (box.outside / "canary").as_posix()
    waits = f"""
if "new.txt" in files[0] and "bad" in text(files[0]):
    open({canary!r}, "w").close()
elif "new.txt" in files[0] and "sandboxes" not in os.getcwd():
    deadline = time.time() + 20
    while not os.path.exists({canary!r}) and time.time() < deadline:
        time.sleep(0.01)
    open({real!r}, "w").write(str(os.path.exists({canary!r})))
"""
    box.tool(waits + QUIET, settings=f"{REGEX}{BAD}{IN_PROJECT}\ncache = true")
    assert evidence(box.write({"a.txt": "fine"}).check()) == {"a.txt": "canary"}
    assert evidence(box.write({"new.txt": "fine"}).check("new.txt")) == {"new.txt": "canary"}
    assert (box.outside / "real").read_text() == "True"
    found = evidence(box.write({"b.txt": "worse", "c.txt": "fine"}).check())
    assert (found["b.txt"], found["c.txt"]) == ("finding", "canary")
