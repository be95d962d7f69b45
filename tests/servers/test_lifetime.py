"""Who starts a server, how long it lasts, and that nothing is left."""

import os
import signal
import subprocess

import pytest

from pytest_defence.servers.supervisor import dismiss_residents
from pytest_defence.system import sockets
from tests.support import DEFENCE, is_running, wait_for

PAIR = "a.txt::lsp-diag"
RESOLVE = "resolve = 'echo {file}'"


@pytest.mark.parametrize("settings", ["", RESOLVE], ids=["plain", "resolve"])
def test_a_sweep_starts_one_server_and_ends_it(box, servers, settings):
    servers.lsp(settings=settings)
    box.write({f"{n}.txt": "fine" for n in range(20)})
    assert box.check().code == 0
    servers.assert_nothing_left()
    done = box.pytest("--defence-only", "--defence-select=lsp-diag", "-n", "2")
    assert list(done.ids.values()) == ["passed"] * 20
    assert len(servers.started()) == 2
    servers.assert_nothing_left()


def test_start_status_stop(box, servers):
    servers.lsp()
    box.write({"a.txt": "bad"})
    assert servers.daemon("status").stdout == "No daemon is running.\n"
    assert servers.daemon("start").stdout == "lsp-diag: running\n"
    assert servers.daemon("status").stdout.startswith(f"lsp-diag in {box.root}: pid ")
    (daemon,) = servers.daemons()
    assert box.check().statuses()[PAIR] == "finding"
    assert servers.daemon("stop", "other").stdout == "No daemon is running for other.\n"
    assert servers.daemon("stop").stdout == f"lsp-diag in {box.root}: stopped\n"
    (server,) = servers.started()
    assert not is_running(server)
    servers.assert_nothing_left(daemon)


def test_what_cannot_be_started(box, servers):
    assert "no validator has a server" in servers.daemon("start").stderr
    box.config("[validators.lsp-diag]\nserver = 'false'\n[validators.phpmd-mcp]")
    assert "no server to keep warm" in servers.daemon("start", "jsonlint").stderr
    assert "Did you mean 'lsp-diag'" in servers.daemon("start", "lsp-dig").stderr
    done = servers.daemon("start")
    assert done.returncode == 1
    assert "lsp-diag: did not start: false gave no answer. It exited 1" in done.stdout
    assert "phpmd-mcp: skipped: mcp-phpmd-warm is not installed" in done.stdout
    servers.assert_nothing_left()


def test_eight_commands_at_once_share_one_daemon(box, servers):
    servers.lsp(settings="autospawn = true")
    box.write({f"{n}.txt": ("fine", "bad")[n % 2] for n in range(8)})
    commands = [
        subprocess.Popen([DEFENCE, "check", f"{n}.txt"], stdout=subprocess.PIPE) for n in range(8)
    ]
    outputs = [each.communicate(timeout=120)[0] for each in commands]
    assert [each.returncode for each in commands] == [0, 1] * 4
    assert [b"it is bad" in each for each in outputs] == [False, True] * 4
    assert len(servers.started()) == len(servers.daemons()) == 1


def test_an_idle_daemon_ends(box, servers):
    servers.lsp(settings="autospawn = true\nidle_timeout = 1")
    box.write({"a.txt": "fine"})
    assert box.check().code == 0
    servers.assert_nothing_left()


@pytest.mark.parametrize("settings", ["", RESOLVE], ids=["plain", "resolve"])
def test_a_killed_client_takes_its_server_with_it(box, servers, settings):
    servers.lsp(settings=f"timeout = 600\n{settings}")
    box.write({"a.txt": "hang"})
    with subprocess.Popen([DEFENCE, "check"]) as command:
        wait_for(lambda: servers.events("hanging"), 60)
        command.kill()
    servers.assert_nothing_left()


def test_stop_ends_a_hung_server_and_its_client_gets_no_verdict(box, servers):
    servers.lsp(settings="autospawn = true\ntimeout = 600")
    box.write({"a.txt": "hang"})
    with subprocess.Popen([DEFENCE, "check"], stdout=subprocess.PIPE) as command:
        wait_for(lambda: servers.events("hanging"), 60)
        assert servers.daemon("stop").returncode == 0
        assert b"NOT CHECKED" in command.communicate(timeout=60)[0]
    servers.assert_nothing_left()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_daemon_takes_its_server_and_is_replaced(box, servers, how):
    servers.lsp(settings="autospawn = true")
    box.write({"a.txt": "fine"}).check()
    os.kill(*servers.daemons(), how)
    wait_for(lambda: not is_running(*servers.started()))
    assert box.check().statuses()[PAIR] == "clean"
    assert len(servers.started()) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [("die", "exited 3: out of memory"), ("hang", "timed out"), ("garble", "cannot be read")],
)
def test_a_failed_server_is_no_verdict_and_is_restarted(box, servers, text, words):
    servers.lsp(settings=f"autospawn = true\ntimeout = {2 if text == 'hang' else 60}")
    box.write({"a.txt": text})
    verdict = servers.verdicts("lsp-diag")["a.txt"]
    assert (verdict.status, verdict.timeout) == ("no_verdict", text == "hang")
    assert words in verdict.reason
    servers.lsp(settings="autospawn = true")
    box.write({"a.txt": "fine"})
    assert servers.verdicts("lsp-diag")["a.txt"].status == "clean"
    assert [is_running(pid) for pid in servers.started()] == [False, True]


def test_only_a_change_of_config_restarts_the_server(box, servers):
    def starts():
        assert servers.verdicts("lsp-diag")["a.txt"].status == "clean"
        return len(servers.started())

    settings = "autospawn = true\nfingerprint_paths = ['rules']"
    servers.lsp(settings=settings)
    box.write({"a.txt": "fine", "setup.cfg": "", "rules/a": "", ".venv/pyvenv.cfg": ""})
    assert starts() == 1
    box.write({"a.txt": "good", "setup.cfg": "", "notes.md": "new"})
    assert starts() == 1
    changes = ["setup.cfg", "web/tsconfig.json", "rules/a", ".venv/lib/python3/site-packages/b.py"]
    for count, name in enumerate(changes, 2):
        box.write({name: "changed"})
        assert starts() == count, name
    servers.lsp("pull", settings)
    assert starts() == 6
    assert sum(map(is_running, servers.started())) == 1


def test_a_directory_that_others_can_enter_is_refused(box, servers):
    sockets.directory().mkdir(parents=True)
    sockets.directory().chmod(0o755)
    servers.lsp(settings="autospawn = true")
    box.write({"a.txt": "fine"})
    assert "has mode 0755, not 0700" in box.check().reason(PAIR)
    assert [servers.daemon(action).returncode for action in ("start", "status")] == [2, 2]
    assert servers.started() == []
    servers.lsp()
    assert box.check().statuses()[PAIR] == "clean"


def test_a_link_or_another_users_directory_is_refused(servers, tmp_path, monkeypatch):
    sockets.directory().mkdir(0o700, parents=True)
    (tmp_path / "link").symlink_to(sockets.directory())
    with pytest.raises(sockets.UnsafeDirectory, match="is not a directory"):
        sockets.connect(tmp_path / "link/a.sock")
    path, other = sockets.directory() / "a.sock", os.geteuid() + 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: other)
        with pytest.raises(sockets.UnsafeDirectory, match="another user"):
            sockets.connect(path)


def test_a_long_state_directory_still_gets_a_daemon(box, servers, monkeypatch, tmp_path):
    monkeypatch.setenv("DEFENCE_STATE_DIR", str(tmp_path / ("long" * 30)))
    servers.lsp()
    assert servers.daemon("start").returncode == 0
    assert len(servers.daemons()) == 1


def test_without_unix_sockets_a_server_lasts_as_long_as_we_do(box, servers, monkeypatch):
    monkeypatch.setattr(sockets, "SUPPORTED", False)
    servers.lsp(settings="autospawn = true")
    for text, status in {"bad": "finding", "good": "clean"}.items():
        box.write({"a.txt": text})
        assert servers.verdicts("lsp-diag")["a.txt"].status == status
    assert len(servers.started()) == 1
    dismiss_residents()
    servers.assert_nothing_left()
