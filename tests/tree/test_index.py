"""``--staged`` checks what the next commit would hold, and touches nothing."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.rules.support import ADOPT, rule
from tests.support import DEFENCE, FINDS_BAD, need
from tests.trees import contents

A = "a.json::jsonlint"
NO_CR = "for file in files:\n    reply(file, *[error()] * (b'\\r' in open(file, 'rb').read()))"


def staged(box, *args, **kwargs):
    before = contents(box.root)
    checked = box.check("--staged", *args, **kwargs)
    assert contents(box.root) == before  # The index and the stash are in there too.
    return checked


def stage(box, files, disk=None):
    box.write(files).git("add", "-f", "--", *files)
    return box.write(disk or {})


@pytest.fixture
def repository(box):
    return box.write({"a.json": "[]", "old.json": "{"}).commit()


@pytest.mark.parametrize(
    ("index", "disk", "status"), [("{", "{}", "finding"), ("{}", "{", "clean")]
)
def test_the_index_decides(repository, index, disk, status):
    stage(repository, {"a.json": index}, {"a.json": disk, "untracked.json": "{"})
    assert staged(repository).statuses() == {A: status}
    outcome = "failed" if status == "finding" else "passed"
    assert repository.pytest("--defence-staged").ids == {A: outcome}
    assert repository.pytest("--defence-staged", "-n", "1").ids == {A: outcome}


def test_a_finding_quotes_the_staged_text(repository):
    stage(repository, {"a.json": "[staged]"}, {"a.json": "[disk]"})
    assert staged(repository).results[A]["errors"][0]["source_context"][0] == "1 | [staged]"


def test_an_edit_that_git_overlooks_is_not_what_is_checked(repository):
    stage(repository, {"a.json": "{ "})
    repository.git("update-index", "--assume-unchanged", "a.json")
    assert staged(repository.write({"a.json": "{}"})).statuses() == {A: "finding"}


@pytest.mark.parametrize("how", [["-a"], ["a.json"]], ids=["all", "path"])
def test_a_commit_with_an_index_of_its_own_is_judged_by_that(repository, how):
    hook = repository.write(
        {".git/hooks/pre-commit": f"#!/bin/sh\nexec {DEFENCE} check --staged\n"}
    )
    (hook.root / ".git/hooks/pre-commit").chmod(0o755)
    stage(repository, {"a.json": "{}"}, {"a.json": "{"})
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        repository.git("commit", "-m", "m", *how)
    assert b"a.json:1:2: defence.syntax" in refusal.value.stderr
    stage(repository, {"a.json": "{"}, {"a.json": "{}"}).git("commit", "-m", "m", *how)
    assert repository.git("show", "HEAD:a.json") == b"{}"


def test_a_first_commit(box):
    box.git("init", "-q")
    assert (staged(box).code, staged(box).results) == (0, {})
    assert staged(stage(box, {"a.json": "{"}, {"a.json": "{}"})).statuses() == {A: "finding"}


def test_deletions_and_renames(repository):
    repository.git("mv", "old.json", "new.json")
    repository.git("rm", "-q", "--cached", "a.json")
    stage(repository, {"gone/b.json": "{"}, {"a.json": "{"})
    (repository.root / "gone/b.json").unlink()
    (repository.root / "gone").rmdir()
    found = {"gone/b.json::jsonlint": "finding", "new.json::jsonlint": "finding"}
    assert staged(repository).statuses() == found
    assert staged(repository, "gone").statuses() == {"gone/b.json::jsonlint": "finding"}


def test_a_file_only_intended_to_be_added_is_absent(repository):
    repository.write({"b.json": "{", "c.json": "{"}).git("add", "-N", "b.json", "c.json")
    (repository.root / "c.json").unlink()
    assert staged(repository).results == {}
    everything = staged(stage(repository, {"defence.toml": ""})).statuses("jsonlint")
    assert everything == {A: "clean", "old.json::jsonlint": "finding"}


def test_a_merge_in_progress(repository):
    repository.git("checkout", "-qb", "side")
    stage(repository, {"a.json": "[1]", "b.json": "{"}).git("commit", "-m", "side")
    repository.git("checkout", "-q", "main")
    stage(repository, {"a.json": "[2]"}).git("commit", "-m", "main")
    with pytest.raises(subprocess.CalledProcessError):
        repository.git("merge", "side")
    refused = repository.defence("check", "--staged")
    assert (refused.returncode, "a.json has an unresolved merge" in refused.stderr) == (2, True)
    stage(repository, {"a.json": "[3]"}, {"a.json": "{"})
    assert staged(repository).statuses() == {A: "clean"}  # b.json is as one parent has it.


def test_a_linked_work_tree_has_its_own_index(repository):
    linked = repository.outside / "linked"
    repository.git("worktree", "add", "-q", linked)
    (linked / "a.json").write_text("{")
    repository.git("-C", linked, "add", "a.json")
    (linked / "a.json").write_text("{}")
    assert staged(repository, cwd=linked).statuses() == {A: "finding"}
    assert staged(repository).results == {}


def test_a_sparse_checkout_lacks_only_what_the_commit_leaves_alone(repository):
    stage(repository, {"far/b.json": "{", "far/c.json": "{}"}).git("commit", "-m", "far")
    stage(repository, {"far/c.json": "{", "defence.toml": "exclude = 'old.json'"})
    repository.git("sparse-checkout", "set", "near")
    assert not (repository.root / "far").exists()
    assert staged(repository).statuses("jsonlint") == {
        A: "clean",
        "far/c.json::jsonlint": "finding",
    }


@pytest.mark.parametrize(
    ("autocrlf", "attributes", "status"),
    [
        ("true", "", "clean"),
        ("input", "", "clean"),
        ("false", "*.txt text=auto", "clean"),
        ("false", "*.txt text eol=crlf", "finding"),
        ("true", "*.txt -text", "finding"),
    ],
)
def test_line_ends_are_those_that_every_checkout_gets(box, autocrlf, attributes, status):
    box.tool(NO_CR, settings="cache = true").write({".gitattributes": attributes}).git("init", "-q")
    box.git("config", "core.autocrlf", autocrlf)
    box.write({"committed.txt": "a\r\n"}).commit()
    stage(box, {"a.txt": "a\r\n", "defence.toml": (box.root / "defence.toml").read_text() + "\n"})
    assert set(box.check().statuses("::t").values()) == {"finding"}
    assert staged(box).statuses("::t") == {"a.txt::t": status, "committed.txt::t": status}


@pytest.mark.parametrize("project", ["", "apps/one/"])
def test_a_tool_reads_its_staged_config(box, project):
    need("ruff")
    strict, lax = "lint.select = ['T201']", "lint.select = ['F']"
    box.write({f"{project}defence.toml": "[validators.ruff]", "ruff.toml": lax}).commit()
    stage(box, {f"{project}a.py": "print(1)\n"}, {"ruff.toml": strict})
    assert staged(box, cwd=project).statuses("::ruff") == {"a.py::ruff": "clean"}
    box.write({f"{project}.ruff.toml": strict})  # Untracked, so no part of the commit.
    assert staged(box, cwd=project).statuses("::ruff") == {"a.py::ruff": "clean"}
    box.git("commit", "-m", "a")
    stage(box, {"ruff.toml": strict}, {"ruff.toml": lax, f"{project}.ruff.toml": lax})
    assert staged(box, cwd=project).statuses("::ruff") == {"a.py::ruff": "finding"}


def test_a_program_sees_the_staged_versions_of_its_other_files(box):
    need("mypy")
    box.config("[validators.mypy]\ntimeout = 200")
    box.write({"lib.py": "x = 1\n", "app.py": "import lib\ny: int = lib.x\n"}).commit()
    stage(box, {"lib.py": "x = ''\n"}, {"lib.py": "x = 2\n"})
    assert staged(box).statuses("::mypy") == {"app.py::mypy": "finding", "lib.py::mypy": "clean"}
    stage(box, {"lib.py": "from new import x as x\n"}, {"new.py": "x = 1\n"})
    assert staged(box).statuses("::mypy") == {"app.py::mypy": "clean", "lib.py::mypy": "finding"}
    box.git("rm", "-qf", "--cached", "lib.py")
    assert staged(box).statuses("::mypy") == {"app.py::mypy": "finding"}


def test_our_own_settings_are_the_staged_ones_if_they_are_tracked(repository):
    stage(repository, {"a.json": "{"}).config("exclude = 'a.json'")
    assert staged(repository).results == {}
    stage(repository, {"defence.toml": "exclude = 'old.json'"}, {"defence.toml": "broken ="})
    assert staged(repository).statuses("jsonlint") == {A: "finding"}


def test_rules_their_code_and_the_record_are_the_staged_ones(box):
    code = "def f(source):\n    return [1] * ({!r} in source.text)\n"
    files = rule(detector="python: f.py:f") | {"defence-rules/f.py": code.format("float(")}
    box.write(files | {"defence-record.toml": ""}).commit()
    stage(box, {"a.py": "float(1)\n"}).defence(*ADOPT)
    assert box.check("a.py").code == 0
    box.write({"defence-rules/f.py": code.format("never"), "defence-rules/money.md": "broken"})
    assert staged(box).statuses("::rules") == {"a.py::rules": "finding"}
    box.git("add", "defence-record.toml")
    assert "defence-baseline.jsonl: cannot be read" in box.defence("check", "--staged").stderr
    box.git("add", "defence-baseline.jsonl")
    assert staged(box).statuses("a.py::rules") == {"a.py::rules": "clean"}


def test_a_plugin_is_the_staged_one_and_is_keyed_as_such(box):
    plugin = """from pytest_defence import *
class P(Adapter):
    name, match, cacheable = "p", "*.txt", True
    def check(self, batch): return dict.fromkeys(batch.files, {})
def pytest_defence_adapters(): return [P]
"""
    box.config("plugins = ['p.py']\n[validators.p]")
    box.write({"p.py": plugin.format("Finding((Diagnostic('no'),))")}).commit()
    stage(box, {"a.txt": ""}, {"p.py": plugin.format("Clean()")})
    assert box.check("a.txt").statuses() == {"a.txt::p": "clean"}
    assert staged(box).statuses() == {"a.txt::p": "finding"}


def test_a_cached_verdict_serves_each_tree_whose_inputs_are_the_same(box):
    need("ruff")
    script = f'#!/bin/sh\nexec {box.script(FINDS_BAD).replace("{python}", "python3")} "$@"\n'
    config = "[validators.ruff]\n[validators.t]\ncmd = './t {files}'\nmatch = '*.py'\ncache = true"
    box.config(f"{config}\nfingerprint_paths = ['data']").write({"t": script, "data/d/x": "1"})
    (box.root / "t").chmod(0o755)
    stage(box.commit(), {"a.py": "import os\n", "b.py": ""}, {"b.py": "bad = 1\n"})

    def hits(checked):
        return {pair for pair, result in checked.results.items() if result["cached"]}

    assert hits(box.check()) == set()
    assert hits(staged(box)) == {"a.py::py-syntax", "a.py::ruff", "a.py::t"}
    box.write({"b.py": ""})
    assert len(hits(box.check("a.py", "b.py"))) == 6
    stage(box, {"data/d/x": "2"}, {"data/d/x": "1"})
    assert hits(staged(box, "a.py")) == {"a.py::py-syntax", "a.py::ruff"}
    assert hits(box.check("--stdin-path", "a.py", stdin="import os\n")) == set()


def test_a_tool_that_writes_or_stages_reaches_neither_the_files_nor_the_index(repository):
    body = """
    for name in ("a.json", "new"):
        open(name, "a").write("!")
    listed = subprocess.check_output(["git", "diff", "--cached", "--name-only"], text=True)
    subprocess.run(["git", "update-index", "--force-remove", "a.json"], check=True)
    reply(files[0], error(listed))
    """
    stage(repository.tool(body), {"a.txt": ""})
    assert staged(repository).reason("a.txt::t") == "a.txt"


def test_links_and_modes_are_the_staged_ones(box):
    box.tool("reply(files[0], error(f'{text(files[0])} {os.access(files[0], os.X_OK)}'))")
    box.write({"one": "1", "two": "2", "b.txt": "b"}).commit()
    link = Path("a.txt")
    link.symlink_to("one")
    box.git("add", "a.txt")
    box.git("update-index", "--chmod=+x", "b.txt")
    link.unlink()
    link.symlink_to("two")
    assert staged(box, "a.txt").reason("a.txt::t") == "1 False"
    assert staged(box, "b.txt").reason("b.txt::t") == "b True"


def test_an_environment_stays_even_if_git_does_not_ignore_it(repository):
    repository.tool("reply(files[0], error(text('node_modules/x')))").write({"node_modules/x": "x"})
    assert staged(stage(repository, {"a.txt": ""})).reason("a.txt::t") == "x"


def test_since_compares_the_index_with_the_merge_base(repository):
    repository.git("checkout", "-qb", "side")
    stage(repository, {"a.json": "{"}, {"a.json": "{}"}).git("commit", "-m", "side")
    assert staged(repository).results == {}
    assert staged(repository, "--since", "main").statuses() == {A: "finding"}


def test_odd_names(repository):
    names = ["-x.json", "a b\n.json", "é*.json", os.fsdecode(b"\xff.json")]
    stage(repository, dict.fromkeys(names, "{"), dict.fromkeys(names, "{}"))
    assert staged(repository).statuses() == {f"{name}::jsonlint": "finding" for name in names}


def test_outside_a_repository_it_is_a_usage_error(box):
    done = box.defence("check", "--staged")
    assert (done.returncode, "not a git repository" in done.stderr) == (2, True)
