import json
import re
from pathlib import Path

import pytest

from pytest_defence.engine.request import Request, Target
from pytest_defence.servers import client
from pytest_defence.system import sockets
from pytest_defence.workspace import Workspace
from tests.support import is_running, wait_for


class Servers:
    """The scripted servers and the daemons of one test."""

    def __init__(self, box):
        self.box = box

    def command(self, protocol, habits=""):
        script = Path(__file__).with_name(f"scripted_{protocol}.py")
        return f"{{python}} -S {script.as_posix()} {self.box.log.as_posix()} {habits}"

    def lsp(self, habits="", settings=""):
        server = self.command("lsp", habits)
        self.box.config(f"[validators.lsp-diag]\nserver = '{server}'\nmatch = '*.txt'\n{settings}")

    def events(self, kind):
        return [event[1:] for event in self.box.runs() if event[0] == kind]

    def started(self):
        return [event[0] for event in self.events("start")]

    def daemons(self):
        return [int(pid) for pid in re.findall(r"pid (\d+)", self.daemon("status").stdout)]

    def daemon(self, *args):
        return self.box.defence("daemon", *args)

    def verdicts(self, validator, *files):
        """As ``defence check`` would find them, without paying for an interpreter."""
        root = self.box.root
        targets = tuple(Target(root / file) for file in files) or None
        project = Workspace.load(root)
        plan = project.plan(project.tree, Request(root, targets, select=(validator,)))
        return {result.pair.path: result.verdict for result in project.run(plan).results}

    def unsaved(self, validator, file, text):
        options = ("--select", validator, "--stdin-path", file)
        done = self.box.defence("check", "--format=json", *options, stdin=text)
        return json.loads(done.stdout)["results"][0]["status"]

    def assert_nothing_left(self, *pids):
        wait_for(lambda: not any(map(is_running, [*pids, *self.started()])))
        wait_for(lambda: not (sockets.SUPPORTED and list(sockets.directory().glob("*"))))


@pytest.fixture
def servers(box):
    yield Servers(box)
    if sockets.SUPPORTED and sockets.directory().exists():
        sockets.directory().chmod(0o700)
        for daemon in client.running():
            client.stop(daemon)
        sockets.directory().rmdir()
