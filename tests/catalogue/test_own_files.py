"""We fail the files that a tool fails when it is run bare on the whole project, and no others."""

import re
import shlex
import subprocess
from typing import NamedTuple

import pytest

from pytest_defence.config.settings import RECIPES_DIRECTORY
from tests.support import need

pytestmark = pytest.mark.catalogue

BAD = "import  os\n"
"""Every Python linter and formatter objects to this."""
BAD_MARKDOWN = f"```python\n{BAD}```\n"
BAD_PROJECT = "[project]\nname = 1\n"
PNG = b"\x89PNG\r\n\x1a\n\0 teh "
# Each validator's bare command, and a pattern for a failing file in its output.
BARE = {
    "black": ("black --check .", r"^would reformat (.+)"),
    "flake8": ("flake8", r"^(.+?):\d+:\d+: "),
    "prettier-check": ("prettier -l .", r"^(\S+)$"),
    "ruff": ("ruff check -n --output-format=concise", r"^(.+?):\d+:\d+: "),
    "ruff-format": ("ruff format -n --check", r"^(?: *--> |Would reformat: )([^:\n]+)"),
    "typos": ("typos --format=json", r'"type":"typo","path":"(.+?)"'),
    # These two find no files themselves.
    "shellcheck": ("shellcheck -f gcc bad.bats good.bats", r"^(.+?):\d+:\d+: "),
    "check-jsonschema": (
        "check-jsonschema --builtin-schema=vendor.renovate renovate.json5 .github/renovate.json5",
        r"^ +(\S+?)::",
    ),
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
    "Prettier's languages": Case(
        "prettier-check",
        bad("a.graphql a.gql", "{a   b}\n")
        | bad("a.json5 .babelrc a.webmanifest a.txt", "{   }\n")
        | {"a.mdx": "#   a\n", "good.mdx": "# a\n"},
        "a.graphql a.gql a.json5 .babelrc a.webmanifest a.mdx",
        "a.txt",
    ),
    "Prettier's overrides": Case(
        "prettier-check",
        {
            ".prettierrc": "overrides:\n"
            '  - { files: "*.one", excludeFiles: old.one, options: { parser: json } }\n'
            '  - { files: "*.txt", options: { tabWidth: 8 } }\n',
            "web/prettier.config.cjs": "module.exports = {\n"
            '  overrides: [{ files: ["*.two"], options: { parser: "json" } }],\n};\n',
        }
        | bad("x/a.one old.one a.txt a.two web/a.one web/a.two", "{   }\n"),
        "x/a.one web/a.two",
        "old.one a.txt a.two web/a.one",
    ),
    "Bats": Case(
        "shellcheck",
        {"bad.bats": '@test "a" {\n  cd a/$1\n}\n', "good.bats": '@test "a" {\n  true\n}\n'},
        "bad.bats",
    ),
    "renovate.json5": Case(
        "check-jsonschema",
        {"renovate.json5": "{automerge: 1}\n", ".github/renovate.json5": "{automerge: true}\n"},
        "renovate.json5",
    ),
    "a binary's name": Case(
        "typos",
        {"typos.toml": "files.extend-exclude = ['old']\n", "a.txt": "teh\n"}
        | bad("teh.png good.png old/teh.png .hidden/teh.png", PNG),
        "teh.png a.txt",
        "old/teh.png .hidden/teh.png",
    ),
    "RUF200": Case(
        "ruff",
        {"ruff.toml": "extend-exclude = ['old']\nlint.select = ['RUF']\n", "a.md": BAD_MARKDOWN}
        | bad("pyproject.toml x/pyproject.toml old/pyproject.toml", BAD_PROJECT),
        "pyproject.toml x/pyproject.toml",
        "old/pyproject.toml ruff.toml defence.toml a.md",
    ),
    "RUF200 is off": Case(
        "ruff",
        {"pyproject.toml": f"{BAD_PROJECT}[tool.ruff]\nlint.select = ['F']\n", "a.py": BAD},
        "a.py",
        "pyproject.toml",
    ),
    "ruff's extend-include": Case(
        "ruff",
        {
            "base.toml": "extend-include = ['*.pyw', '*.md']\n",
            "ruff.toml": "extend = 'base.toml'\nextend-include = ['bin/*']\n",
            "x/ruff.toml": "",
        }
        | bad("a.pyw y/a.pyw x/a.pyw bin/run y/bin/run a.md"),
        "a.pyw y/a.pyw bin/run",
        "x/a.pyw y/bin/run a.md",
    ),
    "ruff's include": Case(
        "ruff",
        {"ruff.toml": "include = ['src/**/*.py', '{a,b}.wsgi']\n", "pyproject.toml": BAD_PROJECT}
        | bad("a.py src/a.py b.wsgi x/b.wsgi"),
        "src/a.py b.wsgi",
        "pyproject.toml x/b.wsgi",
    ),
    "Markdown under ruff format": Case(
        "ruff-format",
        {"pyproject.toml": "[tool.ruff]\nformat.exclude = ['old/*']\n", "good.md": "# a\n"}
        | bad("a.md old/a.md a.markdown", BAD_MARKDOWN),
        "a.md",
        "pyproject.toml old/a.md a.markdown",
    ),
}


def failed_by_the_bare_tool(box, validator):
    command, pattern = BARE[validator]
    words = shlex.split(command)
    need(words[0])
    done = subprocess.run(words, cwd=box.root, capture_output=True, text=True, check=False)
    if "support is missing for json5" in done.stdout:
        need("pyjson5")  # The program of the json5 package.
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
    assert all(statuses[file] == "clean" for file in case.files if file.startswith("good."))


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
