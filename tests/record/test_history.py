"""Baselines through renames, sparse checkouts, syntax errors and concurrent writers."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_defence.engine.comparison import identity
from pytest_defence.model import Diagnostic
from pytest_defence.system.locks import locked
from tests.rules.support import ADOPT, exception, failures, places, rule
from tests.support import DEFENCE

RECORD = "defence-record.toml::record"
CART = "import shop\n\ntotal = float(1)\ntax = float(2)\n"
NAMES_ITS_FILE = """
for file in files:
    reply(file, *[error(f"{os.path.basename(file)} is bad")] * ("bad" in text(file)))
"""
GIVES_UP = """
for file in files:
    if "(" in text(file):
        reply(file, error("cannot go on", code="P0"))
    else:
        reply(file, *[error()] * ("bad" in text(file)))
"""


@pytest.fixture
def adopted(box):
    box.write(rule() | {"lib/cart.py": CART, "web/view.py": "size = float(3)\n"})
    box.defence(*ADOPT)
    return box.commit()


def paths(box, name="defence-baseline.jsonl"):
    return [json.loads(each)["path"] for each in (box.root / name).read_text().split("\n")[1:-1]]


def test_a_rename_is_followed_at_each_stage_and_prune_writes_it_down(adopted):
    (adopted.root / "lib/cart.py").rename(adopted.root / "web/basket.py")
    assert adopted.check().code == 0
    adopted.git("add", "-A")
    assert adopted.check("--staged").code == 0
    adopted.commit().git("mv", "web/basket.py", "é bag.py")
    checked = adopted.write({"é bag.py": f"{CART}more = 1\n"}).commit().check()
    assert (checked.code, checked.document["summary"]["accepted"]) == (0, 3)
    assert places(checked.results[RECORD]) == [("defence.moved-baseline", None, None)]
    assert "Dropped 0 " in adopted.defence("record", "prune").stdout
    assert paths(adopted) == ["web/view.py", "é bag.py", "é bag.py"]
    assert adopted.check().results[RECORD]["errors"] == []


def test_the_findings_of_a_copy_are_new_even_if_the_original_has_moved(adopted):
    assert failures(adopted.write({"a_copy.py": CART}).check()) == {"a_copy.py::rules"}
    adopted.git("mv", "lib/cart.py", "moved.py")
    assert failures(adopted.check()) == {"a_copy.py::rules"}
    assert adopted.check("a_copy.py").code == 1


def test_an_unrelated_file_inherits_nothing_from_a_deleted_one(adopted):
    adopted.write({"web/view.py": None, "new.py": "a = 1\nb = 2\nsize = float(3)\n"})
    assert failures(adopted.check()) == {"new.py::rules", RECORD}


def test_a_renamed_file_has_new_and_stale_findings_and_can_be_adopted_again(adopted):
    adopted.git("mv", "lib/cart.py", "b.py")
    checked = adopted.write({"b.py": f"{CART}fee = float(4)\n"}).check()
    assert (failures(checked), checked.results["b.py::rules"]["count"]) == ({"b.py::rules"}, 1)
    assert "Adopted 1 finding " in adopted.defence(*ADOPT).stdout
    assert adopted.check().code == 0
    adopted.write({"b.py": f"{CART}fee = float(4)\n".replace("float(1)", "1")})
    assert "Dropped 1 " in adopted.defence("record", "prune").stdout
    assert adopted.check().code == 0


def test_a_clone_with_no_history_follows_a_rename_by_its_findings(adopted):
    adopted.git("mv", "lib", "core")
    clone = adopted.commit().outside / "clone"
    adopted.git("clone", "--depth=1", f"file://{adopted.root}", clone)
    assert adopted.check(cwd=clone).code == 0
    shutil.rmtree(clone / ".git")
    (clone / "other.py").write_text(CART)
    assert failures(adopted.check(cwd=clone)) == {"other.py::rules"}


def test_a_message_that_names_its_file_follows_it(box):
    box.tool(NAMES_ITS_FILE).write({"a.txt": "bad"}).defence(*ADOPT)
    box.commit().git("mv", "a.txt", "b.txt")
    assert box.check().code == 0
    box.defence("record", "prune")
    assert (paths(box), box.check().code) == (["b.txt"], 0)


def test_what_a_sparse_checkout_lacks_is_not_stale(adopted):
    record = (adopted.root / "defence-record.toml").read_text()
    (more,) = exception("shop.money", "old/").values()
    adopted.write({"old/a.py": "float(5)\n", "defence-record.toml": record + more}).commit()
    adopted.git("sparse-checkout", "set", "web", "defence-rules")
    assert not (adopted.root / "lib").exists()
    assert adopted.check().code == 0
    assert "Dropped 0 " in adopted.defence("record", "prune").stdout
    assert "Dropped 1 " in adopted.write({"web/view.py": None}).defence("record", "prune").stdout


def test_nor_is_a_file_that_has_moved_out_of_a_sparse_checkout(adopted):
    adopted.git("mv", "web/view.py", "lib/view.py")
    adopted.commit().git("sparse-checkout", "set", "web", "defence-rules")
    assert "Dropped 0 " in adopted.defence("record", "prune").stdout


def test_a_parse_error_under_a_tool_s_own_code_makes_nothing_stale(box):
    box.tool(GIVES_UP).write({"a.txt": "bad", "b.txt": "bad"} | exception(paths="b.txt"))
    box.defence(*ADOPT)
    assert failures(box.write({"a.txt": "bad (", "b.txt": "bad ("}).check()) == {
        "a.txt::t",
        "b.txt::t",
    }
    assert "Dropped 0 " in box.defence("record", "prune").stdout
    assert "Dropped 1 " in box.write({"a.txt": "fine"}).defence("record", "prune").stdout


def test_a_file_with_an_adopted_syntax_error_is_skipped_and_never_clean(box):
    box.write({"a.json": '{\n"a": ,\n"b": 1\n}', "twice.json": '{"a": 1, "a": 2}'}).defence(*ADOPT)
    checked = box.write({"a.json": '{\n"a": ,\n"b": ]\n}'}).check()
    assert (checked.code, checked.statuses("jsonlint")) == (
        0,
        {"a.json::jsonlint": "skipped", "twice.json::jsonlint": "clean"},
    )
    assert "not checked past" in checked.reason("a.json::jsonlint")
    assert box.pytest("--defence-only").ids["a.json::jsonlint"] == "skipped"
    assert failures(box.write({"a.json": "{}"}).check()) == {RECORD}


def test_adoptions_at_once_all_survive(box):
    names = [f"{n}.json" for n in range(4)]
    box.write(dict.fromkeys(names, '{"a": 1, "a": 2}'))
    with ThreadPoolExecutor(len(names)) as pool:
        assert not any(pool.map(lambda name: box.defence(*ADOPT, name).returncode, names))
    files = [each.name for each in box.root.glob("defence-baseline*")]
    assert sorted(path for each in files for path in paths(box, each)) == names
    assert box.check().code == 0


def test_an_adoption_waits_for_one_that_is_writing(box):
    box.write({"a.json": "{"})
    with locked(box.root):
        child = subprocess.Popen([DEFENCE, *ADOPT], cwd=box.root)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(1.5)
        box.write(exception("defence.syntax", "b.json") | {"b.json": "{"})
    assert (child.wait(), box.check().code) == (0, 0)


def test_a_long_line_is_read_once_for_all_its_findings(monkeypatch):
    read, words_in = [], identity.words_in
    monkeypatch.setattr(identity, "words_in", lambda line: read.append(line) or words_in(line))
    line = "f(x) // " * 5000
    said = [Diagnostic(f"name {n}", 1, 8 * n + 1, "T1") for n in range(5000)]
    assert (len(set(identity.identities(said, line))), read) == (5000, [line])


def test_an_edit_may_repair_a_file_with_an_adopted_syntax_error_in_steps(box):
    box.write({"a.json": '{\n"a": ,\n"b": ]\n}'}).defence(*ADOPT)
    assert box.defence("apply", "edit", "a.json", '"a": ,', '"a": 1,').returncode == 0


@pytest.mark.parametrize(("count", "code"), [(1, 1), (2, 1), (3, 0)])
def test_with_no_history_another_name_needs_several_findings_in_common(box, count, code):
    text = "".join(f"a = float({n})\n" for n in range(count))
    box.write(rule() | {"old.py": text}).defence(*ADOPT)
    checked = box.write({"old.py": None, "new.py": f"{text}b = 1\n"}).commit().check()
    assert (checked.code, "new.py::rules" in failures(checked)) == (code, bool(code))


def test_a_committed_rename_is_followed_through_later_edits_and_renames(adopted):
    grown = CART + "".join(f"a{n} = {n}\n" for n in range(20))
    adopted.git("mv", "lib/cart.py", "b.py")
    assert adopted.commit().write({"b.py": grown}).check().code == 0
    adopted.commit().git("mv", "b.py", "c.py")
    assert adopted.check().code == 0
    grown += "".join(f"b{n} = {n}\n" for n in range(60))
    assert adopted.commit().write({"c.py": grown}).commit().check().code == 0
    adopted.write({"c.py": None}).commit().write({"c.py": grown}).commit()
    assert failures(adopted.check()) == {"c.py::rules", RECORD}
