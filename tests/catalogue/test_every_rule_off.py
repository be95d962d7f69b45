"""A tool that a project has left with no rule has checked nothing."""

import pytest

from pytest_defence.catalogue import bundled
from tests.support import need

pytestmark = pytest.mark.catalogue

PY, MD = {"a.py": "a = 1\n"}, {"a.md": "# Title\n"}
# The tool, a file that it passes, its config with every rule off, and the same with one on.
CASES = [
    ("ruff", PY, "ruff.toml", "lint.select = []", "lint.select = ['F401']"),
    (
        "ruff",
        PY,
        "ruff.toml",
        "[lint]\nselect = ['F4']\nignore = ['F']\nper-file-ignores.'*' = ['F']",
        None,
    ),
    (
        "ruff",
        PY,
        "ruff.toml",
        "lint.per-file-ignores.'**/{a,b}.py' = ['ALL']",
        "lint.per-file-ignores.'!a.py' = ['ALL']",
    ),
    (
        "markdownlint",
        MD,
        ".markdownlint.yaml",
        "default: false\nMD013: false",
        "default: false\nMD013: {line_length: 99}",
    ),
    (
        "pyright",
        PY,
        "pyrightconfig.json",
        '{"typeCheckingMode": "off"}',
        '{"typeCheckingMode": "off", "strict": ["a.py"]}',
    ),
    ("pylint", PY, ".pylintrc", "[MAIN]\ndisable = all", "[MAIN]\ndisable = all\nenable = W0611"),
    ("ty", PY, "ty.toml", "rules.all = 'ignore'", "rules.all = 'warn'"),
    ("yamllint", {"a.yml": "a: 1\n"}, ".yamllint", "rules: {}\n", "rules:\n  colons: enable\n"),
    (
        "oxlint",
        {"a.js": "f();\n"},
        ".oxlintrc.json",
        '{"categories": {"correctness": "off"}}',
        '{"categories": {"correctness": "off"}, "rules": {"no-debugger": "error"}}',
    ),
    (
        "sqlfluff",
        {"a.sql": "SELECT 1\n"},
        ".sqlfluff",
        "[sqlfluff]\ndialect=ansi\nexclude_rules=all",
        None,
    ),
]


@pytest.mark.parametrize(("name", "files", "config", "off", "on"), CASES)
def test_it_skips(box, name, files, config, off, on):
    need(bundled(name).tool)
    (pair,) = (f"{file}::{name}" for file in files)
    checked = box.config(f"[validators.{name}]").write(files | {config: off}).check(pair)
    assert (checked.statuses(), "off" in checked.reason(pair)) == ({pair: "skipped"}, True)
    if on:
        assert box.write({config: on}).check(pair).statuses() == {pair: "clean"}


def test_a_syntax_error_still_stands(box):
    need("ruff")
    box.config("[validators.ruff]").write({"ruff.toml": "lint.select = []", "a.py": "a = ("})
    assert box.check().statuses("::ruff") == {"a.py::ruff": "finding"}
