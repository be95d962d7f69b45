"""What is collected, in what order, and what narrows it."""

import re
import shlex

import pytest

PASSING = "def test_ok(): pass\n"
EXPLODES = "raise SystemExit('imported')\n"


def test_without_a_flag_nothing_is_checked_or_imported(box):
    probe = """import sys
def test_probe():
    ours = {name for name in sys.modules if name.startswith(("pytest_defence", "hypothesis"))}
    assert {name.rpartition(".")[2] for name in ours} == {
        "pytest_defence", "import_hook", "options", "plugin"
    }
"""
    assert box.write({"a.json": "{", "test_a.py": probe}).pytest(launch=True).ids == {
        "test_probe": "passed"
    }


def test_tests_follow_the_validators_and_are_held_by_a_finding(box):
    box.write({"test_a.py": PASSING, "z.json": "{}"})
    run = box.pytest("--defence", "-p", "pytest_randomly", "-p", "no:cacheprovider", "-W", "error")
    assert list(run.ids)[-1] == "test_ok"
    assert (run.returncode, len(run.ids)) == (0, 3)
    box.write({"z.json": "{"})
    held, going = box.pytest("--defence"), box.pytest("--defence", "--defence-keep-going")
    assert (held.ids["test_ok"], going.ids["test_ok"]) == ("skipped", "passed")
    assert "1 test skipped after a finding; --defence-keep-going" in held.stdout
    assert "skipped after a finding" not in going.stdout


def test_the_plugin_may_be_loaded_by_a_conftest(box, monkeypatch):
    monkeypatch.delenv("PYTEST_PLUGINS")
    box.write({"conftest.py": "pytest_plugins = ['pytest_defence.plugin']"})
    assert box.pytest("--defence").ids == {"conftest.py::py-syntax": "passed"}


def test_checking_imports_nothing(box):
    box.write({"setup.py": EXPLODES, "test_a.py": EXPLODES})
    assert box.pytest("--defence-only").returncode == 0
    assert box.pytest("--defence", "setup.py").ids == {"setup.py::py-syntax": "passed"}


def test_a_module_that_cannot_be_collected_hides_nothing(box):
    run = box.write({"test_a.py": "def (:\n", "b.json": "{}"}).pytest("--defence")
    assert run.returncode == 1
    assert run.ids["test_a.py::py-syntax"] == "failed"
    assert run.ids["b.json::jsonlint"] == "passed"


def test_a_test_s_node_id_runs_it_and_checks_its_file(box):
    box.write({"test_a.py": PASSING + "def test_other(): pass\n", "b.json": "{"})
    run = box.pytest("--defence", "test_a.py::test_ok")
    assert run.ids == {"test_a.py::py-syntax": "passed", "test_ok": "passed"}


@pytest.mark.parametrize(
    "ini",
    ["addopts = -m unit tests", "addopts = -k nothing", "testpaths = tests\nnorecursedirs = *"],
)
def test_the_project_s_pytest_settings_do_not_narrow_the_sweep(box, ini):
    box.write({"pytest.ini": f"[pytest]\n{ini}", ".d/data.json": "{", "tests/test_a.py": PASSING})
    assert box.pytest("--defence").ids[".d/data.json::jsonlint"] == "failed"


@pytest.mark.parametrize(
    ("args", "files"),
    [
        (["-k", "b.txt"], ["b.txt"]),
        (["-m", "not defence"], []),
        (["--deselect", "a.txt::t"], ["b.txt"]),
        (["b.txt::t"], ["b.txt"]),
        (["--collect-only"], []),
        (["--defence-select=@syntax"], []),
        (["--defence-select", "syntax"], []),
    ],
)
def test_a_deselected_pair_costs_no_run(box, args, files):
    box.tool().write({"a.txt": "", "b.txt": "", "pytest.ini": "[pytest]\naddopts = -m unit"})
    assert box.pytest("--defence-only", *args).returncode in (0, 5)
    assert [file for run in box.runs() for file in run] == files


def test_collect_only_lists_the_node_ids(box):
    run = box.write({"d/a.json": "{"}).pytest("--defence-only", "--collect-only", "-q")
    assert "d/a.json::jsonlint\n" in run.stdout
    assert "1 test collected" in run.stdout


@pytest.mark.parametrize(
    "name", ["app[id]/b.json", "--x.json", "@r.json", "a\nb.json", "a::b.json"]
)
def test_the_rerun_command_selects_the_failure(box, name):
    first = box.write({name: "{", "fine.json": "{}"}).pytest("--defence")
    command = shlex.split(re.search(r"^rerun: pytest (.*)", first.stdout, re.M)[1])
    assert list(box.pytest(*command).ids.values()) == ["failed"]


def test_no_matching_validator_is_said_and_is_no_failure(box):
    run = box.write({"a.md": ""}).pytest("--defence-only", "a.md")
    assert run.returncode == 0
    assert "No validator matches" in run.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["typo.json"], "not found: typo.json"),
        (["a.json::jsonlnt"], "Did you mean 'jsonlint'?"),
        (["a.json::tomllint"], "tomllint does not check a.json"),
        (["--defence-require=rufff"], "no validator is called 'rufff'"),
        (["--defence-select=ruff"], "'ruff' is not turned on"),
        (["--defence-since=nowhere"], "since 'nowhere'"),
        (["--defence-report=jsn:x"], "Did you mean 'json'?"),
    ],
)
def test_a_wrong_argument_is_a_usage_error(box, args, message):
    run = box.write({"a.json": "{}"}).pytest("--defence-only", *args)
    assert run.returncode == 4
    assert message in run.stderr


def test_last_failed_remembers_what_was_not_checked(box):
    box.tool("pass").write({"a.txt": "", "b.json": "{", "c.json": "{}"})
    box.pytest("--defence-only")
    run = box.write({"b.json": "{}"}).pytest("--defence-only", "--lf")
    assert run.ids == {"a.txt::t": "xfailed", "b.json::jsonlint": "passed", "gate": "failed"}
    assert "gate" not in (box.root / ".pytest_cache/v/cache/lastfailed").read_text()


def test_a_held_test_keeps_its_last_failed_state(box):
    box.write({"test_a.py": "def test_bad(): assert 0\n" + PASSING}).pytest("--defence")
    assert box.write({"b.json": "{"}).pytest("--defence").ids["test_bad"] == "skipped"
    run = box.write({"b.json": "{}"}).pytest("--defence", "--lf")
    assert run.ids == {"b.json::jsonlint": "passed", "test_bad": "failed"}


def test_defence_only_turns_coverage_off(box):
    ini = "[pytest]\naddopts = -p pytest_cov.plugin --cov --cov-fail-under=90 --cov-report=xml"
    box.write({"pytest.ini": ini, "a.py": "x = 1\n", ".coverage": "mine"})
    assert box.pytest("--defence-only").returncode == 0
    assert (box.root / ".coverage").read_text() == "mine"
    assert not (box.root / "coverage.xml").exists()


def test_junit_names_are_distinct_and_well_formed(box):
    names = ["a/b.json", "a.b.json", "x[1].json", "<&\x01\x1b.json", "\udcff.json", "\u2028.json"]
    run = box.write(dict.fromkeys(names, '"\x01')).pytest("--defence-only", "-v")
    assert list(run.ids.values()) == ["failed"] * len(names)
    assert run.ids["a/b.json::jsonlint"]
    assert not any(case.find("properties") for case in run.cases)
    assert not set("\x01\x1b\u2028") & set(run.stdout)


def test_paths_may_come_between_options(box):
    box.write({"a.json": "{}", "b.json": "{", "c.json": "{"})
    run = box.pytest("a.json", "--defence-only", "b.json")
    assert run.ids == {"a.json::jsonlint": "passed", "b.json::jsonlint": "failed"}


def test_addopts_may_supply_a_required_option(box):
    conftest = "def pytest_addoption(parser): parser.addoption('--site', required=True)"
    ini = "[pytest]\naddopts = --site=x -k nothing b.json"
    box.write({"conftest.py": conftest, "pytest.ini": ini, "a.json": "{", "b.json": "{"})
    assert box.pytest("--defence-only", "a.json").ids == {"a.json::jsonlint": "failed"}


@pytest.mark.parametrize("workers", [(), ("-n", 1)])
def test_a_conftest_written_for_tests_neither_crashes_nor_drops_the_sweep(box, workers):
    hook = """def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if "tmp_path" in item.fixturenames]
"""
    box.write({"conftest.py": hook, "test_a.py": PASSING, "a.json": "{"})
    run = box.pytest("--defence", *workers)
    assert (run.ids["a.json::jsonlint"], "test_ok" in run.ids) == ("failed", False)


def test_new_first_survives_a_dangling_link(box):
    (box.root / "a.json").symlink_to("absent")
    assert box.pytest("--defence-only", "--nf").ids == {"a.json::jsonlint": "skipped"}


def test_stepwise_never_steps_past_an_unchecked_file(box):
    box.tool("pass").write({"a.txt": "", "z.json": "{"}).pytest("--defence-only", "--sw")
    assert box.write({"z.json": "{}"}).pytest("--defence-only", "--sw").returncode == 1


def test_the_rerun_of_many_failures_keeps_the_paths(box, monkeypatch):
    box.write({f"{n}.json": "{" for n in range(11)} | {"docs/ok.json": "{}"}).config("")
    monkeypatch.chdir("docs")
    command = re.search(r"rerun: pytest (.*)", box.pytest("--defence-only", "..").output)[1]
    assert list(box.pytest(*shlex.split(command)).ids.values()) == ["failed"] * 11


def test_a_module_among_the_tests_does_not_stand_in_for_one_of_ours(box):
    shadows = {f"tests/{name}.py": "raise SystemExit(7)\n" for name in ("sqlite3", "queue")}
    box.tool().write({**shadows, "tests/test_a.py": "def test_a(): pass\n", "a.txt": ""})
    done = box.pytest("--defence")
    assert (done.returncode, done.ids["test_a"]) == (0, "passed")
    assert box.runs() == [["a.txt"]]
