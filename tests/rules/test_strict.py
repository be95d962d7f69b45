"""Narrowings: always listed, and under strict each a finding until the record accepts it."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_defence.adapters.ignores import Route, ignored_by
from pytest_defence.adapters.recipe import Recipe
from pytest_defence.catalogue import BUNDLED, bundled
from tests.rules.support import ADOPT, HAZARD, exception, failures, places, rule
from tests.support import need

STRICT = "suppressions = 'strict'\n"
ITEM = "defence.toml::strict"
SG = {"sgconfig.yml": "ruleDirs: [sg]\n"}
NO_PRINT = "id: no-print\nlanguage: python\nrule: {pattern: print($A)}\nseverity: error\n"
NOTE = "note: Output is lost under cron. Use logging.\n"


def listed(box):
    return json.loads(box.defence("list", "--format", "json").stdout)["narrowings"]


def said(box, *args):
    return [each["msg"] for each in box.check(*args).results[ITEM]["errors"]]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[validators.rules]\nmatch = 'nothing'", 'rules is narrowed by match = "nothing"'),
        ("[validators.rules]\nenabled = false", "rules is narrowed by enabled = false"),
        ("[validators.rules]\nopt_in = true", "rules is narrowed by opt_in = true"),
        ("[validators.rules]\nexclude = '*.py'", 'rules is narrowed by exclude = "*.py"'),
        ("exclude = '*'", 'every validator is narrowed by exclude = "*"'),
    ],
)
def test_a_line_that_turns_the_rules_off_needs_an_entry(box, config, message):
    box.write(rule() | {"a.py": "float(1)\n"}).config(f"suppressions = 'forbid'\n{config}")
    assert box.check().code == 0
    assert f"{message} (not in the record)" in box.defence("list").stdout
    assert said(box.config(STRICT + config)) == [message]
    box.write(exception("defence.narrowing", "defence.toml", f"message = '{message}'"))
    assert box.check().code == 0
    (row,) = [each for each in listed(box) if each["needs_entry"]]
    assert row["recorded"]["hazard"] == HAZARD


def test_every_key_that_takes_from_a_defence_is_a_finding_and_no_other_is(box):
    box.write(
        rule(detector="regex: float\nexclude: old/") | {"lib/a.py": "", "sub/defence.toml": ""}
    )
    box.config(f"""{STRICT}max_file_bytes = 9000
        projects = ['sub']
        validators.py-syntax = {{ cmd = 'true {{files}}' }}
        validators.jsonlint = {{ dialect = 'jsonc', include = 'lib/', timeout = 5 }}
        validators.tomllint = {{ types = 'executable', exclude_types = 'text', role = 'check' }}
        validators.yaml-check = {{ cwd = 'lib', warm_unsafe = 'x', args = '-q' }}
        validators.suppressions.enabled = false
        validators.hygiene = {{ checks = ['end-of-file'], options.end-of-file.exclude = 'lib/' }}
        validators.todo = {{ forbid = 'TODO', match = '*.py', identifiers.todo = 'File it.' }}
        validators.ruff = {{ exclude = 'lib/', args = '--ignore F401' }}
    """)
    found = {(m.split()[0], m.split(" by ")[1].split()[0]) for m in said(box, "--select", "strict")}
    assert found == {
        *(("every", key) for key in ("max_file_bytes", "projects", "the")),
        ("py-syntax", "another"),
        *(("jsonlint", key) for key in ("dialect", "include")),
        *(("tomllint", key) for key in ("types", "exclude_types", "role")),
        *(("yaml-check", key) for key in ("cwd", "warm_unsafe", "args")),
        ("suppressions", "enabled"),
        ("hygiene", "options.end-of-file.exclude"),
        ("hygiene", "checks"),
        ("shop.money", "exclude"),
    }
    free = {each["of"] for each in listed(box) if not each["needs_entry"]}
    assert free == {"hygiene", "todo", "ruff", "shop.money"}


def test_an_entry_accepts_one_narrowing_and_goes_stale_with_it(box):
    box.config(f"{STRICT}exclude = ['vendor/']").defence(*ADOPT)
    assert box.pytest("--defence-only", "-n", "2").ids[ITEM] == "passed"
    box.config(f"{STRICT}exclude = ['src/', 'vendor/']")
    assert said(box) == ['every validator is narrowed by exclude = "src/"']
    assert failures(box.config(STRICT).check()) == {"defence-record.toml::record"}
    done = box.write(exception("defence.narrowing", "defence.toml")).defence("check")
    assert (done.returncode, "message: is required" in done.stderr) == (2, True)


def test_strict_itself_cannot_be_narrowed_and_judges_unsaved_text(box):
    assert (
        box.config(f"{STRICT}[validators.strict]\nenabled = false").defence("list").returncode == 2
    )
    text = f"{STRICT}[validators.jsonlint]\nopt_in = true\n"
    assert failures(box.config(STRICT).check("--stdin-path", "defence.toml", stdin=text)) == {ITEM}


def test_under_strict_a_comment_is_forbidden_and_a_mark_excuses_nothing(box):
    box.config(f"{STRICT}[validators.ruff]").write({"a.py": "a = 1  # noqa\n"})
    hook = "def pytest_collection_modifyitems(items):\n    [i.add_marker('skip') for i in items]\n"
    done = box.write({"conftest.py": hook}).pytest("--defence-only")
    assert done.ids["a.py::suppressions"] == "failed"


IGNORES = {
    "actionlint": (".github/actionlint.yaml", "paths: {'**': {ignore: [HUSH]}}"),
    "ansible-lint": (".ansible-lint", "skip_list: [HUSH]"),
    "bandit": (".bandit", "[bandit]\nskips = HUSH"),
    "cargo-check": ("Cargo.toml", "[lints.rust]\nHUSH = 'allow'\nunused = 'deny'"),
    "eslint": (".eslintrc.json", '{"rules": {"HUSH": ["off"], "semi": ["error", "never"]}}'),
    "flake8": ("tox.ini", "[flake8]\nper-file-ignores =\n  a.py: HUSH\nmax-line-length = 9"),
    "gitleaks": (".gitleaks.toml", "[[allowlists]]\npaths = ['HUSH']"),
    "hadolint": (".hadolint.yaml", "ignored: [HUSH]"),
    "markdownlint": (".markdownlint.jsonc", '{"HUSH": false, // Why.\n"MD013": {"tables": false}}'),
    "mypy": (
        "pyproject.toml",
        "[tool.mypy]\nwarn_unused_ignores = true\nignore_errors = false\n"
        "[[tool.mypy.overrides]]\nmodule = 'HUSH'\nignore_errors = true",
    ),
    "phpmd": ("phpmd.xml", "<ruleset><exclude-pattern>HUSH</exclude-pattern></ruleset>"),
    "phpstan": ("phpstan.neon", "parameters:\n\tignoreErrors:\n\t\t- '#HUSH#'\n\tlevel: 9\n"),
    "prettier-check": (".prettierignore", "# Built.\n\nHUSH\n"),
    "psr": ("phpcs.xml", '<ruleset><rule ref="PSR12"><exclude name="HUSH"/></rule></ruleset>'),
    "pylint": (".pylintrc", "[MESSAGES CONTROL]\ndisable = HUSH"),
    "pyright": ("pyrightconfig.json", '{"reportHUSH": "none", "reportUnusedImport": true}'),
    "ruff": (
        "lib/ruff.toml",
        "[lint]\nextend-select = ['F']\nper-file-ignores = {'a.py' = ['HUSH']}",
    ),
    "shellcheck": (".shellcheckrc", "shell=sh\ndisable=HUSH"),
    "stylelint": (".stylelintrc", '{"rules": {"HUSH": null, "block-no-empty": true}}'),
    "tsc-check": ("tsconfig.json", '{"exclude": ["HUSH"], "compilerOptions": {"strict": true}}'),
    "ty": ("ty.toml", "[rules]\nHUSH = 'ignore'"),
    "yamllint": (".yamllint", "rules: {HUSH: disable, colons: enable}"),
}


@pytest.mark.parametrize("role", ["check", "defence"])
def test_an_ignore_in_a_tool_s_own_config_is_listed_and_for_a_defence_a_finding(box, role):
    box.config(STRICT + "".join(f"validators.{name}.role = '{role}'\n" for name in IGNORES))
    box.write(dict(IGNORES.values()) | {"lib/a.py": "", "unused/ruff.toml": "exclude = ['a']"})
    rows = listed(box)
    assert [(each["of"], each["file"]) for each in rows] == [
        (n, f) for n, (f, _) in IGNORES.items()
    ]
    assert all("HUSH" in each["setting"] and "level" not in each["setting"] for each in rows)
    messages = [each for each in said(box, "--select", "strict") if "narrowed" in each]
    assert messages == [each["message"] for each in rows if role == "defence"]


def test_each_recipe_lists_the_config_with_which_its_real_tool_ignores_a_file():
    for recipe in (each for each in map(bundled, BUNDLED) if isinstance(each, Recipe)):
        for file, text in recipe.definition.data["examples"].get("ignored", {}).items():
            routes = [each for each in map(Route.parse, recipe.ignores) if each.files.matches(file)]
            assert any("example" in each for each in ignored_by(routes, file, text)), recipe.name


def test_a_config_that_is_named_or_cannot_be_read_is_not_passed_over(box):
    box.config("validators.ruff.args = '--config=ci.toml'\n[validators.eslint]\n[validators.ty]")
    program = "export default [{ ignores: ['gen/'], rules: { 'no-undef': 'off' } }]"
    box.write({"ci.toml": "lint.ignore = ['F401']", "eslint.config.js": program, "ty.toml": "["})
    text = box.defence("list").stdout
    for expected in ('"F401" in ci.toml', "['gen/']", "'no-undef': 'off'", "this program sets"):
        assert expected in text
    assert "ty is narrowed by a config that could not be read" in text


@given(
    st.sampled_from(["a.toml", "a.json", "a.yml", ".arc"]),
    st.text("[]{}a:=,-&*\"' \n#", max_size=30),
)
@example("a.yml", "a: [{2020-01-01: 2}, b]")
@example("a.yml", "a: &a [*a]")
def test_any_text_can_be_read_for_ignores(file, text):
    routes = [Route.parse("*:*"), Route.parse("*:*.a={off,!*}")]
    assert all(isinstance(each, str) and each for each in ignored_by(routes, file, text))


@pytest.mark.catalogue
def test_an_ast_grep_rule_needs_a_note_and_an_entry_for_each_limit(box):
    need("ast-grep")
    box.config(f"{STRICT}[validators.ast-grep]").write(
        SG | {"sg/a.yml": NO_PRINT, "a.py": "print(1)"}
    )
    assert places(box.check().results[ITEM]) == [("defence.undocumented", None, None)]
    assert box.defence("explain", "no-print").returncode == 1
    assert failures(box.write({"sg/a.yml": NO_PRINT + NOTE}).commit().check()) == {"a.py::ast-grep"}
    assert "Use logging." in box.defence("explain", "no-print").stdout
    assert "defence explain no-print" in box.defence("list").stdout
    box.write({"sg/a.yml": (NO_PRINT + NOTE).replace("error", "off") + "ignores: [a.py]\n"})
    assert said(box, "--since", "HEAD") == [
        'no-print is narrowed by ignores = "a.py" in sg/a.yml',
        'no-print is narrowed by severity = "off" in sg/a.yml',
    ]


def test_a_command_is_a_defence_once_it_declares_its_identifiers_and_routes(box):
    box.write({"a.txt": "fine  ; hush\n"})
    assert box.tool(top=STRICT).check().code == 0
    assert len(said(box.tool(top=STRICT, settings="role = 'defence'"))) == 2
    declared = "role = 'defence'\nsuppressions = [';\\s*hush']\nidentifiers.T1 = 'Write good.'"
    assert failures(box.tool(top=STRICT, settings=declared).check()) == {"a.txt::suppressions"}
    assert "Write good." in box.defence("explain", "T1").stdout


@pytest.mark.parametrize("why", ["", "TODO", "Keep money exact."])
def test_a_rule_that_names_no_hazard_warns_and_fails_only_under_strict(box, why):
    ((name, text),) = rule().items()
    box.write({name: text.replace("It rounds.", why), "a.py": ""})
    checked = box.config("suppressions = 'forbid'").check()
    (warning,) = checked.results[f"{name}::proof"]["errors"]
    assert (checked.code, warning["code"]) == (0, "defence.undocumented")
    assert "does not say why" in box.defence("prove").stdout
    assert failures(box.config(STRICT).check()) == {f"{name}::proof"}


def test_init_strict_spares_nothing_and_a_clean_project_starts_green(box):
    box.write(rule() | {"a.py": "a = 1\n", "tests/fixtures/bad.json": "{"})
    told = box.defence("init", "--strict").stdout
    assert ("record adopt" in told, "\nEach narrowing of a defence is a" in told) == (True, True)
    assert json.loads(box.defence("list", "--format", "json").stdout)["suppressions"] == "strict"
    assert failures(box.check()) == {"tests/fixtures/bad.json::jsonlint"}
    checked = box.write({"tests/fixtures/bad.json": "{}"}).check()
    assert (checked.code, checked.statuses()[ITEM]) == (0, "clean")
    assert "defence explain strict" in (box.root / "AGENTS.md").read_text()


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"app/sgconfig.yml": "ruleDirs: []"}, 'displaced_by = ["app/sgconfig.yml"] in sg/x/a.yml'),
        ({"sg/.ignore": "x/\n"}, 'hidden_by = ["sg/.ignore"] in sg/x/a.yml'),
        ({"sg/x/.gitignore": "a.yml\r\n"}, 'hidden_by = ["sg/x/.gitignore"] in sg/x/a.yml'),
        ({"sgconfig.yml": "ruleDirs: []"}, "having no rule in this project"),
        (
            {"sgconfig.yml": "ruleDirs: [sg]\nlanguageGlobs: {html: ['*.py']}"},
            'languageGlobs.html = "*.py" in sgconfig.yml',
        ),
    ],
)
def test_ast_grep_s_own_config_cannot_turn_a_rule_off_unseen(box, files, message):
    need("ast-grep")
    harmless = {"sg/.ignore": "*.bak\n", "lib/sgconfig.yml": "ruleDirs: [../sg]"}
    box.config(f"{STRICT}[validators.ast-grep]").write(SG | {"sg/x/a.yml": NO_PRINT + NOTE})
    box.write(harmless | {"app/a.py": "print(1)"})
    assert failures(box.check()) == {"app/a.py::ast-grep"}
    box.write({"lib/sgconfig.yml": None}).commit().write(files)
    assert failures(box.check()) == {ITEM}
    assert [each.split(" by ")[1] for each in said(box, "--since", "HEAD")] == [message]


def test_a_config_that_git_ignores_is_still_judged(box):
    box.config(f"{STRICT}[validators.ruff]").write({"lib/a.py": "", ".gitignore": "*.toml"})
    box.commit().write({"lib/ruff.toml": "lint.ignore = ['F401']"})
    assert said(box) == ["every validator is narrowed by a config that git ignores"]
    assert box.pytest("--defence-only").ids[ITEM] == "failed"
    assert ITEM not in box.check("lib").results
    assert '"F401" in lib/ruff.toml' in box.defence("list").stdout


def test_each_member_that_is_not_strict_needs_its_own_entry(box):
    box.config(f"{STRICT}projects = ['svc/*']").write({"svc/a/defence.toml": STRICT})
    box.write({"svc/b/a.py": "", "svc/c/pyproject.toml": ""}).defence(*ADOPT)
    assert box.commit().check().code == 0
    box.write({"svc/b/defence.toml": ""})
    expected = ["every validator is narrowed by the project svc/b, which is not strict"]
    assert said(box) == said(box, "--since", "HEAD") == expected


def test_a_defence_that_checks_no_file_needs_an_entry(box):
    todo = "validators.todo = { forbid = 'TODO', match = '*.txt', identifiers.todo = 'File it.' }"
    assert said(box.config(STRICT + todo).write(rule())) == [
        'todo is narrowed by match = "*.txt", with which it checks no file',
        'shop.money is narrowed by match = "*.py", with which it checks no file',
    ]
    assert box.write({"lib/a.py": "", "lib/a.txt": ""}).commit().check().code == 0
    box.git("sparse-checkout", "set", "defence-rules")
    assert box.check().code == 0


def test_hygiene_needs_an_entry_for_the_default_checks_that_it_drops(box):
    some = "checks = ['trailing-whitespace', 'end-of-file', 'line-endings', 'merge-conflict']\n"
    box.config(f"{STRICT}[validators.hygiene]\n{some}")
    assert said(box) == ["hygiene is narrowed by checks that leave out case-conflict, private-key"]
    rest = "[validators.more]\nadapter = 'hygiene'\nchecks = ['case-conflict', 'private-key']\n"
    assert box.config(f"{STRICT}[validators.hygiene]\n{some}{rest}").check().code == 0


def test_under_strict_a_defence_whose_tool_is_missing_is_not_green(box):
    config = "[validators.ast-grep]\nenv.PATH = 'nowhere'\n[validators.ruff]\nenv.PATH = 'nowhere'"
    box.write(SG | {"sg/a.yml": NO_PRINT + NOTE, "a.py": "print(1)"})
    assert box.config(config).check().code == 0
    checked = box.config(STRICT + config).check()
    assert (checked.code, checked.statuses()["a.py::ruff"]) == (1, "skipped")
    assert "is required" in checked.reason("a.py::ast-grep")
    assert box.check("--skip", "ast-grep").code == 0


@pytest.mark.parametrize(
    ("file", "text", "option"),
    [
        ("pytest.ini", "[pytest]\naddopts = -q\n  {}", "--defence-select py-syntax"),
        ("setup.cfg", "[tool:pytest]\naddopts = {}", "--defence-skip rules,strict"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = ['{}']", "--deselect=a.py"),
    ],
)
def test_an_option_in_pytest_s_config_that_leaves_out_a_defence_needs_an_entry(
    box, file, text, option
):
    box.config(STRICT).write(rule() | {"a.py": "float(1)\n", file: text.format(option)})
    assert box.pytest("--defence-only").ids[ITEM] == "failed"
    assert said(box) == [f"every validator is narrowed by {option.replace('=', ' ')} in {file}"]
    assert ITEM not in box.check("--select", "rules").results
    box.defence(*ADOPT, "--select", "strict")
    assert box.pytest("--defence-only").returncode == 0


def test_an_option_that_leaves_out_only_a_check_or_a_test_needs_none(box):
    options = "--defence-skip=ruff --deselect test_a.py::test_b"
    box.config(f"{STRICT}[validators.ruff]").write({"tox.ini": f"[pytest]\naddopts = {options}"})
    assert [(each["setting"], each["needs_entry"]) for each in listed(box)] == [
        ("--defence-skip ruff", False)
    ]


def test_a_selection_a_lower_level_and_what_a_config_extends_are_listed(box):
    box.config(f"{STRICT}[validators.ruff]\n[validators.mypy]\n[validators.yamllint]")
    rules = "{colons: {level: warning}, braces: false, document-start: {present: false}}"
    box.write({"ruff.toml": "extend = 'conf/base.toml'\nlint.select = []"})
    box.write({"conf/base.toml": "extend = '../ruff.toml'\nlint.ignore = ['F401']"})
    box.write({"mypy.ini": "[mypy]\nfiles = b.py", ".yamllint": f"rules: {rules}"})
    assert {each["setting"] for each in listed(box)} == {
        *('extend = "conf/base.toml"', 'extend = "../ruff.toml"'),
        *("lint.select = []", 'lint.ignore = "F401"', 'mypy.files = "b.py"'),
        *('rules.colons.level = "warning"', "rules.braces = false"),
    }
    assert box.check("--select", "strict").code == 0


def test_init_strict_starts_green_with_imported_hooks_and_a_selection_of_rules(box):
    need("ruff")
    hooks = "repo: https://github.com/pre-commit/pre-commit-hooks, rev: v5.0.0"
    hooks += ", hooks: [{id: trailing-whitespace}]"
    box.write({".pre-commit-config.yaml": f"repos: [{{{hooks}}}]\n", "a.py": "a = 1\n"})
    box.write({"ruff.toml": "lint.select = ['F']\n"}).commit().defence("init", "--strict")
    checked = box.check()
    assert (checked.code, checked.statuses()["a.py::hygiene-defaults"]) == (0, "clean")
