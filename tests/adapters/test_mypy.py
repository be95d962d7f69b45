"""mypy, on the real tool."""

import os
import sys
import venv
from pathlib import Path

import pytest

from pytest_defence.contracts import AdapterContract, assert_no_verdict
from tests.support import need, posix_only
from tests.trees import check_unsaved

GOOD, BAD = "x: int = 123\n", 'x: int = "1"\n'


@pytest.fixture
def project(box):
    return box.config("[validators.mypy]\ntimeout = 200")


def statuses(project, *args, **kwargs):
    found = project.check("--select", "mypy", *args, **kwargs).statuses()
    return {pair.removesuffix("::mypy"): status for pair, status in found.items()}


@pytest.mark.catalogue
class TestMypy(AdapterContract):
    adapter, filename = "mypy", "a.py"
    good, bad, line = GOOD, GOOD + 'y: int = ""\n', 2
    code, comment = "assignment", "# {}"
    ignored = {"mypy.ini": "[mypy]\n[mypy-a]\nignore_errors = True\n"}
    broken_config = {"mypy.ini": "[mypy]\nbogus = 1\n"}

    def test_positions_notes_and_links(self, run_adapter):
        files = {"a.py": BAD + 'y = "😀"; z: int = ""\n', "b.py": "reveal_type(1)\n"}
        payloads = self.check(run_adapter, files)
        plain, wide = payloads["a.py"]["errors"]
        assert (plain["col"], plain["end_col"], wide["line"], wide["col"]) == (10, 13, 2, None)
        assert plain["see_also"].endswith("code-assignment")
        assert payloads["b.py"]["ok"]
        assert payloads["b.py"]["errors"][0]["severity"] == "info"

    @pytest.mark.parametrize("config", ["mypy.ini", "pyproject.toml"])
    def test_a_garbled_config_gives_no_verdict(self, run_adapter, config):
        assert_no_verdict(self.check(run_adapter, {"a.py": GOOD}, {config: "[[["})["a.py"])


def test_a_syntax_error_leaves_the_other_files_unchecked(project):
    checked = project.write({"a.py": "x = (\n", "b.py": BAD, "c.py": GOOD}).check()
    assert list(checked.statuses("mypy").values()) == ["finding", "no_verdict", "no_verdict"]
    assert "at a.py" in checked.reason("c.py::mypy")


def test_paths_from_another_directory(project):
    project.write({"docs/index.md": "", "src/a.py": BAD, "src/b.py": GOOD})
    assert statuses(project, "../src", cwd="docs") == {"src/a.py": "finding", "src/b.py": "clean"}
    assert sorted(os.listdir(project.root)) == ["defence.toml", "docs", "src"]


def test_an_unchanged_caller_fails_with_a_warm_cache(project):
    project.write({"lib.py": "def f(a: int): ...\n", "use.py": "import lib\nlib.f(1)\n"}).commit()
    assert set(statuses(project).values()) == {"clean"}
    project.write({"lib.py": "def f(a: str): ...\n"})
    assert statuses(project, "--since", "HEAD") == {"lib.py": "clean", "use.py": "finding"}


def test_an_import_rewritten_with_the_same_size_and_time_is_seen(project):
    project.write({"use.py": "import lib\nx: int = lib.x\n"})
    for text, status in (("x = 123\n", "clean"), ("x = '1'\n", "finding")):
        os.utime(project.write({"lib.py": text}).root / "lib.py", (1e9, 1e9))
        assert statuses(project, "use.py") == {"use.py": status}


@posix_only
def test_so_is_an_installed_module(project):
    venv.create(project.root / ".venv", symlinks=True)
    (packages,) = project.root.glob(".venv/lib/*/site-packages")
    project.write({"use.py": "import lib\nx: int = lib.x\n", packages / "lib/py.typed": ""})
    for text, status in (("x = 123\n", "clean"), ("x = '1'\n", "finding"), ("x = 456\n", "clean")):
        project.write({packages / "lib/__init__.py": text})
        os.utime(packages / "lib/__init__.py", (1e9, 1e9))
        assert statuses(project, "use.py") == {"use.py": status}


def test_a_sandbox_shares_the_cache_but_no_verdict(project):
    project.write({"a.py": GOOD, "b.py": BAD})
    assert statuses(project) == {"a.py": "clean", "b.py": "finding"}
    texts = {"a.py": f"{BAD}\n".encode()}
    results = check_unsaved(project.root, texts, ["a.py", "b.py"], select=("mypy",))
    assert [result.verdict.status for result in results] == ["finding", "finding"]
    assert statuses(project) == {"a.py": "clean", "b.py": "finding"}


def test_modules_of_one_name_are_each_checked_among_their_neighbours(project):
    run = "import util, shared\nx: int = util.x + shared.x\n"
    project.write({"one/run.py": run, "one/util.py": GOOD, "src/shared.py": GOOD})
    project.write({"two/run.py": run, "two/util.py": "x = 1.5\n"})
    found = statuses(project)
    assert found.pop("two/run.py") == "finding"
    assert list(found.values()) == ["clean"] * 4


def test_a_cached_error_follows_a_file_that_moved(project):
    project.write({"one/run.py": BAD, "two/run.py": BAD})
    for name in ("one/run.py", "two/run.py"):
        assert statuses(project, name) == {name: "finding"}


def test_a_clash_that_cannot_be_split_is_no_finding(project):
    checked = project.write({"m.py": GOOD, "m/__init__.py": GOOD}).check()
    assert set(checked.statuses("mypy").values()) == {"no_verdict"}
    assert "Duplicate module" in checked.reason("m.py::mypy")


SCOPED = """
[tool.mypy]
files = ["src"]
exclude = ["/gen/$"]
install_types = true
non_interactive = true
warn_unused_configs = true
junit_xml = "out.xml"
overrides = [
  {module = "old.kept", ignore_errors = false},
  {module = ["old.*", "unused"], ignore_errors = true},
]
"""


def test_what_mypy_leaves_out_or_silences_is_skipped(project):
    quiet = ["other.py", "src/gen/a.py", "src/old/__init__.py", "src/old/a.py", "src/stubbed.py"]
    files = dict.fromkeys([*quiet, "example/a.py"], BAD)
    project.write({"example/pyproject.toml": ""})
    files |= {"src/a.py": "# type: ignore\n" + BAD, "src/b.py": BAD + "# mypy: ignore-errors\n"}
    checked = {"src/old/kept.py": "# licence\r\n" * 99, "src/stubbed.pyi": "x: int\n"}
    project.write(files | checked | {"pyproject.toml": SCOPED})
    assert statuses(project) == dict.fromkeys(files, "skipped") | dict.fromkeys(checked, "clean")
    assert not (project.root / "out.xml").exists()


def test_an_excluded_file_fails_when_it_is_imported(project):
    project.write({"mypy.ini": "[mypy]\nexclude = gen\n[mypy-a]\nignore_errors = True\n"})
    project.write({"a.py": BAD, "b.py": "import gen\n", "gen.py": BAD})
    checked = project.check()
    assert list(checked.statuses("mypy").values()) == ["skipped", "clean", "finding"]
    assert checked.results["gen.py::mypy"]["count"] == 1


def test_a_target_that_mypy_has_dropped_does_not_stop_the_check(project):
    project.write({"mypy.ini": "[mypy]\npython_version = 3.6\n", "a.py": BAD, "b.py": GOOD})
    assert statuses(project) == {"a.py": "finding", "b.py": "clean"}


def test_each_program_has_its_own_config(project):
    untyped = "def f(a): ...\n"
    project.write({"a/mypy.ini": "[mypy]\nstrict = True\n", "a/m.py": untyped, "b/m.py": untyped})
    assert statuses(project) == {"a/m.py": "finding", "b/m.py": "clean"}


@posix_only
@pytest.mark.parametrize("has_written", [False, True])
def test_a_run_that_is_cut_short_keeps_the_cache_unless_it_wrote_there(project, has_written):
    need("mypy")

    def check(script, text, timeout=200):
        (project.outside / "mypy").write_text(f"#!/bin/sh\n{script}\n")
        (project.outside / "mypy").chmod(0o755)
        path = f"{project.outside}:{os.environ['PATH']}"
        project.config(f"[validators.mypy]\ntimeout = {timeout}\nenv.PATH = '{path}'")
        return statuses(project.write({"a.py": text}))["a.py"]

    mypy = f'exec {sys.executable} -m mypy "$@"'
    assert check(mypy, GOOD) == "clean"
    (cache,) = Path(os.environ["DEFENCE_CACHE_DIR"]).glob("tools/**/*-0/mypy")
    (cache / "witness").touch()
    assert check(mypy, GOOD * 2) == "finding"
    writing = f"echo > {cache}/partial" if has_written else f"touch {cache}/0.db-wal"
    assert check(f"{writing}\nsleep 60", GOOD, timeout=1) == "no_verdict"
    assert check(mypy, BAD) == "finding"
    assert (cache / "witness").exists() != has_written
