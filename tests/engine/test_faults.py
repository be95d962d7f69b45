"""Faults around a sweep. None may give a false pass, a hang or a stray process."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_defence.engine.request import Request
from pytest_defence.system import store
from pytest_defence.workspace import Workspace
from tests.support import DEFENCE, IN_PROJECT, UNPRIVILEGED, examples

FILES = {f"{n}.json": "{" if n % 50 == 0 else f"[{n}]" for n in range(300)}
EXPECTED = {
    f"{name}::jsonlint": "finding" if text == "{" else "clean" for name, text in FILES.items()
}
CHECK = [DEFENCE, "check", "--format", "json"]


def statuses(output):
    return {f"{r['file']}::{r['tool']}": r["status"] for r in json.loads(output)["results"]}


@pytest.mark.kills
def test_a_kill_in_the_middle_of_writing_the_cache(box):
    die_before_commit = """
import os
from pytest_defence.cli import main
from pytest_defence.system import store
def die(database):
    database.execute("PRAGMA cache_spill = 1")
    database.execute("UPDATE verdicts SET verdict = x''")
    os.kill(os.getpid(), 9)
store._trim = die
main(["check"])
"""
    box.write(FILES).check("0.json")
    assert subprocess.run([sys.executable, "-c", die_before_commit]).returncode == -9
    assert box.check().statuses() == EXPECTED
    assert all(result["cached"] for result in box.check().results.values())


def test_a_read_only_cache(box):
    box.write(FILES).check("0.json")
    directory = Path(os.environ["DEFENCE_CACHE_DIR"])
    (directory / "verdicts.sqlite").chmod(0o400)
    directory.chmod(0o500)
    done = subprocess.run([*UNPRIVILEGED, *CHECK], capture_output=True)
    directory.chmod(0o700)
    assert (statuses(done.stdout), done.stderr) == (EXPECTED, b"")


def test_a_full_disk_under_the_cache(box):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    box.write(FILES)
    for _ in range(2):
        done = subprocess.run(CHECK, capture_output=True, preexec_fn=limit_file_size)
        assert (statuses(done.stdout), done.stderr) == (EXPECTED, b"")
    assert box.check().statuses() == EXPECTED


def test_eight_sweeps_share_one_cache(box):
    box.write(FILES)
    sweeps = [subprocess.Popen(CHECK, stdout=subprocess.PIPE) for _ in range(8)]
    assert [statuses(each.communicate()[0]) for each in sweeps] == [EXPECTED] * 8
    assert all(result["cached"] for result in box.check().results.values())


def test_the_cache_keeps_to_its_size_and_drops_the_oldest(monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 100_000)
    kept, namespace = store.Store(), store.Namespace(b"")
    rounds = [[f"{n}-{i}" for i in range(500)] for n in range(20)]
    for names in rounds:
        kept.save({namespace: dict.fromkeys(names, "clean")})
    assert Path(os.environ["DEFENCE_CACHE_DIR"], "verdicts.sqlite").stat().st_size < 200_000
    assert (len(kept.get(namespace, rounds[0])), len(kept.get(namespace, rounds[-1]))) == (0, 500)
    kept.save({})


@pytest.mark.parametrize("then", ["reply(files[0])", "sys.exit(9)"])
def test_a_file_that_vanishes_mid_run_is_said_to_have(box, then):
    by_someone_else = f"os.path.exists(real := {str(box.root / 'a.txt')!r}) and os.remove(real)"
    box.tool(f"{by_someone_else}; {then}").write({"a.txt": ""})
    assert "removed while" in box.check("a.txt").reason("a.txt::t")


def test_a_tool_config_that_changes_mid_run_is_not_cached(box):
    body = (
        "lax = os.path.exists('edit') and not os.remove('edit') and open('rules', 'w').write('lax')"
    )
    box.tool(
        f"{body}\nreply(files[0], *[error()] * (not lax))",
        settings=f"cache = true\n{IN_PROJECT}",
        top="fingerprint_paths = ['rules']",
    )
    assert box.write({"a.txt": "", "rules": "strict", "edit": ""}).check("a.txt").code == 0
    assert box.write({"rules": "strict"}).check("a.txt").code == 1


def test_inside_a_git_hook(box):
    box.write({"sub/defence.toml": "", "sub/a.json": "{}", "sub/b.json": "{}"}).commit()
    hook = box.root / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\nexport GIT_DIR=.git\ncd sub && {DEFENCE} check --since HEAD\n")
    hook.chmod(0o755)
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        box.write({"sub/b.json": "{"}).git("commit", "-am", "break")
    assert b"b.json:1:2" in refusal.value.stderr
    assert b"1 file checked" in refusal.value.stderr


@pytest.mark.large
def test_a_hundred_thousand_findings_give_a_bounded_report_and_the_true_total(box):
    box.tool("reply(files[0], *[error(line=n + 1) for n in range(100_000)])")
    report = box.outside / "report.json"
    run = box.write({"a.txt": "x\n" * 100_000}).pytest(
        "--defence-select=t", f"--defence-report=json:{report}"
    )
    assert "reported 100000 in all" in run.stdout
    assert len(run.stdout) < 20_000
    (result,) = json.loads(report.read_text())["results"]
    assert (result["count"], len(result["errors"])) == (100_000, 1000)


SOURCES = [None, "", "import os\n", "import os  # noqa\n", "import sys\nimport os\nos, sys\n", "("]
RUFF_CONFIGS = [
    None,
    "lint.select = ['F']",
    "lint.select = ['I', 'INP']",
    "exclude = ['a.py']",
    "bogus = 1",
]
CHOICES = {
    "a.py": SOURCES,
    "d/a.py": [*SOURCES, "import a\nimport pytest\na, pytest\n"],
    "d/__init__.py": [None, ""],
    "ruff.toml": RUFF_CONFIGS,
    "d/ruff.toml": [*RUFF_CONFIGS, "extend = '../base.toml'"],
    "base.toml": RUFF_CONFIGS[:3],
    "defence.toml": [
        "[validators.ruff]",
        "[validators.ruff]\nargs = ['--ignore-noqa']",
        "[validators.ruff]\nargs = ['--config=base.toml']",
    ],
}
EDITS = st.one_of(
    st.tuples(st.just(name), st.sampled_from(texts)) for name, texts in CHOICES.items()
)


@settings(max_examples=examples(15), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(EDITS, min_size=4, max_size=8))
def test_after_any_edits_a_cached_sweep_equals_an_uncached_one(box, edits):
    """Examples share the project and the cache, so each meets the entries of all before it."""

    def sweep(no_cache):
        project = Workspace.load(box.root)
        results = project.run(
            project.plan(project.tree, Request(box.root, no_cache=no_cache))
        ).results
        return [(result.pair, result.verdict) for result in results]

    for name in CHOICES:
        (box.root / name).unlink(missing_ok=True)
    box.write(
        {"defence.toml": "[validators.ruff]", "a.py": SOURCES[2], "d/a.py": CHOICES["d/a.py"][-1]}
    )
    for name, text in edits:
        if text is None:
            (box.root / name).unlink(missing_ok=True)
        else:
            box.write({name: text})
        assert sweep(no_cache=False) == sweep(no_cache=True)
