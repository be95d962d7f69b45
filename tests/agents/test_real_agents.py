"""The hooks under the real agents, and our readers against what those really write."""

import json

import pytest

from pytest_defence.agents.hooks import AGENTS as READERS
from pytest_defence.edits.steps import Draft
from pytest_defence.errors import UsageError
from pytest_defence.system.files import read_version
from tests.agents.real import AGENTS, by_claude, patch, run
from tests.support import need

pytestmark = pytest.mark.agents

PROJECT = {
    "defence.toml": "[validators.mypy]\n",
    "pyproject.toml": "[tool.mypy]\n",
    "lib.py": "def total() -> int:\n    return 1\n",
    "app.py": "from lib import total\n\nold_fault: int = ''\n",
    "settings.json": "[\n1\n]\n",
    "deep/er.txt": "",
}
INSTALLED = [(name, agent.name) for name, agent in AGENTS.items()]


@pytest.mark.parametrize(("name", "installed"), [*INSTALLED, ("copilot", "claude")])
def test_a_turn(box, name, installed):
    need("mypy")
    agent, root = AGENTS[name], box.write(PROJECT).commit().root
    box.write({"earlier.json": "{"})
    assert box.defence("install", "--agent", installed).returncode == 0
    stages = [
        agent.shell("cd deep") + agent.edit(f"{root}/settings.json", "1", "2"),
        agent.edit(f"{root}/settings.json", "2", "2,"),
        agent.edit(f"{root}/lib.py", "def total() -> int:", "def subtotal() -> int:"),
        agent.shell(f"echo '[' > {root}/by_shell.json"),
    ]
    told = run(box, agent, [step for each in stages for step in each])
    good, blocked, renamed, ended = (told[sum(map(len, stages[: n + 1]))] for n in range(4))

    assert (root / "settings.json").read_text() == "[\n2\n]\n"
    assert "defence checked" not in good
    assert "defence blocked" not in good
    assert "defence blocked this edit" in blocked
    assert "app.py:1:1: attr-defined" in renamed
    assert told[-2] == ended, "It is sent back once, though it mends nothing."
    assert "It leaves 2 files with new findings" in told[-1]
    assert "by_shell.json:" in told[-1]
    assert not any(word in told[-1] for word in ("earlier.json:", "Incompatible types"))


@pytest.mark.parametrize("name", ["claude", "copilot", "codex", "gemini"])
def test_an_error_of_ours_blocks_nothing_and_is_told(box, name):
    agent, root = AGENTS[name], box.write({"a.json": "1\n"}).commit().root
    box.defence("install", "--agent", name)
    box.config("exclued = []")
    told = run(box, agent, steps := agent.edit(f"{root}/a.json", "1", "2"))
    assert (root / "a.json").read_text() == "2\n"
    assert "the edit was NOT CHECKED" in told[len(steps)]


def test_copilot_with_both_settings_hears_of_a_finding_once(box):
    box.tool().write({"a.txt": "good\n"}).commit()
    for each in ("claude", "copilot"):
        box.defence("install", "--agent", each)
    agent = AGENTS["copilot"]
    told = run(box, agent, agent.edit(f"{box.root}/a.txt", "good", "bad"))
    assert (told[1].count("defence checked the edit"), len(told)) == (1, 3)


EDITS = [
    ("a\nb\nc\n", "b", ""),
    ("a\nb\nc\n", "b\n", ""),
    ("a b\nc\n", " b", ""),
    ("a\n  b\nc\n", "b", ""),
    ("a\r\nb\r\nc\r\n", "b", ""),
    ("[[[1]]]\n", "]]", "X"),
    ("a\r\nb\r\nc\r\n", "a\nb", "x\ny"),
    ("a\r\nb\nc\r\n", "a", "x\ny"),
    ("a\nb\r\nc\n", "a", "x\ny"),
    ("\ufeffa\nb\n", "b", "c"),
    ("a\nb\n", "a", "$& $$ \\1 \\n"),
    ("a\nb", "b", "c"),
    ("a\nb", "b", "c\n"),
    ("a\nb\n", "b\n", "c"),
]
CURLY = [
    ("s = \u201chi\u201d \u2019\n", 's = "hi" \'', "t = \"ho\" + 'a' + it's"),
    ("s = \u201chi\u201d\n", 's = "hi"', "t = (\"ho\", 'a')"),
    ('s = "hi"\n', "s = \u201chi\u201d", "t = \u201cho\u201d"),
]
HUNKS = [
    ("a\r\nb\r\nc\r\n", "@@\n a\n-b\n+x\n+y"),
    ("a\r\nb\nc\r\n", "@@\n-b\n+x\n+y"),
    ("a\nb", "@@\n-a\n+x"),
    ("a\nb", "@@\n-b\n+x"),
    ("a\nb\n\n", "@@\n+x"),
    ("a\nb\n", "@@ a\n+x"),
    ("def f():\n  b\ndef g():\n  b\n", "@@ def g():\n-  b\n+  x"),
    ("b\nb\n", "@@\n-b\n+x"),
    ("b\nb\n", "@@\n-b\n+x\n*** End of File"),
    ("a\n\nb\n", " a\n\n-b\n+x"),
    ("a\nb\n", "@@\n-b\n+x\n "),
    ("a\nb\nc\n", "@@\n-a\n+z\n@@\n-c\n+x"),
    ("\ufeffa\nb\n", "@@\n-b\n+x"),
    ("a\n", "@@\n-a"),
    ("", "@@\n+a"),
]
LOOSE_HUNKS = [
    ("    a\n    b\n", "@@\n a\n-b\n+x"),
    ("a  \nb\n", "@@\n a\n-b\n+x"),
    ("\u201ca\u201d\nb\n", '@@\n "a"\n-b\n+x'),
]
CELLS = [
    {"cell_type": "code", "id": "aa", "metadata": {}, "source": ["x"], "execution_count": 3},
    {"cell_type": "markdown", "id": "bb", "metadata": {}, "source": "\u00e9"},
]
CELL_EDITS = [
    {"cell_id": "aa", "new_source": "y = 2\nz"},
    {"cell_id": "aa", "new_source": "t", "cell_type": "markdown"},
    {"cell_id": "cell-1", "new_source": "q", "cell_type": "code"},
    {"cell_id": "aa", "new_source": "", "edit_mode": "delete"},
    {"cell_id": "aa", "new_source": "i", "cell_type": "code", "edit_mode": "insert"},
    {"new_source": "i", "cell_type": "markdown", "edit_mode": "insert"},
]


def predicted(box, name, step):
    """What our reader expects of a model's step, which it is given as that agent would give it."""
    tool, given = step
    payload = {"hook_event_name": "BeforeTool" if name == "gemini" else "PreToolUse"}
    payload |= {"tool_name": tool, "tool_input": {"command": given} if name == "codex" else given}
    (step,) = READERS[name].read(payload).steps
    (subject,) = step.subjects(box.root, box.root)
    draft = Draft({subject.name: read_version(box.root / subject.name)})
    draft.take(step, [subject])
    return draft.new[subject.name].data


def cases_for(name):
    """For each file's text, a function from its path to the model's steps."""
    if name in ("codex", "copilot with patches"):
        for text, hunk in HUNKS + LOOSE_HUNKS * (name == "codex"):
            yield text, lambda path, hunk=hunk: [patch(f"*** Update File: {path}", hunk)]
        return
    for text, *edit in EDITS + CURLY * (name == "claude"):
        yield text, lambda path, edit=edit: AGENTS[name].edit(path, *edit)
    for text in ("a\r\nb\r\n", "\ufeffa\n") if name != "copilot" else ():
        read, write = ("Read", "Write") if name == "claude" else ("read_file", "write_file")
        steps = [[read, {}], [write, {"content": "x\ny\n"}]]
        yield text, lambda path, steps=steps: [[t, a | {"file_path": path}] for t, a in steps]
    if name == "claude":
        yield "b x\nb\nb\n", lambda path: by_claude(path, "b", "", replace_all=True)


@pytest.mark.parametrize("name", AGENTS)
def test_we_judge_the_text_that_it_really_writes(box, name):
    steps, expected = [], {}
    for number, (text, edit) in enumerate(cases_for(name)):
        path = box.write({f"{number}.txt": text}).root / f"{number}.txt"
        steps += edit(str(path))
        expected[path.name] = predicted(box, AGENTS[name].name, steps[-1])
    run(box.commit(), AGENTS[name], steps)
    assert {name: (box.root / name).read_bytes() for name in expected} == expected


def test_we_judge_the_notebook_that_it_really_writes(box):
    def cells(data):
        return [cell | {"id": "any"} for cell in json.loads(data)["cells"]]

    notebook = {"cells": CELLS, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    steps, expected = [["ToolSearch", {"query": "select:NotebookEdit"}]], {}
    for number, edit in enumerate(CELL_EDITS):
        path = box.write({f"{number}.ipynb": json.dumps(notebook)}).root / f"{number}.ipynb"
        steps += [["Read", {"file_path": str(path)}]]
        steps += [["NotebookEdit", {"notebook_path": str(path), **edit}]]
        expected[path] = cells(predicted(box, "claude", steps[-1]))
    run(box, AGENTS["claude"], steps)
    assert {path: cells(path.read_bytes()) for path in expected} == expected


@pytest.mark.parametrize(("text", "hunk"), LOOSE_HUNKS)
def test_what_copilot_would_adjust_is_not_guessed(box, text, hunk):
    with pytest.raises(UsageError, match="not in the file as they are given"):
        predicted(box.write({"a": text}), "copilot", patch("*** Update File: a", hunk))
