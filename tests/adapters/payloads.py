"""Short views of what an adapter said."""

from pytest_defence.contracts.runner import validator_for
from pytest_defence.payload import read_reply
from pytest_defence.tree.scratch import Scratch
from tests.support import need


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


def fixed(box, name, files, unsafe=False, **settings):
    """The new text of each of ``files`` that the adapter changes. The project must not change."""
    validator = validator_for(name, box.write(files).root, settings)
    need(validator.adapter.tool)
    patches = {}
    with Scratch(validator.tree, validator.needs(files)) as scratch:
        for directory, some in validator.programs(files).items():
            batch = validator.batch(some, directory).on(scratch.holding(some))
            patches |= validator.adapter.fix(batch, unsafe=unsafe)
    assert {file: (box.root / file).read_bytes().decode() for file in files} == files
    return {file: patch.data.decode() for file, patch in patches.items()}
