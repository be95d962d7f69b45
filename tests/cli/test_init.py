"""``defence init``, and from nothing to a full sweep."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support import need

CHECKOUT = Path(__file__).parents[2]
POLYGLOT = CHECKOUT / "examples/polyglot"


@pytest.mark.catalogue
def test_the_polyglot_example_gives_its_planted_defects_and_nothing_else(box):
    need("shellcheck", "cargo", "php", "ruby", "mypy", "go", "eslint", "node", "tsc")
    shutil.copytree(POLYGLOT, box.root, dirs_exist_ok=True)
    assert "Not installed" not in box.defence("init").stdout
    report = box.outside / "report.json"
    run = box.pytest("--defence-only", "-n", "2", f"--defence-report=json:{report}")
    found = {
        (f"{result['file']}:{error['line']}", result["tool"])
        for result in json.loads(report.read_text())["results"]
        for error in result.get("errors", [])
    }
    planted = re.findall(r"(?m)^\| `(.+?)` \| `(.+?)`", (POLYGLOT / "README.md").read_text())
    assert found == set(planted)
    assert list(run.ids.values()).count("failed") == len(planted) == 13
    unchecked = {name for name, outcome in run.ids.items() if outcome not in ("passed", "failed")}
    assert unchecked == {"web/total.ts::eslint"}


def test_it_says_what_is_on_what_is_missing_and_what_to_adopt(box):
    box.write({"a.py": "import os  # noqa: F401\n", "a.php": "<?php", "phpstan.neon": ""})
    box.write({"AGENTS.md": "Mine.\r\n"})
    said = box.defence("init", "--agents").stdout
    assert "  ruff (1 file)" in said
    assert "  phpstan: phpstan is not installed. Install it:" in said
    assert "1 inline suppression" in said
    assert "defence record adopt" in said
    assert "mypy" not in said
    assert (box.root / "AGENTS.md").read_bytes().startswith(b"Mine.\r\n")
    assert box.check().code == 0


def test_suppressions_are_forbidden_where_there_are_none(box):
    box.write({"a.py": ""}).defence("init")
    checked = box.write({"a.py": "import os  # noqa\n"}).check()
    assert checked.statuses("suppressions") == {"a.py::suppressions": "finding"}


def test_instructions_go_where_the_project_keeps_them_or_nowhere(box):
    box.write({"CLAUDE.md": "Mine.\n"}).defence("init", "--agents")
    assert "defence:begin" in (box.root / "CLAUDE.md").read_text()
    assert box.check().statuses("context") == {"CLAUDE.md::context": "clean"}
    for flags in ((), ("--strict", "--no-agents")):
        box.write({"defence.toml": None, "CLAUDE.md": None}).defence("init", *flags)
        assert [path.name for path in box.root.iterdir()] == ["defence.toml"]


@pytest.mark.catalogue
def test_a_tool_covers_only_the_files_that_the_project_gives_it(box):
    need("mypy", "flake8", "ruff")
    wrong = "import os\nx: int = ''\n"
    box.write({"mypy.ini": "[mypy]\n", "scripts/lint.sh": "#!/bin/sh\nmypy shop\n"})
    box.write({"shop/a.py": "", "api/.flake8": "", "api/a.py": "", "extra/a.py": wrong})
    box.write({"tests/broken.json": "{"}).defence("init")
    checked = box.check("--require", "*")
    assert checked.code == 0
    assert [*checked.statuses("mypy"), *checked.statuses("flake8")] == [
        "shop/a.py::mypy",
        "api/a.py::flake8",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [("defence.toml", "# mine"), ("pyproject.toml", "[tool.defence]"), (".supertool.json", "{}")],
)
def test_an_existing_config_is_left_alone(box, name, text):
    done = box.write({name: text, "a.py": ""}).defence("init")
    count = "2 files" if name == "pyproject.toml" else "1 file"
    assert (done.returncode, f"ruff ({count})" in done.stdout) == (0, True)
    assert {path.name for path in box.root.iterdir()} == {name, "a.py"}
    assert (box.root / name).read_text() == text


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({"bin/hook": "#!/bin/bash\n"}, {"bash-check", "ruff", "shellcheck"}),
        ({"setup.cfg": "[flake8]\n"}, {"flake8"}),
        ({".pre-commit-config.yaml": "repos: []\n"}, set()),
        ({".flake8": "", "ruff.toml": ""}, {"flake8", "ruff"}),
    ],
    ids=["language", "rival", "hooks", "both"],
)
def test_a_language_is_reason_enough_unless_a_rival_tool_is_in_use(box, files, chosen):
    box.write(files | {"a.py": ""}).defence("init")
    assert (
        set(re.findall(r"\[validators\.(.+)\]", (box.root / "defence.toml").read_text())) == chosen
    )


def test_a_tool_that_cannot_run_is_not_said_to_fail_the_files(box):
    box.write({"sub/a.py": "", "sub/.venv/bin/ruff": "#!/bin/sh\necho cannot start >&2; exit 2\n"})
    (box.root / "sub/.venv/bin/ruff").chmod(0o755)
    report = box.defence("init").stdout
    assert re.search("ruff: it gave no verdict: .*cannot start", report)
    assert "would fail" not in report
