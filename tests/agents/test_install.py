"""``defence install --agent``, and the commands that it writes."""

import json
import os
import shutil
import subprocess

import pytest

from pytest_defence.agents.hooks import AGENTS
from tests.agents import payloads
from tests.support import DEFENCE

THEIRS = {"type": "command", "command": "their-own hook"}


def command_at(box, name, event):
    agent = AGENTS[name]
    entry = json.loads((box.root / agent.settings).read_text())["hooks"][agent.events[event]][-1]
    return entry.get("hooks", [entry])[0]["command"]


@pytest.mark.parametrize("name", AGENTS)
def test_what_is_there_is_kept_and_comes_back(box, name):
    path, event = box.root / AGENTS[name].settings, AGENTS[name].events["before"]
    settings = {"note": "é", "hooks": {event: [{"matcher": "Bash", "hooks": [THEIRS]}]}}
    settings = {"version": 1, "hooks": {event: [THEIRS]}} if name == "copilot" else settings
    text = json.dumps(settings, indent=4, ensure_ascii=False) + "\n"
    box.write({AGENTS[name].settings: text, "sub/a": ""}).commit()
    assert box.defence("install", "--agent", name, cwd="sub").returncode == 0
    once = path.read_text()
    box.defence("install", "--agent", name)
    assert (path.read_text(), "their-own" in once, once.count("defence hook")) == (once, True, 4)
    assert not (box.root / ".git/hooks/pre-commit").exists()
    box.defence("uninstall", "--agent", name)
    assert path.read_text() == text
    assert "no hook of ours" in box.defence("uninstall", "--agent", name).stdout


def test_hooks_that_were_pasted_by_hand_are_replaced(box):
    ours = {"type": "command", "command": "/somewhere/defence hook"}
    pasted = {"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [ours]}]}}
    box.write({".claude/settings.json": "\ufeff" + json.dumps(pasted)})
    box.defence("install", "--agent", "claude")
    assert "somewhere" not in (box.root / ".claude/settings.json").read_text()
    box.defence("uninstall", "--agent", "claude")
    assert os.listdir(box.root / ".claude") == []


@pytest.mark.parametrize("text", ["{ // a comment\n}", "[]", '{"hooks": {"Stop": 1}}'])
def test_settings_that_we_cannot_keep_whole_are_left_alone(box, text):
    done = box.write({".gemini/settings.json": text}).defence("install", "--agent", "gemini")
    assert (done.returncode, "left alone" in done.stderr) == (2, True)
    assert (box.root / ".gemini/settings.json").read_text() == text


def test_it_is_not_mixed_with_gits_options(box):
    assert box.defence("install", "--agent", "codex", "--fix").returncode == 2


@pytest.mark.parametrize("name", AGENTS)
def test_the_command_finds_the_projects_own_copy_and_blocks_nothing_without_it(box, name):
    program = box.write({"sub/a": ""}).commit().root / "an $odd env/bin/defence"
    program.parent.mkdir(parents=True)
    shutil.copy(DEFENCE, program)
    subprocess.run([program, "install", "--agent", name], check=True)
    assert str(box.root) not in command_at(box, name, "before")
    sender = getattr(payloads, name)

    def run(event):
        payload = json.dumps(sender(event, str(box.root / "a.json"), None, "["))
        kept = {key: os.environ[key] for key in ("HOME", "DEFENCE_CACHE_DIR")}
        env = kept | {"PATH": os.defpath, "CLAUDE_PROJECT_DIR": str(box.root)}
        command = ["sh", "-c", command_at(box, name, event)]
        done = subprocess.run(
            command, cwd="sub", env=env, input=payload, capture_output=True, text=True, check=False
        )
        done.reply = json.loads(done.stdout or "{}")
        return done

    assert "would break" in payloads.refusal(sender, run("before"))
    assert "no such file" in payloads.context(sender, run("after"))
    for crash in ("exit 1", "kill -9 $$", None):
        if crash:
            program.write_text(f"#!/bin/sh\n{crash}\n")
        else:
            program.unlink()
        assert run("before").returncode == 0
        assert "not installed or has crashed" in payloads.context(sender, run("after"))
        assert "the turn was NOT CHECKED" in run("stop").reply["systemMessage"]
