"""Python's tools in projects with their own environments, interpreters and packages."""

import glob
import os
import subprocess
import sys

import pytest

from tests.support import need

OURS = f"3.{sys.version_info.minor}"
NEWER = "def f[T = int](): ...\n"  # Syntax of Python 3.13.
BROKEN = "def f(:\n"
TYPED = "def f(a: int) -> None: ...\n"
MISUSE = "import lib\nlib.f('')\n"
PYENV = os.path.expanduser("~/.pyenv")  # Each test has a home of its own.
CHECKERS = ["mypy", "pyright"]


@pytest.fixture(autouse=True)
def _no_active_environment(monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


@pytest.fixture
def newer():
    """A Python that parses what the running one cannot."""
    places = ["/usr/bin", f"{os.environ.get('PYENV_ROOT', PYENV)}/versions/*/bin"]
    found = [each for place in places for each in glob.glob(f"{place}/python3.1[3-9]")]
    if sys.version_info >= (3, 13) or not found:
        pytest.skip("needs to run below Python 3.13, with that or a later one installed")
    return found[0]


def make_environment(directory, python=sys.executable):
    """Returns its site-packages."""
    subprocess.run([python, "-m", "venv", "--without-pip", directory], check=True)
    (directory / ".gitignore").write_text("*")
    return next(directory.glob("lib/*/site-packages"))


def status(box, file, *args):
    return box.check(file, *args).statuses()[f"{file}::py-syntax"]


def test_a_script_without_an_extension_is_parsed(box):
    box.write({"bin/tidy": f"#!/usr/bin/env python3\n{BROKEN}", "bin/sh": f"#!/bin/sh\n{BROKEN}"})
    box.write({"bin/old": "#!/usr/bin/python2.7\nprint 1\n"})
    found = box.check().statuses("py-syntax")
    assert found == {"bin/tidy::py-syntax": "finding", "bin/old::py-syntax": "skipped"}


@pytest.mark.parametrize(
    "declaration",
    [
        {"pyproject.toml": "[project]\nrequires-python = '>= 3.98, <3.99'"},
        {"svc/pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.98'"},
        {"svc/setup.cfg": "[options]\npython_requires = >=3.98"},
        {".python-version": "# why\n3.98.1\n", "svc/pyproject.toml": ""},
        {"svc/a.py": f"# /// script\n# requires-python = '>=3.98'\n# ///\n{BROKEN}"},
    ],
    ids=["pyproject", "poetry", "setup.cfg", "python-version", "script"],
)
def test_a_declared_newer_python_overrules_a_cached_finding(box, declaration):
    assert status(box.write({"svc/a.py": BROKEN}), "svc/a.py") == "finding"
    reason = box.write(declaration).check().reason("svc/a.py::py-syntax")
    assert f"Python 3.98, and {OURS} cannot" in reason


def test_the_nearest_declaration_decides_and_widens_a_partial_run(box):
    box.config("[validators.py-compile]")
    box.write({".python-version": "3.98", "svc/a.py": BROKEN}).commit()
    assert set(box.check("svc").statuses().values()) == {"skipped"}
    box.write({"svc/pyproject.toml": "[project]\nrequires-python = '>=3.8,<3.98'"})
    found = box.check("--since", "HEAD").statuses()
    assert [found[f"svc/a.py::{name}"] for name in ("py-syntax", "py-compile")] == ["finding"] * 2


def test_an_edit_in_newer_syntax_is_not_rolled_back(box):
    box.write({".python-version": "3.98", "a.py": ""})
    assert box.defence("guard", "a.py", "--", "sh", "-c", "echo 'x = $' > a.py").returncode == 0
    assert (box.root / "a.py").read_text() == "x = $\n"


def test_the_package_s_interpreter_judges_what_ours_refuses(box, newer):
    box.write({"svc/pyproject.toml": "", "svc/a.py": NEWER, "svc/b.py": NEWER + BROKEN}).commit()
    assert status(box, "svc/a.py") == "finding"
    make_environment(box.root / "svc/.venv", newer)
    assert status(box, "svc/a.py") == "clean"
    assert box.check().results["svc/b.py::py-syntax"]["errors"][0]["line"] == 2
    box.write({"svc/a.py": NEWER * 2}).git("add", "-A")
    assert status(box, "svc/a.py", "--staged") == "clean"
    (box.root / "svc/.venv/bin/python").unlink()
    assert status(box, "svc/a.py") == "finding"


def test_py_syntax_gives_way_to_py_compile_on_a_newer_python(box, newer):
    padding = "#" * 400_000  # So that a helper process does the parsing.
    assert status(box.write({"new/a.py": NEWER, "b.py": NEWER + padding}), "new/a.py") == "finding"
    box.config(f"[validators.py-compile]\nmatch = 'new/*'\nenv.DEFENCE_PYTHON = '{newer}'")
    assert box.check("new", "b.py").statuses() == {
        "b.py::py-syntax": "finding",
        "new/a.py::py-compile": "clean",
        "new/a.py::py-syntax": "skipped",
    }


def test_mypy_invents_no_syntax_error_for_a_newer_environment(box, newer):
    make_environment(box.root / ".venv", newer)
    found = box.config("[validators.mypy]\ntimeout = 200").write({"a.py": NEWER}).check()
    assert found.statuses()["a.py::mypy"] in ("clean", "no_verdict")  # It depends on its parser.


@pytest.mark.catalogue
@pytest.mark.parametrize("tool", CHECKERS)
@pytest.mark.parametrize("place", ["svc/.venv", ".venv"])
def test_a_type_checker_sees_the_package_s_environment(box, tool, place):
    need(tool)
    config = (
        "[tool.mypy]\nignore_missing_imports = true\n[tool.pyright]\nreportMissingImports = false"
    )
    box.config(f"[validators.{tool}]\ntimeout = 200")
    box.write({"svc/pyproject.toml": config, "svc/a.py": MISUSE})
    site = make_environment(box.root / place)
    box.write({site / "lib/__init__.py": TYPED, site / "lib/py.typed": ""})
    assert box.check().statuses(tool) == {f"svc/a.py::{tool}": "finding"}
    if tool == "mypy":
        chosen = f"[mypy]\nignore_missing_imports = true\npython_executable = {sys.executable}"
        assert box.write({"svc/mypy.ini": chosen}).check().code == 0


def test_a_member_takes_mypy_s_config_from_the_workspace(box):
    box.config("[validators.mypy]\ntimeout = 200")
    box.write({"mypy.ini": "[mypy]\ndisallow_untyped_defs = True", "a/pyproject.toml": ""})
    assert box.write({"a/m.py": "def f(a): ...\n"}).commit().check().code == 1


def member(name, *dependencies):
    return f"[project]\nname = '{name}'\ndependencies = {list(dependencies)}\n"


@pytest.fixture
def workspace(box):
    box.write({"pyproject.toml": "[tool.uv.workspace]\nmembers = ['pkg/*']", "uv.lock": ""})
    box.write({"pkg/app/pyproject.toml": member("app", "Mid_dle>=1"), "pkg/app/app.py": MISUSE})
    box.write({"pkg/middle/pyproject.toml": member("mid-dle", "lib[x]")})
    box.write({"pkg/other/pyproject.toml": member("other"), "pkg/other/other.py": ""})
    box.write({"pkg/lib/pyproject.toml": member("lib"), "pkg/lib/lib/py.typed": ""})
    box.write({"pkg/lib/lib/__init__.py": TYPED.replace("int", "str")})
    site = make_environment(box.root / ".venv")
    return box.write({site / "lib.pth": f"{box.root}/pkg/lib\n"})


@pytest.mark.catalogue
@pytest.mark.parametrize("tool", CHECKERS)
def test_a_change_reaches_the_members_that_depend_on_it(workspace, tool):
    need(tool)
    workspace.config(f"[validators.{tool}]\ntimeout = 200").commit()
    workspace.write({"pkg/lib/lib/__init__.py": TYPED})
    assert workspace.check("--since", "HEAD").statuses(tool) == {
        f"pkg/app/app.py::{tool}": "finding",
        f"pkg/lib/lib/__init__.py::{tool}": "clean",
    }


@pytest.mark.catalogue
def test_a_change_reaches_a_program_that_imports_it_without_declaring_that(workspace):
    need("mypy")
    workspace.write({"pkg/app/pyproject.toml": member("app")})
    workspace.config("[validators.mypy]\ntimeout = 200").commit()
    workspace.write({"pkg/lib/lib/__init__.py": TYPED})
    assert workspace.check("--since", "HEAD").statuses("mypy") == {
        "pkg/app/app.py::mypy": "finding",
        "pkg/lib/lib/__init__.py::mypy": "clean",
    }


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("tool", "changed"),
    [
        ("mypy", "uv.lock"),
        ("mypy", "stubs/x.pyi"),
        ("pyright", "requirements-dev.txt"),
        ("pyright", "conf/base.json"),
    ],
)
def test_a_lock_file_or_what_a_config_names_widens_a_partial_run(box, tool, changed):
    need(tool)
    box.config(f"[validators.{tool}]\nmatch = 'svc/*.py'\ntimeout = 200")
    box.write({"svc/mypy.ini": "[mypy]\nmypy_path = ../stubs", "svc/a.py": ""})
    box.write(
        {"svc/pyrightconfig.json": '{"extends": "../conf/base.json"}', "conf/base.json": "{}"}
    )
    assert not box.commit().write({"notes.txt": ""}).check("--since", "HEAD").statuses(tool)
    assert box.write({changed: "{ }"}).check("--since", "HEAD").statuses(tool).keys() == {
        f"svc/a.py::{tool}"
    }
