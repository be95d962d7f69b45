"""What the bundled adapters mend, and that their findings say so, on the real tools."""

import pytest

from pytest_defence.contracts.runner import validator_for
from pytest_defence.engine.execution.isolation import isolated
from pytest_defence.errors import ToolFault
from pytest_defence.tree.sandbox import Sandboxes
from tests.support import need


def fixed(box, name, files, unsafe=False, **settings):
    """The new text of each of ``files`` that the adapter changes. The project must not change."""
    validator = validator_for(name, box.write(files).root, settings)
    need(validator.adapter.tool)
    patches = {}

    def fix(batch, _):
        return validator.adapter.fix(batch, unsafe=unsafe)

    with Sandboxes() as sandboxes:
        for directory, some in validator.programs(files).items():
            patches |= isolated(validator, validator.batch(some, directory), sandboxes, fix)
    assert {file: (box.root / file).read_bytes().decode() for file in files} == files
    return {file: patch.data.decode() for file, patch in patches.items()}


def fixable(box, name):
    """Whether each finding says that a fix would mend it, by its identifier."""
    results = box.config(f"[validators.{name}]").check("--select", name).results.values()
    return {error["code"]: "fix" in error for each in results for error in each.get("errors", ())}


SLOPPY = "import os\nx = 1\nx == None\nnope\n"


@pytest.mark.parametrize(
    ("config", "unsafe", "comparison"),
    [("", False, "=="), ("", True, "is"), ("unsafe-fixes = true", False, "is")],
)
def test_ruff_applies_unsafe_fixes_only_if_asked_to(box, config, unsafe, comparison):
    box.write({"ruff.toml": f"{config}\nlint.select = ['F', 'E711']"})
    after = fixed(box, "ruff", {"a.py": SLOPPY, "b.py": "x = 1\n", "c.py": "x = = 1\n"}, unsafe)
    assert after == {"a.py": f"x = 1\nx {comparison} None\nnope\n"}
    (box.root / "c.py").unlink()
    assert fixable(box, "ruff") == {"F401": True, "E711": bool(config), "F821": False}


def test_ruff_s_args_may_ask_for_fixes_too(box):
    args = ["--fix", "--unsafe-fixes", "--exit-non-zero-on-fix", "--select=F401"]
    assert fixed(box, "ruff", {"a.py": "import os\n"}, True, args=args) == {"a.py": ""}


def test_ruff_format_goes_on_after_a_file_that_does_not_parse(box):
    files = {"a.py": "x = = 1\n", "b.py": "x=1\r\n"}
    assert fixed(box, "ruff-format", files) == {"b.py": "x = 1\r\n"}
    assert fixable(box, "ruff-format") == {"invalid-syntax": False, "defence.unformatted": True}


ESLINT = "export default [{rules: {'no-extra-semi': 2, 'unicode-bom': 2, 'no-debugger': 2}}];"
STYLELINT = """{"rules": {"length-zero-no-unit": true, "block-no-empty": true,
    "color-hex-length": ["short", {"disableFix": true}]}}"""
UNFORMATTED = {"defence.unformatted": True, "defence.syntax": False}
# The config, a file and what it becomes, one that cannot be mended, and what the findings say.
CASES = {
    "eslint": (
        {"eslint.config.mjs": ESLINT},
        ("a.js", "\ufeffdebugger;;\r\n", "debugger;\r\n"),
        "let = = 1;\n",
        {"no-extra-semi": True, "unicode-bom": True, "no-debugger": False, "defence.syntax": False},
    ),
    "prettier-check": ({}, ("a.css", "a{top:0}", "a {\n  top: 0;\n}\n"), "a {\n", UNFORMATTED),
    "stylelint": (
        {".stylelintrc.json": STYLELINT},
        ("a.css", "a {}\nb { top: 0px; color: #ffffff }", "a {}\nb { top: 0; color: #ffffff }"),
        "a {}\n",
        {"length-zero-no-unit": True, "block-no-empty": False, "color-hex-length": False},
    ),
    "markdownlint": ({}, ("a.md", "#Title\n", "# Title\n"), "# A\n\n[a]()\n", None),
    "gofmt-check": ({}, ("a.go", "package  p\n", "package p\n"), "package\n", UNFORMATTED),
    "terraform-check": ({}, ("a.tf", "a=1\n", "a = 1\n"), "a = = 1\n", UNFORMATTED),
    "psr": (
        {},
        ("a.php", "<?php\n\n$a = TRUE;\n", "<?php\n\n$a = true;\n"),
        "<?php\n\nclass A\n{\n}\n",
        {"Generic.PHP.LowerCaseConstant.Found": True}
        | {"PSR1.Classes.ClassDeclaration.MissingNamespace": False},
    ),
}


@pytest.mark.catalogue
@pytest.mark.parametrize("name", CASES)
def test_what_is_mended_says_so_and_what_is_not_stops_nothing(box, name):
    config, (file, before, after), stubborn, findings = CASES[name]
    assert fixed(box.write(config), name, {f"0{file}": stubborn, file: before}) == {file: after}
    said = fixable(box, name)
    assert said == findings if findings else said["MD018"] and not said["MD042"]


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("eslint", "--fix"),
        ("prettier-check", "--write"),
        ("stylelint", "--fix"),
        ("markdownlint", "-f"),
    ],
)
def test_a_fixing_option_in_args_makes_no_check_write(box, name, flag):
    config, (file, before, after), *_ = CASES[name]
    assert fixed(box.write(config), name, {file: before}, args=[flag]) == {file: after}
    box.config(f"[validators.{name}]\nargs = ['{flag}']")
    assert box.check(file).statuses(name) == {f"{file}::{name}": "finding"}
    assert (box.root / file).read_bytes() == before.encode()


@pytest.mark.catalogue
def test_one_fix_takes_every_tool_through_the_front_door(box):
    need(*(validator_for(name, box.root, {}).adapter.tool for name in CASES))
    tables = []
    for name, (config, (file, before, _), *_) in CASES.items():
        box.write(config | {f"{name}/{file}": before})
        tables.append(f"[validators.{name}]\nmatch = '{name}/*'")
    box.config("\n".join(tables)).defence("fix")
    for name, (_, (file, _, after), *_) in CASES.items():
        assert (box.root / name / file).read_bytes() == after.encode(), name


@pytest.mark.catalogue
def test_a_package_is_mended_under_its_own_ignore_file_and_the_workspace_s(box):
    box.write(
        {".prettierignore": "a.css\n", "web/package.json": "{}", "web/.prettierignore": "b.*"}
    )
    files = {f"web/{stem}.css": "a{}" for stem in "abc"}
    assert list(fixed(box, "prettier-check", files)) == ["web/c.css"]


@pytest.mark.catalogue
@pytest.mark.parametrize("name", [*CASES, "ruff", "ruff-format"])
def test_a_fixer_that_fails_says_so(box, name):
    config, (file, before, _), *_ = CASES.get(name, ({}, ("a.py", "import  os\n", "")))
    args = ["--config=absent.json"] if name in ("prettier-check", "stylelint") else ["--bogus"]
    with pytest.raises(ToolFault):
        fixed(box.write(config), name, {file: before}, args=args)
