"""What must hold of pytest-defence itself before a release."""

import ast
import re
from pathlib import Path

import pytest
import tomli

import pytest_defence
from pytest_defence.config.settings import PARSERS
from pytest_defence.engine.request import Request
from pytest_defence.engine.validators import BUILT_IN
from pytest_defence.reports.explain import explain, own_identifiers, own_page
from pytest_defence.reports.listing import listing
from pytest_defence.workspace import Workspace

CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGE = Path(pytest_defence.__file__).parent  # The installed copy, which may be a wheel's.
OTHER_NAMES = {f"defence.{end}" for end in ("toml", "json", "sarif", "lock", "declinedHooks")}


def identifiers_in(source):
    """Each string that is, or starts, one of our identifiers. One made of parts has no page."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.JoinedStr) and ast.unparse(node)[2:].startswith("defence.{"):
            yield ast.unparse(node)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"defence\.[\w-]+", str(node.value)):
            yield node.value


def test_the_identifiers_that_we_can_print_are_those_with_a_page():
    printed = {each for path in PACKAGE.rglob("*.py") for each in identifiers_in(path.read_bytes())}
    assert printed - OTHER_NAMES == set(own_identifiers())


@pytest.mark.parametrize("identifier", own_identifiers())
def test_a_page_shows_the_right_construction(identifier):
    assert re.search(r"(?s)\n## Right\n.*```\w+\n.+```", own_page(identifier))


def test_every_bundled_defence_is_active_on_our_own_source_and_explained():
    project = Workspace.load(CHECKOUT)
    plan = project.plan(project.tree, Request(CHECKOUT))
    for name in (*PARSERS, *BUILT_IN, "strict"):
        assert name in plan.required
        assert not project.main.validators[name].settings.opt_in
    assert {"py-syntax", "tomllint", *BUILT_IN} <= {pair.validator for pair in plan.pairs}
    assert len(project.main.rules) >= 2
    assert all(explain(project, name) for name in project.main.validators)


def test_this_project_is_strict_and_has_justified_each_narrowing():
    listed = listing(Workspace.load(CHECKOUT))
    assert listed["suppressions"] == "strict"
    assert all(each["recorded"] for each in listed["narrowings"] if each["needs_entry"])
    assert {each["id"] for each in listed["validators"] if each["role"] == "defence"} == {
        *PARSERS,
        *BUILT_IN,
        "strict",
    }


def test_the_declaration_has_the_specification_s_keys_and_is_the_one_list_of_gaps():
    declared = tomli.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["defence-before-fix"]
    page = (CHECKOUT / "docs/conformance.md").read_text()
    assert {name: set(level) for name, level in declared.items()} == {
        "project": {"method", "toolchain", "known-gaps"},
        "artefact": {"method", "detector", "toolchain", "known-gaps"},
    }
    for level in declared.values():
        for gap in level.pop("known-gaps"):
            assert re.match(r"(?:detector|toolchain) \d\.\d: ", gap)
            assert gap not in page
        assert all(f"{name} {version}" in page for name, version in level.items())


def test_the_tests_that_the_conformance_page_cites_exist():
    cited = re.findall(
        r"`(tests/\S+\.py)(?:::(\w+))?`", (CHECKOUT / "docs/conformance.md").read_text()
    )
    assert cited
    for file, name in cited:
        assert f"def {name or 'test_'}" in (CHECKOUT / file).read_text()
