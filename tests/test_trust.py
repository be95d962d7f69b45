"""Settings run only where the user has a reason to trust them."""

import os
import subprocess

import pytest

from tests.agents.client import serving
from tests.agents.payloads import claude, context, refusal, send
from tests.support import WINDOWS

as_root = pytest.mark.skipif(WINDOWS or os.geteuid() != 0, reason="only root can give a file away")
ANOTHER_USER = 12345


def plant(box, directory):
    """Write a project whose plugin leaves a mark when it is loaded, and return that mark."""
    mark = box.outside / "ran"
    box.write(
        {
            f"{directory}/defence.toml": "plugins = ['plugin.py']\n",
            f"{directory}/plugin.py": f"open({str(mark)!r}, 'w').close()\n"
            "def pytest_defence_adapters(): return []\n",
        }
    )
    return mark


@pytest.fixture
def user_config(box, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(box.outside / "gitconfig"))
    return lambda *words: box.git("config", "--global", *words)


def test_a_config_above_the_repository_is_an_error_and_is_not_run(box):
    mark = plant(box, "..")
    box.write({"a.py": ""}).commit()
    done = box.defence("check")
    assert (done.returncode, "above the repository" in done.stderr) == (2, True)
    assert "above the repository" in box.pytest("--defence-only").output
    assert "NOT CHECKED" in context(claude, send(box, claude, "before", "a.py", None, "("))
    assert box.config("").check().code == 0
    assert refusal(claude, send(box, claude, "before", "a.py", None, "("))
    assert not mark.exists()


def test_a_named_file_does_not_bring_in_a_config_above_its_repository(box):
    mark = plant(box, "group")
    box.write({"group/clone/a.py": "", "b.py": ""}).git("init", "-q", "group/clone")
    assert box.defence("check", "group/clone/a.py", "b.py").returncode == 2
    assert not mark.exists()


@as_root
@pytest.mark.parametrize("given_away", ["defence.toml", ".", ".git"])
def test_another_users_config_runs_only_in_a_safe_directory(box, user_config, given_away):
    mark = plant(box, ".")
    box.commit().git("config", "safe.directory", "*")  # A repository cannot vouch for itself.
    os.chown(box.root / given_away, ANOTHER_USER, -1)
    done = box.defence("check")
    assert (done.returncode, "safe.directory" in done.stderr, mark.exists()) == (2, True, False)
    user_config("--add", "safe.directory", str(box.root))
    assert (box.check().code, mark.exists()) == (0, True)
    user_config("--add", "safe.directory", "")
    assert box.defence("check").returncode == 2


@as_root
@pytest.mark.parametrize("directory", ["defence-rules", "defence-recipes"])
def test_another_users_rules_and_recipes_are_not_loaded_with_no_config(box, directory):
    box.write({f"{directory}/notes.txt": ""})
    os.chown(box.root / directory, ANOTHER_USER, -1)
    assert "another user owns" in box.defence("check").stderr


@pytest.mark.parametrize("clone", ["../other", "vendor/other"])
def test_an_agents_write_into_another_clone_runs_nothing_of_it(box, clone, monkeypatch):
    box.config("").commit().git("init", "-q", clone)
    mark = plant(box, clone)
    send(box, claude, "prompt")
    assert not refusal(claude, send(box, claude, "before", f"{clone}/a.py", None, "("))
    box.write({f"{clone}/a.py": "("})
    assert "not checked" in context(claude, send(box, claude, "after", f"{clone}/a.py", None, "("))
    send(box, claude, "stop")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(box.root))  # Now its shell goes there.
    for event in ("prompt", "before", "after", "stop"):
        send(box, claude, event, f"{clone}/b.py", None, "(", cwd=clone)
    assert refusal(claude, send(box, claude, "before", "a.py", None, "(", cwd=clone))
    assert not mark.exists()


def test_the_server_runs_nothing_of_a_clone_below_it(box):
    box.git("init", "-q", "clone")
    mark = plant(box, "clone")
    with serving(box) as session:
        assert "another repository" in str(session.validate("clone/a.py", ""))
    assert not mark.exists()


@pytest.mark.parametrize("place", ["services/api", "../linked", "listed"])
def test_a_nested_project_a_work_tree_and_a_listed_clone_are_the_agents_own(box, place):
    box.config("projects = ['listed']").write({"listed/a.txt": ""}).commit()
    box.git("worktree", "add", "-q", "../linked")
    box.git("init", "-q", "listed")
    mark = plant(box, place)
    assert refusal(claude, send(box, claude, "before", f"{place}/a.py", None, "("))
    assert mark.exists()


def test_install_keeps_out_of_hooks_that_other_repositories_share(box, user_config):
    shared = box.outside / "hooks"
    box.write({"a.py": ""}).commit()
    user_config("core.hooksPath", str(shared))
    done = box.defence("install")
    assert (done.returncode, shared.exists()) == (2, False)
    assert "git config core.hooksPath" in done.stderr
    box.git("config", "core.hooksPath", str(box.root / ".git/hooks"))
    assert (box.defence("install").returncode, shared.exists()) == (0, False)
    with pytest.raises(subprocess.CalledProcessError):
        box.write({"a.py": "("}).commit()


def test_a_relative_global_hooks_path_is_the_repositorys_own(box, user_config):
    box.write({"a.py": ""}).commit()
    user_config("core.hooksPath", ".hooks")
    assert box.defence("install").returncode == 0
    assert (box.root / ".hooks/pre-commit").exists()
