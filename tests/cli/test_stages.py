"""Which validators each git hook runs."""

import pytest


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
