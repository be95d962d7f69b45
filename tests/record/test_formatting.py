"""A baseline accepts the unformatted lines that it adopted, and no others."""

import json

import pytest

from pytest_defence.engine.comparison.identity import identities
from pytest_defence.model import Diagnostic
from tests.rules.support import ADOPT
from tests.support import need

PYTHON = ("a.py", "", "x{} = 1\n", "x{}  =  1\n")


def tool(*values):
    return pytest.param(*values, marks=pytest.mark.catalogue, id=values[0])


@pytest.mark.parametrize(
    ("validator", "program", "name", "head", "good", "bad"),
    [
        ("ruff-format", "ruff", *PYTHON),
        tool("black", "black", *PYTHON),
        tool("pyupgrade", "pyupgrade", "a.py", "", "x{} = ''\n", "x{} = u''\n"),
        tool("prettier-check", "prettier", "a.js", "", "x{} = 1;\n", "x{}  =  1\n"),
        tool("gofmt-check", "gofmt", "a.go", "package p\n\n", "var x{} = 1\n", "var x{}  = 1\n"),
    ],
)
def test_new_unformatted_code_is_a_finding(box, validator, program, name, head, good, bad):
    need(program)
    old = [bad.format(number) for number in range(300)]

    def status(*lines):
        box.write({name: head + "".join(lines)})
        return box.check("--select", validator).statuses()[f"{name}::{validator}"]

    box.config(f"[validators.{validator}]").write({name: head + "".join(old)})
    box.defence(*ADOPT, "--select", validator)
    assert status(good.format("a"), *old[1:], good.format("b")) == "clean"
    assert status(*old, bad.format("b")) == "finding"
    assert status(*old, old[0]) == "finding"


def test_an_entry_for_the_first_difference_applies_until_prune_extends_it(box):
    need("ruff")
    text, worse = "a  = 1\n", "a  = 1\nb  = 2\n"
    box.config("[validators.ruff-format]").write({"a.py": text}).defence(*ADOPT)
    baseline = box.root / "defence-baseline.jsonl"
    current = baseline.read_text()
    header, entry = map(json.loads, current.splitlines())
    first = Diagnostic("the file is not formatted", 1, 3, "defence.unformatted")
    (entry["identity"],) = identities([first], text)
    baseline.write_text(f"{json.dumps(header)}\n{json.dumps(entry)}\n")
    assert box.check().code == 0
    box.defence("record", "prune")
    assert (baseline.read_text(), box.write({"a.py": worse}).check().code) == (current, 1)
