"""Whole refactors through the MCP server: edits, moves and deletions, fixes, and the budget."""

import json
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_defence.agents.server.answer import Answer, render
from pytest_defence.agents.server.budget import dumps, fitted
from pytest_defence.agents.server.diagnostics import Positions
from pytest_defence.agents.server.options import RESPONSE_BYTES
from pytest_defence.edits.impact import Impact
from pytest_defence.model import Diagnostic, Finding, NoVerdict, Pair, Result
from tests.agents.client import serving
from tests.agents.test_impact import AGREES
from tests.support import examples, need

LIBRARY = "def total() -> int:\n    return ''\n"
PROGRAM = {
    "defence.toml": "[validators.mypy]\n",
    "pyproject.toml": "[tool.mypy]\n",
    "lib.py": LIBRARY,
    "app.py": "from lib import total\n",
}


def ask(session, **arguments):
    return session.call("validate_code", **arguments).structured_content


def renaming(path, old="total", new="subtotal"):
    return {"file_path": path, "edits": [{"old_text": old, "new_text": new, "replace_all": True}]}


def broken(result):
    return [each["file"] for each in result["impact"].get("breaks", ())]


def ages(result):
    return [(each["check"], each["new"]) for each in result["errors"]]


def test_each_kind_of_change_names_the_importer_and_keeps_old_findings_old(box):
    need("mypy")
    with serving(box.write(PROGRAM)) as session:
        for change in (renaming("lib.py"), {"file_path": "lib.py", "move_to": "sums.py"}):
            result = ask(session, **change)
            assert (ages(result), broken(result)) == ([("return-value", False)], ["app.py"])
            assert result["impact"]["breaks"][0]["diagnostics"][0]["new"] is True
            assert "The saved file has those errors too" in result["next_step"]
        gone = ask(session, file_path="lib.py", delete=True)
        assert (gone["not_applicable_reason"], broken(gone)) == ("deleted", ["app.py"])

        worse = ask(session, file_path="lib.py", move_to="sums.py", content=f"y\n{LIBRARY}")
        assert ages(worse) == [("name-defined", True), ("return-value", False)]
        assert ages(ask(session, file_path="copy.py", content=LIBRARY)) == [("return-value", True)]
        saved = ask(session, file_path="lib.py", on_disk=True)
        assert (ages(saved), broken(saved)) == ([("return-value", None)], [])

        whole = [{"file_path": "lib.py", "move_to": "sums.py"}, renaming("app.py", "lib", "sums")]
        moved, importer = (each["result"] for each in ask(session, files=whole)["files"])
        assert (broken(moved), importer["status"]) == ([], "ok")


def test_a_change_that_does_not_fit_is_refused_whole(box):
    box.write({"a.json": "[1, 1]", "b.json": "1", "big.json": "1" * 5000})
    once = [{"old_text": "1", "new_text": "2"}]
    requests = [
        ({"file_path": "a.json", "edits": once}, "more than once"),
        (renaming("a.json"), "not in the file"),
        (renaming("c.json"), "no such file"),
        (renaming("big.json", "1", "1" * 5000), "over the limit"),
        ({"file_path": "c.json", "delete": True}, "no such file"),
        ({"file_path": "a.json", "move_to": "b.json"}, "is there already"),
        ({"file_path": "a.json", "edits": once, "content": ""}, "cannot be used together"),
        ({"file_path": "a.json", "delete": True, "move_to": "c"}, "cannot be used together"),
        ({"file_path": "a.json", "delete": "yes"}, "true or false"),
        ({"file_path": "a.json", "edits": [{"old_text": "", "new_text": ""}]}, "not empty"),
    ]
    with serving(box) as session:
        for arguments, cause in requests:
            reply = session.call("validate_code", **arguments)
            assert (reply.is_error, reply.structured_content["status"]) == (True, "not_applicable")
            assert cause in reply.structured_content["next_step"]
        assert "no such file" in ask(session, file_path="c.json", on_disk=True)["next_step"]
        outward = ask(session, file_path="a.json", move_to="../a.json")
        assert outward["not_applicable_reason"] == "outside_project"


def test_eleven_files_that_break_twenty_name_each_once(box):
    wordy = AGREES.replace('*[error(f"lacks {word}")]', '*[error("long " * 100)] * 9')
    importers = {f"importer{n}.txt": "a" for n in range(20)}
    box.tool(wordy, settings="scope = 'program'").write({"lib.txt": "a", **importers})
    with serving(box) as session:
        reply = session.batch({"lib.txt": "b", **{f"{n}.txt": "c" for n in range(10)}})
    text = dumps(reply)
    assert len(text) <= RESPONSE_BYTES
    assert [text.count(f'"{name}"') for name in importers] == [1] * 20


def test_the_patch_is_that_of_fix(box):
    box.config("[validators.hygiene]\n")
    files = {"a.txt": "é \n", "d/b.txt": "b", "huge.txt": "x \n" * 9000, "latin.txt": b"\xe9 \n"}
    with serving(box.write(files).commit()) as session:
        narrow = session.call("propose_fixes", paths=["d"]).structured_content
        whole = session.call("propose_fixes").structured_content
        assert session.call("propose_fixes", paths=[str(box.outside)]).is_error
    assert narrow["patch"] == box.defence("fix", "--diff", "d").stdout
    assert (whole["files"], whole["left_out"]) == (["a.txt", "d/b.txt"], ["huge.txt", "latin.txt"])
    subprocess.run(["git", "apply"], input=whole["patch"].encode(), check=True)
    assert [(box.root / name).read_text() for name in whole["files"]] == ["é\n", "b\n"]


def test_a_fixer_that_hangs_is_ended_at_the_deadline(box):
    hanging = box.script("time.sleep(200)", "fixer.py")
    box.tool(settings=f"fix = '{hanging} {{files}}'\ntimeout = 200").write({"a.txt": "bad"})
    with serving(box, "--deadline", "2") as session:
        reply = session.call("propose_fixes")
    assert (reply.is_error, "deadline of 2 s" in reply.structured_content["error"]) == (True, True)


def test_the_lookups_keep_to_the_budget(box):
    box.config(
        "\n".join(f"[validators.v{n}]\nforbid = 'x'\nsummary = '{'é' * 300}'" for n in range(200))
    )
    with serving(box) as session:
        listed = session.call("list_defences").structured_content
    assert len(dumps(listed).encode()) <= RESPONSE_BYTES
    assert (len(listed["validators"]) > 10, "defence list" in listed["truncated"]) == (True, True)


texts = st.builds(str.__mul__, st.sampled_from('a😀\x01"'), st.sampled_from([1, 30, 1024]))
counts = st.sampled_from([0, 1, 40])


@settings(max_examples=examples(50))
@given(st.sampled_from([1, 11, 50]), texts, texts, counts, counts, counts, st.booleans())
def test_the_budget_holds_for_every_input(files, path, word, said, silent, others, blocked):
    finding = Finding((Diagnostic(word, line=1, code=word, see_also=word),) * said, 1)
    results = [Result(Pair(path, word), finding)]
    results += [Result(Pair(path, f"{word}{n}"), NoVerdict(word)) for n in range(silent)]
    breaks = [Result(Pair(f"{path}{n}", word), finding) for n in range(others)]
    impact = Impact("computed", breaks, 1, 2, word)
    answers = [Answer(results, [word] * blocked, impact=impact)] * files
    reply = render(answers, [path] * files, lambda file: Positions(""))
    assert len(dumps(reply).encode()) <= RESPONSE_BYTES
    verdicts = [
        (e["result"]["status"], e["result"]["must_fix_before_write"]) for e in reply["files"]
    ]
    assert verdicts == [("error", blocked)] * files


@given(texts, counts, counts)
def test_any_document_is_fitted(word, width, depth):
    document = {"rows": [{f"{word}{n}": [word] * (depth // 8) for n in range(width)}] * 2}
    assert len(json.dumps(fitted(document, "cut"), ensure_ascii=False, separators=",:")) <= 28_000
