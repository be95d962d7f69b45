import contextlib
import os
import sqlite3
from pathlib import Path

import pytest

from tests.support import FINDS_BAD


@pytest.fixture
def warm(box):
    box.tool(settings="cache = true\nfingerprint_paths = ['rules']")
    box.write({"a.txt": "bad", "b.txt": "", "rules/one": ""}).check()
    return box


def cached(box, *args):
    checked = box.check("--select", "t", *args)
    assert checked.statuses() == {"a.txt::t": "finding", "b.txt::t": "clean"}
    return [result["cached"] for result in checked.results.values()]


def database():
    return Path(os.environ["DEFENCE_CACHE_DIR"], "verdicts.sqlite")


def execute(statement):
    with contextlib.closing(sqlite3.connect(database())) as connection, connection:
        connection.execute(statement)


def test_a_hit_runs_nothing_and_an_edit_reruns_one_file(warm):
    assert cached(warm) == [True, True]
    assert cached(warm.write({"b.txt": "new"})) == [True, False]
    assert warm.runs() == [["a.txt", "b.txt"], ["b.txt"]]
    assert cached(warm, "--no-cache") == [False, False]


CHANGES = {
    "the tool is upgraded": lambda box: box.script(FINDS_BAD + "# 2.0"),
    "a setting changes": lambda box: box.tool(settings="cache = true\nenv = {A = 1}"),
    "a fingerprinted file appears": lambda box: box.write({"rules/two": ""}),
    "the entries expire": lambda box: execute("UPDATE verdicts SET stored = stored - 90000"),
    "the entries are damaged": lambda box: execute("UPDATE verdicts SET verdict = x'20'"),
    "the file is corrupt": lambda box: database().write_bytes(b"junk" * 5000),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_miss_follows_and_then_a_hit(warm, change):
    change(warm)
    assert cached(warm) == [False, False]
    assert cached(warm) == [True, True]


def test_a_locked_or_impossible_cache_costs_no_verdict(warm, monkeypatch):
    with contextlib.closing(sqlite3.connect(database())) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert cached(warm) == [False, False]
    monkeypatch.setenv("DEFENCE_CACHE_DIR", str(warm.root / "a.txt/cache"))
    assert cached(warm) == [False, False]


@pytest.mark.parametrize("settings", ["", "cache = true\nscope = 'program'"])
def test_unknown_inputs_are_never_cached(box, settings):
    box.tool(settings=settings).write({"a.txt": "bad", "b.txt": ""}).check()
    assert cached(box) == [False, False]


def test_a_file_that_changes_while_it_is_checked_is_not_cached(box):
    swap = "if os.path.exists('swap'): open(files[0], 'w').write('fine'); os.remove('swap')"
    box.tool(swap + FINDS_BAD, settings="cache = true").write({"a.txt": "bad", "swap": ""})
    assert box.check("a.txt").code == 0
    assert box.write({"a.txt": "bad"}).check("a.txt").code == 1
