"""A change of several files: what it breaks elsewhere, what moves with a file, what is let by."""

import json
import os

import pytest

from pytest_defence import Operation, UsageError, apply_edits, guard_command
from pytest_defence.engine.comparison.compare import compare
from pytest_defence.engine.comparison.moves import find_moves
from pytest_defence.system.files import ABSENT, Version
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace
from tests.agents.client import serving
from tests.agents.test_governed import HAZARD, SCOPE
from tests.agents.test_impact import AGREES
from tests.support import need
from tests.trees import contents

STRICT = "rollback_on_fail = true\n"
PROGRAM = {
    "lib.py": "def total() -> int:\n    return 1\n",
    "app.py": "from lib import total\n\nold: int = ''\ntotal()\n",
    "other.py": "old: int = ''\n",
}
TOLERANT = f"[validators.ruff]\n{STRICT}args = '--select F'\ntolerate = ['F401']"


@pytest.mark.parametrize(
    "command",
    [
        ["apply", "edit", "lib.py", "total", "subtotal"],
        ["apply", "delete", "lib.py"],
        ["apply", "move", "lib.py", "new.py"],
        ["guard", "lib.py", "--", "rm", "lib.py"],
        ["guard", "lib.py", "new.py", "--", "mv", "lib.py", "new.py"],
    ],
    ids=" ".join,
)
def test_a_broken_importer_is_named_once_and_the_edit_stays(box, command):
    need("mypy")
    done = box.config(f"[validators.mypy]\n{STRICT}").write(PROGRAM).defence(*command)
    assert (done.returncode, done.stdout.count("app.py:")) == (0, 1)
    assert "adds findings to 1 other file.\napp.py:1:" in done.stdout
    assert "other.py" not in done.stdout
    assert done.stdout.endswith("changed; 1 other file gained findings\n")


def test_the_json_receipt_has_the_impact_of_what_landed(box):
    box.tool(AGREES, settings=f"scope = 'program'\n{STRICT}")
    box.write({"lib.txt": "a", "app.txt": "a", "old.txt": "z"})

    def impact(path, text):
        done = box.defence("apply", "paste", path, "--format=json", stdin=text)
        return json.loads(done.stdout)["impact"]

    assert impact("app.txt", "ab") == {"status": "computed"}
    assert impact("app.txt", "b") is None
    assert impact("a.json", "1") == {"status": "not_applicable"}
    assert impact("lib.txt", "crash")["status"] == "unavailable"


def test_the_slow_tier_is_said_to_be_left_out_of_a_batch(box):
    box.tool(AGREES, settings="scope = 'program'\ntier = 'slow'")
    box.write({"lib.txt": "a", "app.txt": "a"})
    impact = apply_edits([Operation("paste", "lib.txt", text=each) for each in "bc"]).impact
    assert (impact.status, len(box.runs())) == ("unavailable", 1)
    assert "slow tier" in impact.reason


def test_a_finding_that_a_tool_lays_at_another_file_undoes_nothing(box):
    blames = "reply(files[0], *[error(file='b.md')] * ('bad' in text(files[0])))"
    box.tool(blames, settings=STRICT).write({"a.txt": "", "b.md": ""})
    assert apply_edits([Operation("paste", "a.txt", text="bad")]).landed


def test_a_moved_file_keeps_its_old_findings_and_a_copy_does_not(box):
    names_itself = "for f in files: reply(f, error(os.path.basename(f) + ' is bad'))"
    box.tool(names_itself, settings=STRICT).write({"a.txt": "bad\n", "broken.py": "(\n"})
    assert not guard_command(["a.txt", "b.txt"], ["cp", "a.txt", "b.txt"]).landed
    done = box.defence("guard", "a.txt", "b.txt", "--", "mv", "a.txt", "b.txt")
    assert done.stdout.startswith("moved a.txt to b.txt\n  t  1 -> 1  (none new)\nlanded")
    assert guard_command(["broken.py", "c.py"], ["mv", "broken.py", "c.py"]).ok


def test_what_the_record_accepted_is_not_new_after_a_move(box):
    box.tool(settings=STRICT).write({"a.txt": "bad\n"})
    assert box.defence("record", "adopt", "--hazard", HAZARD, "--scope", SCOPE).returncode == 0
    receipt = guard_command(["a.txt", "b.txt"], ["mv", "a.txt", "b.txt"])
    assert (receipt.landed, receipt.files[1].comparisons[0].new) == (True, ())


def test_moves_are_told_from_content_and_then_from_names(box):
    old = {"a/x.py": "1\n", "b/x.py": "1\n", "c.py": "1\n2\n3\n", "d.py": "7\n", "e.py": ""}
    new = {"n/b/x.py": "1\n", "n/a/x.py": "1\n", "f.py": "1\n2\n4\n", "g.py": "8\n", "h.py": ""}
    before = Workspace.load(box.write(old).root).tree
    versions = {name: Version("file", text.encode()) for name, text in new.items()}
    after = Overlay(before, dict.fromkeys(old, ABSENT) | versions)
    expected = {"n/a/x.py": "a/x.py", "n/b/x.py": "b/x.py", "f.py": "c.py"}
    assert find_moves(before, after, [*old, *new]) == expected


def test_a_comparison_finds_the_moves_unless_it_is_told_them(box):
    workspace = Workspace.load(box.tool().write({"a.txt": "bad"}).root)
    moved = Overlay(workspace.tree, {"a.txt": ABSENT, "b.txt": Version("file", b"bad")})
    before = workspace.run(workspace.plan_edit(workspace.tree, ["a.txt"]))
    after = workspace.run(workspace.plan_edit(moved, ["b.txt"]))
    assert [each.regressed for each in compare(before, after)] == [False]
    assert [each.regressed for each in compare(before, after, moves={})] == [True]


def test_an_import_is_added_in_one_edit_and_used_in_the_next(box):
    need("ruff")
    box.config(TOLERANT).write({"a.py": "x = 1\n"})
    done = box.defence("apply", "edit", "a.py", "x =", "import os\nx =")
    assert (done.returncode, "F401" in done.stdout, box.check().code) == (0, True, 1)
    assert not apply_edits([Operation("append", "a.py", text="import re\nunknown\n")]).landed
    assert apply_edits([Operation("edit", "a.py", "1", "os.sep")]).ok
    assert apply_edits([Operation("paste", "new.py", text="import os\n")]).ok


def test_what_is_tolerated_does_not_block_through_mcp(box):
    need("ruff")
    with serving(box.config(TOLERANT)) as session:
        result = session.validate("a.py", "import os\n")
        assert (result["status"], result["must_fix_before_write"]) == ("error", False)
        assert session.validate("a.py", "import os\nunknown\n")["must_fix_before_write"]


def test_a_move_keeps_the_mode_and_the_old_findings_whatever_else_is_done_to_the_file(box):
    box.tool(settings=STRICT).write({"a.txt": "bad\n1\n2\n3\n"})
    (box.root / "a.txt").chmod(0o750)
    steps = [
        Operation("move", "a.txt", to="b.txt"),
        Operation("replace_lines", "b.txt", start=2, end=4, text="other\n"),
        Operation("move", "b.txt", to="d/c.txt"),
    ]
    receipt = apply_edits(steps)
    assert (receipt.ok, receipt.files[-1].moved_from) == (True, "a.txt")
    assert [each.name for each in box.root.rglob("*.txt")] == ["c.txt"]
    assert (box.root / "d/c.txt").stat().st_mode & 0o777 == 0o750


def test_a_move_that_breaks_the_file_is_undone_with_the_rest(box):
    box.write({"a.txt": "not JSON", "b.txt": "b"})
    batch = [{"op": "delete", "path": "b.txt"}, {"op": "move", "path": "a.txt", "to": "d/a.json"}]
    done = box.defence("apply", "batch", stdin=json.dumps(batch))
    assert (done.returncode, sorted(os.listdir(box.root))) == (1, ["a.txt", "b.txt"])


def test_a_link_is_itself_what_moves_or_goes(box):
    (box.write({"a.json": "1"}).root / "link.json").symlink_to("a.json")
    assert box.defence("apply", "move", "link.json", "other.json").returncode == 0
    assert os.readlink(box.root / "other.json") == "a.json"
    assert box.defence("apply", "delete", "other.json").returncode == 0
    assert os.listdir(box.root) == ["a.json"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("delete none.txt", "no such file"),
        ("delete d", "names a directory"),
        ("move d/a.txt b.txt", "is there already"),
        ("move b.txt ./b.txt", "is there already"),
        ("move b.txt d", "names a directory"),
        ("move b.txt ../b.txt", "outside the project"),
        ("move b.txt", "usage: defence apply move PATH TO"),
    ],
)
def test_a_move_or_a_deletion_that_could_lose_something_is_refused(box, words, cause):
    before = contents(box.write({"d/a.txt": "a", "b.txt": "b"}).root)
    done = box.defence("apply", *words.split())
    assert (done.returncode, cause in done.stderr, contents(box.root)) == (2, True, before)


@pytest.mark.parametrize(("to", "written"), [(None, "link"), ("other", "link"), ("other", "other")])
def test_a_write_does_not_follow_a_link_that_the_same_edit_takes_away(box, to, written):
    (box.write({"target": "keep"}).root / "link").symlink_to("target")
    steps = [Operation("move" if to else "delete", "link", to=to)]
    with pytest.raises(UsageError, match="Make two edits"):
        apply_edits([*steps, Operation("append", written, text="new")])
    assert (box.root / "link").read_text() == "keep"
