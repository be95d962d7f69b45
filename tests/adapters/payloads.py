"""Short views of what an adapter said."""

from pytest_defence.payload import read_reply


def statuses(payloads):
    return {name: read_reply(payload).status for name, payload in payloads.items()}


def places(payload):
    return [(error["line"], error["col"]) for error in payload["errors"]]


def tree(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def mended(text, fix):
    """``text``, with a payload's fix applied."""
    starts = [0, *(at + 1 for at, char in enumerate(text) if char == "\n")]
    for edit in sorted(fix["edits"], key=lambda each: (each["line"], each["col"]), reverse=True):
        begin = starts[edit["line"] - 1] + edit["col"] - 1
        end = starts[edit["end_line"] - 1] + edit["end_col"] - 1
        text = text[:begin] + edit["new_text"] + text[end:]
    return text
