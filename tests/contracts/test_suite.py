"""How a contract class becomes tests."""

import sys
import textwrap
from pathlib import Path

import pytest

from pytest_defence.contracts import AdapterContract, assert_schema

DECLARED = """
from pytest_defence.contracts import AdapterContract

class TestMine(AdapterContract):
    adapter = {adapter!r}
    filename, good, bad, line = "a.txt", "", "bad", 1
"""


def test_a_command_s_own_replies_are_held_to_the_schema(box):
    command = box.script("reply(files[0], duration_ms=1, count=True)") + " {file}"
    run = box.write({"test_mine.py": DECLARED.format(adapter=command)}).pytest()
    assert run.ids["test_good_is_clean"] == "failed"
    assert "count: must be an integer from 0, not True" in run.stdout
    assert not [name for name in run.ids if "ignored" in name]


def test_a_missing_tool_skips_unless_tools_are_required(box, monkeypatch):
    box.write({"test_mine.py": DECLARED.format(adapter="no-such-tool {file}")})
    monkeypatch.setenv("DEFENCE_REQUIRE_TOOLS", "")
    assert set(box.pytest("-k", "not misspelt").ids.values()) == {"skipped"}
    monkeypatch.setenv("DEFENCE_REQUIRE_TOOLS", "1")
    assert set(box.pytest("-k", "not misspelt").ids.values()) == {"failed"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has strace")
def test_without_strace_its_clauses_skip_unless_tools_are_required(box, fake_tool, monkeypatch):
    box.write({"test_mine.py": DECLARED.format(adapter="ruff")})
    monkeypatch.setenv("PATH", fake_tool("strace", "absent")["PATH"])
    for required, outcome in (("", "skipped"), ("1", "failed")):
        monkeypatch.setenv("DEFENCE_REQUIRE_TOOLS", required)
        run = box.pytest("-rs", "-k", "key_holds or writes_nothing")
        assert list(run.ids.values()) == [outcome] * 2
        assert "strace is not installed" in run.stdout


def test_a_command_with_no_tool_skips_the_fault_clauses_and_says_why(box):
    box.write({"test_mine.py": DECLARED.format(adapter="true {file}")})
    run = box.pytest("-rs", "-k", "tool_is")
    assert list(run.ids.values()) == ["skipped"] * 5
    assert "declare `tool`" in run.stdout


def test_a_script_can_say_that_its_tool_is_not_installed(box, run_adapter):
    said = {"tool": "t", "skipped": "no lint here", "not_installed": True, "duration_ms": 0}
    command = box.script(f"print(json.dumps(dict({said!r}, file=files[0])))") + " {file}"
    payload = run_adapter(command, {"a.txt": ""})["a.txt"]
    assert_schema(payload)
    assert payload["not_installed"] is True
    config = f"[validators.t]\ncmd = {command!r}\nmatch = '*.txt'\n"
    box.write({"a.txt": "", "defence.toml": config})
    assert "is required" not in box.defence("check").stdout
    box.write({"defence.toml": f"require = ['t']\n{config}"})
    assert "t is required, but no lint here" in box.defence("check").stdout


RECIPE = r"""
match = "{match}"

[check]
run = ["awk", '/TODO/ {{ print FILENAME ":" FNR ": " $0 }}', "{{files}}"]
ok = [0]

[[read]]
pattern = '^(?P<file>.+?):(?P<line>\d+): (?P<msg>.*)'

[examples]
filename = "notes.txt"
good = "done\n"
bad = ["done\nTODO\n", "TODO again\n"]
line = 2
"""


@pytest.mark.parametrize(("match", "other"), [("*.txt", "x.txt"), ("notes.txt", "x/notes.txt")])
def test_a_recipe_s_examples_fill_in_what_its_class_leaves_out(tmp_path, monkeypatch, match, other):
    monkeypatch.chdir(tmp_path)
    Path("todo.toml").write_text(RECIPE.format(match=match))

    class Mine(AdapterContract):
        adapter, good = Path("todo.toml"), "mine\n"

    class Child(Mine):
        pass

    for each in (Mine, Child):
        assert (each.good, each.bad, each.line) == ("mine\n", "done\nTODO\n", 2)
        assert each().name_for("x") == other


def test_a_recipe_s_path_is_a_whole_contract(box):
    contract = DECLARED.partition("    adapter")[0] + "    adapter = Path('todo.toml')\n"
    files = {"todo.toml": RECIPE.format(match="*.txt")}
    run = box.write(files | {"test_mine.py": f"from pathlib import Path{contract}"}).pytest()
    assert set(run.ids.values()) == {"passed"}
    assert "test_canaries_are_objected_to" in run.ids


SWAYED = """
import pytest

class TestMine(TestMine):
    settings = {"output": "exit-code"}

    @pytest.fixture(autouse=True, params=[0, 1])
    def status(self, request, monkeypatch):
        monkeypatch.setenv("STATUS", str(request.param))
"""


def test_runs_are_not_shared_across_a_fixture_s_parameters(box):
    box.write({"exit.sh": "exit $STATUS\n"})
    source = DECLARED.format(adapter=f"sh {Path('exit.sh').absolute()} {{file}}") + SWAYED
    run = box.write({"test_mine.py": source}).pytest("-k", "good_is_clean")
    assert run.ids == {"test_good_is_clean[0]": "passed", "test_good_is_clean[1]": "failed"}


def test_a_command_s_constant_line_is_caught(box, run_adapter):
    body = """
    for file in files:
        reply(file, *[error(line=2)] * ("bad" in text(file)), duration_ms=0)
    """

    class Mine(AdapterContract):
        adapter = box.script(textwrap.dedent(body)) + " {files}"
        filename, good, bad, line = "a.txt", "fine\n", "fine\nbad\n", 2

    with pytest.raises(AssertionError, match="stayed at line 2"):
        Mine().test_line_moves_with_the_fault(run_adapter)
