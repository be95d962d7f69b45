"""What each agent sends to a hook, in the shapes that the real ones were seen to use."""

import json

from tests.agents.real import patch

EVENTS = {"prompt": "UserPromptSubmit", "before": "PreToolUse", "after": "PostToolUse"}
GEMINI_EVENTS = {"prompt": "BeforeAgent", "before": "BeforeTool", "after": "AfterTool"}
WHEN = "2030-01-01T00:00:00.000Z"


def as_patch(path, old, new):
    if old is None:
        return patch(f"*** Add File: {path}", f"+{new}")[1]
    return patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")[1]


def claude(event, path, old, new):
    tool, given = "Edit", {"old_string": old, "new_string": new, "replace_all": False}
    tool, given = ("Write", {"content": new}) if old is None else (tool, given)
    use = {"tool_name": tool, "tool_input": {"file_path": path, **given}, "tool_use_id": "toolu_1"}
    return {"hook_event_name": EVENTS.get(event, "Stop"), "session_id": "s"} | (use if path else {})


def copilot(event, path, old, new):
    tool, given = "Edit", {"old_str": old, "new_str": new}
    tool, given = ("Write", {"file_text": new}) if old is None else (tool, given)
    use = {"tool_name": tool, "tool_input": {"path": path, **given}}
    return claude(event, None, None, None) | {"timestamp": WHEN} | (use if path else {})


def copilot_with_patches(event, path, old, new):
    use = {"tool_name": "Edit", "tool_input": as_patch(path, old, new)}
    return copilot(event, None, None, None) | (use if path else {})


def copilot_in_camel_case(event, path, old, new):
    given = json.dumps(copilot(event, path, old, new).get("tool_input"))
    use = {"toolName": "create" if old is None else "edit", "toolArgs": given}
    own = {
        "prompt": {"prompt": "go"},
        "before": use,
        "after": use | {"toolResult": {"resultType": "success"}},
        "stop": {"stopReason": "end_turn"},
    }
    return {"sessionId": "s", "timestamp": 1} | own[event]


def codex(event, path, old, new):
    use = {"tool_name": "apply_patch", "tool_input": {"command": as_patch(path, old, new)}}
    return claude(event, None, None, None) | {"turn_id": "t"} | (use if path else {})


def gemini(event, path, old, new):
    tool, given = "replace", {"old_string": old, "new_string": new, "instruction": "Do it."}
    tool, given = ("write_file", {"content": new}) if old is None else (tool, given)
    use = {"tool_name": tool, "tool_input": {"file_path": path, **given}}
    name = GEMINI_EVENTS.get(event, "AfterAgent")
    return {"hook_event_name": name, "session_id": "s", "timestamp": WHEN} | (use if path else {})


SENDERS = [claude, copilot, copilot_with_patches, copilot_in_camel_case, codex, gemini]


def send(box, sender, event, name=None, old=None, new=None, cwd=".", **more):
    """The hook's run, with what it printed as ``reply``. ``old`` is ``None`` for a whole file."""
    payload = sender(event, name and str(box.root / name), old, new)
    payload |= {"cwd": str(box.root / cwd), **more}
    done = box.defence("hook", cwd=box.outside, stdin=json.dumps(payload))
    done.reply = json.loads(done.stdout or "{}")
    return done


def refusal(sender, done):
    """Why that agent's model is told that the edit is refused, or nothing if it goes ahead."""
    if sender.__name__.startswith("copilot"):
        assert done.returncode == 0, "Copilot would refuse the edit, and not say why."
        is_denied = done.reply.get("permissionDecision") == "deny"
        return done.reply["permissionDecisionReason"] if is_denied else ""
    return done.stderr if done.returncode == 2 else ""


def context(sender, done):
    is_flat = sender.__name__.startswith("copilot")
    holder = done.reply if is_flat else done.reply.get("hookSpecificOutput", {})
    return holder.get("additionalContext", "")
