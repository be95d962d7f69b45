import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_defence.errors import UsageError
from pytest_defence.rules.rule import parse_rule
from pytest_defence.rules.search import Text
from pytest_defence.tree.disk import Disk
from tests.rules.support import exception, failures, places, rule
from tests.support import need

FUNCTION = """\
import ast
from names import BANNED

def find(source):
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Name) and node.id == BANNED:
            yield node
"""
(RULE,) = rule().values()


@pytest.mark.catalogue
def test_three_kinds_of_rule_are_one_item_with_exact_places(box):
    need("ast-grep")
    box.write(rule() | rule("tree", "ast-grep: float($X)") | rule("code", "python: c.py:find"))
    box.write({"defence-rules/c.py": FUNCTION, "defence-rules/names.py": "BANNED = 'float'\n"})
    box.write({"a.py": "x = 1\r\né = float(1)  # ast-grep-ignore\r\n", "empty.py": ""})
    checked = box.check()
    assert failures(checked) == {"a.py::rules"}
    assert places(checked.results["a.py::rules"]) == [
        (f"shop.{name}", 2, 5) for name in ("code", "money", "tree")
    ]
    assert list(checked.statuses("::proof").values()) == ["clean"] * 3
    assert checked.statuses()["empty.py::rules"] == "clean"
    assert not list(box.root.rglob("__pycache__"))


def test_the_cache_follows_a_rule_and_what_its_function_imports(box):
    box.write(rule("code", "python: c.py:find") | {"a.py": "int(1)\n"})
    box.write({"defence-rules/c.py": FUNCTION, "defence-rules/names.py": "BANNED = 'float'\n"})
    assert box.check().code == 0
    assert box.check().results["a.py::rules"]["cached"]
    box.write({"defence-rules/names.py": "BANNED = 'int'\n"})
    assert failures(box.check()) == {"a.py::rules", "defence-rules/code.md::proof"}
    box.write(rule("code", "regex: float"))
    assert box.check().code == 0


def test_an_id_selects_one_rule_under_xdist_and_the_record_still_applies(box):
    box.write(rule() | rule("other", "regex: price") | exception("shop.money", "b.py"))
    box.write({"a.py": "float(price)\n", "b.py": "float(price)\n", "c.py": "price\n"})
    done = box.pytest("--defence-only", "--defence-select", "shop.money", "-n", "2")
    outcomes = zip("abc", ("failed", "passed", "passed"), strict=True)
    assert done.ids == {f"{name}.py::shop.money": outcome for name, outcome in outcomes}
    assert "defence explain shop.money" in done.output
    assert "shop.other" not in done.output


def test_a_rule_keeps_to_its_globs_and_off_the_rule_files(box):
    box.write(rule(match="*", detector="regex: float\nexclude: vendor/"))
    box.write({"vendor/a.py": "float", "b.bin": b"\xff float"})
    assert box.check().statuses("::rules") == {"b.bin::rules": "finding"}


def test_prove_names_each_example_that_disagrees(box):
    box.write(rule(wrong="int(price)", right="x\nfloat(price)") | rule("good"))
    done = box.defence("prove")
    assert done.returncode == 1
    assert "money.md:11: defence.unproven-rule shop.money does not fire" in done.stdout
    assert "money.md:17:1: defence.unproven-rule shop.money fires on this Right" in done.stdout
    assert box.defence("prove", "shop.good").returncode == 0
    assert "Did you mean 'shop.good'" in box.defence("prove", "shop.god").stderr
    box.write({"defence-rules/money.md": RULE.replace("## Wrong", "## Background")})
    assert failures(box.check()) == {"defence-rules/money.md::proof"}


def test_prove_runs_on_any_file_whatever_the_globs_and_the_record_say(box):
    box.write(rule() | exception("shop.money", "*") | {"ok.py": "1\n"})
    (box.outside / "snippet.txt").write_text("float(1)\n")
    done = box.defence("prove", "shop.money", box.outside / "snippet.txt")
    assert (done.returncode, "snippet.txt:1:1: shop.money" in done.stdout) == (1, True)
    assert box.defence("prove", "shop.money", "ok.py").returncode == 0


def test_a_runaway_regex_costs_only_its_own_file(box):
    box.config("[validators.rules]\ntimeout = 4")
    box.write(rule(detector="regex: '(a+)+$'", wrong="aa", right="b"))
    checked = box.write({"slow.py": "a" * 60 + "b\n", "ok.py": "b\n"}).check()
    assert checked.statuses("::rules") == {"ok.py::rules": "clean", "slow.py::rules": "no_verdict"}
    assert checked.results["slow.py::rules"]["timeout"]


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("detector", "cause"),
    [
        ("python: c.py:absent", "shop.money raised AttributeError"),
        ("python: c.py:odd", "yielded 1.5"),
        ("ast-grep: 'a; b'", "money.md: ast-grep cannot use the pattern of shop.money for py: Mul"),
    ],
)
def test_a_rule_that_cannot_run_gives_no_verdict(box, detector, cause):
    need(*["ast-grep"] * detector.startswith("ast"))
    box.write(rule(detector=detector) | {"defence-rules/c.py": "def odd(source):\n    yield 1.5\n"})
    checked = box.check()
    assert set(checked.statuses("::rules").values()) == {"no_verdict"}
    assert cause in checked.reason("defence-rules/money.md::proof")


def test_without_ast_grep_the_other_rules_can_fail_a_file_but_not_pass_it(box):
    box.config("[validators.rules]\nenv = {PATH = '/nonexistent'}")
    box.write(rule() | rule("tree", "ast-grep: float($X)") | exception("shop.money", "a.py"))
    checked = box.write({"a.py": "float(1)\n", "b.py": "1\n"}).check()
    assert checked.statuses("::rules") == {"a.py::rules": "finding", "b.py::rules": "skipped"}
    assert box.check("--require", "rules", "b.py").statuses()["b.py::rules"] == "no_verdict"


def test_a_duplicate_id_names_both_files(box):
    done = box.write(rule() | {"defence-rules/copy.md": RULE}).defence("check")
    assert done.returncode == 2
    assert re.search(r"money.md: id: duplicate id 'shop.money', also in .*copy.md", done.stderr)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("id: shop.money\n", "", "id: a rule needs this key"),
        ("shop.money", "defence.money", "reserved"),
        ("shop.money", "two words", "may hold only"),
        ("summary: Keep money exact.", "summary:", "summary: a rule needs this key"),
        ("summary", "sumary", "Did you mean 'summary'"),
        (r"\(", "(", "regex: not a valid regular expression"),
        ("regex", "python", "must be FILE.py:FUNCTION"),
        ("regex", "python: a.py:f\nregex", "needs one of"),
        ("'*.py'", "*.py", "not valid YAML"),
        ("## Right", "## Notes", "no '## Right' section"),
        ("---\nid", "id", "front matter"),
    ],
)
def test_a_malformed_rule_is_a_clear_error(tmp_path, old, new, complaint):
    with pytest.raises(UsageError, match=f"r.md: .*{complaint}"):
        parse_rule(Disk(tmp_path), "r.md", RULE.replace(old, new))


def test_headings_and_fences_inside_an_example_are_its_text(tmp_path):
    text = RULE + "### More\n````\n## Wrong\n```\n````\n## Notes\n```\nignored\n```\n"
    examples = parse_rule(Disk(tmp_path), "r.md", text).examples
    assert [(each.section, each.code) for each in examples[2:]] == [("right", "## Wrong\n```\n")]


PATTERNS = st.recursive(
    st.sampled_from(["s", "I", "k", "sk", ".", r"\b", "[sk]", "", "^", "(?<=s)"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{}{}", "({}|{})", "({})?{}", "({})+{}", "(?!{}){}", "(?i:{}){}"]),
        inner,
        inner,
    ),
    max_leaves=5,
)


@settings(max_examples=400)
@given(
    PATTERNS,
    st.sampled_from([0, re.I, re.M]),
    st.text("ssSiIkK \n\u017f\u0130\u0131\u212a", max_size=6),
)
def test_ruling_a_pattern_out_never_loses_a_match(pattern, flags, text):
    compiled = re.compile(pattern, flags)
    spans = [each.span() for each in Text(text).matches(compiled)]
    assert spans == [each.span() for each in compiled.finditer(text)]


def test_a_pattern_is_ruled_out_by_its_literal_part():
    assert not Text("print = 1").may_match(re.compile(r"(?i)\b(?:printf|exec)\s*\("))
