"""The lines that a pipe, and so a CI log, gets."""

import re
import shlex

import pytest

from tests.rules.support import rule
from tests.support import need

OBEYED = re.compile(r"(?m)^\s*::|##\[error")


@pytest.mark.parametrize("flags", ["-q", "-v", "-rA", "--tb=line", "--collect-only"])
def test_no_file_name_starts_a_workflow_command_under_pytest(box, flags):
    box.write({"::notice::y.json": "{", " ::notice::z.json": "{}", "##[error]x.json": "{"})
    output = box.pytest("--defence-only", flags).output
    assert ("notice::y.json" in output, OBEYED.findall(output)) == (True, [])


def test_such_a_name_still_selects_its_pair(box):
    box.write({"::notice::y.json": "{", "a.json": "{}"})
    done = box.pytest("--defence-only")
    (failed,) = (name for name, outcome in done.ids.items() if outcome == "failed")
    rerun = shlex.split(re.search("rerun: pytest (.*)", done.output)[1])
    for again in (box.pytest("--defence-only", failed), box.pytest(*rerun)):
        assert again.ids[failed] == "failed"
        assert "a.json::jsonlint" not in again.ids


def test_nothing_from_a_file_or_a_tool_starts_a_workflow_command(box):
    box.tool(
        """
        if "y" in os.path.basename(files[0]):
            said = error("##[error]a", source_context=["::error::b"])
            reply(files[0], said, diff=" ::error::c")
    """,
        files="{file}",
    )
    box.write({"::notice::y.txt": "", "::notice::z.txt": "", "::notice::.md": ""})
    printed = box.defence("check").stdout + box.defence("list", "--unmatched").stdout
    assert OBEYED.findall(printed) == []
    for words in ("./::notice::y.txt:1:1", "./::notice::z.txt", "error]a", "error::b", "error::c"):
        assert words in printed


@pytest.mark.catalogue
def test_explain_is_offered_exactly_where_it_finds_a_page(box):
    need("ruff", "shellcheck")
    more = "docs = 'docs'\n[validators.ruff]\nargs = ['--select=F401']\n[validators.shellcheck]"
    box.tool("reply(files[0], error(), error(code='T2'))", settings=more)
    box.write(rule() | {"docs/T1.md": "Be good.", "a.txt": "", "a.json": "{"})
    box.write({"a.py": "import os\nfloat(1)\n", "a.sh": "#!/bin/sh\necho $1\n"})
    codes = {"T1", "T2", "F401", "SC2086", "shop.money", "defence.syntax"}
    resolving = {code for code in codes if box.defence("explain", code).returncode == 0}
    assert codes - resolving == {"T2", "SC2086"}
    for printed in (box.defence("check").stdout, box.pytest("--defence-only").output):
        assert all(f": {code} " in printed for code in codes)
        assert set(re.findall(r"docs: defence explain (\S+)", printed)) == resolving
        assert "docs: https://www.shellcheck.net/wiki/SC2086" in printed
