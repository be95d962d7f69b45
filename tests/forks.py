"""Running a command in a fork of a process that has already loaded it.

Starting Python and importing the package costs many times what a test's own check does. A fork has
its own arguments, environment, directory, streams and exit status, as a launched process has.
"""

import atexit
import gc
import json
import os
import re
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "COV")
_USUAL = {name: value for name, value in os.environ.items() if name.startswith(_READ_AT_START)}
# Each fork pays for all the memory that is loaded. These are large, or are pytest's to load.
_NOT_LOADED = (
    *("adapters.installing.rattler_process", "agents.server", "cli.progress"),
    *("contracts", "items", "plugin", "pytest_internals", "servers.tool_calls", "system.windows"),
)
_LIBRARIES = {
    "defence": "argparse difflib glob identify.identify tempfile tomli yaml",
    "pytest": "pytest _pytest.junitxml _pytest.pytester execnet pdb pygments.lexers.python "
    "pytest_defence.items unittest.mock",
}


def run(command, *, cwd=".", input=b"", timeout=120, env=None, launch=False):
    """As ``subprocess.run`` with its output captured, for ``defence`` or ``python -m pytest``.

    It starts a new interpreter if told to ``launch``, or if the test has changed a variable that
    Python reads only as it starts.
    """
    env = dict(os.environ) if env is None else env
    at_start = {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
    program = "pytest" if command[1:3] == ["-m", "pytest"] else "defence"
    loads_plugins = program == "pytest" and "PYTEST_DISABLE_PLUGIN_AUTOLOAD" not in env
    is_shared = threading.current_thread() is not threading.main_thread()
    if launch or not hasattr(os, "fork") or at_start != _USUAL or loads_plugins or is_shared:
        options = {"cwd": cwd, "input": input, "timeout": timeout, "env": env}
        return subprocess.run(command, capture_output=True, **options)
    with (
        tempfile.TemporaryFile() as stdin,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        stdin.write(input)
        stdin.seek(0)
        umask = os.umask(0)
        os.umask(umask)
        request = [command, os.path.abspath(cwd), env, umask]
        code = _ask(_server(program), request, [stdin, stdout, stderr], timeout)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, code, stdout.read(), stderr.read())


def _ask(server, request, streams, timeout):
    server.settimeout(timeout)
    socket.send_fds(server, [b"!"], [stream.fileno() for stream in streams])
    server.sendall(json.dumps(request).encode() + b"\n")
    pid = int(server.recv(10, socket.MSG_WAITALL))
    try:
        return int(server.recv(10, socket.MSG_WAITALL))
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        server.recv(10, socket.MSG_WAITALL)
        raise


@cache
def _server(program):
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, __file__, program],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            cwd="/",
        )
    atexit.register(lambda: (ours.close(), process.wait()))
    return ours


def _load(program):
    import pytest_defence

    package = Path(pytest_defence.__file__).parent
    for path in package.rglob("*.py"):
        name = ".".join(path.relative_to(package).with_suffix("").parts)
        if not (name.startswith(_NOT_LOADED) or name.endswith("__")):
            import_module(f"pytest_defence.{name}")
    for library in _LIBRARIES[program].split():
        import_module(library)
    _warm_up()
    gc.collect()
    gc.freeze()  # Or a collection in a fork would touch, and so copy, every page.


def _warm_up():
    """Load each tool and compile the usual patterns, or every fork would do so for itself."""
    from pytest_defence import catalogue, cli
    from pytest_defence.system.spawning import children

    re._MAXCACHE = 10_000
    for name in catalogue.BUNDLED:
        catalogue.bundled(name)
    usual = dict(os.environ)
    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        os.environ.update(
            DEFENCE_CACHE_DIR=f"{project}/cache", DEFENCE_STATE_DIR=f"{project}/state"
        )
        for name in ("a.py", "a.json", "a.yaml", "a.toml"):
            Path(name).write_text("password = 'https://x' ( \n")
        Path("defence.toml").write_text("[validators.hygiene]\n[validators.ruff]\n")
        for report in ("text", "json"):
            cli.main(["check", f"--format={report}"])
        os.chdir("/")
    children.dismiss_watchdog()
    os.environ.clear()
    os.environ.update(usual)


def _serve():
    """Fork for each request, and answer with the process id and then the exit status.

    It returns only in a fork, with the command to run.
    """
    client = socket.socket(fileno=os.dup(0))
    while streams := socket.recv_fds(client, 1, 3)[1]:
        with client.makefile("rb") as lines:
            command, cwd, env, umask = json.loads(lines.readline())
        pid = os.fork()
        for number, stream in enumerate(streams):
            if pid == 0:
                os.dup2(stream, number)
            os.close(stream)
        if pid == 0:
            client.close()
            os.chdir(cwd)
            os.umask(umask)
            os.environ.clear()
            os.environ.update(env)
            return command
        client.sendall(b"%10d" % pid)
        client.sendall(b"%10d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


class _Spare:
    """A fork that waits to be an xdist worker. It has as much of ``Popen`` as execnet uses."""

    def __init__(self):
        (reads, to_it), (from_it, writes) = os.pipe(), os.pipe()
        self.pid, self.returncode = os.fork(), None
        if self.pid == 0:
            os.dup2(reads, 0)
            os.dup2(writes, 1)
            os.closerange(3, writes + 1)
            _exit_quickly(_run_worker, ())
        os.close(reads)
        os.close(writes)
        self.stdin, self.stdout = os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb")

    def start(self, argv):
        self.stdin.write(json.dumps([argv[-1], os.getcwd(), dict(os.environ)]).encode() + b"\n")
        return self

    def wait(self):
        if self.returncode is None:
            self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.returncode

    def kill(self):
        if self.returncode is None:
            os.kill(self.pid, signal.SIGKILL)


def _run_worker(_):
    if request := sys.stdin.readline():
        code, cwd, env = json.loads(request)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.stdout.reconfigure(write_through=True)
        exec(code, {"__name__": "__main__"})
    sys.exit(0)


def _offer_workers(count):
    """Fork xdist's workers now, while pytest has no state. Any further one is launched."""
    from execnet.gateway_base import Popen2IO
    from execnet.gateway_io import Popen2IOMaster

    spares, launch = [_Spare() for _ in range(count)], Popen2IOMaster.__init__

    def take(io, argv, execmodel):
        if not spares:
            return launch(io, argv, execmodel)
        io.popen = spares.pop().start(argv)
        return Popen2IO.__init__(io, io.popen.stdin, io.popen.stdout, execmodel)

    Popen2IOMaster.__init__ = take


def _run_pytest(command):
    if "-n" in command and (count := command[command.index("-n") + 1]).isdigit():
        _offer_workers(int(count))
    sys.argv[1:] = command[3:]
    sys.path.insert(0, os.getcwd())
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


def _run_defence(command):
    sys.argv = command
    sys.exit(import_module("pytest_defence.cli").script())


def _exit_quickly(run, command):
    """Skip the interpreter's teardown, which in a fork copies every page."""
    try:
        run(command)
    except SystemExit as exit:
        if run is _run_defence and threading.active_count() > 1:
            raise
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(exit.code)


if __name__ == "__main__":
    del sys.path[0]
    _load(sys.argv[1])
    _exit_quickly(_run_pytest if sys.argv[1] == "pytest" else _run_defence, _serve())
