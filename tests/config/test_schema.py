"""``defence schema`` and the reader agree, since both come from one table of keys."""

import json
import subprocess
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.catalogue import BUNDLED
from pytest_defence.config.keys import keys_of
from pytest_defence.config.reading import read_config
from pytest_defence.config.settings import Advice, Config, Formatter, Settings
from pytest_defence.config.table import Table
from pytest_defence.errors import UsageError
from tests.support import DEFENCE, need

CHECKOUT = Path(__file__).parents[2]
SECTIONS = {Config: None, Settings: "validators", Formatter: "formatters", Advice: "advice"}
KEYS = [(each, name) for each in SECTIONS for key in keys_of(each) for name in key.names]
# How the reader says that a type, a choice or a key is wrong. Its other complaints need a project.
WRONG_SHAPE = ("unknown key", "unknown value", ": must be a ", ": must be true", "validator's name")
WORDS = ["", "a", "a {file}", "(?P<msg>.)", "python", "edit", "regex", "check", "file", "strict"]
SCALARS = [*WORDS, "slow", "new-file", True, False, -1, 0, 0.5, 3]
SAMPLES = [*SCALARS, [], {}, [[]], [{}], *([s] for s in SCALARS), *({"a": s} for s in SCALARS)]
SAMPLES += [{"a": []}, {"a": {}}, {"a b": {}}, {"a": {"cmd": "a {file}"}}]
# The keys without which the reader refuses these for another reason.
COMPANY = {
    "output": {"cmd": "a {file}"},
    "pattern": {"cmd": "a {file}", "output": "regex"},
}


@cache
def printed():
    return subprocess.run([DEFENCE, "schema"], capture_output=True, check=True).stdout


@cache
def schema():
    jsonschema.Draft7Validator.check_schema(document := json.loads(printed()))
    return jsonschema.Draft7Validator(document)


def config_with(section, keys, name="t"):
    required = {"cmd": "a {file}"} if section is Formatter else {}
    return {SECTIONS[section]: {name: required | keys}} if SECTIONS[section] else keys


def agreed(config):
    """Whether the reader accepts a config, having checked that the schema is of the same mind."""
    try:
        read_config(Table(config, CHECKOUT / "defence.toml"))
    except UsageError as error:
        complaint = str(error)
    else:
        schema().validate(config)
        return True
    if any(each in complaint for each in WRONG_SHAPE):
        assert not schema().is_valid(config), complaint
    return False


@pytest.mark.parametrize(("section", "key"), KEYS)
def test_they_agree_on_each_key_with_each_kind_of_value(section, key):
    values = [*SAMPLES, ".", "sarif"]
    verdicts = {agreed(config_with(section, COMPANY.get(key, {}) | {key: v})) for v in values}
    assert verdicts == {True, False}


@st.composite
def configs(draw):
    """Mostly well typed, with keys that are sometimes another table's or nobody's."""
    config = {}
    for section in draw(st.sets(st.sampled_from([*SECTIONS]), min_size=1).map(in_order)):
        own = st.sampled_from([key for each, key in KEYS if each is section])
        keys = draw(st.lists(own, max_size=4)) + draw(st.lists(ANY_KEY, max_size=1))
        table = {key: draw(st.sampled_from(fitting(section, key) or SAMPLES)) for key in keys}
        config |= config_with(section, table, draw(st.sampled_from(["t", "ruff", "a.b+c", "é"])))
    return config


ANY_KEY = st.sampled_from(["name", "root", "source", *(key for _, key in KEYS)])


def in_order(sections):
    return [each for each in SECTIONS if each in sections]


@cache
def fitting(section, key):
    return [each for each in SAMPLES if schema().is_valid(config_with(section, {key: each}))]


@given(configs())
def test_they_agree_on_whole_configs(config):
    agreed(config)


@pytest.mark.parametrize("section", SECTIONS)
def test_a_default_that_is_written_out_changes_nothing(section):
    def read(keys):
        config = read_config(Table(config_with(section, keys), CHECKOUT / "defence.toml"))
        return getattr(config, SECTIONS[section])[0] if SECTIONS[section] else config

    base = {"cmd": "a {file}"} if section is Settings else {}
    for key in keys_of(section):
        if key.default is not None:
            name = key.names[0]
            written, left_out = read(base | {name: key.default}), read(base)
            assert repr(getattr(written, name)) == repr(getattr(left_out, name))


def test_it_accepts_the_configs_of_this_project_and_of_each_release():
    schema().validate(tomli.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["defence"])
    for path in CHECKOUT.glob("tests/compatibility/*.toml"):
        files = tomli.loads(path.read_text("utf-8"))["project"]
        schema().validate(tomli.loads(files["defence.toml"]))


def test_it_offers_each_bundled_validator_and_describes_each_key():
    document = schema().schema
    assert [*document["properties"]["validators"]["properties"]] == [*BUNDLED]
    for table in (document, *document["definitions"].values()):
        for each in table.get("properties", {}).values():
            assert each["description"].endswith(".")
            assert "](" not in each["description"]


@pytest.mark.catalogue
@pytest.mark.parametrize(
    "command",
    [
        "taplo lint defence.toml",
        "tombi lint --offline defence.toml",
        "check-jsonschema --schemafile defence.schema.json defence.toml",
    ],
)
def test_real_tools_read_it(box, command):
    def passes(text):
        box.config(f"#:schema ./defence.schema.json\n\n[validators.ruff]\n{text}\n")
        return subprocess.run(command.split(), capture_output=True).returncode == 0

    need(command.split()[0])
    box.write({"defence.schema.json": printed()})
    texts = ["timeout = 5\ntypes = ['python']\nenv.A = 1", "timout = 5", "timeout = '5'"]
    assert [passes(each) for each in texts] == [True, False, False]


def test_a_sweep_loads_no_description_of_the_keys(box, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = box.config("[validators.jsonlint]\ntimeout = 5").defence("check").stderr
    assert "pytest_defence.config.settings" in imported
    assert "pytest_defence.config.keys" not in imported
