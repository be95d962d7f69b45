"""We fail the files that a tool fails when it is run bare on the whole project, and no others."""

import pytest

from pytest_defence.config.settings import RECIPES_DIRECTORY
from pytest_defence.contracts.clauses.own_files import assert_same_failures
from pytest_defence.contracts.trials import Declarations
from tests.catalogue.layouts import TOOLS, bad
from tests.support import need, rechecked

pytestmark = pytest.mark.catalogue

CASES = {
    f"{tool.validator}: {title}": (tool, layout)
    for tool in TOOLS
    for title, layout in tool.layouts.items()
}


@pytest.mark.parametrize("case", CASES)
def test_we_fail_where_the_bare_tool_does(run_adapter, case):
    tool, layout = CASES[case]

    class Contract(Declarations):
        adapter, bare, bare_failure = tool.validator, tool.command, tool.failure

    assert_same_failures(Contract(), run_adapter, layout)


@pytest.mark.parametrize(
    ("case", "others"),
    [
        ("flake8: filename", "old/c.pyw d.txt"),
        ("black: include", "a.pyw"),
        ("prettier-check: overrides", "old.one a.txt a.two web/a.one"),
        ("typos: a binary's name", "old/teh.png .hidden/teh.png"),
        ("ruff: RUF200", "old/pyproject.toml ruff.toml defence.toml a.md"),
        ("ruff: RUF200 is off", "pyproject.toml"),
        ("ruff: extend-include", "x/a.pyw y/bin/run a.md"),
        ("ruff-format: Markdown", "pyproject.toml old/a.md a.markdown"),
    ],
)
def test_an_unusual_file_that_the_tool_does_not_take_has_no_item(box, case, others):
    tool, layout = CASES[case]
    need(tool.command.split()[0])
    pairs = box.config(f"[validators.{tool.validator}]").write(layout).check().statuses()
    assert pairs.keys().isdisjoint(f"{file}::{tool.validator}" for file in others.split())


@pytest.mark.parametrize("validator", ["ruff", "typos"])
def test_the_cache_follows_an_ignore_file(box, validator):
    need(validator)
    box.config(f"[validators.{validator}]").write({"x/a.py": "import os  # teh\n"})
    assert rechecked(box) == ["x/a.py"]
    assert rechecked(box, {"x/.ignore": "a.py\n"}) == []
    assert rechecked(box, {"x/.ignore": "b.py\n"}) == ["x/a.py"]


@pytest.mark.parametrize(
    "repo",
    [
        "repo: local\n  hooks: [{id: a, name: a, entry: codespell, language: system}]",
        "repo: https://github.com/codespell-project/codespell\n"
        f"  rev: {'a' * 40}\n  hooks: [{{id: codespell}}]",
    ],
    ids=["local", "published"],
)
def test_an_imported_hook_keeps_the_hidden_files_that_a_walk_would_miss(box, repo):
    need("codespell")
    box.write({".pre-commit-config.yaml": f"repos:\n- {repo}\n"}).commit().defence("init")
    box.config(box.read("defence.toml").decode().replace("packages =", "# packages ="))
    checked = box.write({".github/a.md": "teh\n"}).check()
    assert checked.statuses()[".github/a.md::codespell"] == "finding"


def test_files_that_are_chosen_by_type_are_checked_as_a_hook_checks_them(box):
    need("black")
    box.config("[validators.black]\ntypes_or = ['python']").write(bad("build/a.py"))
    assert box.check().statuses("::black") == {"build/a.py::black": "finding"}


@pytest.mark.parametrize(("release", "pairs"), [("0.15.0", []), ("0.16.0", ["a.md::ruff-format"])])
def test_markdown_has_an_item_only_under_a_ruff_that_formats_it(box, release, pairs):
    box.config(f"[validators.ruff-format]\npackages = ['ruff=={release}']").write({"a.md": ""})
    assert list(box.check().statuses("::ruff-format")) == pairs


def test_a_recipe_can_declare_an_exclude_that_its_tool_obeys_only_in_a_walk(box):
    need("ruff")
    recipe = """
        match = "*.py"
        excludes = [{ configs = "t.toml", globs = "skip" }]
        check.run = "ruff check -n --output-format=concise {files}"
        read = [{ pattern = '^(?P<file>.+?):(?P<line>\\d+):\\d+: (?P<msg>.*)' }]
        examples = { filename = "a.py", good = "x = 1", bad = "import os" }
    """
    box.write({f"{RECIPES_DIRECTORY}/t.toml": recipe, "t.toml": "skip = ['old']"})
    checked = box.config("[validators.t]").write(bad("a.py old/a.py")).check()
    assert checked.statuses("::t") == {"a.py::t": "finding", "old/a.py::t": "skipped"}


def test_a_type_key_does_not_make_black_s_include_take_every_file(box):
    need("black")
    box.config("[validators.black]\ntypes = ['text']")
    box.write(
        {"pyproject.toml": "[tool.black]\ninclude = 'src/'\n", "a.py": "", "notes.txt": "a b"}
    )
    assert box.check().statuses("::black") == {"a.py::black": "clean"}


def test_a_local_hook_keeps_the_files_that_its_tool_would_exclude(box):
    need("black")
    hook = "{id: fmt, name: fmt, entry: black, language: system, files: 'py$'}"
    hooks = f"repos:\n- repo: local\n  hooks: [{hook}]\n"
    box.write({".pre-commit-config.yaml": hooks, "build/a.py": ""}).commit().defence("init")
    assert box.check().statuses("::black") == {"build/a.py::black": "clean"}
