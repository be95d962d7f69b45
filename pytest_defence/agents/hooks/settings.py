"""Our hooks in an agent's settings for a project, beside whatever else those hold."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_defence.agents.hooks import AGENTS
from pytest_defence.agents.hooks.call import Agent, Event
from pytest_defence.errors import UsageError
from pytest_defence.system.files import read_if_present
from pytest_defence.system.paths import relpath
from pytest_defence.system.writing import write_file
from pytest_defence.text import decode, flatten

_OURS = re.compile(r"""(?:^|[\s/"'])defence["']? hook(?:$| \|\| case )""")
_SECONDS: Mapping[Event, int] = {"prompt": 60, "before": 120, "after": 300, "stop": 600}
_MISSING = "defence: error: the edit was NOT CHECKED, since defence is not installed"


def install(agent: Agent, root: Path, program: Path) -> None:
    """``root`` is where the agent looks for its settings, and ``program`` is our command."""
    path = root / agent.settings
    settings, indent = _read(path)
    _remove_ours(settings)
    if is_flat := agent is AGENTS["copilot"]:
        settings.setdefault("version", 1)
    for event, name in agent.events.items():
        matcher = {"matcher": agent.tools} if event in ("before", "after") else {}
        timeout = {"timeoutSec" if is_flat else "timeout": round(_SECONDS[event] / agent.tick)}
        hook = {"type": "command", "command": _command(agent, event, root, program)} | timeout
        entry = matcher | (hook if is_flat else {"hooks": [hook]})
        settings.setdefault("hooks", {}).setdefault(name, []).append(entry)
    _write(path, settings, indent)


def uninstall(agent: Agent, root: Path) -> bool:
    """Returns whether there were any. A file that held nothing else is removed."""
    path = root / agent.settings
    settings, indent = _read(path)
    if not _remove_ours(settings):
        return False
    if settings.keys() - {"version"} or path.is_symlink():
        _write(path, settings, indent)
    else:
        path.unlink()
    return True


def _command(agent: Agent, event: Event, root: Path, program: Path) -> str:
    """It exits with 0 or 2 even if defence is gone, since Copilot blocks an edit on any other."""
    told = shlex.quote(json.dumps(agent.tell(agent.events[event], _MISSING)))
    missing = f" 127) echo {told};;" if event == "after" else ""
    path = _search_path(agent, root, program.parent)
    return f'PATH="{path}" defence hook || case $? in 2) exit 2;;{missing} esac'


def _search_path(agent: Agent, root: Path, directory: Path) -> str:
    """Settings are shared, so our directory is named from the project or the home if it can be."""

    def from_(start: Path) -> str:
        return re.sub(r'["$`\\]', r"\\\g<0>", directory.relative_to(start).as_posix())

    if directory.is_relative_to(root):
        is_told = agent is not AGENTS["codex"]
        top = "$CLAUDE_PROJECT_DIR" if is_told else "$(git rev-parse --show-toplevel || pwd)"
        return f"{top}/{from_(root)}:$PATH"
    if directory.is_relative_to(Path.home()):
        return f"$PATH:$HOME/{from_(Path.home())}"
    drive = directory.drive and f"/{directory.drive[0].lower()}"  # As Git Bash has it.
    return f"$PATH:{drive}/{from_(Path(directory.anchor))}"


def _read(path: Path) -> tuple[dict[str, Any], str]:
    """The settings, and what they are indented with."""
    shown = flatten(relpath(path))
    try:
        text = decode(read_if_present(path))
        settings = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{shown} is not plain JSON, so it was left alone: {error}") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not (isinstance(hooks, dict) and all(isinstance(each, list) for each in hooks.values())):
        raise UsageError(f"{shown} was left alone: its hooks are not a list for each event")
    indent = re.search(r"\n([ \t]+)", text)
    return settings, indent[1] if indent else "  "


def _write(path: Path, settings: Mapping[str, Any], indent: str) -> None:
    text = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
    write_file(path, text.encode(errors="backslashreplace"))


def _remove_ours(settings: dict[str, Any]) -> bool:
    """With each group, event and table that this empties. Returns whether there were any."""

    def without(entries: list[Any]) -> list[Any]:
        kept = []
        for each in entries:
            if not isinstance(each, dict):
                kept.append(each)
            elif isinstance(inner := each.get("hooks"), list) and inner:
                kept += [each | {"hooks": rest}] if (rest := without(inner)) else []
            elif not _OURS.search(str(each.get("command"))):
                kept.append(each)
        return kept

    hooks = settings.get("hooks", {})
    left = {name: rest for name, each in hooks.items() if (rest := without(each)) or not each}
    if left == hooks:
        return False
    settings["hooks"] = left
    if not left:
        del settings["hooks"]
    return True
