"""Which validators each git hook runs."""

import re

import pytest

from tests.rules.support import ADOPT


@pytest.mark.parametrize(
    ("keys", "sweep", "commit", "push"),
    [
        ("", 1, 1, 1),
        ("opt_in = true", 0, 0, 0),
        ("stages = []", 1, 0, 0),
        ('stages = ["pre-commit"]', 1, 1, 1),
        ('stages = ["pre-push"]', 1, 0, 1),
        ('stages = ["pre-push"]\nopt_in = true', 0, 0, 1),
        ('stages = ["commit-msg"]', 0, 0, 0),
        ('stages = ["commit-msg", "pre-commit"]', 1, 1, 1),
    ],
)
def test_a_validator_runs_at_its_stages(box, keys, sweep, commit, push):
    box.write({"defence.toml": f'[validators.todo]\nforbid = "TO+DO"\n{keys}\n', "a.txt": "TODO\n"})
    box.git("init")
    box.git("add", ".")
    assert box.defence("check").returncode == sweep
    assert box.defence("check", "--staged").returncode == commit
    box.git("commit", "-m", "first")
    tip = box.git("rev-parse", "HEAD").decode().strip()
    line = f"refs/heads/main {tip} refs/heads/main {'0' * 40}\n"
    assert box.defence("pushed", "origin", stdin=line).returncode == push


def test_an_unknown_stage_is_refused(box):
    box.write({"defence.toml": '[validators.jsonlint]\nstages = ["pre-puhs"]\n'})
    done = box.defence("check")
    assert done.returncode == 2
    assert "pre-push" in done.stderr


def test_skip_leaves_out_one_small_check_and_the_others_still_run(box, monkeypatch):
    config = '[validators.hygiene]\nchecks = ["trailing-whitespace", "end-of-file"]\n'
    config += 'options.trailing-whitespace.exclude = "old"\n'
    box.write({"defence.toml": config, "a.txt": "a \n", "b.txt": "b"})
    box.git("init")
    box.git("add", "defence.toml", "a.txt")
    monkeypatch.setenv("DEFENCE_HOOK_SKIP", "trailing-whitespace")
    done = box.defence("fix", "--staged")
    assert done.returncode == 0
    assert "skipped by hygiene/trailing-whitespace" in done.stdout
    assert (box.root / "a.txt").read_text() == "a \n"
    box.git("add", "b.txt")
    assert box.check("--staged").statuses()["b.txt::hygiene"] == "finding"
    monkeypatch.delenv("DEFENCE_HOOK_SKIP")
    assert box.check("--staged").statuses()["a.txt::hygiene"] == "finding"


@pytest.mark.parametrize(
    ("word", "skipped"),
    [
        ("check-readthedocs", {"check-readthedocs"}),
        ("check-github-workflows", {"check-jsonschema"}),
    ],
)
def test_skip_tells_apart_the_hooks_of_one_tool(box, monkeypatch, word, skipped):
    config = '[validators.check-jsonschema]\nmatch = "a.yaml"\n[validators.check-readthedocs]\n'
    box.write({"defence.toml": f'{config}adapter = "check-jsonschema"\nmatch = "a.yaml"\n'})
    box.write({"a.yaml": "a: 1\n"})
    monkeypatch.setenv("DEFENCE_HOOK_SKIP", word)
    report = box.defence("check", "--verbose").stdout
    assert set(re.findall(r"skipped by ([\w-]+), 1 file: it was left out", report)) == skipped


def test_a_skipped_check_does_not_make_its_baseline_stale(box, monkeypatch):
    box.config('[validators.hygiene]\nchecks = ["trailing-whitespace", "end-of-file"]')
    assert box.write({"a.txt": "a \n"}).defence(*ADOPT).returncode == 0
    box.git("init")
    box.git("add", ".")
    monkeypatch.setenv("DEFENCE_HOOK_SKIP", "trailing-whitespace")
    assert box.defence("check", "--staged").returncode == 0
