"""A partial run takes in every pair of which an input has changed."""

import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_defence.engine.request import Request
from pytest_defence.workspace import Workspace
from tests.support import need

LONG = "x = '" + "a" * 60 + "'\n"
STRICT = "line-length = 40\n[lint]\nselect = ['E501']\n"


def red(box, *args, **kwargs):
    return {
        pair for pair, status in box.check(*args, **kwargs).statuses().items() if status != "clean"
    }


@pytest.mark.parametrize(
    ("before", "changed"),
    [
        ({}, "ruff.toml"),
        ({"ruff.toml": "extend = 'ci/base rules.toml'"}, "ci/base rules.toml"),
        ({"defence.toml": "[validators.ruff]\nargs = ['--config=ci/r.toml']"}, "ci/r.toml"),
    ],
)
def test_a_change_to_a_tools_config_alone(box, before, changed):
    need("ruff")
    box.config("[validators.ruff]").write({"a.py": LONG, changed: "", **before}).commit()
    assert red(box.write({changed: STRICT}), "--since=HEAD") == {"a.py::ruff"}
    assert red(box, "--affected", changed) == {"a.py::ruff"}
    assert red(box, "--staged") == set()
    box.git("add", "-A")
    assert red(box.write({changed: ""}), "--staged") == {"a.py::ruff"}


def test_a_config_reaches_only_the_files_below_it(box):
    need("ruff")
    box.config("[validators.ruff]").write({"a/x.py": "", "b/x.py": ""}).commit()
    assert list(box.write({"a/ruff.toml": ""}).check("--since=HEAD").statuses("::ruff")) == [
        "a/x.py::ruff"
    ]


def test_a_config_above_the_project_or_behind_a_link(box):
    need("ruff")
    box.write({"p/defence.toml": "[validators.ruff]", "p/a.py": LONG, "shared/r.toml": ""})
    (box.root / "ruff.toml").symlink_to("shared/r.toml")
    box.commit().write({"shared/r.toml": STRICT})
    assert red(box, "--since=HEAD", cwd="p") == {"a.py::ruff"}


def test_editing_a_file_of_which_only_the_presence_matters_reaches_no_other(box):
    need("ruff")
    box.config("[validators.ruff]").write({"p/__init__.py": "", "p/a.py": "import os\n"}).commit()
    assert red(box.write({"p/__init__.py": "\n"}), "--since=HEAD") == set()
    (box.root / "p/__init__.py").unlink()
    assert red(box, "--since=HEAD") == {"p/a.py::ruff"}


def test_the_target_of_a_link(box):
    (box.write({"data.txt": "{}"}).root / "a.json").symlink_to("data.txt")
    assert red(box.commit().write({"data.txt": "{"}), "--since=HEAD") == {"a.json::jsonlint"}


def test_templates_that_lose_their_chart(box):
    box.write(
        {"c/Chart.yaml": "", "c/templates/a.yaml": "{{- if .x }}\na: b\n{{- end }}\n"}
    ).commit()
    (box.root / "c/Chart.yaml").unlink()
    assert box.check("--since=HEAD").statuses() == {"c/templates/a.yaml::yaml-check": "finding"}


@pytest.mark.parametrize("pattern", ["words", "words/*.lst", "**/w.lst", "./words/w.lst"])
def test_fingerprint_paths(box, pattern):
    box.tool(settings=f"fingerprint_paths = ['{pattern}']")
    box.write({"a.txt": "bad", "words/w.lst": "", "other.md": ""}).commit()
    assert red(box.write({"other.md": "x"}), "--since=HEAD") == set()
    assert red(box.write({"words/w.lst": "x"}), "--since=HEAD") == {"a.txt::t"}


def test_a_program_is_reached_by_a_file_that_it_does_not_list(box):
    box.tool(settings="scope = 'program'\nexclude = ['lib.txt']")
    box.write({"a.txt": "bad", "lib.txt": ""}).commit()
    assert red(box.write({"lib.txt": "x"}), "--since=HEAD") == {"a.txt::t"}


def test_our_pre_commit_hook_fails_the_importer_of_the_file_that_it_is_given(box):
    need("mypy")
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    box.config("[validators.mypy]").write({"app.py": "import lib\nlib.f()\n", "x.json": "{"})
    box.write({"lib.py": "def f(x: int) -> None: ...\n"})
    done = box.defence(*hook["entry"].split()[1:], *hook["args"], "lib.py")
    assert (done.returncode, "app.py:2" in done.stdout, "x.json" in done.stdout) == (1, True, False)
    assert (
        box.pytest("--defence-only", "--defence-affected", "lib.py").ids["app.py::mypy"] == "failed"
    )


CHOICES = {
    "defence.toml": [
        "[validators.ruff]\n[validators.yamllint]\n[validators.shellcheck]\nargs = ['-x']",
        "projects = ['sub']\n[validators.ruff]\nargs = ['--config=base.toml']",
        "exclude = ['sub']\n[validators.ruff]\n[validators.yamllint]\nargs = ['-cbase.yml']",
    ],
    "sub/defence.toml": [None, "", "[validators.ruff]"],
    "ruff.toml": [None, "extend = 'base.toml'", "[lint]\nselect = ['I', 'INP', 'F']"],
    "base.toml": ["", STRICT],
    "sub/ruff.toml": [None, "", "extend = '../base.toml'"],
    "sub/__init__.py": [None, ""],
    "sub/a.py": [LONG, "import os\n"],
    "m.py": ["import acme\nimport zoo\n\nprint(acme, zoo)\n", None],
    "src/acme/b.py": [None, ""],
    ".yamllint": [None, "extends: base.yml\n"],
    "base.yml": ["rules: {}\n", "rules: {line-length: {max: 5}}\n"],
    "c.yml": ["---\nkey: value\n", "a: [\n"],
    "run.sh": ['#!/bin/sh\n. ./lib.sh\necho "$name"\n'],
    "lib.sh": ["#!/bin/sh\nexport name=1\n", "#!/bin/sh\n"],
}
EDITS = st.sampled_from([(name, text) for name, texts in CHOICES.items() for text in texts])


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    start=st.fixed_dictionaries({name: st.sampled_from(each) for name, each in CHOICES.items()}),
    edits=st.lists(EDITS, min_size=1, max_size=3),
)
def test_since_shows_every_finding_that_the_full_sweep_gains(box, start, edits):
    need("ruff", "yamllint", "shellcheck")

    def write(files):
        for name, text in files.items():
            (box.root / name).unlink(missing_ok=True)
            box.write({} if text is None else {name: text})

    def findings(**options):
        workspace = Workspace.load(box.root)
        run = workspace.run(workspace.plan(workspace.tree, Request(box.root, **options)))
        found = run.having("finding")
        return {(r.pair, d.line, d.code) for r in found for d in r.verdict.diagnostics}

    shutil.rmtree(box.root / ".git", ignore_errors=True)
    write(start)
    box.commit()
    before = findings()
    write(dict(edits))
    assert findings(no_cache=True) - before <= findings(since="HEAD")
