"""Adds our hooks to an agent's settings for a project, or removes them, and keeps the rest."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_defence.agents.hooks import AGENTS
from pytest_defence.agents.hooks.call import Agent, Event, in_context
from pytest_defence.errors import UsageError
from pytest_defence.system.files import read_if_present
from pytest_defence.system.paths import relpath
from pytest_defence.system.writing import write_file
from pytest_defence.text import decode, flatten

_OUR_COMMAND = re.compile(r"""(?:^|[\s/"'])defence["']? hook(?:$|\)? \|\| case )""")
_TIMEOUT_SECONDS: Mapping[Event, int] = {"prompt": 60, "before": 120, "after": 300, "stop": 600}
_FAILED = "defence: error: the {} was NOT CHECKED, since defence is not installed or has crashed"


def install(agent: Agent, root: Path, program: Path) -> None:
    """Add our hooks to the settings below ``root``. ``program`` is the path of our command."""
    path = root / agent.settings
    settings, indent = _read(path)
    _remove_ours(settings)
    is_flat = agent is AGENTS["copilot"]
    if is_flat:
        settings.setdefault("version", 1)
    for event, name in agent.events.items():
        matcher = {"matcher": agent.tools} if event in ("before", "after") else {}
        seconds = _TIMEOUT_SECONDS[event]
        timeout = {"timeoutSec" if is_flat else "timeout": round(seconds / agent.timeout_unit)}
        hook = {"type": "command", "command": _command(agent, event, root, program)} | timeout
        entry = matcher | (hook if is_flat else {"hooks": [hook]})
        settings.setdefault("hooks", {}).setdefault(name, []).append(entry)
    _write(path, settings, indent)


def uninstall(agent: Agent, root: Path) -> bool:
    """Remove our hooks, and the file if it held nothing else. Return whether there were any."""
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
    """Return the shell command of a hook.

    It exits with 0 or 2 even if defence is gone, since Copilot blocks an edit on any other status.
    """
    command = f'PATH="{_search_path(agent, root, program.parent)}" defence hook'
    if event in ("prompt", "before"):  # If these fail, the later hooks check or say so.
        return f"{command} || case $? in 2) exit 2;; esac"
    text = _FAILED.format("edit" if event == "after" else "turn")
    document: dict[str, Any] = {"systemMessage": text}
    if event == "after":  # VS Code runs Copilot's hooks, and reads the nested form.
        document |= {
            **agent.tell(agent.events[event], text),
            **in_context(agent.events[event], text),
        }
    fallback = f'[ -n "$answer" ] || answer={shlex.quote(json.dumps(document))}'
    on_failure = f"case $? in 2) exit 2;; *) {fallback};; esac"
    return f'answer=$({command}) || {on_failure}; printf %s "$answer"'


def _search_path(agent: Agent, root: Path, directory: Path) -> str:
    """Return a PATH that includes our directory.

    Settings are shared, so the directory is named from the project or the home where possible.
    """

    def escaped_path_from(start: Path) -> str:
        return re.sub(r'["$`\\]', r"\\\g<0>", directory.relative_to(start).as_posix())

    if directory.is_relative_to(root):
        has_variable = agent is not AGENTS["codex"]
        top = "$CLAUDE_PROJECT_DIR" if has_variable else "$(git rev-parse --show-toplevel || pwd)"
        return f"{top}/{escaped_path_from(root)}:$PATH"
    if directory.is_relative_to(Path.home()):
        return f"$PATH:$HOME/{escaped_path_from(Path.home())}"
    drive = f"/{directory.drive[0].lower()}" if directory.drive else ""  # As Git Bash spells it.
    return f"$PATH:{drive}/{escaped_path_from(Path(directory.anchor))}"


def _read(path: Path) -> tuple[dict[str, Any], str]:
    """Return the settings in a file, and the indentation that it uses."""
    shown = flatten(relpath(path))
    try:
        text = decode(read_if_present(path))
        settings = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{shown} is not plain JSON, so it was left alone: {error}") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not (isinstance(hooks, dict) and all(isinstance(value, list) for value in hooks.values())):
        raise UsageError(f"{shown} was left alone: its hooks are not a list for each event")
    indent = re.search(r"\n([ \t]+)", text)
    return settings, indent[1] if indent else "  "


def _write(path: Path, settings: Mapping[str, Any], indent: str) -> None:
    text = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
    write_file(path, text.encode(errors="backslashreplace"))


def _remove_ours(settings: dict[str, Any]) -> bool:
    """Remove our hooks, and whatever that leaves empty. Return whether there were any."""
    hooks = settings.get("hooks", {})
    left = {}
    for event, entries in hooks.items():
        kept = _without_ours(entries)
        if kept or not entries:
            left[event] = kept
    if left == hooks:
        return False
    settings["hooks"] = left
    if not left:
        del settings["hooks"]
    return True


def _without_ours(entries: list[Any]) -> list[Any]:
    """Filter our hooks out of a list of hooks and groups, with any group that this empties."""
    kept = []
    for entry in entries:
        if not isinstance(entry, dict):
            kept.append(entry)
        elif isinstance(entry.get("hooks"), list) and entry["hooks"]:
            if others := _without_ours(entry["hooks"]):
                kept.append(entry | {"hooks": others})
        elif not _OUR_COMMAND.search(str(entry.get("command"))):
            kept.append(entry)
    return kept
