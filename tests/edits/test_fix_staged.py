"""`defence fix --staged`, and the git hooks."""

import os
import shutil
import subprocess

import pytest

from tests.edits.test_fix import fix, read, rewriter
from tests.support import DEFENCE

LINES = "ONE\nTWO\nTHREE\nFOUR\nFIVE\nSIX\nSEVEN\n"
STAGED = LINES.replace("ONE", "new")
FIXED = LINES.replace("ONE", "NEW")


@pytest.fixture
def repo(box):
    box.config(rewriter(box, "loud", "data.upper()")).write({"a.txt": LINES, "b.txt": LINES})
    return box.commit()


def git(box, *args, cwd=".", **env):
    """As a user would, with no environment activated."""
    command = [
        shutil.which("git"),
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.invalid",
        *args,
    ]
    env = os.environ | {"PATH": "/usr/bin:/bin"} | env
    return subprocess.run(command, cwd=box.root / cwd, env=env, capture_output=True, text=True)


def stage(box, files):
    box.write(files).git("add", *files)
    return box


def show(box, name):
    return box.git("show", name).decode()


def test_a_partly_staged_file_is_fixed_in_the_index_and_merged_into_the_work_tree(repo):
    stage(repo, {"a.txt": STAGED}).write({"a.txt": STAGED + "later\n", "b.txt": "unstaged"})
    assert fix(repo, "--staged") == (0, {"a.txt": ["loud"]}, {})
    assert (show(repo, ":a.txt"), read(repo, "a.txt").decode()) == (FIXED, FIXED + "later\n")
    assert (show(repo, ":b.txt"), read(repo, "b.txt")) == (LINES, b"unstaged")


def test_a_conflict_leaves_both_as_they_were(repo):
    stage(repo, {"a.txt": STAGED, "b.txt": STAGED}).write({"a.txt": LINES.replace("ONE", "other")})
    code, fixed, refused = fix(repo, "--staged")
    assert (code, list(fixed), "conflicts" in refused["a.txt"][1]) == (1, ["b.txt"], True)
    assert (show(repo, ":a.txt"), read(repo, "a.txt")[:5]) == (STAGED, b"other")


def test_a_file_that_the_commit_only_affects_is_reported_and_not_staged(repo):
    stage(repo, {"b.txt": "old"}).git("commit", "-qm", "old")
    stage(repo, {"defence.toml": read(repo, "defence.toml") + b"\n"})
    assert (fix(repo, "--staged"), read(repo, "b.txt")) == ((1, {}, {}), b"old")


@pytest.mark.parametrize("how", ["attributes", "autocrlf"])
def test_a_crlf_checkout_keeps_its_line_ends_and_the_index_its_own(repo, how):
    if how == "autocrlf":
        repo.git("config", "core.autocrlf", "true")
    else:
        stage(repo, {".gitattributes": "*.txt text eol=crlf\n"})
    (repo.root / "a.txt").chmod(0o755)
    stage(repo, {"a.txt": STAGED.replace("\n", "\r\n")})
    assert fix(repo, "--staged")[0] == 0
    assert (show(repo, ":a.txt"), read(repo, "a.txt").decode()) == (
        FIXED,
        FIXED.replace("\n", "\r\n"),
    )
    assert (repo.git("diff"), repo.git("ls-files", "-s", "a.txt")[:6]) == (b"", b"100755")


def test_nothing_is_written_while_git_holds_the_index(repo):
    stage(repo, {"a.txt": STAGED}).write({".git/index.lock": "theirs"})
    done = repo.defence("fix", "--staged")
    assert (done.returncode, "index.lock exists" in done.stderr) == (2, True)
    assert (read(repo, "a.txt").decode(), read(repo, ".git/index.lock")) == (STAGED, b"theirs")


@pytest.mark.parametrize("args", [[], ["-a"], ["a.txt"]], ids=["plain", "all", "path"])
def test_one_commit_goes_through_with_the_fixes_in_it(repo, args):
    repo.defence("install", "--fix")
    stage(repo, {"b.txt": LINES + "STAGED\n"})
    (repo.write if args else lambda files: stage(repo, files))({"a.txt": STAGED})
    done = git(repo, "commit", "-m", "x", *args)
    assert done.returncode == 0, done.stderr
    assert {show(repo, "HEAD:a.txt"), show(repo, ":a.txt"), read(repo, "a.txt").decode()} == {FIXED}
    assert repo.git("status", "--porcelain") == (b"M  b.txt\n" if args == ["a.txt"] else b"")


def test_a_commit_that_fixing_has_emptied_is_refused(repo):
    stage(repo, {"a.txt": LINES.lower()}).defence("install", "--fix")
    done = git(repo, "commit", "-m", "x")
    assert (done.returncode, "nothing to commit" in done.stderr) == (1, True)
    assert repo.git("rev-list", "--count", "HEAD") == b"1\n"


def test_the_checking_hook_blocks_a_commit_and_honours_skip(repo):
    stage(repo, {"a.txt": STAGED}).defence("install")
    assert (git(repo, "commit", "-m", "x").returncode, read(repo, "a.txt").decode()) == (1, STAGED)
    assert git(repo, "commit", "-m", "x", SKIP="not-ours").returncode == 1
    done = git(repo, "commit", "-m", "x", SKIP="not-ours,loud")
    assert (done.returncode, "skipped by loud" in done.stderr) == (0, True)


def test_the_hook_follows_hooks_path_and_serves_a_linked_work_tree(repo):
    repo.git("config", "core.hooksPath", str(repo.outside / "my hooks"))
    repo.git("worktree", "add", "-q", "../linked")
    repo.defence("install", "--fix", cwd="../linked")
    assert (repo.outside / "my hooks/pre-commit").exists()
    repo.write({"../linked/a.txt": STAGED})
    assert git(repo, "commit", "-am", "x", cwd="../linked").returncode == 0
    assert (show(repo, "linked:a.txt"), read(repo, "a.txt").decode()) == (FIXED, LINES)


def test_a_project_below_the_top_of_its_repository_is_the_one_checked(box):
    box.write({"my app/defence.toml": rewriter(box, "loud", "data.upper()")}).commit()
    box.defence("install", "--fix", cwd="my app")
    assert git(stage(box, {"my app/a.txt": "a"}), "commit", "-m", "x").returncode == 0
    assert show(box, "HEAD:my app/a.txt") == "A"


@pytest.mark.parametrize(
    "earlier",
    [
        '#!/usr/bin/env sh\nbasename "$0" >> ran; test ! -e refuse\n',
        "#!/usr/bin/perl\nopen(F, '>>ran'); print F qq(pre-commit\\n); exit(-e 'refuse');\n",
    ],
    ids=["shell", "perl"],
)
def test_a_hook_that_was_there_still_runs_and_is_put_back(repo, earlier):
    hook = repo.write({".git/hooks/pre-commit": earlier}).root / ".git/hooks/pre-commit"
    hook.chmod(0o755)
    before = sorted(hook.parent.iterdir())
    repo.defence("install"), repo.defence("install", "--fix")
    assert git(stage(repo, {"a.txt": STAGED}), "commit", "-m", "x").returncode == 0
    assert (read(repo, "ran"), show(repo, "HEAD:a.txt")) == (b"pre-commit\n", FIXED)
    assert git(stage(repo, {"refuse": ""}), "commit", "-m", "x").returncode == 1
    assert "Put back" in repo.defence("uninstall").stdout
    assert (hook.read_text(), sorted(hook.parent.iterdir())) == (earlier, before)
    assert "no hook of ours" in repo.defence("uninstall").stdout
    assert os.access(hook, os.X_OK)


def test_the_hook_fails_clearly_once_defence_has_gone(repo):
    (program := repo.outside / "defence").symlink_to(DEFENCE)
    subprocess.run([program, "install"], check=True, capture_output=True)
    program.unlink()
    done = git(stage(repo, {"a.txt": FIXED}), "commit", "-m", "x")
    assert (done.returncode, "nothing was checked" in done.stderr) == (1, True)


def test_the_push_hook_checks_the_commits_and_not_the_work_tree(repo):
    known_inputs = read(repo, "defence.toml").replace(b"\nmatch", b"\ncache = true\nmatch")
    stage(repo, {"old.txt": "already there", "defence.toml": known_inputs})
    repo.git("commit", "-qm", "old")
    repo.git("init", "-q", "--bare", "../remote")
    repo.git("remote", "add", "origin", "../remote")
    repo.git("push", "-q", "origin", "main")
    repo.write({".git/hooks/pre-push": "#!/bin/sh\ncat >> .git/refs-seen\n"})
    (repo.root / ".git/hooks/pre-push").chmod(0o755)
    repo.defence("install", "--hook", "pre-push")
    repo.git("checkout", "-qb", "topic")
    stage(repo, {"a.txt": STAGED}).git("commit", "-qm", "faulty")
    stage(repo, {"b.txt": FIXED}).git("commit", "-qm", "sound")
    repo.git("checkout", "-q", "main")
    done = git(repo, "push", "origin", "topic")
    assert (done.returncode, "a.txt:1" in done.stdout, "old.txt" in done.stdout) == (1, True, False)
    stage(repo, {"a.txt": FIXED}).git("commit", "-qm", "sound")
    repo.write({"a.txt": "unstaged"})
    assert git(repo, "push", "origin", "main", "main:other").returncode == 0
    assert git(repo, "push", "origin", ":other").returncode == 0
    assert read(repo, ".git/refs-seen").count(b"\n") == 4


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_what_git_was_told_to_overlook_stays_overlooked(repo, flag):
    stage(repo, {"a.txt": STAGED}).git("update-index", flag, "a.txt")
    tag = repo.write({"a.txt": STAGED + "local\n"}).git("ls-files", "-v", "a.txt")
    assert fix(repo, "--staged")[0] == 0
    assert (show(repo, ":a.txt"), repo.git("ls-files", "-v", "a.txt")) == (FIXED, tag)


def test_a_merge_is_not_refused_as_empty(repo):
    repo.git("checkout", "-qb", "side")
    stage(repo, {"a.txt": LINES.lower()}).git("commit", "-qm", "side")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "--no-commit", "side")
    stage(repo, {"a.txt": LINES.title()})
    assert fix(repo, "--staged") == (0, {"a.txt": ["loud"]}, {})


def test_a_kept_hook_that_starts_itself_again_does_not_loop(repo):
    again = '#!/bin/sh\n[ "$BASH" ] || exec bash "$0" "$@"\nbasename "$0" >> ran\n'
    (repo.write({".git/hooks/pre-commit": again}).root / ".git/hooks/pre-commit").chmod(0o755)
    repo.defence("install")
    assert git(stage(repo, {"a.txt": FIXED}), "commit", "-m", "x").returncode == 0
    assert read(repo, "ran").count(b"\n") == 1


def test_a_tracked_hook_is_left_alone(repo):
    stage(repo, {"hooks/pre-commit": "#!/bin/sh\n"}).git("config", "core.hooksPath", "hooks")
    done = repo.defence("install")
    assert (done.returncode, "defence check --staged" in done.stderr) == (2, True)
    assert [path.read_text() for path in (repo.root / "hooks").iterdir()] == ["#!/bin/sh\n"]


def test_a_second_project_is_added_to_the_hook(box):
    config = rewriter(box, "loud", "data.upper()")
    box.write({"it's/defence.toml": config, "b/defence.toml": config}).commit()
    box.defence("install", cwd="it's"), box.defence("install", cwd="b")
    assert git(stage(box, {"it's/a.txt": "a"}), "commit", "-m", "x").returncode == 1
