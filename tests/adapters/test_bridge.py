"""Hooks that prek or pre-commit runs, from a repository of hooks that the test makes."""

import json
import os
import shutil
import subprocess

import pytest
import tomli

from tests.support import need

MANIFEST = """
- {id: quiet, name: Quiet, entry: quiet, language: script, files: '\\.txt$', exclude: ^old/}
- {id: shout, name: Shout, entry: shout, language: script, types: [markdown], stages: [pre-push]}
- {id: index, name: Index, entry: index, language: script, files: '\\.txt$', pass_filenames: false}
- {id: gone, name: Gone, entry: no-such-program, language: system}
"""
SCRIPTS = {
    "quiet": '! grep -Hn "$@"',
    "shout": 'for f; do tr a-z A-Z < "$f" > "$f.up"; mv "$f.up" "$f"; done',
    "index": "git ls-files '*.txt' > INDEX",
}


@pytest.fixture(params=["prek", "pre-commit"])
def bridged(request, box, monkeypatch):
    """Configures one hook, with only one runner on the validator's path."""
    need(request.param)
    hooks, runners = box.outside / "hooks", box.outside / "runners"
    hooks.mkdir()
    runners.mkdir()
    (runners / request.param).symlink_to(shutil.which(request.param))
    (hooks / ".pre-commit-hooks.yaml").write_text(MANIFEST)
    for name, script in SCRIPTS.items():
        (hooks / name).write_text(f"#!/bin/sh\n{script}\n")
        (hooks / name).chmod(0o755)
    script = (
        "git init -q; git add -A; git -c user.name=t -c user.email=t@t commit -qm t; git tag v1"
    )
    subprocess.run(["sh", "-ec", script], cwd=hooks, check=True)

    def configure(hook, files, keys=""):
        unreachable = f"- {{repo: {box.outside}/nowhere, rev: v1, hooks: [{{id: other}}]}}"
        wanted = f"- {{repo: {hooks}, rev: v1, hooks: [{{id: {hook}, {keys}}}]}}"
        box.write({".pre-commit-config.yaml": f"repos:\n{unreachable}\n{wanted}\n", **files})
        path = f"{runners}{os.pathsep}{os.defpath}"
        return box.config(f"[validators.t]\nhook = '{hook}'\nenv.PATH = '{path}'")

    return configure


def sync(box):
    done = box.defence("sync")
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.catalogue
def test_a_hook_is_not_installed_until_synced_and_then_judges_its_own_files(bridged, monkeypatch):
    files = {"a.txt": "fine\n", "b c.txt": "no!\n", "-v.txt": "!", "old/d.txt": "!", "e.md": "!"}
    box = bridged("quiet", files, "args: ['!']").commit()
    assert "defence sync" in box.check().reason("a.txt::t")
    assert box.check("--require", "t").code == 1
    assert sync(box) == "prepared  t: the hook quiet\n"
    shutil.rmtree(box.outside / "hooks")
    monkeypatch.setenv("SKIP", "quiet")
    checked = box.check()
    expected = {"a.txt::t": "clean", "b c.txt::t": "finding", "-v.txt::t": "skipped"}
    assert checked.statuses("::t") == expected
    assert checked.reason("b c.txt::t") == "b c.txt:1:no!"
    assert checked.results["a.txt::t"]["evidence"] == "assumed"
    with open("defence.toml", "a") as config:
        config.write("\nmatch = '*'")
    assert box.check().statuses("::t")["e.md::t"] == "skipped"


@pytest.mark.catalogue
def test_a_hook_that_rewrites_gets_copies_and_is_a_fixer_even_outside_git(bridged):
    box = bridged("shout", {"a.md": "soft\n", "b.md": "LOUD\n"})
    sync(box)
    assert box.check().statuses("::t") == {"a.md::t": "finding", "b.md::t": "clean"}
    assert (box.root / "a.md").read_text() == "soft\n"
    assert box.defence("fix").returncode == 0
    assert (box.root / "a.md").read_text() == "SOFT\n"
    assert not (box.root / ".git").exists()


@pytest.mark.catalogue
def test_a_hook_that_generates_a_file_sees_the_commit_and_joins_it(bridged):
    box = bridged("index", {"a.txt": "", "INDEX": "a.txt\n"}).commit()
    sync(box)
    box.write({"b.txt": "", "untracked.txt": ""}).git("add", "b.txt")
    assert box.check("--staged").reason("a.txt::t") == "t would change INDEX"
    assert box.defence("fix", "--staged").returncode == 0
    assert box.git("show", ":INDEX") == b"a.txt\nb.txt\n"


@pytest.mark.catalogue
def test_a_hook_that_cannot_start_gives_no_verdict(bridged):
    box = bridged("gone", {"a.txt": ""}, "files: txt")
    sync(box)
    checked = box.check()
    assert checked.statuses("::t") == {"a.txt::t": "no_verdict"}
    assert "no-such-program" in checked.reason("a.txt::t")


@pytest.mark.catalogue
def test_a_repository_that_cannot_be_fetched_fails_the_sync(bridged):
    box = bridged("quiet", {"a.txt": ""})
    shutil.rmtree(box.outside / "hooks")
    assert box.defence("sync").returncode == 1
    assert box.check().statuses("a.txt::t") == {"a.txt::t": "skipped"}


def test_a_hook_that_the_old_config_lacks_is_a_usage_error(box):
    hook = "{id: quiet, name: q, entry: q, language: system}"
    box.write({".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{hook}]}}]"})
    done = box.config("[validators.t]\nhook = 'quite'").defence("check")
    assert done.returncode == 2
    assert "validators.t.hook" in done.stderr
    assert "'quiet'" in done.stderr


@pytest.mark.catalogue
def test_hooks_that_share_an_id_are_told_apart(bridged):
    box = bridged(
        "quiet", {"a.txt": "two\n"}, "args: [one]}, {id: quiet, args: [two], stages: [manual]"
    )
    path = tomli.loads((box.root / "defence.toml").read_text())["validators"]["t"]["env"]["PATH"]
    config = json.loads(box.defence("init", "--dry-run", "--format", "json").stdout)["config"]
    names = [each["hook"] for each in tomli.loads(config)["validators"].values()]
    assert names == ["other", "quiet#1", "quiet#2"]
    table = "[validators.t{0}]\nhook = 'quiet#{0}'\nenv.PATH = '{1}'\n"
    sync(box.config(table.format(1, path) + table.format(2, path)))
    statuses = box.check().statuses()
    assert (statuses["a.txt::t1"], statuses["a.txt::t2"]) == ("clean", "finding")
