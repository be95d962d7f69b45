"""We fail the files that a tool fails when it is run bare on the whole project, and no others."""

import re
import shlex
import subprocess
from typing import NamedTuple

import pytest

from tests.support import need

pytestmark = pytest.mark.catalogue

BAD = "import  os\n"
"""Every Python linter and formatter objects to this."""
# Each validator's bare command, and a pattern for a failing file in its output.
BARE = {
    "black": ("black --check .", r"^would reformat (.+)"),
    "flake8": ("flake8", r"^(.+?):\d+:\d+: "),
}


class Case(NamedTuple):
    validator: str
    files: dict
    failing: str
    """What the bare tool is expected to fail, so that a case cannot pass by testing nothing."""
    no_item: str = ""


def bad(names, text=BAD):
    return dict.fromkeys(names.split(), text)


def black(settings):
    return f"[tool.black]\n{settings}\n"


CASES = {
    "setup.cfg wins over .flake8": Case(
        "flake8",
        {"setup.cfg": "[flake8]\nexclude = old\n", ".flake8": "[flake8]\nexclude = gen\n"}
        | bad("gen/a.py old/a.py"),
        "gen/a.py",
    ),
    "a setup.cfg without flake8 does not win": Case(
        "flake8",
        {"setup.cfg": "[metadata]\n", ".flake8": "[flake8]\nextend-exclude = gen\n"}
        | bad("a.py gen/a.py x.egg/a.py"),
        "a.py",
    ),
    "flake8's filename": Case(
        "flake8",
        {".flake8": "[flake8]\nfilename = ./src/*.py, *.pyw\nexclude = old\n"}
        | bad("src/a.py b.py c.pyw old/c.pyw d.txt"),
        "src/a.py c.pyw",
        "old/c.pyw d.txt",
    ),
    "a nested Black config": Case(
        "black",
        {
            "pyproject.toml": black("extend-exclude = '/gen/'"),
            "one/pyproject.toml": black("exclude = 'a.py'\nforce-exclude = 'b.py'"),
            "two/pyproject.toml": "[project]\nname = 'two'\n",
        }
        | bad("one/a.py one/b.py one/gen/a.py two/gen/a.py"),
        "one/a.py one/b.py",
    ),
    "Black's default excludes": Case("black", bad("a.py build/a.py x/dist/a.py"), "a.py"),
    "Black's exclude replaces the default": Case(
        "black",
        {"pyproject.toml": black("exclude = 'old'")} | bad("old/a.py build/a.py"),
        "build/a.py",
    ),
    "Black's include": Case(
        "black",
        {"pyproject.toml": black(r"include = '/src/.*\.pyw?$'")}
        | bad("a.py a.pyw src/a.py src/a.pyw"),
        "src/a.py src/a.pyw",
        "a.pyw",
    ),
}


def failed_by_the_bare_tool(box, validator):
    command, pattern = BARE[validator]
    words = shlex.split(command)
    need(words[0])
    done = subprocess.run(words, cwd=box.root, capture_output=True, text=True, check=False)
    names = re.findall(pattern, done.stdout + done.stderr, re.MULTILINE)
    return {(box.root / name).relative_to(box.root).as_posix() for name in names}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_we_fail_where_the_bare_tool_does(box, case):
    box.config(f"[validators.{case.validator}]\n").write(case.files).commit()
    expected = failed_by_the_bare_tool(box, case.validator)
    assert expected == set(case.failing.split())
    pairs = box.check().statuses(f"::{case.validator}")
    statuses = {pair.partition("::")[0]: status for pair, status in pairs.items()}
    failing = {
        file: status for file, status in statuses.items() if status not in ("clean", "skipped")
    }
    assert failing == dict.fromkeys(expected, "finding")
    assert statuses.keys().isdisjoint(case.no_item.split())


def test_files_that_are_chosen_by_type_are_checked_as_a_hook_checks_them(box):
    need("black")
    box.config("[validators.black]\ntypes_or = ['python']").write(bad("build/a.py"))
    assert box.check().statuses("::black") == {"build/a.py::black": "finding"}
