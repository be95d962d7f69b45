"""A partial run takes in every pair of which an input has changed."""

from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from pytest_defence.adapters.inputs import Inventory
from pytest_defence.engine.inputs import listed
from pytest_defence.engine.request import Request
from pytest_defence.workspace import Workspace
from tests.rules.support import rule
from tests.support import EVERYDAY_TOOLS, need

LONG = "x = '" + "a" * 60 + "'\n"
STRICT = "line-length = 40\n[lint]\nselect = ['E501']\n"


def red(box, *args, **kwargs):
    return {
        pair for pair, status in box.check(*args, **kwargs).statuses().items() if status != "clean"
    }


@pytest.mark.parametrize(
    ("before", "changed"),
    [
        ({}, "ruff.toml"),
        ({"ruff.toml": "extend = 'ci/base rules.toml'"}, "ci/base rules.toml"),
        ({"defence.toml": "[validators.ruff]\nargs = ['--config=ci/r.toml']"}, "ci/r.toml"),
    ],
)
def test_a_change_to_a_tools_config_alone(box, before, changed):
    need("ruff")
    box.config("[validators.ruff]").write({"a.py": LONG, changed: "", **before}).commit()
    assert red(box.write({changed: STRICT}), "--since=HEAD") == {"a.py::ruff"}
    assert red(box, "--affected", changed) == {"a.py::ruff"}
    assert red(box, "--staged") == set()
    box.git("add", "-A")
    assert red(box.write({changed: ""}), "--staged") == {"a.py::ruff"}


def test_a_config_reaches_only_the_files_below_it(box):
    need("ruff")
    box.config("[validators.ruff]").write({"a/x.py": "", "b/x.py": ""}).commit()
    assert list(box.write({"a/ruff.toml": ""}).check("--since=HEAD").statuses("::ruff")) == [
        "a/x.py::ruff"
    ]


def test_a_config_above_the_project_or_behind_a_link(box):
    need("ruff")
    box.write({"p/defence.toml": "[validators.ruff]", "p/a.py": LONG, "shared/r.toml": ""})
    (box.root / "ruff.toml").symlink_to("shared/r.toml")
    box.commit().write({"shared/r.toml": STRICT})
    assert red(box, "--since=HEAD", cwd="p") == {"a.py::ruff"}


def test_editing_a_file_of_which_only_the_presence_matters_reaches_no_other(box):
    need("ruff")
    box.config("[validators.ruff]").write({"p/__init__.py": "", "p/a.py": "import os\n"}).commit()
    assert red(box.write({"p/__init__.py": "\n"}), "--since=HEAD") == set()
    (box.root / "p/__init__.py").unlink()
    assert red(box, "--since=HEAD") == {"p/a.py::ruff"}


RUFF_ROOTS = "lint.select = ['I']\nsrc = ['{}']"
ISORT_ROOTS = "[settings]\nsrc_paths = {}"


def case(tool, *values):
    return pytest.param(tool, *values, marks=[pytest.mark.catalogue] * (tool not in EVERYDAY_TOOLS))


@pytest.mark.parametrize(
    ("tool", "config", "text", "module", "gone"),
    [
        ("ruff", "ruff.toml", RUFF_ROOTS.format("pk/*"), "aa", "pk/a/aa.py"),
        ("ruff", "ruff.toml", RUFF_ROOTS.format("pk/*/src"), "aa", "pk/a/src/aa.py"),
        ("ruff", "ruff.toml", RUFF_ROOTS.format("pk/**/src"), "aa", "pk/a/b/src/aa.py"),
        ("ruff", "ruff.toml", RUFF_ROOTS.format("p?"), "aa", "pa/aa.py"),
        ("ruff", "ruff.toml", RUFF_ROOTS.format("p[ab]"), "aa", "pa/aa.py"),
        case("isort", ".isort.cfg", ISORT_ROOTS.format("pk/*"), "aa", "pk/a/aa.py"),
        case("isort", ".isort.cfg", ISORT_ROOTS.format("."), "aa", "aa.so"),
        case("isort", ".isort.cfg", ISORT_ROOTS.format("."), "aa", "aa.abi3.so"),
        case("isort", ".isort.cfg", ISORT_ROOTS.format("."), "space.absent", "space/other.py"),
    ],
)
def test_whatever_made_an_import_the_projects_own_reaches_it(box, tool, config, text, module, gone):
    need(tool)
    box.config(f"[validators.{tool}]").write({config: text, "pk/b/keep": "", "space/d/keep": ""})
    box.write({gone: "", "app/m.py": f"import zzz\n\nimport {module}\n"}).commit()
    assert red(box) == set()
    box.git("rm", gone)
    expected = {f"app/m.py::{tool}"}
    assert [red(box, "--staged"), red(box, "--since=HEAD"), red(box)] == [expected] * 3
    box.commit().write({gone: ""})
    assert box.check("--since=HEAD").statuses()[f"app/m.py::{tool}"] == "clean"


@given(
    st.lists(st.sampled_from(["a", "b", "*", "**", "a*", "?", "[ab]"]), min_size=1, max_size=3),
    st.booleans(),
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_globs_inventory_counts_all_that_it_matches(box, parts, is_directory):
    box.write(dict.fromkeys(["a/a/a", "a/b/ab", "ab/b/a/b", "b"], ""))
    glob = "/".join(parts) + "/" * is_directory if parts[-1] != "**" else "/".join([*parts, ""])
    inventory = Inventory.of_glob(box.root, glob)
    counted = {Path(inventory.path), *(Path(inventory.path, name) for name in listed(inventory))}
    assert {p for p in box.root.glob(glob) if p.is_dir() == glob.endswith("/")} <= counted


SORTED = {"m.py": "import zzz\n\nimport foo\n", "ruff.toml": "lint.select = ['I']"}
SCHEMAS = {"s/a.json": '{"$ref": "b.yaml"}', "s/b.yaml": "$ref: c.json#", "s/c.json": "{}"}
PLUGIN = {
    ".flake8": "[flake8:local-plugins]\nextension = X1 = plug:check\npaths = ./t\n",
    "t/plug.py": "def check(tree):\n    return []\n",
}
HOOK = "[MAIN]\ninit-hook=exec(open('c/hook.txt').read())\ndisable=C,W\n"


@pytest.mark.parametrize(
    ("tool", "keys", "files", "link", "change"),
    [
        case("ruff", "", SORTED | {"lib/foo.py": ""}, ("src", "lib"), {"src": None}),
        case("mypy", "", {"m.py": "import foo", "l/r/a.txt": ""}, ("foo", "l/r"), {"foo": None}),
        case("mypy", "", {"m.py": "import data", "data/a.txt": ""}, (), {"data/a.txt": None}),
        case("isort", "args = '--src l'", SORTED | {"l/foo.py": ""}, (), {"l/foo.py": None}),
        case(
            "isort",
            "",
            SORTED | {".isort.cfg": "[isort]\nknown_first_party = l/", "l/foo/a.py": "", "l/b": ""},
            (),
            {"l/foo/a.py": None},
        ),
        case(
            "check-jsonschema",
            "args = '--schemafile=s/a.json'\nmatch = 'm.json'",
            SCHEMAS | {"m.json": "{}"},
            (),
            {"s/c.json": '{"type": "array"}'},
        ),
        case(
            "flake8",
            "",
            PLUGIN | {"m.py": "x = 1\n"},
            (),
            {"t/plug.py": "def check(tree):\n    return [(1, 0, 'X1 no', 0)]\n"},
        ),
        case(
            "pylint",
            "",
            {".pylintrc": HOOK, "c/hook.txt": "", "m.py": ""},
            (),
            {"c/hook.txt": "raise ValueError"},
        ),
    ],
)
def test_a_commit_is_as_red_as_the_sweep_after_it(box, tool, keys, files, link, change):
    need(tool)
    box.config(f"[validators.{tool}]\n{keys}").write(files)
    if link:
        (box.root / link[0]).symlink_to(link[1])
    assert box.commit().check().code == 0
    if gone := [name for name, text in change.items() if text is None]:
        box.git("rm", *gone)
    box.write(change).git("add", "-A")
    runs = [red(box, *args) for args in (["--staged"], ["--since=HEAD"], ["--no-cache"])]
    assert runs[0] == runs[1] == runs[2]
    assert any(pair.startswith("m.") for pair in runs[0])


def test_a_named_file_is_checked_even_if_git_ignores_it(box):
    box.write({".gitignore": "a.json", "a.json": "{"}).commit()
    assert red(box, "--affected", "a.json") == {"a.json::jsonlint"}


def test_the_target_of_a_link(box):
    (box.write({"data.txt": "{}"}).root / "a.json").symlink_to("data.txt")
    assert red(box.commit().write({"data.txt": "{"}), "--since=HEAD") == {"a.json::jsonlint"}


def test_templates_that_lose_their_chart(box):
    box.write(
        {"c/Chart.yaml": "", "c/templates/a.yaml": "{{- if .x }}\na: b\n{{- end }}\n"}
    ).commit()
    (box.root / "c/Chart.yaml").unlink()
    assert box.check("--since=HEAD").statuses() == {"c/templates/a.yaml::yaml-check": "finding"}


@pytest.mark.catalogue
def test_a_link_on_the_way_to_an_input(box):
    need("shellcheck")
    box.config("[validators.shellcheck]").write({"d1/a.txt": "{}", "d2/a.txt": "{"})
    box.write({"a.sh": '#!/bin/sh\n. ./cur/v.inc\necho "$name"\n'})
    box.write({"d1/v.inc": "name=1\n", "d2/v.inc": "name=2\n"})
    (box.root / "cur").symlink_to("d1")
    (box.root / "k.json").symlink_to("cur/a.txt")
    assert red(box.commit().write({"d1/v.inc": ""}), "--since=HEAD") == {"a.sh::shellcheck"}
    (box.root / "cur").unlink()
    (box.root / "cur").symlink_to("d2")
    assert red(box, "--since=HEAD") == {"k.json::jsonlint"}


@pytest.mark.parametrize("spelling", ["./tools/p.py", "tools.p"])
def test_a_plugin_however_it_is_spelled(box, monkeypatch, spelling):
    monkeypatch.setenv("PYTHONPATH", str(box.root))
    plugin = "def pytest_defence_adapters(): return []\n"
    box.config(f"plugins = ['{spelling}']").write({"tools/p.py": plugin, "a.json": "{"}).commit()
    assert red(box.write({"tools/p.py": plugin + "\n"}), "--since=HEAD") == {"a.json::jsonlint"}


def test_rules_behind_a_link(box):
    box.write({"shared/money.md": "".join(rule().values()), "a.py": "int(1)\n"})
    (box.root / "defence-rules").symlink_to("shared")
    box.commit().write({"shared/money.md": "".join(rule(detector="regex: 'float|int'").values())})
    assert red(box, "--since=HEAD") == {"a.py::rules"}


@pytest.mark.parametrize(
    ("before", "name", "after", "reached"),
    [
        ({"defence.toml": "exclude = ['*.json']"}, "defence.toml", None, True),
        ({"pyproject.toml": "[tool.defence]\nexclude = ['*.json']"}, "pyproject.toml", "", True),
        ({"pyproject.toml": "[project]"}, "pyproject.toml", "[project]\nname = 'a'", False),
    ],
)
def test_a_config_of_ours_that_is_gone(box, before, name, after, reached):
    box.write({"pyproject.toml": "[tool.defence]", "a.json": "{", **before}).commit()
    (box.root / name).unlink()
    box.write({} if after is None else {name: after}).git("add", "-A")
    assert box.check("--since=HEAD").code == box.check("--staged").code == reached


@pytest.mark.catalogue
def test_ast_greps_rules(box):
    need("ast-grep")
    text = "id: r\nlanguage: js\nseverity: error\nrule:\n  pattern: foo()\n"
    box.config("[validators.ast-grep]").write({"sgconfig.yml": "ruleDirs: [r]", "r/r.yml": text})
    box.write({"a.js": "bar()\n"}).commit().write({"r/r.yml": text.replace("foo", "bar")})
    assert red(box, "--since=HEAD") == {"a.js::ast-grep"}


@pytest.mark.catalogue
def test_a_local_action(box):
    need("actionlint")
    action = "name: a\ndescription: a\ninputs:\n  x:\n    description: x\n"
    action += "runs:\n  using: docker\n  image: docker://alpine\n"
    steps = "    steps:\n      - uses: ./act\n        with:\n          x: 1\n"
    flow = f"on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n{steps}"
    box.config("[validators.actionlint]").write({".github/workflows/a.yml": flow})
    assert red(box.write({"act/action.yml": action}).commit()) == set()
    box.write({"act/action.yml": action.replace("  x:", "  z:")})
    assert red(box, "--since=HEAD") == {".github/workflows/a.yml::actionlint"}


def test_a_file_that_a_tools_config_names(box):
    ruleset = '<ruleset><rule ref="ci/base.xml"/></ruleset>'
    box.config("[validators.psr]").write({"phpcs.xml": ruleset, "ci/base.xml": "<a/>", "a.php": ""})
    box.commit().write({"other.xml": "<a/>"}).git("add", "-A")
    assert not box.check("--staged").statuses("psr")
    box.write({"ci/base.xml": "<b/>"}).git("add", "-A")
    assert box.check("--staged").statuses("psr")


@pytest.mark.parametrize("pattern", ["words", "words/*.lst", "**/w.lst", "./words/w.lst"])
def test_fingerprint_paths(box, pattern):
    box.tool(settings=f"cache = true\nfingerprint_paths = ['{pattern}']")
    box.write({"a.txt": "bad", "words/w.lst": "", "other.md": ""}).commit()
    assert red(box.write({"other.md": "x"}), "--since=HEAD") == set()
    assert red(box.write({"words/w.lst": "x"}), "--since=HEAD") == {"a.txt::t"}


def test_a_program_is_reached_by_a_file_that_it_does_not_list(box):
    box.tool(settings="scope = 'program'\nexclude = ['lib.txt']")
    box.write({"a.txt": "bad", "lib.txt": ""}).commit()
    assert red(box.write({"lib.txt": "x"}), "--since=HEAD") == {"a.txt::t"}


def test_our_pre_commit_hook_fails_the_importer_of_the_file_that_it_is_given(box):
    need("mypy")
    hook, _ = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    box.config("[validators.mypy]").write({"app.py": "import lib\nlib.f()\n", "x.json": "{"})
    box.write({"lib.py": "def f(x: int) -> None: ...\n"})
    done = box.defence(*hook["entry"].split()[1:], *hook["args"], "lib.py")
    assert (done.returncode, "app.py:2" in done.stdout, "x.json" in done.stdout) == (1, True, False)
    assert (
        box.pytest("--defence-only", "--defence-affected", "lib.py").ids["app.py::mypy"] == "failed"
    )


CHOICES = {
    "defence.toml": [
        "[validators.ruff]\n[validators.yamllint]\n[validators.shellcheck]\nargs = ['-x']",
        "projects = ['sub']\n[validators.ruff]\nargs = ['--config=base.toml']",
        "exclude = ['sub']\n[validators.ruff]\n[validators.yamllint]\nargs = ['-cbase.yml']",
    ],
    "sub/defence.toml": [None, "", "[validators.ruff]"],
    "ruff.toml": ["extend = 'base.toml'", None, "[lint]\nselect = ['I', 'INP', 'F']"],
    "base.toml": ["", STRICT],
    "sub/ruff.toml": [None, "", "extend = '../base.toml'"],
    "sub/__init__.py": [None, ""],
    "sub/a.py": [LONG, "import os\n"],
    "m.py": ["import acme\nimport zoo\n\nprint(acme, zoo)\n", None],
    "src/acme/b.py": [None, ""],
    ".yamllint": ["extends: base.yml\n", None],
    "base.yml": ["rules: {}\n", "rules: {line-length: {max: 5}}\n"],
    "c.yml": ["---\nkey: value\n", "a: [\n"],
    "run.sh": ['#!/bin/sh\n. ./lib.sh\necho "$name"\n'],
    "lib.sh": ["#!/bin/sh\nexport name=1\n", "#!/bin/sh\n"],
}
EDITS = [(name, text) for name, texts in CHOICES.items() for text in texts]


@pytest.mark.catalogue
@settings(
    max_examples=3,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(edits=st.permutations(EDITS))
def test_since_shows_every_finding_that_the_full_sweep_gains(box, edits):
    need("ruff", "yamllint", "shellcheck")

    def write(files):
        for name, text in files.items():
            (box.root / name).unlink(missing_ok=True)
            box.write({} if text is None else {name: text})

    def findings(**options):
        workspace = Workspace.load(box.root)
        run = workspace.run(workspace.plan(workspace.tree, Request(box.root, **options)))
        found = run.having("finding")
        return {(r.pair, d.line, d.code) for r in found for d in r.verdict.diagnostics}

    write({name: texts[0] for name, texts in CHOICES.items()})
    box.git("init", "-q")
    before = findings()
    for name, text in edits:
        box.git("add", "-A")
        box.git("commit", "-qm", "step", "--allow-empty")
        write({name: text})
        after = findings(no_cache=True)
        assert after - before <= findings(since="HEAD"), name
        before = after


@pytest.mark.parametrize(
    ("old", "new", "reaches_the_source"),
    [
        ("A shop", "A better shop", False),
        ("line-length = 1", "line-length = 2", False),
        ("select = ['F']", "select = ['F', 'T']", True),
        (">=3.10", ">=3.11", True),
        ("exclude = []", "exclude = ['vendor/']", None),
    ],
)
def test_only_a_tool_s_own_part_of_pyproject_counts(box, old, new, reaches_the_source):
    need("ruff")
    pyproject = (
        "[project]\nname = 'shop'\ndescription = 'A shop'\nrequires-python = '>=3.10'\n"
        "[tool.black]\nline-length = 1\n[tool.ruff.lint]\nselect = ['F']\n"
        "[tool.defence]\nexclude = []\n[tool.defence.validators.ruff]\n"
    )
    box.write({"pyproject.toml": pyproject, "a.py": "print(1)\n"}).commit().check()
    box.write({"pyproject.toml": pyproject.replace(old, new)}).git("add", "-A")
    for partial_run in (["--staged"], ["--since", "main"]):
        checked = box.check("--no-cache", *partial_run)
        assert ("a.py::ruff" in checked.results) == (reaches_the_source is not False)
    assert box.check().results["a.py::ruff"]["cached"] == (not reaches_the_source)


@pytest.mark.catalogue
@pytest.mark.parametrize(("old", "is_reached"), [("'1'", False), ("88", True)])
def test_a_new_version_does_not_reach_a_tool_whose_plugins_may_read_any_table(box, old, is_reached):
    need("flake8")
    pyproject = "[project]\nname = 'a'\nversion = '1'\n[tool.black]\nline-length = 88\n"
    box.config("[validators.flake8]").write({"pyproject.toml": pyproject, "a.py": ""}).commit()
    box.write({"pyproject.toml": pyproject.replace(old, "99")})
    assert ("a.py::flake8" in box.check("--since=HEAD").results) == is_reached
