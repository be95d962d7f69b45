"""A run that passes says little, and hides nothing that is unknown or that warns."""

import itertools
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import tomli

from pytest_defence.cli import COMMANDS
from pytest_defence.errors import how_to_add
from tests.support import DEFENCE, need, posix_only

CHECKOUT = Path(__file__).parents[2]
# It passes every file, with a diagnostic of the severity that the file names.
REMARKS = """
for file in files:
    severity = text(file)
    reply(file, error(f"a remark of {severity}", severity=severity), ok=True)
"""


def by_check(box, *flags):
    done = box.defence("check", *flags)
    assert done.returncode == 0, done.stdout
    return done.stdout.splitlines()


def by_fix(box, *flags):
    return box.defence("fix", *flags).stdout.splitlines()


def by_pytest(box, *flags):
    section = box.pytest("--defence-only", *flags).stdout.partition("= defence =")[2]
    lines = section.splitlines()[1:]
    return list(itertools.takewhile(lambda line: not line.startswith(("=", "-")), lines))


def on_a_terminal(box, *flags):
    from tests.terminals import on_terminal

    return on_terminal(DEFENCE, "check", *flags).text.splitlines()


@pytest.fixture(
    params=[by_check, by_fix, by_pytest, pytest.param(on_a_terminal, marks=posix_only)],
    ids=lambda route: route.__name__,
)
def route(request):
    return request.param


def test_it_prints_the_counts_and_leaves_the_rest_to_verbose(box, route):
    box.tool(REMARKS).write({"a.py": "", "a.txt": "info", "b.unknown": ""})
    hint, counts = route(box)
    assert hint.endswith("` shows 1 note.")
    assert counts.startswith("3 files checked, 0 with findings, 0 not checked, 1 matched by no")
    full = "\n".join(route(box, "-v"))
    assert "a remark of info" in full
    assert "1 clean (parsed, not imported)" in full


def test_what_warns_or_is_unknown_is_still_shown(box, route):
    others = """
        [validators.absent]
        cmd = "no-such-tool {files}"
        match = "*.txt"
        [validators.idle]
        cmd = "no-such-tool {files}"
        match = "*.none"
    """
    box.tool(REMARKS, settings=others).write({"a.txt": "warning", "b.txt": "info"})
    shown = "\n".join(route(box))
    assert "a remark of warning" in shown
    assert "skipped by absent, 2 files" in shown
    assert "idle matches no file" in shown
    assert "a remark of info" not in shown


def test_a_finding_that_only_warns_is_shown_whatever_its_severity(box):
    body = "reply(files[0], error('a small matter', severity='info'))"
    box.tool(body, files="{file}", settings="warn = true").write({"a.txt": ""})
    assert "a small matter" in "\n".join(by_check(box))


def test_a_file_that_a_tool_leaves_out_is_counted(box):
    need("ruff")
    box.config("[validators.ruff]").write({"ruff.toml": "exclude = ['a.py']", "a.py": ""})
    hint, counts = by_check(box)
    assert hint == "`defence check --verbose` shows 1 file that a validator leaves out."
    assert "1 not checked" in counts
    assert "skipped by ruff, 1 file" in by_check(box, "--verbose")[0]


def test_mypys_notes_are_not_quoted(box):
    need("mypy")
    box.config("[validators.mypy]").write({"a.py": "def f():\n    x: int = 1\n"})
    assert len(by_check(box)) == 2
    assert "annotation-unchecked" in by_check(box, "--verbose")[0]


def test_a_commit_prints_one_line(box):
    box.write({"a.py": ""}).config("").commit().defence("install", "--fix")
    box.write({"a.py": "x = 1\n"})
    commit = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-qamx"]
    done = subprocess.run(commit, capture_output=True, text=True, check=True)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert line.startswith("1 file checked")


def test_a_hint_names_our_command_and_not_the_tools(box):
    need("ruff")
    box.config("[validators.ruff-format]").write({"a.py": "x=1\n"})
    assert "help: run defence fix\n" in box.defence("check").stdout


def test_the_help_lists_each_command_once_and_the_everyday_ones_first(box):
    listed = re.findall(r"(?m)^  ([a-z]+)  ", box.defence("--help").stdout)
    assert listed[:3] == ["check", "fix", "watch"]
    assert sorted(listed) == sorted(COMMANDS)


@pytest.mark.parametrize("extra", ["contracts", "mcp", "sync"])
def test_a_message_installs_what_the_extra_would(extra):
    project = tomli.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    packages = shlex.split(how_to_add(extra).partition("pip install")[2])
    assert packages == project["optional-dependencies"][extra]


def test_nothing_installs_us_by_name():
    by_name = re.compile(
        r"(?:install|add|uvx|--with|--from)(?: -\S+)* ['\"]?pytest-defence\b(?!\S* @)"
    )
    patterns = ("*.md", "docs/**/*.md", "examples/*/*.md", "pytest_defence/**/*.py")
    paths = [path for pattern in patterns for path in CHECKOUT.glob(pattern)]
    assert [path.name for path in paths if by_name.search(path.read_text("utf-8"))] == []
