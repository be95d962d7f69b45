"""No content, and no want of a config, makes a run green without a check."""

import pytest

from tests.support import need

KEY = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{'Ab1/' * 16}\n"
HYGIENE = "[validators.hygiene]\n"


def test_python_that_is_too_new_to_parse_is_no_verdict_in_ci(box, monkeypatch):
    monkeypatch.setenv("CI", "true")
    box.write({"pyproject.toml": "[project]\nrequires-python = '>=3.99'", "a.py": "x = (\n"})
    checked = box.check()
    assert (checked.code, checked.statuses()["a.py::py-syntax"]) == (1, "no_verdict")
    assert "Python 3.99" in checked.reason("a.py::py-syntax")


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("validator", "tool", "file", "config"),
    [
        ("eslint", "eslint", "a.js", "eslint.config.mjs"),
        ("tsc-check", "tsc", "a.ts", "tsconfig.json"),
        ("stylelint", "stylelint", "a.css", ".stylelintrc.json"),
        ("ast-grep", "ast-grep", "a.py", "sgconfig.yml"),
        ("go-vet", "go", "a.go", "go.mod"),
    ],
)
def test_a_tool_with_no_config_for_any_file_is_no_verdict_in_ci(
    box, monkeypatch, validator, tool, file, config
):
    need(tool)
    monkeypatch.setenv("CI", "true")
    pair = f"{file}::{validator}"
    box.config(f"[validators.{validator}]").write({file: "a\n"})
    assert box.check("--select", validator, file).statuses() == {pair: "no_verdict"}
    box.write({f"package/{config}": ""})
    assert box.check("--select", validator, file).statuses() == {pair: "skipped"}


def test_text_over_the_limit_is_no_verdict_and_a_large_binary_is_not(box):
    box.config(f"max_file_bytes = 2000\n{HYGIENE}")
    box.write({"a.png": b"\0" * 3000, "blob": b"\0" * 3000})
    assert box.check().code == 0
    large = dict.fromkeys(["a.pem", "a.txt", "dump", "a.unknown"], "a\n" * 1500 + KEY)
    statuses = box.write(large).check(*large).statuses("hygiene")
    assert list(statuses.values()) == ["no_verdict"] * 4
