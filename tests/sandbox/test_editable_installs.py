"""A project that is installed editable is checked as it is staged, and not as it is saved."""

import subprocess
import sys

import pytest

from tests.support import need, posix_only

pytestmark = posix_only

RUNS_APP = "match = '*.py'\nscope = 'program'\noutput = 'exit-code'"
PROJECT = "[project]\nname = 'app'\nversion = '1'\n"


@pytest.fixture
def staged_without_its_library(box):
    """``app`` is staged, and imports a name that only the saved ``lib`` has."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    (libraries,) = box.root.glob(".venv/lib/*/site-packages")
    (libraries / "lib.pth").write_text(f"{box.root}/packages/src\n")
    box.write({"packages/src/lib/__init__.py": "old = 1\n", "packages/src/lib/py.typed": ""})
    box.write({"app/main.py": "", "app/pyproject.toml": PROJECT, "pyproject.toml": PROJECT})
    box.write({".gitignore": ".venv\nuv.lock\n"}).commit()
    box.write({"app/main.py": "from lib import new\n"}).git("add", "app")
    box.write({"packages/src/lib/__init__.py": "old = 1\nnew = 2\n"})


@pytest.mark.usefixtures("staged_without_its_library")
@pytest.mark.parametrize(
    ("tool", "table"),
    [
        ("mypy", "adapter = 'mypy'\nmatch = 'app/*.py'"),
        pytest.param(
            "pyright", "adapter = 'pyright'\nmatch = 'app/*.py'", marks=pytest.mark.catalogue
        ),
        ("uv", f"cmd = 'uv run --offline python app/main.py'\n{RUNS_APP}"),
        ("sh", f"cmd = ['sh', '-c', 'PYTHONPATH=tests .venv/bin/python app/main.py']\n{RUNS_APP}"),
    ],
    ids=["mypy", "pyright", "uv run", "a script that sets PYTHONPATH"],
)
def test_the_commit_fails_and_no_later_sweep_is_misled(box, tool, table):
    need(tool)
    box.config(f"[validators.t]\n{table}\n")
    assert box.check("--select", "t").code == 0
    assert box.check("--select", "t", "--staged").code == 1
    box.git("checkout", "packages")
    assert box.check("--select", "t").code == 1


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("--group lint absent-linter", "uv sync --group lint"),
        ("python -m absent_linter", "uv sync"),
        ("python check.py", "uv sync"),
    ],
)
def test_uv_run_with_no_environment_counts_as_a_missing_tool(box, monkeypatch, words, remedy):
    need("uv")
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    box.write({"pyproject.toml": f"{PROJECT}[dependency-groups]\nlint = []\n"})
    box.write({"check.py": "import absent_linter\n", ".gitignore": ".venv\n"})
    command = f"uv run --offline {words} {{names}}"
    box.config(f"[validators.t]\ncmd = '{command}'\nmatch = '*.py'\noutput = 'rewrite'").commit()
    checked = box.check("--select", "t", "--require", "t")
    assert checked.statuses() == {"check.py::t": "no_verdict"}
    assert f"Run `{remedy}`" in checked.reason("check.py::t")
    assert not (box.root / ".venv").exists()
