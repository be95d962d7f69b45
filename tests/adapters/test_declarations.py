"""What the bundled Python adapters declare of their tools."""

import pytest

from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.contracts.runner import validator_for
from tests.adapters.payloads import statuses
from tests.adapters.test_php import ruleset
from tests.support import need

SUPPORT = {
    "eslint": {"eslint.config.mjs": "export default [{rules: {'no-debugger': 2}}];"},
    "go-vet": {"go.mod": "module m\n\ngo 1.21\n"},
    "phpmd": {"phpmd.xml": ruleset()},
    "ruff": {"ruff.toml": "lint.select = ['F']"},
    "stylelint": {".stylelintrc.json": '{"rules": {"block-no-empty": true}}'},
    "tsc-check": {"tsconfig.json": "{}"},
}
OWN = (
    *("actionlint", "bash-check", "gitleaks", "gofmt-check", "html-check", "inilint", "jit-index"),
    *("jsonlint", "markdownlint", "mypy", "node-check", "phplint", "phpunit", "prettier-check"),
    *("psr", "py-compile", "py-syntax", "pyright", "ruff-format", "shellcheck", "terraform-check"),
    *("tomllint", "xml-check", "xmllint", "yaml-check"),
)


@pytest.mark.parametrize("name", [*OWN, *SUPPORT])
def test_the_tool_objects_to_each_bad_example(run_adapter, name):
    adapter = bundled(name)
    need(*filter(None, [adapter.tool]))
    assert adapter.bad
    for text in adapter.bad:
        files = {adapter.example: text.replace("__N__", "0")}
        said = run_adapter(name, files, support=SUPPORT.get(name))
        assert statuses(said) == {adapter.example: "finding"}


def test_each_example_is_a_file_that_its_validator_takes(tmp_path):
    for name in BUNDLED:
        validator = validator_for(name, tmp_path, {})
        if example := validator.adapter.example:
            assert validator.match.matches(example) or validator.adapter.shebangs, name


def test_a_rule_s_page_is_offered_for_an_identifier_of_the_tool_s_shape(box):
    box.config("[validators.hadolint]\n[validators.own]\ncmd = 'shellcheck {files}'\nmatch = '*'")
    assert "If own printed it, see https://www.shellcheck.net/wiki/SC2086" in (
        said := box.defence("explain", "SC2086").stderr
    )
    assert "hadolint" not in said
    assert "/wiki/DL3006" in box.defence("explain", "DL3006").stderr
