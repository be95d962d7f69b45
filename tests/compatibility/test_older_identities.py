"""Baselines that know a finding by its first line alone are migrated as they are read."""

import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.engine.comparison import identity
from pytest_defence.model import Diagnostic
from pytest_defence.record import migration
from tests.rules.support import ADOPT

LONG_LINE = (
    "[validators.ruff]\nargs = '--select F'",
    {"path": "a.py", "validator": "ruff", "id": "F821", "identity": "20026e44f84acc9d"},
    f"a = [{'1, ' * 400}b]\n",
    f"a = [{'2, ' * 400}b]\n",
)
LONG_COMMENT = (
    "suppressions = 'forbid'\n[validators.eslint]",
    {
        "path": "a.js",
        "validator": "suppressions",
        "id": "defence.inline-suppression",
        "identity": "b14ec314a0cdaacd",
    },
    "/* eslint-disable\nno-eval\n*/\neval('1')\n",
    "/* eslint-disable\n*/\neval('1')\n",
)


@pytest.mark.parametrize(("config", "entry", "text", "other"), [LONG_LINE, LONG_COMMENT])
def test_it_applies_and_only_prune_rewrites_it(box, config, entry, text, other):
    select = ("--select", entry["validator"])
    box.config(config).write({entry["path"]: text}).defence(*ADOPT, *select)
    baseline = box.root / "defence-baseline.jsonl"
    current = baseline.read_text()
    older = f'{{"version": 1}}\n{json.dumps(entry)}\n'
    baseline.write_text(older)
    assert (box.check(*select).code, box.defence("fix", *select).returncode) == (0, 0)
    assert baseline.read_text() == older != current
    box.defence("record", "prune", *select)
    assert (baseline.read_text(), box.check(*select).code) == (current, 0)
    assert box.write({entry["path"]: other}).check(*select).code == 1


@given(st.text(max_size=1000), st.text(), st.integers(0, 9))
def test_a_line_of_ordinary_length_needs_no_migration(line, message, col):
    said = [Diagnostic(message, 1, col, "T1")] * 2
    assert identity.identities(said, line) == migration.older_identities(said, line)


@given(st.text("a #/'\té", max_size=30), st.integers(0, 30), st.integers(0, 30), st.booleans())
def test_an_older_identity_is_a_digest_of_the_words_before_a_comment(line, col, end, is_long):
    line += " x" * 600 * is_long
    said = Diagnostic("bad", 1, col, "T1", end_line=1, end_col=end)
    essence = json.dumps(["T1", "bad", identity._words(said, [line])])
    expected = hashlib.sha256(f"{essence}1".encode()).hexdigest()[:16]
    assert migration.older_identities([said], line) == [expected]


def test_a_long_line_is_read_once_for_all_its_findings(monkeypatch):
    read = []
    monkeypatch.setattr(migration, "words_in", lambda line: read.append(line) or line.split())
    line = "f(x); " * 500
    said = [Diagnostic(f"name {n}", 1, 6 * n + 1, "T1") for n in range(500)]
    assert (len(set(migration.older_identities(said, line))), read) == (500, [line])
