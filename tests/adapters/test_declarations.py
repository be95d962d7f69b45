"""What the bundled Python adapters declare of their tools."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_defence import UsageError
from pytest_defence.adapters.definition import check_patterns
from pytest_defence.catalogue import BUNDLED, bundled
from pytest_defence.config.table import Table
from pytest_defence.contracts.runner import validator_for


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


def test_the_patterns_of_every_bundled_tool_compile():
    for name in BUNDLED:
        check_patterns(bundled(name))
    with pytest.raises(UsageError, match="suppressions: not a valid regular expression"):
        check_patterns(SimpleNamespace(definition=Table({"suppressions": "("}, Path("t.toml"))))
