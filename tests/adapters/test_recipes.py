"""A project's own recipes, their mistakes, and the readers that they share."""

import difflib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_defence.adapters.recipe import Recipe
from pytest_defence.config.table import parse_toml
from pytest_defence.contracts import assert_finding, assert_no_verdict
from tests.support import DEFENCE, examples

ROOT = Path(__file__).parents[2]
DOCUMENTED = re.search(r"(?s)```toml\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8"))[1]
PLUGIN = """
from pytest_defence import Skipped
class Black:
    name, match = "black", "*.txt"
    def check(self, batch):
        return dict.fromkeys(batch.files, Skipped("mine"))
def pytest_defence_adapters():
    return [Black]
"""


def keep(box, text=DOCUMENTED, name="todo"):
    box.config(f"[validators.{name}]").write({"a.txt": "x\nTODO\n", "b.txt": "done\n"})
    return box.write({f"defence-recipes/{name}.toml": text})


@pytest.mark.parametrize("name", ["todo", "codespell"])
def test_a_project_s_recipe_runs_and_wins_over_a_bundled_one(box, name):
    results = keep(box, name=name).check().results
    assert results[f"a.txt::{name}"]["errors"][0]["line"] == 2
    assert results[f"b.txt::{name}"]["evidence"] == "canary"


def test_a_changed_recipe_is_not_served_from_the_cache_and_widens_a_partial_run(box):
    cacheable = "cacheable = true\n" + DOCUMENTED
    keep(box, cacheable).commit().check()
    assert box.check().results["a.txt::todo"]["cached"]
    keep(box, cacheable.replace("/TODO/", "/TODO|done/"))
    assert box.check("--since", "HEAD").statuses("todo")["b.txt::todo"] == "finding"


def test_a_plugin_offers_a_recipe_by_its_path(box):
    offer = "def pytest_defence_adapters():\n    return [Path(__file__).with_name('todo.toml')]"
    box.config("plugins = 'p.py'\n[validators.todo]").write({"a.txt": "TODO"})
    box.write({"p.py": f"from pathlib import Path\n{offer}", "todo.toml": DOCUMENTED})
    assert box.check().statuses("::todo") == {"a.txt::todo": "finding"}


@pytest.mark.parametrize("installed", [False, True])
def test_a_plugin_keeps_a_name_that_has_since_been_bundled(box, monkeypatch, installed):
    box.write({"a.txt": ""}).config(f"plugins = {['p.py'] * (not installed)}\n[validators.black]")
    box.write({"p.py": PLUGIN})
    if installed:
        (box.outside / "mine.py").write_text(PLUGIN)
        (info := box.outside / "mine-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[pytest_defence]\nmine = mine\n")
        monkeypatch.setenv("PYTHONPATH", str(box.outside))
    assert box.check().reason("a.txt::black") == "mine"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("summary", "sumary", "sumary: unknown key. Did you mean 'summary'?"),
        ('match = "*.txt"', "", "match: is required"),
        ('match = "*.txt"', 'match = "*"\npackages = "gem:x"', "packages: unknown registry"),
        (', "{files}"]', "]", "check.run: needs {file} or {files}"),
        ('"{files}"', '"{files}", "{root}"', "check.run: {root} is not one of"),
        ('"{files}"', '"--in={dir}"', "check.run: {dir} must be a word of its own"),
        ('"{files}"', '"{copies}"', "check.run: {copies} and the key copies go together"),
        ("ok = [0]", "failing = ['fatal']", "check.failing: unknown value"),
        ("ok = [0]", "ok = 0", "check.ok: must be a list"),
        ("(?P<msg>", "((?P<msg>", "read[1].pattern: not a valid regular expression"),
        ("(?P<msg>", "(?P<mesg>", "read[1].msg: is required"),
        ("[[read]]", "[[read]]\ncode = '{kind}'", "read[1].code: the pattern has no group 'kind'"),
        ("[[read]]", "[[read]]\nformat = 'jsno'", "read[1].format: unknown value"),
        ("[[read]]", "[read]", "read: must be tables"),
        ('bad = "done\\nTODO\\n"', "", "examples.bad: is required"),
        ("[check]", "[check", "not valid TOML"),
    ],
)
def test_a_mistake_is_refused_by_name_and_key(box, old, new, message):
    done = keep(box, DOCUMENTED.replace(old, new)).defence("check")
    assert done.returncode == 2
    assert f"defence-recipes/todo.toml: {message}" in done.stderr


def test_a_run_loads_no_recipe_that_it_does_not_name(box):
    box.write({"a.py": ""})
    env = os.environ | {"PYTHONVERBOSE": "1"}
    log = subprocess.run([DEFENCE, "check"], env=env, capture_output=True, text=True).stderr
    loaded = set(re.findall(r"import 'pytest_defence\.([\w.]+)'", log))
    assert "catalogue.python.py_syntax" in loaded
    assert not loaded & {"adapters.recipe", "engine.execution.canaries", "catalogue.python.ruff"}


def test_the_catalogue_page_is_current():
    code = "import catalogue as c; assert c.documented() == c.PAGE.read_text('utf-8')"
    done = subprocess.run([sys.executable, "-Bc", code], cwd=ROOT / "scripts", capture_output=True)
    assert done.returncode == 0, "Run scripts/catalogue.py document"


def reading(rows, run="lint {files}"):
    examples = "[examples]\nfilename = 'e.txt'\ngood = 'g'\nbad = 'b'\n"
    text = f"match = '*'\n[check]\nrun = {json.dumps(run)}\n{rows}\n{examples}"
    return Recipe(parse_toml(Path("lint.toml"), text))


def test_json_fields_come_from_an_entry_its_keys_and_what_encloses_it(run_adapter, fake_tool):
    rows = """
        [[read]]
        format = "json"
        each = "files.*.problems.*"
        where = { kind = "io" }
        file = "{@}"
        means = "unread"
        [[read]]
        format = "json"
        each = "files.*.problems.*"
        file = "{@}"
        line = "{at.0}"
        col = "{at.1}"
        first_line = 0
        first_column = 0
        columns = "utf-8"
        code = "{tool}/{kind}"
        msg = "use {better}"
        [[read]]
        format = "json"
        each = "read.*"
        file = "{.}"
        means = "opened"
    """
    problem = {"kind": "k", "at": [0, 3], "better": ["x", "y"]}
    files = {"a": {"problems": [problem]}, "b": {"problems": [{"kind": "io"}]}}
    env = fake_tool.replying(
        "lint", json.dumps({"tool": "t", "files": files, "read": ["c"]}), code=1
    )
    found = run_adapter(reading(rows), dict.fromkeys("abc", "é x"), env=env)
    (error,) = found["a"]["errors"]
    assert [error[key] for key in ("line", "col", "code", "msg")] == [1, 3, "t/k", "use x, y"]
    assert (found["b"]["errors"][0]["code"], found["c"]["evidence"]) == ("adapter", "read")


def test_the_files_after_one_that_halts_the_tool_are_run_again(run_adapter, fake_tool):
    rows = "[[read]]\npattern = '^(?P<file>.+):(?P<msg>b)$'\nhalts = true"
    env = fake_tool.script("lint", 'for f; do grep -H b "$f" && exit 1; done; exit 0')
    found = run_adapter(reading(rows), {"1": "b", "2": "g", "3": "b"}, env=env)
    assert [each["ok"] for each in found.values()] == [False, True, False]


AMID_A_LOG = r"""
    report = '^\['
    unopened = "left out"
    failing = ["warning"]
    [[read]]
    format = "json"
    each = "*"
    file = "{.}"
    severity = "warning"
    msg = "no"
    [[read]]
    pattern = '^read (?P<file>.+)'
    means = "opened"
"""


def test_a_report_is_read_amid_a_log_that_names_what_was_opened(run_adapter, fake_tool):
    files = dict.fromkeys("abc", "")
    env = fake_tool.replying("lint", '[log]\n["a"]\nread b\n')
    found = run_adapter(reading(AMID_A_LOG), files, env=env)
    assert not found["a"]["ok"]
    assert (found["b"]["evidence"], found["c"]["skipped"]) == ("read", "left out")
    found = run_adapter(reading(AMID_A_LOG), files, env=fake_tool.replying("lint", "read b\n"))
    assert_no_verdict(found["b"])


@pytest.mark.parametrize(
    "script",
    ['echo g > "$1/0.txt"', 'echo g > "$1/z.txt"; echo other:no'],
    ids=["stops-early", "blames-another-file"],
)
def test_an_unchanged_copy_is_not_always_clean(run_adapter, fake_tool, script):
    rows = "copies = '.txt'\n[[read]]\npattern = '^(?P<file>.+):(?P<msg>.+)'"
    recipe, env = reading(rows, "lint {copies}"), fake_tool.script("lint", script)
    assert_no_verdict(run_adapter(recipe, {"a": "g\n"}, support={"other": ""}, env=env)["a"])


def test_a_shell_script_is_given_its_file(run_adapter):
    recipe = reading("[[read]]\npattern = '^(?P<msg>b)$'", "sh -c 'cat {file}'")
    assert_finding(run_adapter(recipe, {"a b": "b"})["a b"])


LINES = st.lists(st.sampled_from(["a\n", "b\n", "-- ./x\n", "++ ./x\n", "@@ -1 +1 @@\n", "\n"]))


@settings(max_examples=examples(25), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    versions=st.lists(
        st.tuples(LINES, LINES).filter(lambda v: v[0] != v[1]), min_size=2, max_size=2
    )
)
def test_a_diff_is_read_whatever_its_lines_look_like(run_adapter, fake_tool, versions):
    files = dict(zip("xy", versions, strict=True))
    diffs = {n: list(difflib.unified_diff(*v, f"./{n}", f"./{n}")) for n, v in files.items()}
    env = fake_tool.replying("lint", "".join(map("".join, diffs.values())), code=1)
    contents = {name: "".join(old) for name, (old, _) in files.items()}
    found = run_adapter(reading("[[read]]\nformat = 'diff'"), contents, env=env)
    for name, (old, new) in files.items():
        opcodes = difflib.SequenceMatcher(None, old, new).get_opcodes()
        first = next(start for kind, start, *_ in opcodes if kind != "equal")
        assert [error["line"] for error in found[name]["errors"]] == [first + 1]
