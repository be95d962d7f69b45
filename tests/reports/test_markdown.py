"""The Markdown report, as a CommonMark parser reads it."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_defence.engine.request import Request
from pytest_defence.engine.run import Run
from pytest_defence.model import Diagnostic, Finding, NoVerdict, Pair, Result, Skipped
from pytest_defence.reports import render
from pytest_defence.workspace import Workspace
from tests.reports.test_text import OBEYED

PARSER = MarkdownIt("commonmark").enable("table")
COMMENT_LIMIT = 65_536
PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "|",
    "<b>",
    "</details>",
    "[a](b)",
    "::",
    "##[error",
    "é😀",
]
HOSTILE = st.builds(
    lambda pieces, times: "".join([*pieces, "@someone"] * times),
    st.lists(st.sampled_from([*PIECES, " ", "\udcff"]), max_size=6),
    st.sampled_from([1, 2, 90]),
)
SAID = st.builds(Diagnostic, HOSTILE, code=HOSTILE, source_context=st.tuples(HOSTILE))
VERDICTS = st.one_of(
    st.builds(Finding, st.lists(SAID, min_size=1, max_size=3).map(tuple), diff=HOSTILE),
    st.builds(Skipped, HOSTILE, st.booleans()),
    st.builds(NoVerdict, HOSTILE),
)


def markdown(box, *args):
    return box.defence("check", "--format", "markdown", *args).stdout


def test_it_leads_with_what_was_not_checked(box):
    box.tool("reply(files[0], ok=None)").write({"a.txt": "", "a.json": "{"}).git("init", "-q", "..")
    page = PARSER.render(markdown(box))
    places = [
        page.index(words)
        for words in (
            "<h2>❌ defence: failed</h2>",
            "2 files checked, 1 with findings, 1 not checked",
            "NOT CHECKED by t, 1 file: the reply has no verdict",
            "\n    project/a.txt",
            "<code>jsonlint</code></td>",
            "project/a.json:1:2: defence.syntax",
            "1 | {",
        )
    ]
    assert places == sorted(places)


def test_only_a_run_with_no_gap_gets_a_plain_pass(box):
    assert markdown(box).startswith("## ⚠️ defence: nothing was checked")
    assert markdown(box.write({"a.json": "{}"})).startswith("## ✅ defence: passed\n")
    assert "passed, but not everything was checked" in markdown(box, "--skip=jsonlint")


def test_the_source_goes_before_any_finding_does_and_the_rest_are_counted(box):
    box.write({f"{n:04}.json": "{" + " " * 100 + "x" for n in range(300)})
    report = markdown(box)
    assert (report.count(": defence.syntax"), "1 | {" in report) == (300, False)
    report = markdown(box.write({f"{n:04}.json": "{" for n in range(1000)}))
    assert len(report.encode()) <= COMMENT_LIMIT
    assert f"findings in {1000 - report.count(': defence.syntax')} more files" in report


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(HOSTILE, VERDICTS, st.sampled_from([1, 40])), min_size=1, max_size=5))
def test_any_run_fits_a_comment_and_its_words_stay_inside_code(box, cases):
    workspace = Workspace.load(box.root)
    results = [
        Result(Pair(f"{name}{n}", "jsonlint"), verdict)
        for name, verdict, copies in cases
        for n in range(copies)
    ]
    plan = workspace.plan(workspace.tree, Request(box.root))
    report = render("markdown", Run(plan._replace(pairs=[r.pair for r in results]), results))
    assert len(report.encode(errors="backslashreplace")) <= COMMENT_LIMIT
    assert {token.type for token in PARSER.parse(report) if "@someone" in token.content} == {
        "fence"
    }
    assert OBEYED.findall(report) == []
