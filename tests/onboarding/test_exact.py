"""An imported hook keeps its files, arguments, stages, environment and right to write."""

import os
import subprocess
import sys

import pytest
import tomli

from tests.onboarding.support import (
    CODESPELL,
    HOOKS,
    MYPY,
    PRETTIER,
    RUFF,
    findings,
    hooked,
    local,
    proposed,
)
from tests.support import need

posix = pytest.mark.skipif(os.name == "nt", reason="it needs a shell, links and modes")
UNUSED = "import os\n"


def ruff(**keys):
    """Return the ruff hook at the installed version, so that nothing is downloaded."""
    need("ruff")
    version = subprocess.check_output([sys.executable, "-m", "ruff", "-V"], text=True).split()[1]
    return RUFF, f"v{version}", {"id": "ruff-check", **keys}


def imported(box):
    done = box.defence("init")
    assert done.returncode == 0, done.stderr
    return done.stdout


def only_validator(box):
    (keys,) = proposed(box)[0].values()
    return keys


@posix
def test_a_file_that_comes_later_is_checked_if_the_hook_would_take_it(box):
    imported(hooked(box, ruff()))
    box.write(
        {"bin/release": f"#!/usr/bin/env python3\n{UNUSED}", "a.pyw": UNUSED, "a.wsgi": UNUSED}
    )
    (box.root / "bin/release").chmod(0o755)
    assert findings(box) == {"bin/release::ruff", "a.pyw::ruff", "a.wsgi::ruff"}


@pytest.mark.parametrize(
    ("keys", "taken"),
    [
        ({"exclude_types": ["json"]}, {"a.md", "a.txt"}),
        ({"types_or": ["markdown", "pdf"]}, {"a.md"}),
    ],
)
def test_the_types_of_a_manifest_hold_beside_those_of_the_config(box, keys, taken):
    box.write({"a.md": "teh", "a.txt": "teh", "a.json": '"teh"', "a.pdf": "%PDF-1.4 teh"})
    imported(hooked(box, (CODESPELL, "v2.4.1", {"id": "codespell", **keys}), files="^a"))
    assert set(box.check("--offline").statuses("codespell")) == {f"{f}::codespell" for f in taken}


@posix
@pytest.mark.parametrize(
    ("keys", "taken"),
    [
        ({"types": [], "types_or": ["file", "symlink"]}, {"a::mine", "alias::mine"}),
        ({"types_or": ["file", "symlink"]}, {"a::mine"}),  # The default of `types` is `file`.
        ({"files": "^$"}, set()),
    ],
)
def test_links_and_no_file_at_all_can_be_asked_for(box, keys, taken):
    (box.write({"a": "x"}).root / "alias").symlink_to("a")
    report = imported(hooked(box, local(entry="false", **keys), files="^a"))
    assert findings(box) == taken
    assert ("it takes no file" in report) == (not taken)


@pytest.mark.parametrize(
    ("repo", "files", "writes"),
    [
        ((CODESPELL, "v2.4.1", {"id": "codespell"}), {}, False),
        ((CODESPELL, "v2.4.1", {"id": "codespell", "args": ["-w"]}), {}, True),
        ((RUFF, "v0.9.1", {"id": "ruff"}), {}, False),
        ((RUFF, "v0.9.1", {"id": "ruff", "args": ["--fix"]}), {}, True),
        ((RUFF, "v0.9.1", {"id": "ruff"}), {"ruff.toml": "fix = true\n"}, True),
        (
            (RUFF, "v0.9.1", {"id": "ruff", "args": ["--no-fix"]}),
            {"ruff.toml": "fix = true"},
            False,
        ),
        ((RUFF, "v0.9.1", {"id": "ruff-format"}), {}, True),
        ((RUFF, "v0.9.1", {"id": "ruff-format", "args": ["--check"]}), {}, False),
        ((HOOKS, "v6.0.0", {"id": "mixed-line-ending", "args": ["--fix=no"]}), {}, False),
        ((HOOKS, "v6.0.0", {"id": "mixed-line-ending"}), {}, True),
        ((HOOKS, "v6.0.0", {"id": "pretty-format-json"}), {}, False),
        (local(entry="prettier --check"), {}, False),
        (local(entry="sqlfluff fix"), {}, True),
        (local(entry="sqlfluff lint"), {}, False),
    ],
)
def test_a_hook_that_only_reported_gains_no_right_to_write(box, repo, files, writes):
    assert only_validator(hooked(box.write(files), repo)).get("autofix", True) == writes


def test_the_commit_hook_fixes_only_what_the_hooks_fixed(box):
    endings = {"id": "mixed-line-ending", "args": ["--fix=no"]}
    imported(hooked(box, ruff(), (HOOKS, "v6.0.0", endings, {"id": "trailing-whitespace"})))
    box.commit().write({"a.py": UNUSED, "a.txt": "a\r\nb\nc\n", "b.txt": "b \n"}).git("add", ".")
    assert box.defence("fix", "--staged").returncode == 1
    staged = [box.git("show", f":{name}") for name in ("a.py", "a.txt", "b.txt")]
    assert staged == [UNUSED.encode(), b"a\r\nb\nc\n", b"b\n"]


def test_a_parser_is_as_strict_as_its_hook_or_says_how_it_differs(box):
    report = imported(hooked(box, (HOOKS, "v6.0.0", {"id": "check-json"}, {"id": "check-yaml"})))
    assert "it passes several documents and unknown tags" in report
    assert findings(box.write({"tsconfig.json": "// a\n{}\n"})) == {"tsconfig.json::jsonlint"}


@pytest.mark.parametrize(
    "args", [["--no-fix", "--no-cache", "--statistics"], ["check", "--fix"], ["--preview", "src"]]
)
def test_arguments_that_the_hook_passed_with_still_pass(box, args):
    imported(hooked(box.write({"src/a.py": "", "b.py": ""}), ruff(args=args)))
    assert box.check().statuses("ruff") == {"b.py::ruff": "clean", "src/a.py::ruff": "clean"}


def test_a_path_after_a_switch_is_a_path(box):
    need("mypy")
    box.write({"src/a.py": "import absent\n", "other.py": "x: int = ''\n"})
    imported(hooked(box, local(entry="mypy --ignore-missing-imports src", pass_filenames=False)))
    assert box.check().statuses("mypy") == {"src/a.py::mypy": "clean"}


@pytest.mark.parametrize(
    ("args", "fate"), [(["--exclude", "src"], "native"), (["--unheard-of", "src"], "bridge")]
)
def test_a_word_that_may_be_a_path_or_a_value_is_left_to_the_bridge(box, args, fate):
    hooked(box.write({"src/a.py": ""}), (MYPY, "v1.15.0", {"id": "mypy", "args": args}))
    assert proposed(box)[1][0]["as"] == fate


@posix
def test_a_file_that_a_hook_creates_and_a_mode_that_it_sets_join_the_commit(box):
    copy = """sh -c 'mkdir -p out; cp "$@" out' sh"""
    imported(hooked(box, local(entry=copy, files="^src/"), local(entry="chmod +x", files="sh$")))
    box.commit().write({"src/b.txt": "b\n", "a.sh": ""}).git("add", ".")
    assert box.check("--staged").code == 1
    assert box.defence("fix", "--staged").returncode == 0
    assert box.git("show", ":out/b.txt") == b"b\n"
    assert box.git("ls-files", "--stage", "a.sh").startswith(b"100755")


@posix
def test_git_diff_as_a_hook_passes_on_a_clean_tree_with_a_link(box):
    (box.write({"docs/a.md": "a\n"}).root / "b.md").symlink_to("docs/a.md")
    imported(hooked(box, local(entry="git diff --exit-code", pass_filenames=False)))
    checked = box.commit().check()
    assert (checked.code, set(checked.statuses("mine").values())) == (0, {"clean"})


@pytest.mark.parametrize("tool", ["absent-tool", "pydoclint"])
def test_a_tool_of_a_dependency_group_names_the_sync_that_brings_it(box, monkeypatch, tool):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.defpath]))
    need("uv")
    project = "[project]\nname = 'a'\nversion = '1'\n[dependency-groups]\nlint = []\n"
    box.write({"pyproject.toml": project, "a.py": "", ".gitignore": ".venv\nuv.lock\n"})
    imported(hooked(box, local(entry=f"uv run --group lint {tool}", types=["python"])))
    checked = box.check("--require", "*")
    assert checked.code == 1
    assert "uv sync --group lint" in checked.reason("a.py::mine")


PREK = """
default_env = { FIRST = "1" }

[[repos]]
repo = "builtin"
hooks = [{ id = "trailing-whitespace", files = { glob = "src/*.{txt,md}" } }]

[[repos]]
repo = "local"

[[repos.hooks]]
id = "env"
name = "env"
language = "system"
entry = "sh -c 'test $FIRST$SECOND = 12'"
env = { SECOND = "2" }
priority = 1

[[repos.hooks]]
id = "shell"
name = "shell"
language = "system"
shell = "sh"
entry = 'true; test "$FIRST" && ! grep bad "$@"'
files = "txt$"

[[repos.hooks]]
id = "one"
name = "one"
language = "system"
entry = "test -s"
pass_filenames = 1
files = "txt$"
"""


def test_prek_s_own_config_and_keys_are_imported_or_bridged(box):
    validators, rows = proposed(box.write({"prek.toml": PREK, "src/a/b.txt": "", "c.txt": ""}))
    assert [row["as"] for row in rows] == ["native", "command", "bridge", "bridge"]
    assert rows[0]["files"] == {"before": 1, "after": 1}  # In prek's globs, a star crosses a slash.
    assert validators["env"]["env"] == {"FIRST": "1", "SECOND": "2"}


def with_installed_prek(box):
    need("prek")
    box.config(box.read("defence.toml").decode().replace('packages = ["prek"]\n', ""))
    done = box.defence("sync")
    assert done.returncode == 0, done.stdout


@pytest.mark.catalogue
def test_prek_s_own_keys_keep_their_meaning(box):
    imported(box.write({"prek.toml": PREK, "a.txt": "a\n", "b.txt": "b\n"}))
    with_installed_prek(box.commit())
    assert box.check("--require", "*").code == 0
    assert findings(box.write({"a.txt": "bad\n", "b.txt": ""})) == {"a.txt::shell", "b.txt::one"}


@pytest.mark.parametrize("orphan", [False, True])
def test_the_root_s_hooks_cover_a_nested_config_s_files_unless_it_is_an_orphan(box, orphan):
    endings = (HOOKS, "v6.0.0", {"id": "end-of-file-fixer", "files": r"^a\."})
    hooked(box, endings, directory="api", orphan=orphan)
    hooked(box, endings, directory="tests/fixtures")
    imported(hooked(box, local(language="pygrep", entry="WIP", files="txt$")))
    box.write(dict.fromkeys(("a.txt", "api/a.txt", "api/b/a.txt", "tests/fixtures/a.md"), "WIP"))
    if orphan:
        assert findings(box) == {"a.txt::mine", "api/a.txt::hygiene"}
    else:
        covered = {"a.txt::mine", "api/a.txt::mine", "api/b/a.txt::mine"}
        assert findings(box) == {*covered, "api/a.txt::api-hygiene"}


@pytest.mark.catalogue
def test_a_nested_hook_runs_in_its_own_directory(box):
    command = local(id="command", entry="""sh -c 'test "$*" = a.txt' sh""", files="txt$")
    bridge = local(id="bridge", entry='test "$*" = a.txt', shell="sh", files="txt$")
    hooked(box, command, bridge, directory="api").write({"a.txt": "", "api/a.txt": ""})
    imported(hooked(box))
    with_installed_prek(box.commit())
    assert box.check("--require", "*").code == 0
    box.write({"api/b.txt": ""})
    assert findings(box) == {"api/b.txt::api-command", "api/b.txt::api-bridge"}


def test_the_report_shows_the_files_that_a_hook_loses(box):
    hooked(box, local(entry="true", files="txt$"))
    box.write({"a.txt": "", "api/defence.toml": "", "api/a.txt": ""})
    assert "it took 2 files, and takes 1" in imported(box)


def test_a_file_that_does_not_parse_is_in_the_baseline_until_it_is_mended(box):
    imported(hooked(box).write({"a.json": "{\n"}))
    assert b"a.json" not in box.read("defence.toml")
    assert box.check().code == 0
    box.write({"a.json": "{}\n"}).defence("record", "prune")
    assert findings(box.write({"a.json": "{\n"})) == {"a.json::jsonlint"}


def test_only_what_a_parser_s_hook_passed_goes_in_the_baseline(box):
    box.write({"a.json": "[NaN]", "b.json": "{", "a.yaml": "a: 1\na: 2\n", "b.yaml": "a: ["})
    lenient = {"id": "check-yaml", "args": ["--unsafe"]}
    imported(hooked(box, (HOOKS, "v6.0.0", {"id": "check-json"}, lenient)))
    assert findings(box) == {"b.json::jsonlint", "b.yaml::yaml-check"}


@posix
def test_a_serial_hook_is_given_its_files_together(box):
    count = local(entry="sh -c 'test $# = 40' sh", files="txt$", require_serial=True)
    imported(hooked(box, count).write({f"{number}.txt": "" for number in range(40)}))
    assert box.check().code == 0


def test_beside_hooks_nothing_is_added_but_the_parsers(box):
    report = imported(hooked(box).write({"mypy.ini": "[mypy]\n", "a.py": "x: int = ''\n"}))
    assert "mypy: no hook names it" in report
    assert tomli.loads(box.read("defence.toml").decode()) == {}
    assert b"# [validators.mypy]" in box.read("defence.toml")
    assert not (box.root / "AGENTS.md").exists()


@pytest.mark.parametrize(
    ("stages", "keys"),
    [
        (["commit", "push"], {}),
        (["pre-push"], {"stages": ["pre-push"], "opt_in": True}),
        (["manual"], {"opt_in": True}),
        (["commit-msg"], {"stages": ["commit-msg"]}),
    ],
)
def test_a_hook_keeps_its_stages(box, stages, keys):
    written = only_validator(hooked(box, local(entry="check", stages=stages)))
    assert {key: written[key] for key in written.keys() & {"stages", "opt_in"}} == keys


def test_the_stages_of_a_manifest_win_over_the_default_ones(box):
    checks = (HOOKS, "v6.0.0", {"id": "trailing-whitespace"}, {"id": "check-merge-conflict"})
    validators, _ = proposed(hooked(box, checks, default_stages=["pre-push"]))
    assert [keys.get("stages") for keys in validators.values()] == [None, ["pre-push"]]


def test_a_locked_version_is_pinned_if_another_would_run_in_its_place(box):
    need("ruff")
    box.write({"uv.lock": '[[package]]\nname = "ruff"\nversion = "0.9.1"\n'})
    keys = only_validator(hooked(box, (RUFF, "v0.9.1", {"id": "ruff"})))
    assert keys["packages"] == ["ruff==0.9.1"]


def test_a_package_that_two_hooks_share_is_pinned_once(box):
    imported(hooked(box, (RUFF, "v0.9.1", {"id": "ruff"}, {"id": "ruff-format"})))
    assert box.read("defence.toml").count(b"0.9.1") == 1
    checked = box.write({"a.py": ""}).check("--offline")
    assert "ruff==0.9.1" in checked.reason("a.py::ruff-format")


@pytest.mark.parametrize(
    ("repo", "rev", "hook"),
    [
        ("mirrors-eslint", "v8.53.0", "eslint"),
        ("rstcheck", "v6.2.0", "rstcheck"),
        ("ty-pre-commit", "v0.0.54", "ty"),
    ],
)
def test_a_release_that_its_adapter_reads_needs_no_bridge(box, repo, rev, hook):
    hooked(box, (f"https://example.invalid/{repo}", rev, {"id": hook}))
    assert proposed(box)[1][0]["as"] == "native"


def test_a_prettier_plugin_gets_its_remedy(box):
    hook = {"id": "prettier", "additional_dependencies": ["prettier-plugin-toml@2.0.1"]}
    assert "package.json" in imported(hooked(box, (PRETTIER, "v3.1.0", hook)))


def test_doctor_says_how_a_config_that_a_bridge_needs_has_moved_on(box):
    bridge = ("https://example.invalid/other", "v1", {"id": "other"})
    kept = [bridge, (HOOKS, "v6.0.0", {"id": "check-yaml"}, {"id": "end-of-file-fixer"})]
    imported(hooked(box, *kept, (RUFF, "v0.9.1", {"id": "ruff"})))
    assert ".pre-commit-config.yaml has" not in box.defence("doctor").stdout
    hooked(box, *kept, (RUFF, "v0.9.2", {"id": "ruff"}), local(entry="new"))
    report = box.defence("doctor").stdout
    assert "has ruff at ruff==0.9.2, but ruff has ruff==0.9.1." in report
    assert "has the hook mine, which no validator runs." in report


def test_the_check_of_the_branch_takes_no_files(box):
    imported(hooked(box, (HOOKS, "v6.0.0", {"id": "no-commit-to-branch", "exclude": "x"})))
    assert box.check().code == 0
    done = box.config(f"{box.read('defence.toml').decode()}options.protected-branch.exclude = 'x'")
    assert "protected-branch.exclude: unknown key" in done.defence("check").stderr


@posix
def test_a_name_that_windows_cannot_hold_is_a_finding(box):
    imported(hooked(box, (HOOKS, "v6.0.0", {"id": "check-illegal-windows-names"})))
    illegal = ["aux.txt", "a/COM1/b", "a:b", "dot.", "a/b /c"]
    box.write(dict.fromkeys([*illegal, "auxiliary.txt", "a.b/c"], ""))
    assert {pair.rpartition("::")[0] for pair in findings(box)} == set(illegal)


def test_check_json_does_not_come_to_forbid_comments_in_a_later_jsonc_file(box):
    imported(hooked(box, (HOOKS, "v6.0.0", {"id": "check-json"})))
    box.write({"a.jsonc": "// why\n{}\n", "tsconfig.json": "// why\n{}\n"})
    assert findings(box) == {"tsconfig.json::jsonlint"}


def test_a_table_of_small_checks_is_not_named_after_one_and_a_repeated_hook_adds_none(box):
    hooks = [{"id": name} for name in ("debug-statements", "check-case-conflict") * 2]
    first = {"id": "end-of-file-fixer", "types": ["python"]}
    validators, _ = proposed(hooked(box, (HOOKS, "v6.0.0", first, *hooks)))
    assert {name: keys["checks"] for name, keys in validators.items()} == {
        "hygiene": ["end-of-file"],
        "hygiene-2": ["debug-statement", "case-conflict"],
    }


def test_an_imported_hook_for_messages_gets_the_message(box):
    imported(hooked(box, local(language="pygrep", entry="^WIP", stages=["commit-msg"])))
    box.git("init")
    box.write({".git/COMMIT_EDITMSG": "WIP\n"})
    assert box.defence("check", "--message", ".git/COMMIT_EDITMSG").returncode == 1
