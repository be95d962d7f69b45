"""What each release stored still opens whole, and what it documented still exists."""

import json
import os
import re
import subprocess
from importlib import import_module
from pathlib import Path

import pytest
import tomli

from tests.support import DEFENCE

RELEASES = {
    path.stem: tomli.loads(path.read_text("utf-8"))
    for path in sorted(Path(__file__).parent.glob("*.toml"))
}


def releases_with(table):
    chosen = {name: release for name, release in RELEASES.items() if table in release}
    return pytest.mark.parametrize("release", chosen.values(), ids=chosen)


def keys_in(value, above=""):
    if isinstance(value, dict):
        for key, each in value.items():
            yield above + key
            yield from keys_in(each, f"{above}{key}.")
    elif isinstance(value, list):
        for each in value:
            yield from keys_in(each, above)


@releases_with("outcomes")
def test_its_config_rules_record_and_baseline_give_the_same_outcomes(box, release):
    box.write(release["project"]).defence("context")  # The changelog's step for generated text.
    checked = box.check()
    assert (checked.code, checked.statuses()) == (0, release["outcomes"])
    baselines = [text for name, text in release["project"].items() if name.endswith(".jsonl")]
    adopted = sum(text.count("\n") - 1 for text in baselines)
    exceptions = release["project"]["defence-record.toml"].count("[[exception]]")
    assert checked.document["summary"]["accepted"] == adopted + exceptions


@releases_with("hooks")
def test_its_installed_hook_fixes_and_refuses_commits_and_can_be_removed(box, release):
    box.write(release["project"]).commit()
    hook = box.root / ".git/hooks/pre-commit"
    hook.write_text(release["hooks"]["pre-commit"].replace("=DEFENCE\n", f"={DEFENCE}\n"))
    hook.chmod(0o755)
    assert box.write({"plan.txt": "more \n"}).commit().git("show", "HEAD:plan.txt") == b"more\n"
    with pytest.raises(subprocess.CalledProcessError):
        box.write({"plan.txt": "todo\n"}).commit()
    assert (box.defence("uninstall").returncode, hook.exists()) == (0, False)


@releases_with("journal")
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


@releases_with("json_keys")
def test_its_json_keys_are_all_printed(box, release):
    box.write(release["project"])
    for command, keys in release["json_keys"].items():
        document = json.loads(box.defence(*command.split(), stdin="todo\n").stdout)
        assert set(keys) - set(keys_in(document)) == set(), command


@releases_with("flags")
def test_its_flags_are_all_offered(box, release):
    for command, flags in release["flags"].items():
        program, *words = command.split()
        offered = re.findall(r"--[\w-]+", getattr(box, program)(*words, "--help").stdout)
        assert set(flags) - set(offered) == set(), command


@releases_with("exports")
def test_its_names_all_exist(release):
    for module, names in release["exports"].items():
        assert [name for name in names if not hasattr(import_module(module), name)] == []
