import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_defence.engine.cache import Cache
from pytest_defence.workspace import Workspace
from tests.support import DEFENCE, FINDS_BAD, IN_PROJECT, need, posix_only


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
    box.tool(swap + FINDS_BAD, settings=f"cache = true\n{IN_PROJECT}")
    box.write({"a.txt": "bad", "swap": ""})
    assert box.check("a.txt").code == 0
    assert box.write({"a.txt": "bad"}).check("a.txt").code == 1


def test_a_file_that_is_saved_before_it_is_hashed_is_neither_recalled_nor_kept(warm):
    workspace = Workspace.load(warm.write({"b.txt": "new"}).root)
    validator = workspace.main.validators["t"]
    cache = Cache(workspace.main.config, validator.tree, [(validator, ["b.txt"])], enabled=True)
    warm.write({"b.txt": ""})  # The cache has a verdict on this text.
    assert cache.look_up(validator, ["b.txt"]) == ([], ["b.txt"])
    assert not cache.snapshots.is_current("b.txt")


def test_an_edit_that_keeps_size_and_mtime_is_seen(warm):
    path = warm.root / "a.txt"
    before = path.stat()
    assert cached(warm) == [True, True]
    path.write_text("fab")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert warm.check("a.txt").statuses() == {"a.txt::t": "clean"}


@posix_only
@pytest.mark.parametrize("more", [0, 300])  # So many are kept as one entry.
def test_an_unchanged_file_is_not_opened(warm, more):
    warm.write({f"many/{number}.txt": "" for number in range(more)}).check()
    program = """import sys
from pytest_defence.cli import main
sys.addaudithook(lambda event, args: event == "open" and print(args[0], file=sys.stderr))
main(["check"])"""

    def opened():
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        return {os.path.basename(each) for each in done.stderr.split("\n") if each[-4:] == ".txt"}

    assert all(each["cached"] for each in warm.check().results.values())
    assert opened() == set()
    os.utime(warm.root / "b.txt")
    assert opened() == {"b.txt"}


def test_a_copy_of_the_cache_serves_another_clone_for_good(box, monkeypatch):
    need("ruff")
    box.config("[validators.ruff]\n[validators.hygiene]\n")
    first = box.write({"a.py": "import os \n", "sub/b.py": "", "c.json": "{"}).commit().check()
    execute("UPDATE verdicts SET stored = stored - 1e8")
    box.git("clone", "-q", ".", "../elsewhere/clone")
    restored = shutil.copytree(database().parent, box.outside / "restored")
    monkeypatch.setenv("DEFENCE_CACHE_DIR", str(restored))
    again = box.check(cwd="../elsewhere/clone")
    assert again.statuses() == first.statuses()
    assert [pair for pair, each in again.results.items() if not each["cached"]] == []


def test_projects_with_the_same_names_keep_their_own_verdicts(box):
    names = [f"{number}.json" for number in range(300)]
    box.write({f"{at}/defence.toml": "" for at in "ab"})
    box.write({f"{at}/{name}": text for at, text in (("a", "{}"), ("b", "{")) for name in names})
    for is_cached in (False, True, True):
        for project, status in (("a", "clean"), ("b", "finding")):
            results = box.check("--select", "jsonlint", cwd=project).results.values()
            assert {(each["status"], each["cached"]) for each in results} == {(status, is_cached)}


def test_a_stated_lifetime_holds_for_every_entry(box):
    box.config("cache_ttl_hours = 1").write({"a.json": "{}"}).check()
    assert box.check().results["a.json::jsonlint"]["cached"]
    execute("UPDATE verdicts SET stored = stored - 4000")
    assert not box.check().results["a.json::jsonlint"]["cached"]


def test_a_program_starts_before_the_checks_of_single_files(box):
    need("taskset")
    command = f"cmd = '{box.script('pass')} {{files}}'"
    box.config(f"""
        [validators.a]
        {command}
        match = '*.a'
        [validators.b]
        {command}
        match = '*.b'
        scope = 'program'
        [validators.c]
        {command}
        match = '*.c'
    """).write({"1.a": "large", "2.b": "", "3.c": "larger"})
    one_core = str(min(os.sched_getaffinity(0)))
    subprocess.run(["taskset", "-c", one_core, DEFENCE, "check"], capture_output=True)
    assert box.runs() == [["2.b"], ["3.c"], ["1.a"]]


def test_an_uncached_file_that_was_just_written_is_not_taken_for_one_saved_mid_run(box):
    never_settled = (
        "from pytest_defence.tree import snapshot\n"
        "snapshot.is_settled = lambda status: False\n"
        "def pytest_defence_adapters(): return []\n"
    )
    box.write({"fresh.py": never_settled}).tool(top="plugins = ['fresh.py']").commit()
    box.write({"a.txt": "fine"}).git("add", "a.txt")
    assert box.check("--staged").statuses("::t") == {"a.txt::t": "clean"}
