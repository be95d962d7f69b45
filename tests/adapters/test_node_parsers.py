"""node-check and html-check."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.catalogue.web.html_check import Unclosed, inline_scripts
from pytest_defence.contracts import AdapterContract
from tests.adapters.payloads import places, statuses, tree
from tests.support import need

pytestmark = pytest.mark.catalogue

IMPORT = 'import x from "x";\n'
BROKEN = "<script>let = = 1</script>"


class TestNodeCheck(AdapterContract):
    adapter, filename = "node-check", "a.js"
    good, bad = "let a = 1;\n", "let a = 1;\nlet b = ;\n"
    line, code, comment = 2, "defence.syntax", "/* {} */"
    broken_config = {"package.json": "{"}

    def test_each_file_is_read_as_node_would_load_it(self, run_adapter):
        clean = {
            "either.js": f"{IMPORT}await x;\n",
            "sloppy.js": "#!/usr/bin/env node\nwith (a) {}\nreturn;\n",
            "runs.js": 'require("fs").writeFileSync("ran", "");\n',
            "esm/a.cjs": "return;\n",
        }
        wrong = {
            "undeclared.js": f'{IMPORT}"\u2028😀" + ;\n',
            "a.mjs": "\nreturn;\n",
            "a.cjs": f"\n{IMPORT}",
            "esm/deep/a.js": "\nwith (a) {}\n",
            "long.js": f"\n{'a;' * 2000} let = = 1;\n",
        }
        said = self.check(run_adapter, clean | wrong, {"esm/package.json": '{"type": "module"}'})
        assert statuses(said) == dict.fromkeys(clean, "clean") | dict.fromkeys(wrong, "finding")
        assert {places(said[name])[0][0] for name in wrong} == {2}
        assert places(said["undeclared.js"]) == [(2, 8)]
        assert "ran" not in tree(run_adapter.root)

    def test_jsx_is_no_finding(self, box):
        need("node")
        jsx = {
            "element.js": f"{IMPORT}export default () => <p>{{x}}</p>;\n",
            "fragment.js": "module.exports = (\n  <>a</>\n);\n",
            "long.js": f"{'a;' * 2000} f(<br />);\n",
            "flow.js": "// MIT\n/**\n * @flow strict\n */\nlet a: number = 1;\n",
        }
        broken = {
            "operator.js": 'let a = < 3, b = "</p>";\n',
            "earlier.js": "let = = 1;\nf(<br />);\n",
            "conflict.js": "<<<<<<< HEAD\nf(<br />);\n",
            "module.mjs": "f(<br />);\n",
            "late.js": "/* MIT */ let a: number = 1; // @flow\n",
        }
        assert "node-check" in box.write(jsx | broken).defence("init").stdout
        said = box.check("--select", "node-check")
        assert said.statuses() == {
            f"{name}::node-check": "skipped" if name in jsx else "finding" for name in jsx | broken
        }
        assert "line 2 has JSX" in said.reason("element.js::node-check")

    def test_a_missing_name_is_not_resolved_to_another_file(self, run_adapter):
        said = self.check(run_adapter, {"gone": None}, {"gone.js": self.good})
        assert statuses(said) == {"gone": "no_verdict"}


class TestHtmlCheck(AdapterContract):
    adapter, filename = "html-check", "a.html"
    good = "<p>\n<script>\nlet a = 1;\n</script>\n"
    bad = "<p>\n<script>\nlet a = ;\n</script>\n"
    line, code, comment = 3, "defence.syntax", "/* {} */"

    def test_errors_have_the_pages_positions(self, run_adapter):
        page = (
            "<p>😀<script>let a = ;</script>\r\n"
            f'<script type="module">\r\n{IMPORT}/*\u2028*/ x = ;</script>\n'
            f"<script>\n{IMPORT}</script><script type=module>await 1</script>"
        )
        said = self.check(run_adapter, {"a.html": page})
        assert places(said["a.html"]) == [(1, 21), (4, 11), (6, 1)]

    def test_what_cannot_be_read_is_declined(self, run_adapter):
        pages = {
            "unclosed.html": f"{BROKEN}\n<script>",
            "template.html": "<script>let a = {{ value }};</script>",
            "both.html": f"<script>{{% if a %}}</script>{BROKEN}",
            "none.html": "<p>No scripts",
        }
        said = self.check(run_adapter, pages)
        assert list(statuses(said).values()) == ["finding", "skipped", "finding", "clean"]
        assert [error["line"] for error in said["unclosed.html"]["errors"]] == [1, 2]


@pytest.mark.parametrize(
    ("page", "scripts"),
    [
        ("<SCRIPT>a</ScRiPt bar><script>b</script/>", ["a", "b"]),
        ("<script>a</scriptfoo></script>", ["a</scriptfoo>"]),
        ('<script>"</script>"</script>', ['"']),
        ('<script data-t="a > b" type="application/json">a</script>', []),
        ('<script data-t="x src=1 > b" data-src=x data-type=y>a</script>', ["a"]),
        ('<script data-x=a"b>a</script>', ["a"]),
        ('<script>a</script data-t="x > <script>b</script>">', ["a"]),
        ("<script src=x>a</script><script type=importmap>b</script>", []),
        ("<script type=' Text/JavaScript '>a</script><script language=vbs>b</script>", ["a"]),
        (f"<!-- {BROKEN} --><!--><script>a</script>", ["a"]),
        (f'<textarea>{BROKEN}</textarea><a title="{BROKEN}">', []),
        ("<script><!--<script></script>--></script>", ["<!--<script></script>-->"]),
        ("<script><!-- a</script>", ["<!-- a"]),
        ("<script/>a</script>", ["a"]),
        ("<svg><script href=x /><title/><script>a &lt; b</script></svg>", ["a < b"]),
        ("<svg><script><![CDATA[a]]></script></svg>", ["         a   "]),
        ("<script>a</script><p class=", ["a"]),
    ],
)
def test_scripts_lie_where_a_browser_finds_them(page, scripts):
    assert [block.text for block in inline_scripts(page)] == scripts


@pytest.mark.parametrize(
    ("page", "what"),
    [
        ('\n<script data-t="oops>a</script>', "<script tag on line 2"),
        ('<script>a\n</script data-t="oops>', "</script tag on line 2"),
        ("<script>a</script", "</script tag on line 1"),
        ("<script>a", "<script> element on line 1"),
        (f"<a href='x>{BROKEN}", "<a tag on line 1"),
        (f"<textarea>{BROKEN}", "<textarea> element on line 1"),
    ],
)
def test_an_unclosed_tag_is_named(page, what):
    with pytest.raises(Unclosed, match=what):
        list(inline_scripts(page))


@given(st.lists(st.sampled_from(["<script", "</script", "<!--", "-->", "<p", *"> \n=\"'/a"])))
def test_blocks_are_ordered_slices_that_end_at_a_closing_tag(parts):
    page, end = f"<script>{''.join(parts)}--></script>", 0
    try:
        blocks = list(inline_scripts(page))
    except Unclosed:
        return
    assert blocks
    for block in blocks:
        assert block.offset > end
        assert page.startswith(f"{block.text}</script", block.offset)
        end = block.offset + len(block.text)
