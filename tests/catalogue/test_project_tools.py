"""basedpyright, deptry, pydoclint and detect-secrets, on the real tools."""

import hashlib
import json
import subprocess
import sys

import pytest

from pytest_defence.catalogue import bundled
from pytest_defence.contracts import AdapterContract
from tests.support import need

pytestmark = pytest.mark.catalogue

MISTYPED = 'x: int = ""\n'
PROJECT = "[project]\nname = 'a'\nversion = '1'\ndependencies = [{}]\n"
MISDOCUMENTED = bundled("pydoclint").bad[0]
VALUE = "Vq7mXw2kLp"
LEAK = f'password = "{VALUE}"\n'
DIGEST = hashlib.sha1(VALUE.encode()).hexdigest()
PLUGIN = """
import pathlib, re
from detect_secrets.plugins.base import RegexBasedDetector

class Own(RegexBasedDetector):
    secret_type = "Own"
    denylist = [re.compile(r"own-\\w+")]

    def verify(self, secret):
        pathlib.Path("verified").touch()

    def analyze_string(self, string):
        if "crash" in string:
            raise RuntimeError(string)
        return super().analyze_string(string)
"""


def secrets_baseline(*files, **settings):
    entry = {"type": "Secret Keyword", "hashed_secret": DIGEST, "line_number": 9}
    results = {file: [entry] for file in files}
    plugins = [{"name": "KeywordDetector"}]
    return json.dumps({"version": "1.4.0", "plugins_used": plugins, "results": results, **settings})


class TestBasedPyright(AdapterContract):
    adapter = "basedpyright"
    filename = "example.py"
    good = "x: int = 1\n"
    bad = "x: int = 1\ny = '😀'; z: int = ''\n"
    line, col, code = 2, 19, "reportAssignmentType"
    broken = "def f(:\n"
    ignored = {"pyproject.toml": "[tool.basedpyright]\nignore = ['example.py']\n"}
    broken_config = {"pyproject.toml": "[tool.basedpyright]\nunheardOf = 1\n"}
    relaxed = {"pyproject.toml": "[tool.basedpyright]\nreportAssignmentType = false\n"}


class TestDeptry(AdapterContract):
    adapter = "deptry"
    filename = "example.py"
    good = "import os\n"
    bad = "import os\ny = '😀'; import undeclared\n"
    line, col, code = 2, 17, "DEP001"
    broken = "def f(:\n"
    comment = "# {}"
    support = {"requirements.txt": ""}
    ignored = {"pyproject.toml": "[tool.deptry]\nextend_exclude = ['example.py']\n"}
    broken_config = {"pyproject.toml": "[tool.deptry]\nunheard_of = 1\n"}
    relaxed = {"pyproject.toml": "[tool.deptry]\nignore = ['DEP001']\n"}


class TestDetectSecrets(AdapterContract):
    adapter = "detect-secrets"
    filename = "example.txt"
    good = "nothing\n"
    bad = good + LEAK
    line, code = 2, "secret-keyword"
    ignored = {
        ".secrets.baseline": secrets_baseline(
            filters_used=[
                {"path": "detect_secrets.filters.regex.should_exclude_file", "pattern": ["example"]}
            ]
        )
    }
    broken_config = {".secrets.baseline": "{"}
    relaxed = {".secrets.baseline": secrets_baseline("example.txt")}


def contents(box):
    return {path: path.read_bytes() for path in box.root.rglob("*") if path.is_file()}


def statuses(box, validator, files, settings=""):
    """Return each file's status, from a check that must leave the project as it was."""
    need(bundled(validator).tool)
    box.write(files).config(f"[validators.{validator}]\n{settings}")
    before = contents(box)
    found = box.check().statuses(f"::{validator}")
    assert contents(box) == before
    found.pop(f"defence.toml::{validator}", None)
    return {pair.partition("::")[0]: status for pair, status in found.items()}


@pytest.mark.parametrize(
    ("config", "args", "warned", "silenced"),
    [
        ("", [], "finding", "finding"),
        ("", ["--level", "error"], "clean", "finding"),
        ("typeCheckingMode = 'standard'", [], "clean", "skipped"),
    ],
)
def test_basedpyright_s_mode_decides_on_warnings_and_comments(box, config, args, warned, silenced):
    files = {
        "pyproject.toml": f"[tool.basedpyright]\n{config}\n",
        "warned.py": "1 + 2\n",
        "silenced.py": "# type: ignore\n" + MISTYPED,
    }
    found = statuses(box, "basedpyright", files, f"args = {args}")
    assert found == {"warned.py": warned, "silenced.py": silenced}


def test_basedpyright_obeys_its_baseline_and_never_updates_it(box):
    entry = {"code": "reportAssignmentType", "range": {"startColumn": 9, "endColumn": 11}}
    name = ".basedpyright/baseline.json"
    files = {name: json.dumps({"files": {"./a.py": [entry, entry]}}), "a.py": MISTYPED}
    assert statuses(box, "basedpyright", files, "args = '--writebaseline'") == {"a.py": "clean"}
    assert statuses(box, "basedpyright", {}) == {"a.py": "clean"}
    assert statuses(box, "basedpyright", {name: '{"files": {}}'}) == {"a.py": "finding"}
    assert statuses(box, "basedpyright", {name: "{"}) == {"a.py": "no_verdict"}


def test_deptry_judges_only_what_it_read(box):
    files = {
        "pyproject.toml": PROJECT.format("'unused'") + "[tool.deptry]\njson_output = 'out.json'\n",
        "requirements.txt": "other\n",
        "a.py": "import os\n",
        "broken.py": "import undeclared\ndef f(:\n",
        "tests/test_a.py": "import undeclared\n",
        "sub/pyproject.toml": PROJECT.format("'used'") + "[tool.deptry]\n",
        "sub/b.py": "import used\n",
    }
    assert statuses(box, "deptry", files) == {
        "pyproject.toml": "finding",
        "requirements.txt": "skipped",
        "a.py": "clean",
        "broken.py": "no_verdict",
        "tests/test_a.py": "skipped",
        "sub/pyproject.toml": "clean",
        "sub/b.py": "clean",
    }


def test_deptry_scans_the_directory_in_its_arguments(box):
    files = {"requirements.txt": "", "src/a.py": "import b\n", "src/b.py": "", "c.py": "import d\n"}
    found = statuses(box, "deptry", files, "args = '--no-ansi src'")
    assert (found["src/a.py"], found["c.py"]) == ("clean", "skipped")
    assert found["requirements.txt"] == "clean"
    found = statuses(box, "deptry", {}, "args = '--extend-exclude src'")
    assert (found["src/a.py"], found["c.py"]) == ("skipped", "finding")
    assert statuses(box, "deptry", {}, "args = '-i DEP001,DEP003,DEP004'")["c.py"] == "skipped"


def test_deptry_knows_the_modules_of_the_project_s_packages(box):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.root / ".venv"], check=True)
    metadata = next(box.root.glob(".venv/**/site-packages")).relative_to(box.root) / "x-1.dist-info"
    files = {
        f"{metadata.as_posix()}/METADATA": "Name: x\nVersion: 1\n",
        f"{metadata.as_posix()}/top_level.txt": "unlike\n",
        "requirements.txt": "x\n",
        "a.py": "import unlike\n",
    }
    assert statuses(box, "deptry", files) == {"requirements.txt": "clean", "a.py": "clean"}


def test_pydoclint_obeys_its_baseline_and_never_updates_it(box):
    need("pydoclint")
    config = "[tool.pydoclint]\nbaseline = 'known.txt'\nauto-regenerate-baseline = true\n"
    box.write({"pyproject.toml": config, "a.py": MISDOCUMENTED, "b.py": MISDOCUMENTED})
    subprocess.run(["pydoclint", "--generate-baseline=True", "."], cwd=box.root, check=True)
    assert statuses(box, "pydoclint", {"b.py": "x = 1\n"}) == {"a.py": "clean", "b.py": "clean"}
    assert statuses(box, "pydoclint", {"known.txt": ""})["a.py"] == "finding"


@pytest.mark.parametrize(
    ("config", "status"),
    [("quiet = true", "clean"), ("[[[", "no_verdict"), ("style = 'odd'", "no_verdict")],
)
def test_pydoclint_under_an_awkward_config(box, config, status):
    files = {"pyproject.toml": f"[tool.pydoclint]\n{config}\n", "a.py": "def f():\n    'Do.'\n"}
    assert statuses(box, "pydoclint", files) == {"a.py": status}


def test_detect_secrets_obeys_its_baseline_and_never_updates_it(box):
    files = {"known.json": secrets_baseline("old.txt"), "old.txt": LEAK}
    settings = "args = '--baseline known.json'"
    found = statuses(box, "detect-secrets", files, settings)
    assert found == {"known.json": "skipped", "old.txt": "clean"}
    assert statuses(box, "detect-secrets", {"new.txt": LEAK}, settings)["new.txt"] == "finding"
    missing = statuses(box, "detect-secrets", {}, "args = '--baseline missing.json'")
    assert set(missing.values()) == {"no_verdict"}


def test_detect_secrets_skips_what_it_does_not_search(box):
    (box.root / "latin.txt").write_bytes(LEAK.encode() + b"\xe9\n")
    found = statuses(box, "detect-secrets", {"poetry.lock": LEAK, "a.css": LEAK})
    assert found == dict.fromkeys(["latin.txt", "poetry.lock", "a.css"], "skipped")


def test_detect_secrets_without_plugins_gives_no_verdict(box):
    files = {".secrets.baseline": secrets_baseline(plugins_used=[]), "a.txt": LEAK}
    assert statuses(box, "detect-secrets", files)["a.txt"] == "no_verdict"


def test_detect_secrets_neither_verifies_nor_reveals_a_secret(box):
    files = {"plugin.py": PLUGIN, "a.txt": f"own-{VALUE}\n" + LEAK, "b.txt": f"crash {VALUE}\n"}
    found = statuses(box, "detect-secrets", files, "args = '--plugin plugin.py'\nmatch = '*.txt'")
    assert found == {"a.txt": "finding", "b.txt": "no_verdict"}
    for form in ("--format=json", "--format=text"):
        done = box.defence("check", form)
        assert "a.txt" in done.stdout
        assert VALUE not in done.stdout + done.stderr
        assert DIGEST not in done.stdout + done.stderr
