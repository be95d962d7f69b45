"""The hooks around one write, for each agent."""

import difflib
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_defence.agents.hooks import patch as patches
from pytest_defence.agents.hooks.wording import MOST_CHARACTERS
from pytest_defence.errors import UsageError
from tests.agents.payloads import SENDERS, claude, codex, context, copilot, refusal, send
from tests.agents.real import patch
from tests.agents.test_impact import AGREES
from tests.support import DEFENCE, need

every_agent = pytest.mark.parametrize("sender", SENDERS)


def write(box, sender, name, old, new, **more):
    """Both hooks, with the write between them. Returns what the model is told afterwards."""
    assert not refusal(sender, send(box, sender, "before", name, old, new, **more))
    path = box.root / name
    box.write({name: f"{new}\n" if old is None else path.read_text().replace(old, new)})
    return context(sender, send(box, sender, "after", name, old, new, **more))


def by_patch(box, lines, changes):
    given = {"tool_name": "apply_patch", "tool_input": {"command": patch(*lines)[1]}}
    before = send(box, codex, "before", **given)
    if before.returncode:
        return before.stderr
    return context(codex, send(box.write(changes), codex, "after", **given))


@every_agent
def test_a_broken_write_is_refused_and_a_good_one_passes_quietly(box, sender):
    box.write({"a.py": "x = 1\n"})
    assert "a.py:1:5" in refusal(sender, send(box, sender, "before", "a.py", "x = 1", "x = ("))
    assert "b.json:" in refusal(sender, send(box, sender, "before", "b.json", None, "["))
    assert write(box, sender, "a.py", "x = 1", "x = 2") == ""


@every_agent
def test_a_broken_importer_is_named_and_its_old_findings_are_not(box, sender):
    box.tool(AGREES, settings="scope = 'program'\nrollback_on_fail = true")
    box.write({"lib.txt": "a\n", "app.txt": "a\n", "fine.txt": "a\nb\n"})
    said = write(box, sender, "lib.txt", "a", "b")
    assert ("app.txt:1:1: T1 lacks b" in said, "fine.txt" in said) == (True, False)
    assert write(box, sender, "fine.txt", "a", "c") == ""


@every_agent
def test_an_error_of_ours_is_told_and_blocks_nothing(box, sender):
    box.config("exclued = []").write({"a.py": "x = 1\n"})
    for event in ("before", "after"):
        done = send(box, sender, event, "a.py", "x = 1", "(")
        assert not refusal(sender, done)
        assert "NOT CHECKED" in context(sender, done)
        assert "Did you mean 'exclude'?" in context(sender, done)


def test_a_mistyped_command_or_a_plugin_that_fails_does_not_stop_copilot(box):
    payload = json.dumps(copilot("before", "a.py", None, "x"))
    assert box.defence("hook", "--typo", stdin=payload).returncode == 0
    box.config("plugins = ['p.py']").write({"p.py": "print('noise')\nraise SystemExit(3)"})
    done = send(box, copilot, "before", "a.py", None, "x")
    assert (refusal(copilot, done), "NOT CHECKED" in context(copilot, done)) == ("", True)


@pytest.mark.parametrize("cwd", ["pkg/a", ".", ".."])
def test_the_file_picks_the_project(box, cwd, monkeypatch):
    forbidding = "[validators.x]\nforbid = 'bad'\nmatch = '*.txt'\nrollback_on_fail = true"
    box.write({"pkg/a/defence.toml": "", "pkg/b/defence.toml": forbidding}).commit()
    if cwd == "..":  # Its shell has left the repository in which it was started.
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(box.root))
    assert refusal(claude, send(box, claude, "before", "pkg/b/f.txt", None, "bad", cwd=cwd))
    assert not refusal(claude, send(box, claude, "before", "pkg/a/f.txt", None, "bad", cwd=cwd))


def test_a_listed_project_keeps_what_the_one_around_it_excludes(box):
    box.config("projects = ['pkg/*']\nexclude = ['fixtures/']").write({"pkg/a/defence.toml": ""})
    for name, status in (("pkg/a/fixtures/f.json", 0), ("pkg/a/f.json", 2)):
        assert send(box, claude, "before", name, None, "[", cwd="pkg/a").returncode == status


def test_a_config_that_is_not_listed_does_not_silence_the_one_around_it(box):
    box.tool().write({"pkg/defence.toml": "", "pkg/a.txt": "good\n"})
    assert "T1 bad" in write(box, claude, "pkg/a.txt", "good", "bad")
    refused = refusal(claude, send(box, claude, "before", "pkg/a.json", None, "["))
    assert refused.count("defence.syntax Expecting") == 1


def test_a_config_above_the_repository_has_no_say_in_one_with_its_own(box):
    box.config("").write({"../defence.toml": "nope = 1"}).commit()
    assert refusal(claude, send(box, claude, "before", "a.json", None, "["))


@pytest.mark.parametrize("event", ["before", "stop"])
def test_a_working_directory_that_has_gone_blocks_nothing(box, event):
    payload = claude(event, str(box.root / "a.json"), None, "1") | {"cwd": str(box.root / "gone")}
    script = 'mkdir gone && cd gone && rmdir ../gone && "$0" hook'
    done = subprocess.run(["sh", "-c", script, DEFENCE], input=json.dumps(payload), text=True)
    assert done.returncode == 0


def test_a_repository_with_no_config_is_a_project_from_any_directory(box):
    box.write({"a/x": "", "b/x": ""}).commit()
    assert refusal(claude, send(box, claude, "before", "b/f.json", None, "[", cwd="a"))


@pytest.mark.parametrize(
    ("text", "old", "new", "is_refused"),
    [
        ("x = 1 # note\ny = (\n2)\n", "note", "", True),  # The comment swallows the next line.
        ("s = '\u201chi\u201d'\n", '"hi"', '"ho"', False),
        ("s = '\u2018hi\u2019'\n", "\u2018hi'", "'ho'", False),  # The new quotes are curled too.
        ("x = [[[1]]]\n", "]]", "]", True),
    ],
)
def test_claude_codes_own_way_with_an_edit(box, text, old, new, is_refused):
    done = send(box.write({"a.py": text}), claude, "before", "a.py", old, new)
    assert done.returncode == (2 if is_refused else 0), done.stderr


def test_a_notebook_edit_is_judged_as_the_notebook(box):
    need("ruff")
    box.config("[validators.ruff]\nargs = '--select F'\nmatch = '*.ipynb'\nrollback_on_fail = true")
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "source": "x = 1", "outputs": []}
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    box.write({"n.ipynb": json.dumps(notebook)})
    for source, cell_id, status in (("print(2)", "a", 0), ("print(y)", "a", 2), ("", "b", 1)):
        given = {"notebook_path": "n.ipynb", "cell_id": cell_id, "new_source": source}
        done = send(box, claude, "before", tool_name="NotebookEdit", tool_input=given)
        assert done.returncode == status, done.stderr


def test_an_import_may_come_one_edit_before_its_use(box):
    need("ruff")
    settings = "args = '--select F'\nrollback_on_fail = true\ntolerate = ['F401']"
    box.config(f"[validators.ruff]\n{settings}").write({"a.py": "x = 1\n"})
    assert "F401" in write(box, claude, "a.py", "x = 1", "import os\nx = 1")
    assert write(box, claude, "a.py", "x = 1", "x = os.sep") == ""


def test_a_write_that_cannot_be_foreseen_is_still_compared_afterwards(box):
    box.tool().write({"a.txt": "bad\n    one\n"})
    done = send(box, copilot, "before", "a.txt", "\tone", "\ttwo")
    assert "NOT CHECKED" in context(copilot, done)
    box.write({"a.txt": "bad\n    two\n"})
    assert context(copilot, send(box, copilot, "after", "a.txt", "\tone", "\ttwo")) == ""


def test_a_patch_is_judged_whole_and_its_deletions_and_moves_name_what_they_break(box):
    need("mypy")
    library = "def total() -> int:\n    return ''\n"
    box.config("[validators.mypy]\nrollback_on_fail = true")
    box.write({"lib.py": library, "app.py": "import lib\n", "pyproject.toml": "[tool.mypy]\n"})
    both = ["*** Add File: good.json", "+1", "*** Add File: bad.json", "+["]
    assert "would break bad.json" in by_patch(box, both, {})

    moving = ["*** Update File: lib.py", "*** Move to: sums.py", "@@", " def total() -> int:"]
    said = by_patch(box, moving, {"lib.py": None, "sums.py": library})
    assert ("app.py:1:1: import-not-found" in said, "return-value" in said) == (True, False)

    box.write({"app.py": "import sums\n"})
    assert "app.py:1:1" in by_patch(box, ["*** Delete File: sums.py"], {"sums.py": None})


def test_a_flood_is_cut_and_every_broken_file_is_still_named(box):
    wordy = AGREES.replace('f"lacks {word}"', '"long " * 150')
    importers = {f"app{n}.txt": "a\n" for n in range(100)}
    box.tool(wordy, settings="scope = 'program'").write({"lib.txt": "a\n", **importers})
    said = write(box, claude, "lib.txt", "a", "b")
    assert all(name in said for name in importers)
    assert (len(said) < MOST_CHARACTERS + 100, said.endswith("run: defence check]")) == (True, True)


@given(*[st.lists(st.sampled_from(["a", " b", "", "+c", "-", "@@", "é "]), min_size=1)] * 2)
def test_a_patch_of_two_texts_turns_one_into_the_other(old, new):
    lines = (line for line in difflib.ndiff(old, new) if line[0] != "?")
    hunk = [line[0] + line[2:] for line in lines]
    (step,) = patches.steps(patch("*** Update File: f", "@@", *hunk)[1], as_codex=True)
    before, after = ("".join(f"{line}\n" for line in each).encode() for each in (old, new))
    assert step.rewrite("f", before) == after


PIECES = [
    "*** Update File: f",
    "*** Add File: f",
    "*** Move to: g",
    "*** End of File",
    "@@",
    "@@ a",
]


@given(st.lists(st.sampled_from([*PIECES, " a", "-a", "+b", "", " ", "?"])), st.booleans())
def test_any_patch_is_applied_or_refused(lines, as_codex):
    try:
        steps = patches.steps(patch(PIECES[0], *lines)[1], as_codex=as_codex)
        results = [each.rewrite("f", b"a\n\na") for each in steps if each.rewrite]
    except UsageError:
        return
    assert all(set(each) <= set(b"ab\n") for each in results)


def test_a_reply_gives_each_finding_once_and_one_line_for_what_fix_would_mend(box):
    need("ruff", "mypy")
    box.config(
        "[validators.ruff]\nargs = '--select E,F,W'\n[validators.mypy]\n[validators.hygiene]"
    )
    assert write(box, claude, "a.py", None, "import os \nprint(y)").split("\n") == [
        "defence checked the edit of a.py:",
        "a.py:2:7: F821 Undefined name `y` (also mypy name-defined)",
        "`defence fix a.py` would mend: F401, W291, defence.trailing-whitespace",
        "`defence explain ID` documents an identifier.",
    ]
    box.defence("fix", "a.py")
    assert box.read("a.py") == b"print(y)\n"

    send(box, claude, "before", "b.py", None, "x = 1")
    said = context(
        claude, send(box.write({"b.py": "x = = 1\n"}), claude, "after", "b.py", None, "x = 1")
    )
    assert said.count("b.py:1") == 1


@pytest.mark.parametrize(("old", "runs"), [("good", 1), ("bad", 2)], ids=["clean", "old finding"])
def test_a_whole_program_is_run_once_for_each_version_that_is_needed(box, old, runs):
    box.tool(settings="scope = 'program'").write({"lib.txt": "a\n", "app.txt": old})
    assert write(box, claude, "lib.txt", "a", "b") == ""
    assert len(box.runs()) == runs


def by_vscode(box, event, tool, **given):
    return send(box, copilot, event, tool_name=tool, tool_input=given, tool_use_id="1")


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("create_file", {"filePath": "a.json", "content": "["}),
        ("replace_string_in_file", {"filePath": "b.json", "oldString": "1", "newString": "["}),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": "b.json", "oldString": "1", "newString": "["}]},
        ),
        ("apply_patch", {"input": patch("*** Add File: a.json", "+[")[1], "explanation": ""}),
    ],
)
def test_vscode_is_refused_a_broken_write_in_its_own_form(box, tool, given):
    reply = by_vscode(box.write({"b.json": "1"}), "before", tool, **given).reply
    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "would break" in reply["hookSpecificOutput"]["permissionDecisionReason"]


@pytest.mark.parametrize("tool", ["create_file", "insert_edit_into_file"])
def test_vscode_is_told_of_a_write_and_sent_back(box, tool):
    given = {"filePath": str(box.root / "a.txt"), "content": "bad", "code": "bad"}
    assert by_vscode(box.tool().commit(), "before", "read_file", **given).reply == {}
    by_vscode(box, "before", tool, **given)
    done = by_vscode(box.write({"a.txt": "bad"}), "after", tool, **given)
    assert "a.txt:1:1: T1 bad" in done.reply["hookSpecificOutput"]["additionalContext"]
    assert send(box, copilot, "stop").reply["hookSpecificOutput"]["decision"] == "block"
