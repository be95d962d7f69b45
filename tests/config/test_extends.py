"""A project builds on bases, and one person adds validators of their own."""

import json
import os
import subprocess
import sys

import pytest

from tests.rules.support import ADOPT, failures, rule
from tests.support import WINDOWS
from tests.test_trust import ANOTHER_USER, as_root

SITE = ".venv/Lib/site-packages" if WINDOWS else ".venv/lib/python3.12/site-packages"
PYTHON_RULE = rule(detector="python: check.py:find")
RECIPE = f"""
summary = "Do not shout."
match = "*.txt"
examples = {{filename = "a.txt", good = "a", bad = "!", line = 1}}
check.run = ['{sys.executable}', "-c", "import sys; print(sys.argv[1], 'shouts')", "{{file}}"]
check.ok = [0]
read = [{{pattern = '(?P<file>.+) (?P<msg>shouts)'}}]
"""


def forbid(word, name="words", more=""):
    return f"[validators.{name}]\nforbid = '{word}'\nmatch = '*.txt'\n{more}\n"


def under(directory, files):
    return {f"{directory}/{name}": text for name, text in files.items()}


def finds(word):
    return {
        "defence-rules/check.py": f"def find(source):\n    return [1] * ({word!r} in source.text)\n"
    }


def error(box, *args):
    done = box.defence("check", *args)
    assert done.returncode == 2, done.stdout
    return done.stderr.replace("\\", "/")


def test_the_nearer_config_wins_key_by_key_and_excludes_add_up(box):
    box.write(
        {
            "../far/defence.toml": "exclude = '/a.txt'\n" + forbid("far", more="exclude = 'b.txt'"),
            "../near/base.toml": "extends = '../far'\nvalidators.words.forbid = 'near'",
            "far.txt": "far",
            **dict.fromkeys(["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"], "near"),
        }
    )
    box.config("extends = '../near/base.toml'\nexclude = 'c.txt'\nvalidators.words.exclude = 'd.*'")
    assert failures(box.check()) == {"e.txt::words"}


def test_a_base_that_is_reached_twice_does_not_undo_an_override(box):
    box.write(
        {
            "common.toml": forbid("old"),
            "left.toml": "extends = 'common.toml'\nvalidators.words.forbid = 'new'",
            "right.toml": "extends = 'common.toml'",
            "a.txt": "new",
            "pyproject.toml": "[tool.defence]\nextends = ['left.toml', 'right.toml']",
        }
    )
    assert failures(box.check()) == {"a.txt::words"}


@pytest.mark.parametrize("place", ["../base", "shared", f"{SITE}/acme"])
def test_rules_recipes_and_plugins_come_too(box, place):
    plugin = """
from pytest_defence import Adapter, Diagnostic, Finding
class Never(Adapter):
    name, match = "never", "*.txt"
    def check(self, batch): return {file: Finding((Diagnostic("no"),)) for file in batch.files}
def pytest_defence_adapters(): return [Never]
"""
    base = {
        "defence.toml": "plugins = 'plugin.py'\n[validators.shout]\n[validators.never]",
        "__init__.py": "raise SystemExit('imported')",
        "plugin.py": plugin,
        "defence-recipes/shout.toml": RECIPE,
        **rule("todo", "regex: TODO", "TODO", "done", match="*.md"),
        **PYTHON_RULE,
        **finds("float("),
    }
    box.write({**under(place, base), "a.py": "float(1)", "a.txt": "!", ".gitignore": ".venv"})
    box.config(f"extends = '{'package:acme' if 'acme' in place else place}'").commit()
    found = failures(box.check()) - {"shared/defence-rules/check.py::rules"}  # It quotes the bug.
    assert found == {"a.py::rules", "a.txt::shout", "a.txt::never"}
    assert box.defence("prove").stdout.count(": proved") == 2
    assert "It rounds." in box.defence("explain", "shop.money").stdout
    workers = ["-n", "1"] if place == "../base" else []
    assert "a.py:1: shop.money" in box.pytest("--defence-only", "a.py", *workers).stdout


@pytest.mark.parametrize("way", ["pth", "finder", "own path", "active"])
def test_a_package_is_found_wherever_python_would_find_it(box, monkeypatch, way):
    source = box.outside / "source"
    files = {"acme/__init__.py": "1/0", "acme/lint/defence.toml": forbid("bad")}
    box.write(under(source, files)).write({"a.txt": "bad"}).config("extends = 'package:acme.lint'")
    if way == "pth":
        box.write({f"{SITE}/_acme.pth": f"import os\n{source}\n"})
    elif way == "finder":
        mapping = f"MAPPING: dict[str, str] = { ({'acme': str(source / 'acme')})!r}\n"
        box.write({f"{SITE}/__editable___acme_1_finder.py": mapping})
    elif way == "active":
        box.write(under(box.outside / SITE, files))
        monkeypatch.setenv("VIRTUAL_ENV", str(box.outside / ".venv"))
    else:
        monkeypatch.setenv("PYTHONPATH", str(source))
    assert "a.txt::words" in failures(box.check())


@pytest.mark.parametrize(
    ("entry", "base", "words"),
    [
        ("gone.toml", "", "defence.toml: extends: there is no file"),
        ("base.toml", "extends = 'gone'", "base.toml: extends: there is no file"),
        ("base.toml", "extends = '.'", "cycle: defence.toml -> base.toml -> defence.toml"),
        ("base.toml", "[", "base.toml: not valid TOML"),
        ("base.toml", "validators.words.mach = '*'", "base.toml: validators.words.mach: unknown"),
        ("base.toml", "validators.words.exclude = 1", "base.toml: validators.words.exclude: must"),
        ("base.toml", "validators = 1", "base.toml: validators: must be a table"),
        ("package:acme", "", "no package acme with a defence.toml is installed"),
        ("acme", "", "For an installed package, write 'package:acme'"),
        ("base.toml", "validators.word.warn = true", "Did you mean 'words'?"),
        ("package:json", "", "holds no defence.toml"),
        ("package:acme-defence", "", "is not the name by which Python would import"),
        ("https://example.invalid/a.toml", "", "is neither a path nor package:NAME"),
    ],
)
def test_a_bad_base_stops_the_run_and_is_named(box, entry, base, words):
    box.write({"base.toml": base}).config(
        f"extends = '{entry}'\n" + forbid("a", more="exclude = 'b'")
    )
    assert words in error(box)


def test_a_project_may_pin_for_itself_what_its_base_pins(box):
    box.write({"base.toml": "pins.ruff = '0.9.0'\nvalidators.ruff.packages = ['ruff']"})
    box.config("extends = 'base.toml'\nvalidators.ruff.packages = []")
    assert box.defence("list").returncode == 0


@pytest.mark.parametrize(
    "change",
    [{"defence.toml": forbid("fine")}, rule(detector="regex: fine", wrong="fine", match="*.txt")],
    ids=["config", "rule"],
)
def test_a_change_to_a_base_takes_in_all_that_it_governs(box, change):
    box.write({"shared/defence.toml": forbid("bad"), "api/a.txt": "fine"})
    box.write({"api/defence.toml": "extends = '../shared'"}).config("projects = ['api']").commit()
    box.git("init", "-q", "--bare", str(box.outside / "remote"))
    box.git("push", "-q", str(box.outside / "remote"), "main")
    assert box.check().code == 0
    box.write(under("shared", change)).git("add", "-A")
    for option in (["--since", "HEAD"], ["--staged"]):
        assert [pair.split("::")[0] for pair in failures(box.check(*option))] == ["api/a.txt"]
    box.git("commit", "-qm", "change")
    assert box.defence("install", "--hook", "pre-push").returncode == 0
    with pytest.raises(subprocess.CalledProcessError) as refused:
        box.git("push", str(box.outside / "remote"), "main")
    assert b"api/a.txt" in refused.value.stdout + refused.value.stderr


def test_a_new_lock_file_takes_in_all_that_a_package_governs(box):
    box.write({f"{SITE}/acme/defence.toml": forbid("bad"), "a.txt": "fine", ".gitignore": ".venv"})
    box.config("extends = 'package:acme'").commit()
    box.write({f"{SITE}/acme/defence.toml": forbid("fine"), "uv.lock": "version = 1"})
    assert failures(box.check("--since", "HEAD")) == {"a.txt::words"}


@pytest.mark.parametrize("cwd", [".", "api"])
def test_a_tracked_base_is_read_from_the_index(box, cwd):
    base = {"defence.toml": forbid("bad"), **PYTHON_RULE, **finds("float(")}
    box.write({**under("shared", base), "api/defence.toml": "extends = '../shared'"})
    box.config("projects = ['api']").commit()
    box.write({"api/a.txt": "bad", "api/a.py": "float(1)"}).git("add", "-A")
    box.write(under("shared", {"defence.toml": forbid("other"), **finds("other")}))
    assert len(failures(box.check("--staged", cwd=cwd))) == 2
    assert not failures(box.check(cwd=cwd))
    box.git("rm", "-qf", "--cached", "shared/defence.toml")
    assert "there is no file" in error(box, "--staged")


def test_a_base_is_in_the_cache_key(box):
    box.tool(settings="cache = true").write({"a.txt": "", "a.py": "float(1)"})
    base = {"defence.toml": box.read("defence.toml"), **PYTHON_RULE, **finds("other")}
    box.write(under("../base", base)).config("extends = '../base'")
    assert not failures(box.check())
    assert box.check().results["a.txt::t"]["cached"]
    box.write(
        under(
            "../base", {"defence.toml": base["defence.toml"] + b"\n[advice.x]", **finds("float(")}
        )
    )
    checked = box.check()
    assert not checked.results["a.txt::t"]["cached"]
    assert failures(checked) == {"a.py::rules"}


def test_a_project_can_extend_the_one_that_lists_it(box):
    box.write({"api/defence.toml": "extends = '..'", "api/a.txt": "bad", "api/a.py": "float(1)"})
    box.write(rule()).config("projects = ['*']\n" + forbid("bad"))
    assert failures(box.check()) == {"api/a.txt::words", "api/a.py::rules"}


def test_an_edit_that_breaks_a_base_is_undone(box):
    box.write({"base.toml": ""}).config("extends = 'base.toml'")
    assert box.defence("apply", "paste", "base.toml", stdin="wrong = 1").returncode == 1
    assert box.read("base.toml") == b""


def test_strict_sees_what_a_base_narrows_and_a_rule_that_is_replaced(box):
    base = {"defence.toml": "suppressions = 'strict'\nexclude = 'vendor/'", **rule()}
    box.write({**under("../base", base), **rule(), "a.py": ""}).config("extends = '../base'")
    assert [found["msg"] for found in box.check().results["defence.toml::strict"]["errors"]] == [
        'every validator is narrowed by exclude = "vendor/"',
        "shop.money is narrowed by another rule in place of that of ../base/defence.toml",
    ]


def test_list_says_where_each_thing_came_from(box):
    config = "exclude = 'vendor/'\n[validators.shout]\n" + forbid("bad")
    base = {"defence.toml": config, "defence-recipes/shout.toml": RECIPE, **rule()}
    box.write({**under(f"{SITE}/acme", base), "defence.local.toml": forbid("mine", "mine")})
    box.config("extends = 'package:acme'\nexclude = 'build/'\nvalidators.words.match = '*.md'")
    listed = box.defence("list").stdout
    assert "Keep money exact. (from package:acme)" in listed
    assert listed.split("Where each setting comes from\n")[1].split("\n\n")[0].split("\n") == [
        "  exclude: package:acme and defence.toml",
        "  recipes.shout: package:acme",
        "  validators.mine: defence.local.toml",
        "  validators.shout: package:acme",
        "  validators.words: package:acme",
        "  validators.words.match: defence.toml",
    ]
    document = json.loads(box.defence("list", "--format", "json").stdout)
    assert {"key": ["validators", "words", "forbid"], "from": ["package:acme"]} in document[
        "origins"
    ]


@as_root
@pytest.mark.parametrize("given_away", ["../base/defence.toml", "../base/defence-rules", "../base"])
def test_another_users_base_runs_only_in_a_safe_directory(box, monkeypatch, given_away):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(box.outside / "gitconfig"))
    box.write(under("../base", {"defence.toml": "", **rule()})).config("extends = '../base'")
    os.chown(box.root / given_away, ANOTHER_USER, -1)
    assert "another user owns" in error(box)
    box.git("config", "--global", "safe.directory", (box.root.parent / "base").as_posix())
    assert box.check().code == 0


def test_an_environment_above_the_repository_is_not_searched(box):
    box.write({f"../{SITE}/acme/defence.toml": ""}).config("extends = 'package:acme'").commit()
    assert "no package acme" in error(box)


def test_a_local_file_adds_validators_except_in_ci(box, monkeypatch):
    box.write({".gitignore": "defence.local.toml"}).commit()
    box.write({"defence.local.toml": forbid("bad"), "a.txt": "bad"}).git("add", "-A")
    assert failures(box.check()) == failures(box.check("--staged")) == {"a.txt::words"}
    monkeypatch.setenv("CI", "true")
    assert box.write({"defence.local.toml": "["}).check().code == 0


@pytest.mark.parametrize(
    "text",
    [
        "exclude = '*'",
        "plugins = 'mine.py'",
        "extends = 'base.toml'",
        "validators.jsonlint.enabled = false",
        "validators.words.warn = true",
        "validators.rules.exclude = '*'",
        forbid("x", "'shop.money'"),
    ],
)
def test_a_local_file_can_weaken_nothing(box, text):
    box.write({"base.toml": forbid("bad"), "defence.local.toml": text, **rule()})
    assert "defence.local.toml: " in error(box.config("extends = 'base.toml'"))


def test_a_local_validator_changes_no_shared_file(box):
    box.config("suppressions = 'strict'").defence("context")
    context = box.read("AGENTS.md")
    box.write({"defence.local.toml": forbid("bad", more="exclude = 'b.txt'"), "a.txt": "bad"})
    assert failures(box.check()) == {"a.txt::words"}
    assert "no findings to adopt" in box.defence(*ADOPT).stdout
    box.defence("context")
    assert box.read("AGENTS.md") == context


@pytest.mark.parametrize("ignore", ["none", "all"])
def test_moving_a_submodule_that_holds_a_base_takes_in_all_that_it_governs(box, ignore):
    def release(word):
        box.write({"base/defence.toml": forbid(word)}).git("-C", "base", "add", ".")
        box.git("-C", "base", "commit", "-m", word)

    box.config("extends = 'base'").write({"a.txt": "new"}).git("init", "base")
    release("old")
    modules = f'[submodule "base"]\npath = base\nurl = ./base\nignore = {ignore}\n'
    before = box.commit().write({".gitmodules": modules}).commit().git("rev-parse", "HEAD")
    release("new")
    box.git("add", "--force", "base")
    assert failures(box.check("--staged")) == {"a.txt::words"}
    assert failures(box.check("--since", "HEAD")) == {"a.txt::words"}
    box.git("commit", "-m", "Move the base")
    line = f"refs/heads/main HEAD refs/heads/main {before.decode()}"
    pushed = box.defence("pushed", "origin", stdin=line)
    assert (pushed.returncode, "a.txt:1" in pushed.stdout) == (1, True)
