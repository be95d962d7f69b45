"""A scratch project that tests drive as a user would."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pytest_defence.system.files import TICK_NS
from tests import forks, mypy_seed

WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="Windows cannot do this")
DEFENCE = str(Path(sys.executable).with_name("defence" + ".exe" * WINDOWS))
# Root reads and writes anything, unless it gives up the capabilities that let it.
_DROP = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
UNPRIVILEGED = _DROP if not WINDOWS and os.geteuid() == 0 else []

EVERYDAY_TOOLS = {"bash", "git", "mypy", "ruff", "setpriv", "setsid", "sh", "taskset", "uv"}
is_everyday_test = False
"""Whether ``scripts/test`` runs the current test without ``--all``. The root conftest sets it."""

# The start of every scripted tool: it logs its files, and `reply` prints a payload.
_PRELUDE = """\
import {modules}
files = sys.argv[1:]
with open({log!r}, "a") as log:
    log.write(json.dumps([os.path.basename(f) for f in files]) + "\\n")
def reply(file, *errors, **keys):
    payload = dict(tool="t", file=file, ok=not errors, count=len(errors), errors=errors)
    print(json.dumps(payload | keys), flush=True)
def error(msg="bad", **keys):
    return dict(line=1, col=1, severity="error", code="T1", msg=msg) | keys
def text(file):
    return open(file, encoding="utf-8").read()
"""
FINDS_BAD = """
for file in files:
    reply(file, *[error()] * ("bad" in text(file)))
"""
IN_PROJECT = "writes_files = false"
"""The setting for a scripted tool that signals to its test through the project's files."""


@dataclass
class Checked:
    """What ``defence check --format json`` said."""

    code: int
    document: dict

    @property
    def results(self):
        return {f"{each['file']}::{each['tool']}": each for each in self.document["results"]}

    def statuses(self, validator=""):
        return {k: v["status"] for k, v in self.results.items() if k.endswith(validator)}

    def reason(self, pair):
        result = self.results[pair]
        return result.get("skipped") or result["errors"][0]["msg"]


class Sandbox:
    def __init__(self, pytester, outside):
        self.pytester = pytester
        self.root = pytester.path / "project"
        self.outside = outside
        self.log = outside / "tool.log"
        self._written_ns = 0
        self.root.mkdir()
        os.chdir(self.root)

    def write(self, files):
        """A file whose content is ``None`` is removed."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink(missing_ok=True)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self._written_ns = time.time_ns()
        return self

    def config(self, text):
        return self.write({"defence.toml": textwrap.dedent(text)})

    def script(self, body, name="tool.py"):
        """Write a Python tool outside the project, and return the words that start it."""
        path = self.outside / name
        slow = (module for module in ("signal", "subprocess") if module in body)
        modules = ", ".join(["json", "os", "sys", "time", *slow])
        prelude = _PRELUDE.format(log=str(self.log), modules=modules)
        path.write_text(prelude + textwrap.dedent(body), "utf-8")
        return f"{{python}} -S {path.as_posix()}"

    def tool(self, body=FINDS_BAD, files="{files}", settings="", top=""):
        """Configure a scripted validator, ``t``, for ``*.txt``."""
        command = f"{self.script(body)} {files}"
        table = f"[validators.t]\ncmd = '{command}'\nmatch = '*.txt'\n{textwrap.dedent(settings)}"
        return self.write({"defence.toml": f"{top}\n{table}\n"})

    def shell(self, line, settings="output = 'rewrite'"):
        """Configure a line of shell as the validator ``t``, which runs once for all ``*.txt``."""
        command = json.dumps(["sh", "-c", line])
        keys = f"cmd = {command}\nmatch = '*.txt'\nscope = 'program'\n{settings}"
        return self.write({"defence.toml": f"[validators.t]\n{keys}\n"})

    def read(self, name):
        return (self.root / name).read_bytes()

    def runs(self):
        """The file names of each run of the scripted tool."""
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [json.loads(line) for line in lines]

    def git(self, *args):
        need("git")
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        command = ["git", *identity, "-c", "maintenance.auto=false", *args]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True).stdout

    def commit(self):
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "commit")
        return self

    def defence(self, *args, cwd=".", stdin=""):
        config = self.root / "defence.toml"
        has_mypy = config.is_file() and b"[validators.mypy]" in config.read_bytes()
        if has_mypy and is_everyday_test and not WINDOWS:  # Wine lacks the call that copies a tree.
            mypy_seed.seed(self.root)
        done = forks.run([DEFENCE, *map(str, args)], cwd=self.root / cwd, input=stdin.encode())
        done.stdout, done.stderr = _text(done.stdout), _text(done.stderr)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def check(self, *args, **kwargs):
        """It starts once the last write is old enough for the cache to trust its stamp."""
        time.sleep(max(0, self._written_ns + TICK_NS - time.time_ns()) / 10**9)
        done = self.defence("check", "--format", "json", *args, **kwargs)
        assert done.returncode in (0, 1), done.stderr
        return Checked(done.returncode, json.loads(done.stdout))

    def pytest(self, *args, launch=False):
        """Run pytest in a process of its own. The result has each node id's outcome in ``ids``."""
        junit = self.outside / "junit.xml"
        env = {"PYTHONIOENCODING": "utf-8", **os.environ} if WINDOWS else None
        junit.unlink(missing_ok=True)
        plugins = ["-p", "xdist"] if "-n" in args or "--tx" in args else []
        command = [sys.executable, "-m", "pytest", *plugins, f"--junitxml={junit}", *map(str, args)]
        done = forks.run(command, env=env, launch=launch)
        done.stdout, done.stderr = _text(done.stdout, "replace"), _text(done.stderr, "replace")
        done.output = done.stdout + done.stderr
        assert "INTERNALERROR" not in done.output, done.output
        done.cases = list(ElementTree.parse(junit).iter("testcase")) if junit.exists() else []
        done.ids = {case.get("name"): _outcome(case) for case in done.cases}
        return done


def _text(output, errors="strict"):
    return output.decode(errors=errors).replace(os.linesep, "\n")


def _outcome(case):
    if (skipped := case.find("skipped")) is not None:
        return "xfailed" if skipped.get("type") == "pytest.xfail" else "skipped"
    if case.find("error") is not None:
        return "error"
    return "passed" if case.find("failure") is None else "failed"


def rechecked(box, changes=()):
    """The files with findings after a change, which must cause a miss and then a hit."""
    fresh = box.write(dict(changes)).check()
    again = box.check()
    assert not all(each["cached"] for each in fresh.results.values())
    assert all(each["cached"] for each in again.results.values()), again.document
    assert again.statuses() == fresh.statuses()
    return [each["file"] for each in again.results.values() if each["status"] == "finding"]


def examples(most):
    """How many examples a slow property gets: all of them under `--all`, and else a quarter."""
    return most if os.environ.get("ALL_EXAMPLES") else max(2, most // 4)


def need(*tools):
    """Skip the test if a real tool is missing, or fail it where the tools are required."""
    if is_everyday_test and (others := set(tools) - EVERYDAY_TOOLS):
        pytest.fail(f"[dev] does not install {min(others)}. Mark this test `catalogue`.")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    if missing := [tool for tool in tools if not shutil.which(tool, path=path)]:
        stop = pytest.fail if os.environ.get("DEFENCE_REQUIRE_TOOLS") else pytest.skip
        stop(f"not installed: {', '.join(missing)}. Run scripts/install-tools.")


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def is_running(pid):
    """Whether a process exists and is not a zombie."""
    if WINDOWS:
        import psutil

        return psutil.pid_exists(int(pid))
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def sandboxes():
    """The lasting sandboxes in the test's own cache."""
    return sorted(Path(os.environ["DEFENCE_CACHE_DIR"]).glob("sandboxes/*"))
