"""The git hooks, as real commits, merges and pushes meet them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.edits.test_fix_staged import git, show, stage
from tests.support import DEFENCE, need, posix_only

pytestmark = posix_only

TODO = '[validators.todo]\nforbid = "TO+DO"\nmatch = "*.txt"\n'
WIP = '[validators.wip]\nforbid = "WI+P"\nstages = ["commit-msg"]\n'
ON_PUSH = 'stages = ["pre-push"]\nopt_in = true\n'
HYGIENE = """\
[validators.hygiene]
checks = ["trailing-whitespace", "large-file", "case-conflict"]
options.large-file.max_kb = 1
"""
LINES = "".join(f"line {number}\n" for number in range(12))
LARGE = b"\0" * 2000


def commit(box, files, message="change", **keys):
    """Commit through the hooks."""
    return git(stage(box, files), "commit", "-m", message, **keys)


def unchecked(box, files):
    stage(box, files).git("commit", "-qnm", "unchecked")
    return box


def diverge(box, config, ours, theirs, start=()):
    """Make `main` and `side` differ from their common commit by these files."""
    box.config(config).write(dict(start)).commit().git("checkout", "-qb", "side")
    unchecked(box, theirs).git("checkout", "-q", "main")
    return unchecked(box, ours)


def with_remote(box):
    box.git("init", "-q", "--bare", "../remote")
    box.git("remote", "add", "origin", "../remote")
    box.git("push", "-q", "--no-verify", "origin", "main")
    return box


def installed(box):
    return {path.name for path in (box.root / ".git/hooks").iterdir() if not path.suffix}


def test_one_install_serves_every_stage(box):
    with_remote(box.config(TODO + ON_PUSH + WIP).commit()).defence("install")
    assert installed(box) == {"pre-commit", "pre-merge-commit", "commit-msg", "pre-push"}
    refused = commit(box, {"a.txt": "TODO\n"}, "WIP")
    assert (refused.returncode, "COMMIT_EDITMSG:1" in refused.stderr) == (1, True)
    assert commit(box, {"a.txt": "TODO\n"}).returncode == 0
    pushed = git(box, "push", "origin", "main")
    assert (pushed.returncode, "a.txt:1" in pushed.stdout) == (1, True)
    box.defence("uninstall")
    assert not installed(box)


def test_a_stage_that_the_config_gains_stops_commits_until_it_is_installed_or_declined(box):
    box.config(TODO).commit().defence("install", "--fix")
    assert installed(box) == {"pre-commit", "pre-merge-commit"}
    done = commit(box, {"defence.toml": TODO + ON_PUSH + WIP})
    assert (done.returncode, "`defence install --fix`" in done.stderr) == (1, True)
    box.defence("install", "--hook", "commit-msg")
    assert git(box, "commit", "-m", "WIP").returncode == 1
    box.defence("uninstall", "--hook", "commit-msg")
    assert git(box, "commit", "-m", "WIP").returncode == 0
    box.defence("install")
    (box.root / ".git/hooks/pre-push").write_text("#!/bin/sh\nanother-runner pre-push\n")
    done = commit(box, {"a.txt": ""})
    assert (done.returncode, "validators for pre-push" in done.stderr) == (1, True)


def test_a_message_is_judged_as_git_will_commit_it(box):
    box.write({"api/defence.toml": f'exclude = ["*"]\n{WIP}'}).commit()
    box.defence("install", cwd="api")
    box.git("checkout", "-qb", "WIP")
    editor = "sed -i.old -e 1s/^/subject/"
    done = git(stage(box, {"api/a.txt": "WIP\n"}), "commit", "-v", GIT_EDITOR=editor)
    assert done.returncode == 0, done.stderr
    assert commit(box, {"api/a.txt": ""}, "#12 WIP").returncode == 1


def test_a_message_can_be_rewritten(box):
    command = json.dumps(["sed", "-i.old", "s/^fix/Fix/", "{file}"])
    keys = f'cmd = {command}\noutput = "rewrite"\nstages = ["commit-msg"]'
    box.write({"defence.toml": f"[validators.capital]\n{keys}\n", ".gitignore": "*.old\n"})
    box.commit().defence("install")
    assert commit(box, {"a.txt": ""}, "fix it").returncode == 1
    box.defence("install", "--fix")
    assert git(box, "commit", "-m", "fix it").returncode == 0
    assert box.git("log", "-1", "--format=%s") == b"Fix it\n"


def test_a_message_needs_its_tool_and_takes_no_other_selection(box):
    box.config("[validators.t]\ncmd = 'no-such-tool {file}'\nstages = 'commit-msg'")
    (message := box.outside / "message").write_text("subject\n")
    assert box.check("--message", message).statuses() == {"COMMIT_EDITMSG::t": "no_verdict"}
    for args in (["absent"], [message, "--staged"], [message, "."]):
        assert box.defence("check", "--message", *args).returncode == 2


@pytest.mark.parametrize("flags", [[], ["--fix"]], ids=["check", "fix"])
def test_a_merge_neither_rewrites_nor_blames_the_other_sides_files(box, flags):
    theirs = {"both.txt": "theirs\n", "loose.txt": "loose \n", "large.bin": LARGE}
    diverge(box, HYGIENE, {"both.txt": "ours\n"}, theirs).defence("install", *flags)
    assert "CONFLICT" in git(box, "merge", "side").stdout
    done = commit(box, {"both.txt": "resolved \n"})
    assert (done.returncode, "both.txt" in done.stderr) == (0 if flags else 1, True)
    assert "loose.txt" not in done.stderr
    if not flags:
        assert commit(box, {"both.txt": "resolved\n"}).returncode == 0
    assert (show(box, "HEAD:loose.txt"), show(box, "HEAD:both.txt")) == ("loose \n", "resolved\n")


def test_a_merge_passes_with_each_parents_own_findings_in_one_file(box):
    ours, theirs = {"a.txt": f"TODO\n{LINES}"}, {"a.txt": f"{LINES}TODO\n"}
    diverge(box, TODO, ours, theirs, {"a.txt": LINES}).defence("install")
    done = git(box, "merge", "--no-edit", "side")
    assert (done.returncode, "2 findings that a parent" in done.stderr) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("config", "ours", "theirs", "blamed"),
    [
        ("", {"a.txt": "TODO\n"}, {"defence.toml": TODO}, "a.txt:1"),
        (HYGIENE, {"a.txt": ""}, {"A.txt": ""}, "where case is ignored"),
        (
            "[validators.ruff]",
            {"a.py": "print(1)\n"},
            {"ruff.toml": "lint.select = ['T']\n"},
            "T201",
        ),
    ],
    ids=["their rule", "names", "tool config"],
)
def test_two_green_branches_cannot_merge_into_a_red_one(box, config, ours, theirs, blamed):
    diverge(box, config, ours, theirs).defence("install")
    done = git(box, "merge", "--no-edit", "side")
    assert (done.returncode, blamed in done.stderr) == (1, True), done.stderr
    assert "may be old" not in done.stderr


def test_a_merge_that_was_fixed_is_concluded_with_its_fixes(box):
    ours, theirs = {"a.txt": f"ours \n{LINES}"}, {"a.txt": f"{LINES}theirs\n"}
    diverge(box, HYGIENE, ours, theirs, {"a.txt": LINES}).defence("install", "--fix")
    done = git(box, "merge", "--no-edit", "side")
    assert (done.returncode, "Run `git commit`" in done.stderr) == (1, True), done.stderr
    assert git(box, "commit", "--no-edit").returncode == 0
    assert show(box, "HEAD:a.txt") == f"ours\n{LINES}theirs\n"
    assert (box.git("rev-parse", "HEAD^2"), box.git("status", "-s")) == (
        box.git("rev-parse", "side"),
        b"",
    )


def test_a_protected_branch_takes_a_merge_and_a_push(box):
    config = '[validators.hygiene]\nchecks = ["protected-branch"]'
    with_remote(diverge(box, config, {"a.txt": ""}, {"b.txt": ""})).defence("install")
    box.defence("install", "--hook", "pre-push")
    assert git(box, "merge", "--no-edit", "side").returncode == 0
    assert git(box, "push", "origin", "main").returncode == 0
    assert commit(box, {"c.txt": ""}).returncode == 1


def test_a_branch_answers_for_commits_that_another_branch_of_the_remote_has(box):
    with_remote(box.config(TODO).commit()).git("checkout", "-qb", "wip")
    unchecked(box, {"a.txt": "TODO\n"}).git("push", "-q", "origin", "wip", "main:topic")
    box.defence("install", "--hook", "pre-push")
    assert git(box, "push", "origin", "wip:main").returncode == 1
    box.git("push", "-q", "--no-verify", "origin", "wip:main")
    box.git("remote", "set-head", "origin", "main")
    assert git(box, "push", "origin", "wip:topic").returncode == 0


def test_a_large_file_fails_its_push_and_is_never_clean_in_a_sweep(box):
    config = '[validators.hygiene]\nchecks = ["large-file"]'
    with_remote(box.config(config).commit()).git("checkout", "-qb", "topic")
    unchecked(box, {"data.bin": b"\0" * 17_000_000}).defence("install", "--hook", "pre-push")
    done = git(box, "push", "origin", "topic")
    assert (done.returncode, "larger than 500 KiB" in done.stdout) == (1, True)
    assert box.check().statuses()["data.bin::hygiene"] == "skipped"


@pytest.mark.parametrize("leftover", [{}, {"backend/ignored": ""}], ids=["gone", "lingering"])
def test_a_project_that_has_moved_stops_commits_until_it_is_installed_again(box, leftover):
    box.write({"backend/defence.toml": TODO}).commit().defence("install", cwd="backend")
    box.git("mv", "backend", "server")
    done = commit(box.write(leftover), {"server/a.txt": "fine\n"})
    assert (done.returncode, "nothing was checked" in done.stderr) == (1, True)
    box.defence("install", cwd="server")
    assert git(box, "commit", "-m", "moved").returncode == 0
    assert commit(box, {"server/a.txt": "TODO\n"}).returncode == 1


def test_a_branch_without_our_config_does_not_pass_in_silence(box):
    box.write({".pre-commit-config.yaml": "repos: []\n"}).commit().git("branch", "old")
    unchecked(box, {"defence.toml": TODO}).defence("install")
    box.git("checkout", "-q", "old")
    done = commit(box, {"a.txt": "TODO\n"})
    assert (done.returncode, "no config of ours" in done.stderr) == (1, True)
    assert git(box, "commit", "-m", "x", SKIP="defence").returncode == 0


@pytest.mark.parametrize("is_set_up", [True, False], ids=["after npm install", "before it"])
def test_under_husky_install_gives_lines_that_work(box, is_set_up):
    box.config(TODO + WIP).commit()
    dispatch = '#!/bin/sh\nexec sh -e ".husky/${0##*/}" "$@"\n'

    def set_up_husky():
        box.write({".husky/_/h": "", ".husky/_/pre-commit": dispatch})
        box.write({".husky/_/commit-msg": dispatch}).git("config", "core.hooksPath", ".husky/_")
        for path in (box.root / ".husky/_").iterdir():
            path.chmod(0o755)

    if is_set_up:
        set_up_husky()
    else:
        box.write({"package.json": '{"scripts": {"prepare": "husky"}}'})
    done = box.defence("install")
    assert (done.returncode, installed(box)) == (2, set())
    box.write(dict(line.strip().split(":  ") for line in done.stderr.splitlines()[1:]))
    set_up_husky()
    assert box.defence("install").returncode == 0
    path = f"{Path(DEFENCE).parent}:{os.defpath}"
    assert "a.txt:1" in commit(box, {"a.txt": "TODO\n"}, PATH=path).stderr
    assert "COMMIT_EDITMSG:1" in commit(box, {"a.txt": ""}, "WIP", PATH=path).stderr
    gained = commit(box, {"defence.toml": TODO + ON_PUSH}, PATH=path)
    assert "validators for pre-push" in gained.stderr


def test_doctor_notices_hooks_that_git_no_longer_runs(box):
    box.write({"a.json": "{}"}).commit().defence("install")
    assert "git hooks" not in box.defence("doctor").stderr
    box.git("config", "core.hooksPath", "elsewhere")
    done = box.defence("doctor")
    assert (done.returncode, "pre-commit, pre-merge-commit" in done.stderr) == (1, True)


ASKS_FOR_BRANCH = """\
[validators.branch]
cmd = ["sh", "-c", "test $(git branch --show-current) = topic", "{file}"]
output = "exit-code"
match = "*.txt"
"""


@pytest.mark.parametrize("refs", ["files", "reftable"])
def test_a_tool_can_ask_for_the_branch(box, refs):
    flags = ["--ref-format=reftable"] if refs == "reftable" else []
    if git(box, "init", "-b", "main", *flags).returncode:
        pytest.skip("this git has no reftable")
    unchecked(box, {"defence.toml": ASKS_FOR_BRANCH}).defence("install")
    path = os.environ["PATH"]
    assert "a.txt" in commit(box, {"a.txt": ""}, PATH=path).stderr
    box.git("checkout", "-qb", "topic")
    assert git(box, "commit", "-m", "x", PATH=path).returncode == 0


@pytest.mark.parametrize("project", [".", "config"])
def test_a_git_directory_that_is_named_by_variables_is_served(box, monkeypatch, project):
    box.git("init", "-q", "--bare", "-b", "topic", "../dotfiles")
    monkeypatch.setenv("GIT_DIR", str(box.root.parent / "dotfiles"))
    monkeypatch.setenv("GIT_WORK_TREE", str(box.root))
    config = TODO + HYGIENE + ASKS_FOR_BRANCH
    unchecked(box, {f"{project}/defence.toml": config}).write({f"{project}/private.txt": "TODO"})
    assert box.defence("install", "--fix", cwd=project).returncode == 0
    monkeypatch.setenv("GIT_DIR", "../dotfiles")
    assert "a.txt:1" in commit(box, {f"{project}/a.txt": "TODO\n"}).stderr
    done = commit(box, {f"{project}/a.txt": "done \n"})
    assert done.returncode == 0, done.stderr
    assert show(box, f"HEAD:./{project}/a.txt") == "done\n"
    assert not (box.root / ".git").exists()


@pytest.fixture(params=["prek", "pre-commit"])
def runner(request):
    need(request.param)
    return shutil.which(request.param)


def local_hooks(*hooks):
    installed = {"language": "system", "additional_dependencies": []}
    hooks = [{"name": hook["id"], **hook, **installed} for hook in hooks]
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": hooks}]})}


@pytest.mark.catalogue
def test_our_own_hooks_see_a_deletion_and_the_message(box, runner):
    ours = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    files = {"app.py": "import lib\n", "lib.py": "", "old.json": "{", **local_hooks(*ours)}
    box.config(f"[validators.mypy]\n{WIP}").write(files).commit()
    stages = ["-t", "pre-commit", "-t", "commit-msg"]
    subprocess.run([runner, "install", *stages], check=True, capture_output=True)
    path = f"{Path(DEFENCE).parent}:{os.environ['PATH']}"
    done = commit(box, {"lib.py": None}, PATH=path)
    assert (done.returncode, "app.py:1" in done.stderr, "old" in done.stderr) == (1, True, False)
    assert "COMMIT_EDITMSG:1" in commit(box, {"app.py": ""}, "WIP", PATH=path).stderr
    assert git(box, "commit", "-m", "remove", PATH=path).returncode == 0


@pytest.mark.catalogue
def test_bridged_hooks_run_at_their_stages(box, runner):
    (box.outside / "bin").mkdir()
    (box.outside / "bin" / Path(runner).name).symlink_to(runner)
    log = "git log --format=%s $PRE_COMMIT_FROM_REF..$PRE_COMMIT_TO_REF"
    on_push = {"pass_filenames": False, "always_run": True, "stages": ["pre-push"]}
    hooks = local_hooks(
        {"id": "ticket", "entry": "grep -q ^T-[0-9]", "stages": ["commit-msg"]},
        {"id": "squashed", "entry": f"sh -c '! {log} | grep fixup'", **on_push},
    )
    path = f"env.PATH = '{box.outside}/bin:{os.defpath}'\n"
    config = f"[validators.ticket]\nhook = 'ticket'\nstages = 'commit-msg'\n{path}"
    config += f"[validators.squashed]\nhook = 'squashed'\n{ON_PUSH}{path}"
    with_remote(box.config(config).write(hooks).commit()).defence("install")
    assert box.defence("sync").returncode == 0
    assert commit(box, {"a.txt": ""}, "no ticket").returncode == 1
    done = git(box, "commit", "-m", "T-1 start")
    assert done.returncode == 0, done.stderr
    assert git(box, "push", "origin", "main").returncode == 0
    assert commit(box, {"a.txt": "more"}, "T-1 fixup").returncode == 0
    done = git(box, "push", "origin", "main")
    assert (done.returncode, "T-1 fixup" in done.stdout) == (1, True)


@pytest.mark.catalogue
def test_the_hook_still_runs_once_a_runner_has_taken_it_over(box, runner):
    box.config(TODO + WIP).write(local_hooks({"id": "pass", "entry": "true"})).commit()
    box.defence("install")
    subprocess.run([runner, "install"], check=True, capture_output=True)
    assert commit(box, {"a.txt": "TODO\n"}).returncode == 1
    done = commit(box, {"a.txt": ""})
    assert done.returncode == 0, done.stderr
