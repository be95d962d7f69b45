"""The real coding agents, each with no network, an empty environment and a scratch home."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.agents import scripted_model
from tests.support import need

URL = f"http://127.0.0.1:{scripted_model.PORT}"
COPILOT = {
    "COPILOT_PROVIDER_BASE_URL": URL,
    "COPILOT_OFFLINE": "true",
    "COPILOT_ALLOW_ALL": "true",  # It also trusts the project's hooks.
}
CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
model_providers.scripted = {{ name = "scripted", base_url = "{url}" }}
projects."{root}".trust_level = "trusted"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
}


class Real(NamedTuple):
    """How to start an agent, and what its model says to edit a file and to run a command."""

    command: str
    env: dict
    edit: object
    shell: object

    @property
    def name(self):
        return self.command.split()[0]


def patch(*lines):
    return ["apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"])]


def by_patch(path, old, new):
    return [patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")]


def by_claude(path, old, new, **more):
    given = {"file_path": path, "old_string": old, "new_string": new, **more}
    return [["Read", {"file_path": path}], ["Edit", given]]


def by_copilot(path, old, new):
    return [["edit", {"path": path, "old_str": old, "new_str": new}]]


def by_gemini(path, old, new):
    given = {"file_path": path, "old_string": old, "new_string": new, "instruction": "Do it."}
    return [["replace", given]]


def in_copilot(command):
    return [["bash", {"command": command, "description": "Do it."}]]


AGENTS = {
    "claude": Real(
        "claude -p go --permission-mode acceptEdits --allowedTools Bash",
        {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        by_claude,
        lambda command: [["Bash", {"command": command}]],
    ),
    "copilot": Real(
        "copilot -p go",
        COPILOT | {"COPILOT_PROVIDER_TYPE": "anthropic", "COPILOT_MODEL": "claude-sonnet-4.5"},
        by_copilot,
        in_copilot,
    ),
    "copilot with patches": Real(
        "copilot -p go",
        COPILOT | {"COPILOT_PROVIDER_WIRE_API": "responses", "COPILOT_MODEL": "gpt-5.4"},
        by_patch,
        in_copilot,
    ),
    # Codex asks a person to review each hook, and has this flag for a run that has no person.
    "codex": Real(
        "codex exec --sandbox danger-full-access --dangerously-bypass-hook-trust go",
        {},
        by_patch,
        lambda command: [["exec_command", {"cmd": command}]],
    ),
    "gemini": Real(
        "gemini -m gemini-2.5-pro --yolo -p go",
        {
            "GEMINI_API_KEY": "none",
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        by_gemini,
        lambda command: [["run_shell_command", {"command": command}]],
    ),
}


def run(box, agent, steps):
    """For each step, and each end of a turn after them, what the model had been told by then."""
    need(agent.name, "unshare", "ip")
    isolated = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("this machine does not let us make a network namespace")
    home = box.outside / "home"
    for name, text in {
        ".codex/config.toml": CODEX_CONFIG.format(url=URL, root=box.root),
        ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    program, *words = agent.command.split()
    path = [str(Path(shutil.which("node")).parent), "/usr/bin", "/bin"]
    job = {
        "command": [shutil.which(program), *words],
        "env": agent.env | {"HOME": str(home), "PATH": os.pathsep.join(path)},
        "steps": steps,
    }
    command = [*isolated, sys.executable, scripted_model.__file__]
    done = subprocess.run(
        command, cwd=box.root, input=json.dumps(job), text=True, stdout=subprocess.PIPE
    )
    said = json.loads(done.stdout)
    assert len(said["requests"]) > len(steps), said["output"]
    return [json.dumps(each) for each in said["requests"]]
