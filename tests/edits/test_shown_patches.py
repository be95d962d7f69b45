"""A fix that a check has already shown is taken from there, and is what the bare tool writes."""

import difflib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.adapters.patches import with_patch
from pytest_defence.model import Finding
from tests.support import need, posix_only

LINES = st.lists(
    st.sampled_from(["a\n", "b\n", "\n", "-- a\n", "@@ -1 +1 @@\n", "é\n"]), min_size=1
)
FILES = {
    "plain.py": b"x=1\n",
    "far.py": b"x=1\n" + b"y = 2\n" * 300 + b"z=( 3 )\n" * 300,
    "wide.py": "s = '😀é\u2028'; t='\x85'\n".encode(),
    "header.py": b"x=1\n'''\n-- a\n++ b\n@@ -1 +1 @@\n'''\n",
    "secret.py": b"password='hunter2hunter2'\n",
    "unended.py": b"x=1",
    "blank.py": b"\n\n",
    "crlf.py": b"x=1\r\ny=2\r\n",
    "feed.py": b"x=1\n\x0c\ny='\x0c'\n",
    "escape.py": b"x='\x1b[31m'\n",
}
TOOLS = [
    pytest.param("ruff-format", ["ruff", "format", "--no-cache"]),
    pytest.param("black", ["black"], marks=pytest.mark.catalogue),
]


def program(name):
    need(name)
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)


def patch_of(old, new, applied_to, context=3):
    diff = "".join(list(difflib.unified_diff(old, new, n=context))[2:])
    return with_patch(Finding(()), "".join(applied_to).encode(), diff).patch


@given(LINES, LINES, st.integers(0, 3))
def test_a_diff_gives_back_the_text_that_it_was_made_from(old, new, context):
    patch = patch_of(old, new, old, context)
    assert (patch and patch.data) == (None if old == new else "".join(new).encode())


def test_a_diff_that_is_cut_or_does_not_fit_gives_no_patch():
    assert patch_of(["a\n", "b\n"], ["a\n", "c\n"], ["x\n", "b\n"]) is None
    assert with_patch(Finding(()), b"a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n").patch is None


@pytest.mark.parametrize(("name", "bare"), TOOLS)
def test_the_bytes_are_those_of_the_bare_tool(box, name, bare):
    for file, data in FILES.items():
        (box.outside / file).write_bytes(data)
    subprocess.run([program(bare[0]), *bare[1:], *FILES], cwd=box.outside, check=True)
    assert box.config(f"[validators.{name}]").write(FILES).defence("fix").returncode == 0
    assert {file: box.read(file) for file in FILES} == {
        file: (box.outside / file).read_bytes() for file in FILES
    }


@posix_only
@pytest.mark.parametrize(("name", "bare"), TOOLS)
def test_the_tool_runs_only_to_check_before_and_after(box, name, bare):
    wrapper = f'#!/bin/sh\necho "$*" >> {box.log}\nexec {program(bare[0])} "$@"\n'
    (box.outside / bare[0]).write_text(wrapper)
    (box.outside / bare[0]).chmod(0o755)
    box.config(f"[validators.{name}]\nenv.PATH = '{box.outside}'").write({"a.py": "x=1\n"})
    assert (box.defence("fix").returncode, box.read("a.py")) == (0, b"x = 1\n")
    runs = [line for line in box.log.read_text().splitlines() if "a.py" in line]
    assert runs
    assert all("--check" in line for line in runs)


def test_a_fix_command_of_the_user_s_is_run_in_its_place(box):
    need("ruff")
    fixer = box.script("open(sys.argv[1], 'wb').write(b'x = 2\\n')")
    box.config(f"[validators.ruff-format]\nfix = '{fixer} {{file}}'").write({"a.py": "x=1\n"})
    assert (box.defence("fix").returncode, box.read("a.py")) == (0, b"x = 2\n")


def test_a_finding_from_the_cache_is_fixed_too(box):
    need("ruff")
    assert box.config("[validators.ruff-format]").write({"a.py": "x=1\n"}).check().code == 1
    assert (box.defence("fix").returncode, box.read("a.py")) == (0, b"x = 1\n")


@pytest.mark.catalogue
@pytest.mark.parametrize("tool", ["black", "isort", "autoflake"])
def test_odd_line_ends_in_one_diff_do_not_hide_the_next(box, tool):
    need(tool)
    bad = "import sys\nimport os\nimport re\nx=1\n"
    comments = (f"  # {('a' + end) * 12}b\n" for end in "\f\x1c\x85\u2028")
    odd = [bad.replace("\n", "\r"), *(bad.replace("\n", comment, 2) for comment in comments)]
    files = {f"m{number}a.py": text for number, text in enumerate(odd)}
    files |= {f"m{number}b.py": bad for number in range(len(odd))}
    found = box.config(f"[validators.{tool}]").write(files).check().statuses(tool)
    assert found == {f"{file}::{tool}": "finding" for file in files}
