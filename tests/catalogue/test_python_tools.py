"""Python's tools: the contracts of those that are code, and what no example can show."""

import json
import venv

import pytest

from pytest_defence.contracts import AdapterContract
from pytest_defence.system.programs import python_in
from tests.support import WINDOWS, need

pytestmark = pytest.mark.catalogue

CONTRACTS = """\
[importlinter]
root_package = pkg

[importlinter:contract:one]
name = No JSON
type = forbidden
source_modules = pkg
forbidden_modules = json
"""


class WholeProgram(AdapterContract):
    __test__ = False

    @pytest.fixture(autouse=True)
    def _bare_python(self, monkeypatch, tmp_path):
        """Our own environment would bring this whole checkout into the key."""
        venv.create(tmp_path / "bare", symlinks=not WINDOWS)
        monkeypatch.setenv("DEFENCE_PYTHON", python_in(tmp_path / "bare"))


class TestPylint(WholeProgram):
    __test__ = True
    adapter = "pylint"
    filename = "example.py"
    good = "print(1)\n"
    bad = "print(1)\nprint('é', z)\n"
    line, col, code = 2, 12, "undefined-variable"
    broken = "def f(:\n"
    comment = "# {}"
    settings = {"args": ["--disable=C,R,non-ascii-file-name"]}
    ignored = {".pylintrc": "[MAIN]\nignore-patterns = example\n"}
    broken_config = {".pylintrc": "[MAIN]\njobs = many\n"}


class TypeChecker(WholeProgram):
    filename = "example.py"
    good = "x: int = 1\n"
    bad = "x: int = 1\ny = '😀', z\n"
    line, col = 2, 10
    broken = "def f(:\n"
    comment = "# {}"


class TestTy(TypeChecker):
    __test__ = True
    adapter = "ty"
    good = fixed = "x: int = 1\ny = '😀'\n"
    bad = "x: int = 1\ny = '😀'  # ty: ignore[invalid-assignment]\n"
    code = "unused-ignore-comment"
    ignored = {"ty.toml": "[src]\nexclude = ['example.py']\n"}
    broken_config = {"ty.toml": "[src]\nexclude = 1\n"}


class TestPyrefly(TypeChecker):
    __test__ = True
    adapter = "pyrefly"
    code = "unknown-name"
    ignored = {"pyrefly.toml": "project-includes = ['other.py']\n", "other.py": ""}
    broken_config = {"pyrefly.toml": "project-includes = 1\n"}


class TestVulture(AdapterContract):
    adapter = "vulture"
    filename = "example.py"
    good = "print(1)\n"
    bad = "print(1)\nunused = 1\n"
    line, code = 2, "unused-variable"
    broken = "def f(:\n"
    comment = "# {}"
    ignored = {"pyproject.toml": "[tool.vulture]\nexclude = ['example.py']\n", "other.py": ""}
    broken_config = {"pyproject.toml": "[tool.vulture]\nmin_confidence = 'high'\n"}


class TestImportLinter(AdapterContract):
    adapter = "import-linter"
    filename = "pkg/example.py"
    good = "import os\n"
    bad = "import os\nimport json\n"
    line, code = 2, "broken-contract"
    broken = "def f(:\n"
    comment = "# {}"
    support = {
        ".importlinter": CONTRACTS.replace("\n\n", "\ninclude_external_packages = true\n\n"),
        "pkg/__init__.py": "",
    }
    broken_config = {".importlinter": CONTRACTS.replace("forbidden\n", "unheard-of\n")}


def statuses(box, validator, files, *args, settings=""):
    """Each file's status, from a check that must leave the project as it was."""
    need("lint-imports" if validator == "import-linter" else validator)
    box.write(files).config(f"[validators.{validator}]\n{settings}")
    before = {path: path.is_file() and path.read_bytes() for path in box.root.iterdir()}
    found = box.check(*args).statuses(f"::{validator}")
    assert {path: path.is_file() and path.read_bytes() for path in box.root.iterdir()} == before
    return {pair.partition("::")[0]: status for pair, status in found.items()}


def notebook(source):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": [source]}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def test_flake8_still_checks_a_file_with_one_rule_turned_off(box):
    files = {
        ".flake8": "[flake8]\nper-file-ignores = __init__.py:F401\n",
        "a/__init__.py": "import os\n",
        "b/__init__.py": "import os\nprint(undefined)\n",
    }
    expected = {"a/__init__.py": "clean", "b/__init__.py": "finding"}
    assert statuses(box, "flake8", files) == expected


@pytest.mark.parametrize(
    ("validator", "config", "bad", "off"),
    [
        (
            "flake8",
            {".flake8": "[flake8]\nquiet = 2\ncount = true\ntee = true\nformat = pylint\n"},
            "import os\n",
            "# flake8: noqa",
        ),
        (
            "pylint",
            {".pylintrc": "[MAIN]\ndisable = C,R\nexit-zero = yes\noutput-format = json:out\n"},
            "import os\n",
            "# pylint: skip-file",
        ),
        (
            "isort",
            {".isort.cfg": "[settings]\nquiet = true\nformat_error = oops\n"},
            "import sys\nimport os\n",
            "# isort: skip_file",
        ),
        (
            "autoflake",
            {"setup.cfg": "[autoflake]\nin-place = true\nquiet = true\n"},
            "import os\n",
            "# autoflake: skip_file",
        ),
        ("ty", {"ty.toml": "[terminal]\noutput-format = 'github'\n"}, "z\n", "# ty: ignore"),
        ("pyrefly", {"pyrefly.toml": "output-format = 'github'\n"}, "z\n", "# type: ignore"),
    ],
    ids=lambda value: value if str(value).isalnum() else "",
)
def test_no_config_hides_a_finding_and_a_file_turned_off_is_skipped(
    box, validator, config, bad, off
):
    files = {**config, "bad.py": bad, "good.py": "print(1)\n", "off.py": f"{off}\n{bad}"}
    expected = {"bad.py": "finding", "good.py": "clean", "off.py": "skipped"}
    assert statuses(box, validator, files) == expected


@pytest.mark.parametrize(
    ("validator", "args"),
    [
        ("flake8", ["--output-file", "out", "--exit-zero", "-q"]),
        ("pylint", ["--output", "out", "--exit-zero", "-f", "colorized"]),
        ("ty", ["--add-ignore", "--output-format", "github", "--exit-zero"]),
        ("pyrefly", ["--suppress-errors", "--output", "out"]),
    ],
)
def test_no_argument_makes_a_check_write_or_miss_a_finding(box, validator, args):
    found = statuses(box, validator, {"bad.py": "print(z)\n"}, settings=f"args = {args}")
    assert found == {"bad.py": "finding"}


def test_black_reads_notebooks_byte_order_marks_and_each_package_s_config(box):
    files = {
        "pyproject.toml": "[tool.black]\nquiet = true\n",
        "bad.ipynb": notebook("x=1"),
        "good.ipynb": notebook("x = 1"),
        "mark.py": "\ufeffx=1\n",
        "own/pyproject.toml": "[tool.black]\nskip-string-normalization = true\n",
        "own/quotes.py": "x = 'a'\n",
        "quotes.py": "x = 'a'\n",
    }
    found = statuses(box, "black", files)
    assert {file for file in found if found[file] != "finding"} == {"good.ipynb", "own/quotes.py"}
    assert set(found.values()) == {"finding", "clean"}


def test_a_file_that_stops_isort_is_not_hidden_by_another_s_finding(box):
    unsorted = "import sys\nimport os\n"
    config = {".isort.cfg": "[settings]\natomic = true\n"}
    files = {**config, "a.py": unsorted, "b.py": unsorted + "def f(:\n", "c.py": unsorted}
    expected = {"a.py": "finding", "b.py": "no_verdict", "c.py": "finding"}
    assert statuses(box, "isort", files) == expected


@pytest.mark.parametrize(("args", "status"), [("[]", "finding"), ("['--skip-errors']", "clean")])
def test_blacken_docs_fails_a_block_that_does_not_parse_unless_told_not_to(box, args, status):
    files = {"bad.md": "```python\nx=1\n```\n", "broken.md": "```python\nx = (\n```\n"}
    found = statuses(box, "blacken-docs", files, settings=f"args = {args}")
    assert found == {"bad.md": "finding", "broken.md": status}


@pytest.mark.parametrize("validator", ["pylint", "ty", "pyrefly"])
def test_imports_are_resolved_in_the_project_s_environment(box, validator):
    venv.create(box.root / ".venv", symlinks=True)
    (next(box.root.glob(".venv/lib/*/site-packages")) / "installed.py").write_text("value = 1\n")
    files = {
        ".gitignore": ".venv\n",
        ".pylintrc": "[MAIN]\ndisable = C\n",
        "good.py": "import installed\nprint(installed.value)\n",
        "bad.py": "import absent\nprint(absent.value)\n",
    }
    box.write(files).commit()
    assert statuses(box, validator, {}) == {"bad.py": "finding", "good.py": "clean"}


def test_vulture_counts_uses_in_files_that_are_not_being_checked(box):
    files = {"lib.py": "used = 1\n", "main.py": "import lib\nprint(lib.used)\n"}
    assert statuses(box, "vulture", files, "lib.py") == {"lib.py": "clean"}


def test_import_linter_blames_the_start_of_a_staged_chain(box):
    contract = "type = layers\nlayers =\n  pkg.high\n  pkg.low\n"
    files = {
        ".importlinter": CONTRACTS.partition("type =")[0] + contract,
        "setup.py": "",
        "src/pkg/__init__.py": "",
        "src/pkg/high.py": "",
        "src/pkg/low.py": "import pkg.helper\n",
        "src/pkg/helper.py": "import pkg.high\n",
    }
    box.write(files).config("[validators.import-linter]").git("init", "-q")
    box.git("add", "-A")
    found = statuses(box, "import-linter", {"src/pkg/low.py": ""}, "--staged")
    others = {file: status for file, status in found.items() if status != "clean"}
    assert others == {"setup.py": "skipped", "src/pkg/low.py": "finding"}


@pytest.mark.parametrize(
    ("tool", "config"),
    [
        ("black", {"pyproject.toml": "[tool.black]\nextend-exclude = '^/gen/'\n"}),
        ("flake8", {".flake8": "[flake8]\nextend_exclude =\n  old,\n  ./gen\n"}),
    ],
)
def test_what_a_tool_would_not_walk_into_is_skipped(box, tool, config):
    need(tool)
    box.config(f"[validators.{tool}]").write(
        {"gen/a.py": "x=1\n", "src/gen/a.py": "x=1\n"} | config
    )
    expected = {f"gen/a.py::{tool}": "skipped", f"src/gen/a.py::{tool}": "finding"}
    assert box.check().statuses(tool) == expected


def test_isort_keeps_a_declared_encoding(box):
    need("isort")
    source = b"# coding: latin-1\nimport sys\nimport os\n\nx = '\xc3\xa9'\n"
    box.config("[validators.isort]").write({"a.py": source}).defence("fix")
    assert (box.root / "a.py").read_bytes() == source.replace(b"sys\nimport os", b"os\nimport sys")
