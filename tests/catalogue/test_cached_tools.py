"""Each kind of input of these tools, changed under the real tool, causes a miss."""

import shutil

import pytest

from tests.support import need, rechecked

pytestmark = pytest.mark.catalogue

PASSES, FAILS = False, True
# These are in order unless `mine` is the project's own.
IMPORTS = "import mine.part\nimport zother\n"
NAMESPACE = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)"
WORKFLOW = ".github/workflows/a.yml"
STEPS = "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - {}\n"
ACTION = "name: a\ndescription: a\nruns: {using: node24, main: main.js}\n"
CALLED = STEPS.replace("push", "workflow_call").format("run: 'true'")
RULE = "[[rules]]\nid = 'word'\nregex = '{}'\n"
DJLINT_RULE = "- rule: {name: X001, message: m, flags: re.I, patterns: [hush]}"
NESTED = "<div>\n    <p>One</p>\n</div>\n"
KEEP_QUOTES = "[tool.black]\nskip-string-normalization = true\n"
WORDS = "One two three four five six seven eight nine ten.\n"

# A validator, the file that it checks and a title; then each change in turn, with its outcome.
STORIES = {
    ("isort", "a.py", "modules"): [
        ({"a.py": IMPORTS, "mine": "a script"}, PASSES),
        ({"mine.py": ""}, FAILS),
        ({"mine.py": None, "mine": None}, PASSES),
        ({"src/mine.abi3.so": ""}, FAILS),
    ],
    ("isort", "a.py", "namespace packages"): [
        ({"a.py": IMPORTS, "mine/data.txt": ""}, PASSES),
        ({"mine/other.py": ""}, FAILS),
        ({"mine/__init__.py": NAMESPACE}, PASSES),
        ({"mine/part/data.txt": ""}, FAILS),
    ],
    ("isort", "sub/a.pyx", "configs"): [
        ({"sub/a.pyx": "from mine cimport a\nfrom zother cimport b\n", "lib/mine.py": ""}, PASSES),
        ({"setup.cfg": "[isort]\nsrc_paths = lib,more/*\n"}, FAILS),
        ({"lib/mine.py": None}, PASSES),
        ({"more/new/mine.py": ""}, FAILS),
        ({"sub/.hg/store": ""}, PASSES),
    ],
    ("doc8", "docs/a.rst", "inputs"): [
        ({"docs/a.rst": "A link_.\n\n.. include:: ../b.txt\n"}, FAILS),
        ({"b.txt": ".. include:: c.txt\n", "c.txt": ""}, FAILS),
        ({"c.txt": ".. _link: https://example.invalid\n"}, PASSES),
        ({"tox.ini": "[doc8]\nmax-line-length = 4\n"}, FAILS),
    ],
    ("rstcheck", "docs/a.rst", "inputs"): [
        ({"docs/a.rst": "Text.\n\n.. include:: b.txt\n"}, FAILS),
        ({"docs/b.txt": "More.\n"}, PASSES),
        ({"docs/b.txt": None, "setup.cfg": "[rstcheck]\nignore_messages = .*include.*\n"}, PASSES),
    ],
    ("black", "sub/a.py", "where its search ends"): [
        ({"sub/a.py": "x = 'a'\n", "pyproject.toml": KEEP_QUOTES}, PASSES),
        ({"sub/.hg/store": ""}, FAILS),
    ],
    ("docstrfmt", "a.rst", "inputs"): [
        ({"a.rst": WORDS, "../.config/black": ""}, PASSES),
        ({"../.config/black": "[tool.docstrfmt]\nline_length = 20\n"}, FAILS),
        ({"pyproject.toml": "[tool.black]\n"}, PASSES),
    ],
    ("djlint", "sub/a.html", "inputs"): [
        ({"sub/a.html": "<p>hush</p>\n"}, PASSES),
        ({".djlint_rules.yaml": DJLINT_RULE}, FAILS),
        ({"sub/.hg/store": ""}, PASSES),
    ],
    ("djlint-format", "sub/a.html", "inputs"): [
        ({"sub/a.html": NESTED}, PASSES),
        ({".editorconfig": "[*]\nindent_size = 2\n", ".djlintrc": "{}"}, FAILS),
        ({"sub/.djlint_rules.yaml": "[]"}, PASSES),
    ],
    ("gitleaks", "a.txt", "inputs"): [
        ({"a.txt": "hush\n"}, PASSES),
        ({".gitleaks.toml": "extend.Path = 'base'", "base": RULE.format("loud")}, PASSES),
        ({"base": RULE.format("hush")}, FAILS),
        ({".gitleaksignore": "a.txt:word:1\n"}, PASSES),
        ({"a.txt": ""}, PASSES),
    ],
    ("actionlint", WORKFLOW, "actions"): [
        ({WORKFLOW: STEPS.format("uses: >-\n          ./act")}, PASSES),
        ({"act/action.yml": ACTION}, FAILS),
        ({"act/main.js": ""}, PASSES),
        ({"act/action.yml": ACTION + "inputs: {a: {required: true, description: a}}"}, FAILS),
        ({".github/actionlint.yml": "paths: {'**': {ignore: [missing]}}"}, PASSES),
    ],
    ("actionlint", WORKFLOW, "workflows"): [
        ({WORKFLOW: "on: push\njobs: {a: {uses: ./.github/workflows/b.yml}}"}, FAILS),
        ({".github/workflows/b.yml": CALLED}, PASSES),
        ({".github/workflows/b.yml": STEPS.format("run: 'true'")}, FAILS),
    ],
    ("actionlint", WORKFLOW, "scripts"): [
        ({WORKFLOW: STEPS.format('run: "name=1\\nsource a.sh"'), "a.sh": ". ./b.sh\n"}, FAILS),
        ({"b.sh": 'echo "$name"\n'}, PASSES),
        ({"b.sh": "echo\n"}, FAILS),
    ],
    ("terraform-check", "a.tf", "inputs"): [
        ({"a.tf": "a = 1\n"}, PASSES),
        ({"a.tf": "a=1\n"}, FAILS),
    ],
    ("sort-package-json", "package.json", "inputs"): [
        ({"package.json": '{\n  "dependencies": {\n    "a": "1",\n    "B": "1"\n  }\n}\n'}, PASSES),
        ({"yarn.lock": ""}, FAILS),
    ],
}

# A validator, the file that it checks with its text, more files, and `args`.
UNLISTED = [
    ("isort", "a.py", IMPORTS, {".isort.cfg": "[settings]\nskip_gitignore = True\n"}, []),
    ("isort", "a.py", IMPORTS, {"pyproject.toml": "tool.isort.known_first_party = ['./']"}, []),
    ("isort", "a.py", IMPORTS, {}, ["--src", "lib"]),
    ("isort", "a.py", IMPORTS, {}, ["--settings-path", "."]),
    ("doc8", "a.rst", ".. raw:: html\n   :file: b.html\n", {}, []),
    ("doc8", "a.rst", ".. include:: b\n   c.txt\n", {}, []),
    ("doc8", "a.rst", "Text. \n", {"docutils.conf": ""}, []),
    ("doc8", "a.rst", "Text. \n", {}, ["--no-sphinx"]),
    ("rstcheck", "a.rst", "A link_.\n\n.. code:: c\n\n   int a;\n", {}, []),
    ("rstcheck", "a.rst", "A link_.\n", {}, ["--config", "."]),
    ("djlint", "a.html", "<p>\n", {".djlint_rules.yaml": "[] # python_module"}, []),
    ("djlint", "a.html", "<p>\n", {}, ["--use-gitignore"]),
    ("djlint-format", "a.html", "<p> </p>", {"djlint.toml": "use_gitignore = true"}, []),
    ("actionlint", WORKFLOW, STEPS.format("run: 'true'"), {}, ["-shellcheck=shellcheck"]),
    ("terraform-check", "a.tf", "a = 1\n", {}, ["validate"]),
]


def configure(box, validator, file, args=()):
    need({"djlint-format": "djlint", "terraform-check": "terraform"}.get(validator, validator))
    need(*["shellcheck"] * (validator == "actionlint"))
    box.git("init", "-q")
    box.config(f"[validators.{validator}]\nmatch = '{file}'\nargs = {list(args)}")


@pytest.mark.parametrize(("validator", "file", "title"), STORIES)
def test_each_input_is_in_the_key(box, monkeypatch, validator, file, title):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(box.root.parent / ".config"))
    configure(box, validator, file)
    for changes, fails in STORIES[validator, file, title]:
        assert rechecked(box, changes) == [file] * fails, changes


@pytest.mark.parametrize(("validator", "file", "text", "more", "args"), UNLISTED)
def test_what_may_read_more_is_not_cached(box, validator, file, text, more, args):
    configure(box, validator, file, args)
    box.write({file: text, **more}).check()
    result = box.check().results[f"{file}::{validator}"]
    assert result["status"] in ("clean", "finding")
    assert not result["cached"]


def test_isort_serves_another_clone_unless_an_import_has_its_name(box):
    configure(box, "isort", "a.py")
    assert rechecked(box, {"a.py": IMPORTS, "pyproject.toml": "[tool.isort]\natomic = true"}) == []
    for name, expected in {"clone": ("clean", True), "mine": ("finding", False)}.items():
        box.write({"part.py": ""})
        shutil.copytree(box.root, box.outside / name)
        result = box.check(cwd=box.outside / name).results["a.py::isort"]
        assert (result["status"], result["cached"]) == expected


def test_gitleaks_follows_its_variables_and_its_options(box, monkeypatch):
    configure(box, "gitleaks", "a.txt", ["-i", "lists"])
    assert rechecked(box, {"a.txt": "hush\n", "base": RULE.format("hush")}) == []
    monkeypatch.setenv("GITLEAKS_CONFIG_TOML", "extend.path = 'base'")
    assert rechecked(box) == ["a.txt"]
    assert rechecked(box, {"lists/.gitleaksignore": "a.txt:word:1\n"}) == []
    assert rechecked(box, {"base": RULE.format("hush").replace("word", "other")}) == ["a.txt"]


def test_actionlint_notices_a_new_helper(box):
    configure(box, "actionlint", WORKFLOW)
    box.write({WORKFLOW: STEPS.format("{run: import os, shell: python}")})
    for release, says in enumerate(["", "<stdin>:1:1: unused"]):
        script = f'#!/bin/sh\n[ "$1" ] && echo {release} && exit\ncat >/dev/null; echo "{says}"\n'
        box.write({"node_modules/.bin/pyflakes": script})
        (box.root / "node_modules/.bin/pyflakes").chmod(0o755)
        assert rechecked(box) == [WORKFLOW] * release
