"""The rounds of a fix share a sandbox, and no turn sees what another has left there."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.edits.test_fix import fix, read
from tests.support import need, posix_only

PLUGIN = """
import json, os
from pathlib import Path
from pytest_defence import Adapter, Clean, Diagnostic, Finding, Fix, Patch

class Swap(Adapter):
    '''It objects to one word, and puts another. It leaves its copies as it has written them.'''

    match = "*.json"

    def __init__(self, name, old, new, writes):
        self.name, self.old, self.new, self.writes_files = name, old, new, writes

    def check(self, batch):
        self.log(batch)
        found = Finding((Diagnostic(self.old, fix=Fix("swap it")),))
        return {{f: found if self.old in batch.text(f) else Clean() for f in batch.files}}

    def fix(self, batch, *, unsafe=False):
        self.log(batch)
        patches = {{}}
        for file in batch.files:
            old = batch.read(file)
            patches[file] = Patch.between(old, old.replace(self.old.encode(), self.new.encode()))
            Path(batch.path(file)).write_text("scribbled")
        if self.writes_files:
            (batch.root / "stray").touch()
        return patches

    def log(self, batch):
        with open({log!r}, "a") as log:
            print(json.dumps([str(batch.root), (batch.root / "stray").exists()]), file=log)

def pytest_defence_adapters():
    return [Swap(*each) for each in {swaps!r}]
"""


def swapping(box, *swaps, writes=False):
    named = [(f"s{number}", *swap, writes) for number, swap in enumerate(swaps)]
    box.write({"swap.py": PLUGIN.format(log=str(box.log), swaps=named)})
    return box.config("plugins = ['swap.py']\n" + "".join(f"[validators.{n[0]}]\n" for n in named))


def test_every_round_is_in_one_sandbox(box):
    swapping(box, ("1", "2"), ("2", "3"), ("3", "4")).write({"a.json": "[1]", "d/b.json": "[1, 3]"})
    code, fixed, refused = fix(box)
    assert (code, fixed["a.json"], refused) == (0, ["s0", "s1", "s2"], {})
    assert (read(box, "a.json"), read(box, "d/b.json")) == (b"[4]", b"[4, 4]")
    assert len({root for root, _ in box.runs() if Path(root) != box.root}) == 1


def test_fixers_of_one_round_each_see_their_files_as_they_are(box):
    files = {"a.json": "[1]", "b.json": "[3]", "c.json": "[1, 3]"}
    assert fix(swapping(box, ("1", "2"), ("3", "4")).write(files))[::2] == (0, {})
    assert [json.loads(read(box, name)) for name in files] == [[2], [4], [2, 4]]


def test_the_turn_after_a_dropped_one_starts_from_what_was_there(box):
    swapping(box, ("1", "}"), ("2", "3")).write({"a.json": "[1, 2]"})
    _, fixed, refused = fix(box)
    assert (fixed, refused["a.json"][0], read(box, "a.json")) == (
        {"a.json": ["s1"]},
        ["s0"],
        b"[1, 3]",
    )


def test_a_tool_that_may_write_never_meets_its_own_leavings(box):
    fix(swapping(box, ("1", "2"), ("2", "3"), writes=True).write({"a.json": "[1]"}))
    assert read(box, "a.json") == b"[3]"
    assert not any(met for _, met in box.runs())


@posix_only
@pytest.mark.parametrize("others", [{}, {"b.json": "[1]"}])
def test_a_file_behind_a_link_is_fixed_in_every_round(box, others):
    swapping(box, ("1", "2"), ("2", "3")).write({"real/a.data": "[1]", **others})
    os.symlink("real/a.data", box.root / "a.json")
    assert fix(box)[::2] == (0, {})
    assert {read(box, name) for name in ("real/a.data", *others)} == {b"[3]"}
    assert (box.root / "a.json").is_symlink()


@posix_only
def test_when_turns_taken_together_break_a_file_only_the_one_to_blame_is_dropped(box):
    need("ruff")
    real = Path(sys.executable).with_name("ruff")
    broken = box.outside / "ruff"
    broken.write_text(
        f"""#!/bin/sh
        case "$*" in *--check*) ;; format*) echo 'x = (' > a.py; exit ;; esac
        exec {real} "$@"
        """
    )
    broken.chmod(0o755)
    box.config(f"[validators.ruff]\n[validators.ruff-format]\nenv.PATH = '{box.outside}'\n")
    # With CRLF the check gives no patch, so the fixer has to run.
    code, fixed, refused = fix(box.write({"a.py": "import os\r\nx=1\r\n"}))
    assert (code, fixed, box.read("a.py")) == (1, {"a.py": ["ruff"]}, b"x=1\r\n")
    assert "it broke the file" in str(refused["a.py"])
