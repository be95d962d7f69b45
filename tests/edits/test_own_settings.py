"""An edit that would leave our own settings unreadable."""

import json

import pytest

from tests.rules.support import rule

RULE = next(iter(rule()))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("defence.toml", "exlude = 'x'\n"),
        ("defence.toml", "[validators.none-such]\n"),
        (RULE, "No front matter.\n"),
        ("defence-rules/new.md", "Nor here.\n"),
    ],
)
def test_it_is_undone_and_the_hook_blocks_it(box, name, text):
    box.config("exclude = 'x'\n").write(rule())
    before = {path: path.read_bytes() for path in box.root.rglob("*") if path.is_file()}
    done = box.defence("apply", "paste", name, stdin=text)
    assert (done.returncode, "defence.unloadable-settings" in done.stdout) == (1, True)
    assert {path: path.read_bytes() for path in box.root.rglob("*") if path.is_file()} == before
    call = {"tool_name": "Write", "tool_input": {"file_path": name, "content": text}}
    done = box.defence("hook", stdin=json.dumps(call))
    assert (done.returncode, "defence.unloadable-settings" in done.stderr) == (2, True)


def test_a_sound_edit_of_the_config_lands(box):
    box.config("exclude = 'x'\n")
    assert box.defence("apply", "edit", "defence.toml", "'x'", "'y'").returncode == 0


def test_the_hook_runs_no_plugin_that_is_only_proposed(box):
    box.config("").write({"p.py": "open('ran', 'w')\n"})
    given = {"file_path": "defence.toml", "content": "plugins = 'p.py'"}
    box.defence("hook", stdin=json.dumps({"tool_name": "Write", "tool_input": given}))
    assert not (box.root / "ran").exists()
