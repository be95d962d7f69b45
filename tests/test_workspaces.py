"""Several projects in one run, each under its own config, rules and record."""

import json
import shutil

import pytest

from tests.rules.support import ADOPT, rule
from tests.support import FINDS_BAD, need

FILES = {
    "defence.toml": 'projects = ["services/*"]\n',
    "top.py": "import os\n",
    "services/a/defence.toml": "[validators.ruff]\n",
    "services/a/x.py": "import os\n",
    "services/b/pyproject.toml": '[tool.defence]\nexclude = ["bad.json"]\n',
    "services/b/x.py": "import os\n",
    "services/b/bad.json": "{",
    "services/plain/bad.json": "{",
}
EXPECTED = {
    "defence.toml::tomllint": "clean",
    "services/plain/bad.json::jsonlint": "finding",
    "top.py::py-syntax": "clean",
    "services/a/defence.toml::tomllint": "clean",
    "services/a/x.py::py-syntax": "clean",
    "services/a/x.py::ruff": "finding",
    "services/b/pyproject.toml::tomllint": "clean",
    "services/b/x.py::py-syntax": "clean",
}


@pytest.fixture
def workspace(box):
    need("ruff")
    return box.write(FILES)


def scripted(box, body=FINDS_BAD, settings=""):
    return f"[validators.t]\ncmd = '{box.script(body)} {{files}}'\nmatch = '*.txt'\n{settings}"


def test_each_file_is_governed_by_its_own_project(workspace):
    assert workspace.check().statuses() == EXPECTED
    shown = workspace.defence("check").stdout
    assert "services/a/x.py:1:8" in shown
    assert "1 | import os" in shown
    assert "warning" not in shown


@pytest.mark.parametrize("parallel", [[], ["-n", "2"]], ids=["serial", "xdist"])
def test_pytest_gives_the_same_items(workspace, parallel):
    words = {"clean": "passed", "finding": "failed"}
    run = workspace.pytest("--defence-only", *parallel)
    assert list(run.ids.items()) == [(k, words[status]) for k, status in EXPECTED.items()]


def test_inside_a_member_it_is_a_single_project(workspace):
    assert workspace.check(cwd="services/a").statuses("ruff") == {"x.py::ruff": "finding"}


def test_a_name_need_only_be_known_to_one_project(workspace):
    only = {"services/a/x.py::ruff": "finding"}
    assert workspace.check("--select=ruff", "--require=ruff").statuses() == only
    assert workspace.check("services/a/x.py::ruff").statuses() == only
    assert workspace.defence("check", "services/b/x.py::ruff").returncode == 2
    assert "Did you mean 'ruff'" in workspace.defence("check", "--select=ruf").stderr


def test_the_root_can_exclude_a_members_files_or_all_of_it(workspace):
    workspace.write({"services/b/pyproject.toml": "[tool.defence]\nnonsense = 1\n"})
    workspace.config('projects = ["services/*"]\nexclude = ["x.py", "services/b", "bad.json"]')
    files = {pair.partition("::")[0] for pair in workspace.check().results}
    assert files == {"defence.toml", "top.py", "services/a/defence.toml"}


def test_a_member_may_list_projects_and_require_its_own_tools(box):
    absent = "[validators.t]\ncmd = 'no-such-tool {files}'\nmatch = '*.txt'\n"
    box.config('projects = ["a"]').write({"a/defence.toml": f'projects = ["b"]\n{absent}'})
    box.write({"a/b/defence.toml": f'require = ["t"]\n{absent}', "a/x.txt": "", "a/b/x.txt": ""})
    assert box.check().statuses("::t") == {"a/x.txt::t": "skipped", "a/b/x.txt::t": "no_verdict"}


def test_a_project_cannot_lie_outside(box):
    done = box.config('projects = ["../x"]').defence("check")
    assert (done.returncode, "projects" in done.stderr) == (2, True)


@pytest.mark.parametrize("paths", [[], ["services/a/x.py"]])
def test_a_config_that_is_neither_listed_nor_excluded_has_no_verdict(workspace, paths):
    checked = workspace.config("").check(*paths)
    assert checked.statuses()["services/a/defence.toml::listing"] == "no_verdict"
    assert ("services/b/pyproject.toml::listing" in checked.results) == (not paths)
    assert not workspace.config('exclude = ["services"]').check().statuses("::listing")


@pytest.mark.parametrize("parallel", [[], ["-n", "2"]], ids=["serial", "xdist"])
def test_with_no_root_config_each_named_path_goes_to_its_nearest(workspace, parallel):
    (workspace.root / "defence.toml").unlink()
    paths = ("services/a/x.py", "services/b/x.py")
    assert workspace.check(paths[0]).statuses("ruff") == {"x.py::ruff": "finding"}
    assert workspace.check(*paths).statuses("ruff") == {"a/x.py::ruff": "finding"}
    ids = workspace.pytest("--defence-only", "--rootdir=.", *parallel, *paths).ids
    assert [each for each in ids if ids[each] == "failed"] == ["services/a/x.py::ruff"]


def test_each_project_keeps_its_own_record(workspace):
    assert workspace.defence(*ADOPT).returncode == 0
    assert "F401" in (next((workspace.root / "services/a").rglob("*.jsonl"))).read_text()
    assert workspace.check().code == workspace.check(cwd="services/a").code == 0
    workspace.write({"services/a/x.py": ""})
    assert workspace.check().statuses("::record") == {
        "defence-record.toml::record": "clean",
        "services/a/defence-record.toml::record": "finding",
    }
    workspace.defence("record", "prune")
    assert workspace.check().code == 0


def test_a_note_about_another_file_has_the_workspaces_name_for_it(box):
    body = "reply(files[0], error('there', file='other.md'), error())"
    box.config('projects = ["a"]').write({"a/x.txt": "", "a/other.md": ""})
    box.write({"a/defence.toml": scripted(box, body)})
    assert "note: a/other.md:1" in box.defence("check").stdout


def test_a_members_change_of_config_rechecks_it_alone(workspace):
    workspace.commit().write({"services/a/defence.toml": "[validators.ruff]\n\n"})
    expected = {pair: status for pair, status in EXPECTED.items() if "/a/" in pair}
    assert workspace.check("--since=HEAD").statuses() == expected
    workspace.git("add", "-A")
    assert workspace.check("--staged").statuses() == expected


def test_files_that_lose_their_project_are_rechecked(workspace):
    workspace.commit().write({"services/b/pyproject.toml": ""})
    assert workspace.check("--since=HEAD").statuses()["services/b/bad.json::jsonlint"] == "finding"


def test_an_edit_is_guarded_formatted_and_advised_by_its_own_project(box):
    marker = box.script("for f in files: t = text(f); open(f, 'w').write(t + '!')", "format.py")
    member = scripted(box, settings="rollback_on_fail = true\n")
    member += f"[formatters.f]\ncmd = '{marker} {{files}}'\nmatch = '/x.txt'\n"
    member += "[advice.a]\nmatch = '/x.txt'\nmessage = 'see {path}'\n"
    box.config('projects = ["a"]').write({"a/defence.toml": member, "a/x.txt": "", "x.txt": ""})

    def guard(name, text):
        return box.defence("guard", name, "--", "sh", "-c", f"printf {text} > {name}")

    assert "see x.txt" in guard("a/x.txt", "good").stdout
    assert guard("a/x.txt", "bad").returncode != 0
    assert guard("x.txt", "bad").returncode == 0
    assert [(box.root / name).read_text() for name in ("a/x.txt", "x.txt")] == ["good!", "bad"]


def test_unsaved_text_is_judged_by_its_own_project(workspace):
    checked = workspace.check("--stdin-path=services/a/new.py", stdin="import re\n")
    assert checked.statuses("ruff") == {"services/a/new.py::ruff": "finding"}


def test_list_and_explain_cover_every_project(workspace):
    members = json.loads(workspace.defence("list", "--format=json").stdout)["projects"]
    assert [(each["path"], each["exclude"]) for each in members] == [
        ("services/a", []),
        ("services/b", ["bad.json"]),
    ]
    assert "Project services/a\n  Validators" in workspace.defence("list").stdout
    assert workspace.defence("explain", "F401").returncode == 0


def test_a_package_runs_its_own_copy_of_a_tool(workspace):
    own = workspace.root / "svc/.venv/bin/ruff"
    workspace.config("[validators.ruff]").write({own: "#!/bin/sh\necho own copy >&2; exit 9\n"})
    workspace.write({"svc/.venv/pyvenv.cfg": "", "svc/y.py": ""})
    own.chmod(0o755)
    checked = workspace.check("top.py", "svc")
    assert checked.statuses("ruff") == {"svc/y.py::ruff": "no_verdict", "top.py::ruff": "finding"}
    assert "own copy" in checked.reason("svc/y.py::ruff")


def test_two_projects_code_of_the_same_name_is_kept_apart(box):
    plugin = """
from pytest_defence import Adapter, Clean, Diagnostic, Finding
class P(Adapter):
    name, match, cacheable = "p", "*.txt", True
    def check(self, batch):
        return dict.fromkeys(batch.files, VERDICT)
def pytest_defence_adapters():
    return [P]
"""
    check = "import words\ndef check(source):\n    yield from [1] * (words.BAD in source.text)\n"
    box.config('projects = ["*"]')
    for name in "abcd":
        files = {
            "defence.toml": 'plugins = ["p.py"]\n[validators.p]',
            "p.py": plugin.replace("VERDICT", "Clean()"),
            "x.txt": f"only-{name}",
            **rule("r", "python: r.py:check", wrong=f"only-{name}", match="*.txt"),
            "defence-rules/r.py": check,
            "defence-rules/words.py": f"BAD = 'only-{name}'",
        }
        box.write({f"{name}/{file}": text for file, text in files.items()})
    assert list(box.check().statuses("x.txt::rules").values()) == ["finding"] * 4
    box.write({"a/p.py": plugin.replace("VERDICT", "Finding((Diagnostic('no'),))")})
    assert list(box.check().statuses("::p").values()) == ["finding", "clean", "clean", "clean"]


@pytest.mark.parametrize(
    ("patterns", "members"),
    [(["{a,b}"], "a b"), (["*", "!a"], "b"), (["./b/", "c"], "b"), (["**"], "a b b/c")],
)
def test_which_directories_are_projects(box, patterns, members):
    box.write({f"{each}/defence.toml": "" for each in ("a", "b", "b/c", "build")})
    box.config(f"projects = {patterns}").write({".gitignore": "build"})
    listed = json.loads(box.defence("list", "--format=json").stdout)["projects"]
    assert [each["path"] for each in listed] == members.split()


def test_staged_projects_are_those_of_the_index(workspace):
    workspace.git("init", "-q")
    workspace.git("add", "-A")
    shutil.rmtree(workspace.root / "services/a")
    assert workspace.check("--staged").statuses() == EXPECTED


def test_a_config_can_require_only_its_own_validators(workspace):
    done = workspace.config('projects = ["services/*"]\nrequire = ["ruff"]').defence("check")
    assert (done.returncode, "not turned on" in done.stderr) == (2, True)


def test_with_no_root_config_an_edit_goes_to_its_nearest_too(box):
    box.write({"a/defence.toml": scripted(box, settings="rollback_on_fail = true"), "a/x.txt": ""})
    assert box.check("--stdin-path=a/x.txt", stdin="bad").statuses() == {"a/x.txt::t": "finding"}
    assert box.defence("apply", "append", "a/x.txt", stdin="bad").returncode == 1
    call = {"tool_name": "Write", "tool_input": {"file_path": "a/x.txt", "content": "bad"}}
    assert box.defence("hook", stdin=json.dumps(call)).returncode == 2
