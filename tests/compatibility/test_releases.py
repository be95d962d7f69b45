"""What each release stored still opens whole, and what it documented still exists."""

import json
import os
import re
from importlib import import_module
from pathlib import Path

import pytest
import tomli

import pytest_defence
from pytest_defence.catalogue import BUNDLED


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.toml")), ids=lambda path: path.stem)
def release(request):
    return tomli.loads(request.param.read_text("utf-8"))


def keys_in(value, above=""):
    if isinstance(value, dict):
        for key, each in value.items():
            yield above + key
            yield from keys_in(each, f"{above}{key}.")
    elif isinstance(value, list):
        for each in value:
            yield from keys_in(each, above)


def test_its_config_rules_record_and_baseline_give_the_same_outcomes(box, release):
    checked = box.write(release["project"]).check()
    assert (checked.code, checked.statuses()) == (0, release["outcomes"])
    baselines = [text for name, text in release["project"].items() if name.endswith(".jsonl")]
    adopted = sum(text.count("\n") - 1 for text in baselines)
    assert checked.document["summary"]["accepted"] == adopted + 1  # And the one exception.


def test_its_interrupted_edit_is_recovered(box, release):
    box.write(release["project"] | release["interrupted"])
    directory = Path(os.environ["DEFENCE_STATE_DIR"], "journal")
    directory.mkdir(parents=True)
    for name, text in release["journal"].items():
        (directory / name).write_text(text.replace('"ROOT"', json.dumps(str(box.root))))
    assert "did not finish" in box.defence("list").stderr
    done = box.defence("recover")
    assert done.returncode == 0
    for name in release["interrupted"]:
        path = box.root / name
        assert (path.read_text() if path.exists() else None) == release["project"].get(name)
    kept = [Path(each).read_text() for each in re.findall(r"kept in (\S+)", done.stdout)]
    assert kept == list(release["interrupted"].values())


def test_its_json_keys_are_all_printed(box, release):
    box.write(release["project"])
    for command, keys in release["json_keys"].items():
        document = json.loads(box.defence(*command.split(), stdin="todo\n").stdout)
        assert set(keys) - set(keys_in(document)) == set(), command


def test_its_flags_are_all_offered(box, release):
    for command, flags in release["flags"].items():
        program, *words = command.split()
        offered = re.findall(r"--[\w-]+", getattr(box, program)(*words, "--help").stdout)
        assert set(flags) - set(offered) == set(), command


def test_its_names_all_exist(release):
    for module, names in release["exports"].items():
        assert [name for name in names if not hasattr(import_module(module), name)] == []
    for name, members in release["members"].items():
        owner = getattr(pytest_defence, name)
        assert set(members) - {*dir(owner), *owner.__annotations__} == set(), name
    assert set(release["catalogue"]["names"]) <= set(BUNDLED)
