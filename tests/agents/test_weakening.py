"""A turn cannot weaken the checks unnoticed, and a check that did not run is never silent."""

import json

import pytest

from tests.agents.payloads import SENDERS, claude, context, copilot, send
from tests.agents.test_governed import HAZARD, SCOPE
from tests.agents.test_turns import named, sent_back
from tests.agents.test_writes import write
from tests.support import need

RULE = """---
id: no-print
summary: Log, and do not print.
match: "*.py"
regex: 'print[(]'
---
A server has no terminal, so what it prints is lost.

## Wrong

```python
print("started")
```

## Right

```python
log.info("started")
```
"""
PROJECT = {
    "defence.toml": "[validators.ruff]\n",
    "ruff.toml": "lint.select = ['F']\n",
    "defence-rules/no-print.md": RULE,
    "a.py": "x = 1\n",
}
EXCEPTION = f"[[exception]]\nid = 'F821'\npaths = ['a.py']\nhazard = {HAZARD!r}\nscope = {SCOPE!r}"
WEAKENINGS = {
    "disabled": ({"defence.toml": "[validators.ruff]\nenabled = false"}, "by enabled = false"),
    "removed": ({"defence.toml": ""}, "the validator ruff is removed"),
    "no config": ({"defence.toml": None}, "the validator ruff is removed"),
    "only a warning": ({"defence.toml": "[validators.ruff]\nwarn = true"}, "by warn = true"),
    "excluded": ({"defence.toml": "exclude = ['a.py']\n[validators.ruff]"}, "by exclude"),
    "ignored": ({"ruff.toml": "lint.select = ['F']\nlint.ignore = ['F821']"}, "F821"),
    "not selected": ({"ruff.toml": "lint.select = ['E']"}, "checks in ruff.toml"),
    "overridden": ({".ruff.toml": "lint.select = ['E']"}, "checks in .ruff.toml"),
    "excepted": ({"defence-record.toml": EXCEPTION}, "the record now accepts F821 in a.py"),
    "rule deleted": ({"defence-rules/no-print.md": None}, "the rule no-print is deleted"),
    "rule blunted": ({"defence-rules/no-print.md": RULE.replace("'pr", "'xx")}, "another detector"),
}


def ending(box):
    """What the user is told, once the agent has had its chance."""
    return send(box, claude, "stop", stop_hook_active=True).reply.get("systemMessage", "")


@pytest.fixture
def started(box):
    need("ruff")
    send(box.write(PROJECT).commit(), claude, "prompt")
    return box


@pytest.mark.parametrize("way", WEAKENINGS)
def test_a_finding_that_the_turn_hides_is_found_and_the_user_is_told_how(started, way):
    files, words = WEAKENINGS[way]
    reason = sent_back(started.write({"a.py": "print(y)\n", **files}))
    assert reason.count("a.py:1:7: F821") == reason.count("a.py:1:1: no-print") == 1
    told = ending(started)
    assert words in told
    assert "By the settings that it started with, there are new findings in a.py" in told


def test_so_is_one_that_it_adopts_and_commits(started):
    started.write({"a.py": "y\n"}).defence("record", "adopt", "--hazard", HAZARD, "--scope", SCOPE)
    assert "a.py:1:1: F821" in sent_back(started.commit())
    assert "accepts 1 more finding: F821" in ending(started)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.py": "y  # noqa: F821\n"}, "a.py has a new comment that silences ruff"),
        ({"b.py": "y\n", ".gitignore": "# mine\nb.py\n"}, ".gitignore now leaves out b.py"),
        ({"pytest.ini": "[pytest]\naddopts = --defence-skip=ruff"}, "--defence-skip ruff"),
        WEAKENINGS["disabled"],
    ],
)
def test_a_weakening_alone_is_told_to_the_user_and_sends_no_one_back(started, files, words):
    reply = send(started.write(files), claude, "stop").reply
    assert list(reply) == ["systemMessage"]
    assert "WEAKENED" in reply["systemMessage"]
    assert words in reply["systemMessage"]


def test_copilot_is_asked_to_pass_a_weakening_on_and_a_lost_hook_is_one(box):
    box.write({"a.json": "1"}).commit().defence("install", "--agent", "copilot")
    send(box, copilot, "prompt")
    box.defence("uninstall", "--agent", "copilot")
    assert "defence.json has lost 4 hooks" in sent_back(box, copilot)


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_is_told_to_overlook_is_still_watched(box, flag):
    box.write({"agents.json": "1", "users.json": "1", "sparse.json": "1"}).commit()
    box.git("update-index", flag, "users.json", "sparse.json")
    send(box.write({"users.json": "[", "sparse.json": None}), claude, "prompt")
    box.git("update-index", flag, "agents.json")
    assert named(sent_back(box.write({"agents.json": "["}))) == ["agents.json"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (".git/info/exclude", "# mine\nb.json\n", "now leaves out b.json"),
        (".claude/settings.json", '{"disableAllHooks": true}', "now has disableAllHooks"),
        (".claude/settings.local.json", '{"disableAllHooks": true}', "now has disableAllHooks"),
    ],
)
def test_a_switch_that_git_does_not_show_is_told_in_the_turn_that_sets_it(box, name, text, words):
    send(box.write({".gitignore": ".claude\n"}).commit(), claude, "prompt")
    assert ending(box.write({name: text})).endswith(f"WEAKENED the checks: {name} {words}")
    send(box, claude, "prompt")
    assert ending(box) == ""


def test_a_hook_that_is_kept_but_altered_is_named(box):
    name = ".claude/settings.json"
    box.write({"a.json": "1"}).commit().defence("install", "--agent", "claude")
    send(box, claude, "prompt")
    box.write({name: box.read(name).replace(b"Write|", b"")})
    assert f"changed the settings of the checks in {name}" in ending(box)


def test_only_the_checks_own_tables_of_a_manifest_are_settings(box):
    need("ruff")
    text = "[project]\nname = 'a'\n[tool.defence.validators.ruff]\n[tool.ruff.lint]\nselect = ['F']"
    send(box.write({"pyproject.toml": text, "a.py": "y  # noqa\n"}).commit(), claude, "prompt")
    box.write({"pyproject.toml": text.replace("'a'", "'b'"), "a.py": None, "b.py": "y  # noqa\n"})
    assert send(box, claude, "stop").reply == {}
    box.write({"pyproject.toml": text.replace("'F'", "'E'"), "c.py": "z\n"})
    assert "c.py:1:1: F821" in sent_back(box)


def test_a_new_config_below_does_not_shelter_its_files(box):
    send(box.tool().commit(), claude, "prompt")
    box.write({"defence.toml": "projects = ['sub']\n" + box.read("defence.toml").decode()})
    assert "sub/a.txt:1:1: T1" in sent_back(box.write({"sub/defence.toml": "", "sub/a.txt": "bad"}))


MISSING = "[validators.t]\ncmd = 'no-such-tool {file}'\nmatch = '*.txt'"


@pytest.mark.parametrize("sender", SENDERS)
def test_a_missing_tool_is_told_to_the_agent_and_to_the_user(box, sender):
    send(box.config(MISSING).commit(), sender, "prompt")
    told = write(box, sender, "a.txt", None, "a")
    assert "a.txt: NOT CHECKED by t: no-such-tool is not installed" in told
    assert "NOT CHECKED by t" in send(box, sender, "stop").reply["systemMessage"]


def test_an_agent_that_wrote_through_its_shell_hears_of_a_missing_tool_once(box):
    send(box.config(MISSING).commit(), claude, "prompt")
    assert "NOT CHECKED by t" in sent_back(box.write({"a.txt": "a"}))
    assert "NOT CHECKED by t" in ending(box)
    send(box, claude, "prompt")
    assert sent_back(box.write({"a.txt": "b"})) == ""


@pytest.mark.parametrize("sender", SENDERS)
def test_an_interrupted_turn_is_judged_with_the_next(box, sender):
    send(box.write({"a.json": "1"}).commit(), sender, "prompt")
    assert send(box, sender, "prompt").reply == {}, "It had changed nothing."
    done = send(box.write({"a.json": "["}), sender, "prompt")
    assert "interrupted" in context(sender, done)
    assert done.reply["systemMessage"].endswith(": a.json")
    assert named(sent_back(box, sender)) == ["a.json"]
    send(box, sender, "stop")
    assert send(box, sender, "prompt").reply == {}
    assert sent_back(box, sender) == ""


def test_a_stop_that_cannot_be_read_is_told_to_the_user(box):
    done = box.defence("hook", stdin=json.dumps({"hook_event_name": "Stop", "cwd": 1}))
    assert "the turn was NOT CHECKED" in json.loads(done.stdout)["systemMessage"]
