"""docs/walkthrough.md, carried out: each file is written, and each command prints what it shows."""

import re
import shlex
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/walkthrough.md"
BLOCK = re.compile(r"(?ms)^(?:`(?P<file>\S+)`:\n\n)?(?P<fence>`{3,})\w+\n(?P<text>.*?)^(?P=fence)$")


def test_the_walkthrough_goes_from_a_bug_to_green(box):
    statuses = []
    for block in BLOCK.finditer(PAGE.read_text()):
        if block["file"]:
            box.write({block["file"]: block["text"]})
            continue
        command, _, shown = block["text"].partition("\n")
        done = box.defence(*shlex.split(command.removeprefix("$ defence ")))
        assert done.stdout == shown, command
        statuses.append(done.returncode)
    assert statuses == [0, 1, 1, 0, 0]
