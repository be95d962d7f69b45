"""``defence hook``, given what a coding agent sends."""

import json
import os

import pytest

from tests.support import need


def hook(box, tool, name, event="PreToolUse", response=None, **given):
    payload = {
        "hook_event_name": event,
        "cwd": str(box.root),
        "tool_name": tool,
        "tool_input": {"file_path": str(box.root / name), **given},
        "tool_response": response,
    }
    return box.defence("hook", cwd=box.outside, stdin=json.dumps(payload))


def context(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def test_a_write_that_would_be_rolled_back_is_blocked(box):
    done = hook(box, "Write", "d/a.json", content="[1,")
    assert (done.returncode, os.listdir(box.root)) == (2, [])
    assert "d/a.json:1:4: defence.syntax" in done.stderr


@pytest.mark.parametrize(
    ("text", "given", "code"),
    [
        ("x = 1\n", {"new_string": "2"}, 0),
        ("x = 1\n", {"new_string": "("}, 2),
        ("x = 1 +\n", {"new_string": "("}, 0),
        ("1 + 1\n", {"new_string": "(", "replace_all": True}, 2),
        ("1 + 1\n", {"new_string": "("}, 1),
    ],
)
def test_an_edit_is_judged_against_the_file(box, text, given, code):
    done = hook(box.write({"a.py": text}), "Edit", "a.py", old_string="1", **given)
    assert (done.returncode, (box.root / "a.py").read_text()) == (code, text)


def test_only_validators_that_roll_back_run_before_the_write(box):
    assert (hook(box.tool(), "Write", "a.txt", content="bad").returncode, box.runs()) == (0, [])
    box.tool(settings="rollback_on_fail = true")
    assert hook(box, "Write", "a.txt", content="bad").returncode == 2


def test_no_verdict_is_said_and_does_not_block(box):
    box.tool("sys.exit(9)", settings="rollback_on_fail = true")
    done = hook(box, "Write", "a.txt", content="bad")
    assert (done.returncode, "NOT CHECKED" in done.stderr) == (0, True)
    box.write({"a.txt": "bad"})
    assert "NOT CHECKED" in context(hook(box, "Write", "a.txt", "PostToolUse", content="bad"))


@pytest.mark.parametrize("source", ["the first hook", "the response", "the edit"])
def test_afterwards_only_new_findings_and_advice_are_reported(box, source):
    need("ruff")
    old, new = "os\n", "os\nsys\n"
    advice = "[advice.a]\nwhen = 'existing-file'\ncontains = 'sys'\nmessage = 'mind the path'"
    box.config(f"[validators.ruff]\nargs = '--select F821'\n{advice}").write({"a.py": old})
    tool, given = "Write", {"content": new}
    if source == "the first hook":
        assert hook(box, tool, "a.py", **given).returncode == 0
    elif source == "the response":
        given["response"] = {"originalFile": old}
    else:
        tool, given = "Edit", {"old_string": old, "new_string": new}
    said = context(hook(box.write({"a.py": new}), tool, "a.py", "PostToolUse", **given))
    assert ("`sys`" in said, "`os`" in said, "advice: mind the path" in said) == (True, False, True)


def test_what_is_not_ours_or_not_news_passes_quietly(box):
    clean = hook(box.write({"a.py": ""}), "Write", "a.py", "PostToolUse", content="")
    for done in (clean, hook(box, "Read", "a.py"), hook(box, "Write", "../a.py", content="(")):
        assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("payload", ["", "[]", '{"tool_name": "Write", "tool_input": 1}'])
def test_an_unreadable_payload_does_not_block(box, payload):
    done = box.defence("hook", stdin=payload)
    assert (done.returncode, "payload" in done.stderr) == (1, True)


def test_a_mistake_in_the_setup_does_not_block(box):
    assert box.defence("hook", "--typo").returncode == 1
    done = hook(box.config("typo = 1"), "Write", "a.py", content="(")
    assert (done.returncode, "typo" in done.stderr) == (1, True)
