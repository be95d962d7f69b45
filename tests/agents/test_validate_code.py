"""``validate_code`` through the SDK's client. A server is slow to start, so a test asks a lot."""

import json
import os
import subprocess
import sys

from tests.agents.client import serving
from tests.support import need

SCRIPTED = """
for file in files:
    said = json.loads(text(file))
    if said == "hang":
        time.sleep(100)
    elif said == "crash":
        sys.exit(3)
    else:
        reply(file, *[error(**each) for each in said.pop("errors", [])], **said)
"""


def reason(result):
    assert (result["status"], result["must_fix_before_write"]) == ("not_applicable", False)
    assert result["next_step"].startswith("NOT CHECKED")
    return result["not_applicable_reason"]


def test_the_server_describes_itself_from_the_config(box):
    box.tool(settings="rollback_on_fail = true", top="max_file_bytes = 5000")
    with serving(box, "--deadline", "7", "--no-impact", mode="legacy") as session:
        tools = {tool.name: tool for tool in session.portal.call(session.client.list_tools).tools}
        told = session.client.instructions
        assert session.validate("a.json", "1")["impact"] == {"status": "disabled"}
        assert "limit of 5,000" in session.validate("a.json", " " * 5001)["next_step"]
    assert list(tools) == ["validate_code", "propose_fixes", "list_defences", "explain"]
    schema = tools["validate_code"].input_schema
    assert "$ref" not in json.dumps(schema)
    assert schema["properties"]["files"]["maxItems"] == 50
    assert schema["properties"]["files"]["items"]["properties"]["content"]["maxLength"] == 2**20
    for fact in (", t. Able to block", ", t. The config", "5,000 bytes a file", "7 seconds"):
        assert fact in told


def test_statuses_and_what_blocks(box):
    box.tool(SCRIPTED)
    with serving(box) as session:
        assert session.validate("a.json", "{}") == {
            "status": "ok",
            "must_fix_before_write": False,
            "errors": [],
            "warnings": [],
            "infos": [],
            "impact": {"status": "not_applicable"},
            "next_step": "The validators that ran found nothing to fix.",
        }
        broken = session.validate(str(box.root / "new/a.json"), '["😀", x]')
        assert (broken["status"], broken["must_fix_before_write"]) == ("error", True)
        assert [(e["check"], e["line"], e["column"]) for e in broken["errors"]] == [
            ("defence.syntax", 1, 8)
        ]
        assert session.batch({"new/a.json": '["😀", x]'}) == {
            "must_fix_before_write": True,
            "files": [{"file_path": "new/a.json", "result": broken}],
        }

        mild = {"ok": True, "errors": [{"severity": "warning"}, {"severity": "info"}]}
        warned = session.validate("a.txt", json.dumps(mild))
        assert (warned["status"], len(warned["warnings"]), len(warned["infos"])) == (
            "warning",
            1,
            1,
        )
        strict = json.dumps({"errors": [{"severity": "warning"}]})
        linted = session.validate("a.txt", strict)
        assert (linted["status"], linted["must_fix_before_write"]) == ("error", False)

        box.tool(SCRIPTED, settings="rollback_on_fail = true")
        blocked = session.validate("a.txt", strict)
        assert (blocked["must_fix_before_write"], len(blocked["errors"])) == (True, 1)

        box.config("[validators.absent]\ncmd = 'no-such-tool {file}'\nmatch = '*.json'")
        partly = session.validate("a.json", "{}")
        assert [(e["validator"], e["status"]) for e in partly["not_checked"]] == [
            ("absent", "skipped")
        ]
        assert "NOT CHECKED by absent" in partly["next_step"]


def test_each_reason_for_not_checking(box):
    box.tool(SCRIPTED, top="exclude = ['vendor/']", settings="exclude = 'old.txt'")
    (box.outside / "secret.json").write_text("{")
    (box.root / "out").symlink_to(box.outside)
    (box.root / "link.json").symlink_to(box.outside / "secret.json")
    files = {
        "../a.json": ("{", "outside_project"),
        str(box.outside / "a.json"): ("{", "outside_project"),
        "out/secret.json": ("{", "outside_project"),
        "link.json": ("{", "outside_project"),
        "a.unknown": ("{", "unsupported_type"),
        "vendor/a.json": ("{", "ignored"),
        "old.txt": ("{", "ignored"),
        "declined.txt": ('{"skipped": "not mine"}', "ignored"),
        "big.json": ("é" * (2**19 + 1), "too_large"),
        "crash.txt": ('"crash"', "internal_error"),
        "defence.toml/a.json": ("{", "internal_error"),
    }
    with serving(box) as session:
        answer = session.batch({path: content for path, (content, _) in files.items()})
        assert [reason(each["result"]) for each in answer["files"]] == [
            expected for _, expected in files.values()
        ]
        huge = " " * (5 * 2**20)
        alone = session.validate("a.json", huge)
        assert "1,048,576" in alone["next_step"]
        assert session.batch({"a.json": huge})["files"][0]["result"] == alone
        heavy = session.batch({f"{n}.json": " " * 2**20 for n in range(5)})["files"][0]["result"]
        assert (reason(heavy), "4,194,304" in heavy["next_step"]) == ("too_large", True)
        many = session.batch({f"{n}.json": "" for n in range(51)})
        assert (reason(many), "takes 50" in many["next_step"]) == ("too_large", True)

        box.config("exclued = []")
        assert "Did you mean 'exclude'?" in session.validate("a.json", "{}")["next_step"]


def test_the_deadline_is_named_and_finished_verdicts_stand(box):
    box.tool(SCRIPTED, settings="scope = 'program'").write({"other.txt": "{}"})
    with serving(box, "--deadline", "2") as session:
        late, parsed = session.batch({"a.txt": '"hang"', "b.json": "{"})["files"]
    assert reason(late["result"]) == "timed_out"
    assert "deadline of 2 s" in late["result"]["next_step"]
    assert late["result"]["impact"]["status"] == "unavailable"
    assert parsed["result"]["must_fix_before_write"]


def test_a_malformed_request_is_refused(box):
    box.write({"a.json": "{}"})
    (box.root / "alias.json").symlink_to("a.json")
    one = {"file_path": "a.json", "content": "{}"}
    spellings = ("./a.json", "x/../a.json", str(box.root / "a.json"), "alias.json")
    requests = [
        ({}, "either"),
        (one | {"files": [one]}, "either"),
        ({"file_path": "a.json"}, "content must be"),
        (one | {"file_path": "  "}, "file_path must be"),
        (one | {"contents": ""}, "Did you mean 'content'?"),
        ({"files": []}, "at least one"),
        ({"files": [one, 3]}, "files[1] must be"),
        *(({"files": [one, one | {"file_path": each}]}, "named twice") for each in spellings),
    ]
    with serving(box) as session:
        for arguments, cause in requests:
            reply = session.call("validate_code", **arguments)
            document = reply.structured_content
            result = document["files"][0]["result"] if "files" in document else document
            assert (reply.is_error, reason(result)) == (True, "internal_error")
            assert cause in result["next_step"]
        assert "Did you mean 'validate_code'?" in session.call("validate").content[0].text


def test_a_fix_applies_after_an_emoji(box):
    need("ruff")
    box.config("[validators.ruff]\nargs = ['--select', 'F541']")
    with serving(box) as session:
        for start in ("", "\ufeff", "# 😀\r\n"):
            text = f'{start}print("😀😀", f"x")\n'
            (said,) = session.validate("a.py", text)["errors"]
            (edit,) = said["fix"]["edits"]
            units = bytearray(text.encode("utf-16-le"))
            span = slice(2 * edit["start_index"], 2 * edit["end_index"])
            units[span] = edit["new_text"].encode("utf-16-le")
            assert units.decode("utf-16-le") == f'{start}print("😀😀", "x")\n'
            assert (said["column"], said["end_column"]) == (
                (16, 20) if start == "\ufeff" else (15, 19)
            )
            assert said["see_also"].startswith("https://")


def test_the_budget_keeps_the_head_and_an_error_for_each_blocked_file(box):
    box.tool(SCRIPTED, settings="rollback_on_fail = true")
    flood = [{"line": line, "msg": "a long message " * 10} for line in range(900, 0, -1)]
    with serving(box) as session:
        one = session.validate("a.txt", json.dumps({"errors": [*flood, {"severity": "warning"}]}))
        wordy = json.dumps({"errors": [{"msg": "word " * 400, "line": n} for n in (1, 2, 3)]})
        many = session.batch({f"{n}.txt": wordy for n in range(50)})
    kept = len(one["errors"])
    assert [each["line"] for each in one["errors"]] == list(range(1, kept + 1))
    assert one["truncated"]["errors"] == {"returned": kept, "total": 900}
    assert (kept > 50, one["truncated"]["total"]) == (True, 901)
    assert all(each["result"]["errors"][0]["line"] == 1 for each in many["files"])
    for answer in (one, many):
        assert len(json.dumps(answer, separators=(",", ":"))) <= 28_000


def test_without_the_extra_the_command_says_what_to_install(box):
    start = "import sys; sys.modules['mcp'] = None; from pytest_defence.cli import main"
    command = [sys.executable, "-c", f"{start}; sys.exit(main(['serve']))"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, "pip install 'mcp>=" in done.stderr) == (2, True)
    assert box.defence("serve", "--deadline", "nan").returncode == 2
    assert "not a directory" in box.defence("serve", os.devnull).stderr


def with_every_fix(text, result):
    """The text after all the fixes of a result, applied as the instructions say."""
    fixes = [found["fix"] for found in result["errors"] if "fix" in found]
    edits = [edit for fix in fixes for edit in fix["edits"]]
    for edit in sorted(edits, key=lambda edit: edit["start_index"], reverse=True):
        text = text[: edit["start_index"]] + edit["new_text"] + text[edit["end_index"] :]
    return text


def test_the_offered_fixes_are_safe_together_and_unsaved_text_can_be_fixed_whole(box):
    need("ruff")
    box.config("[validators.ruff]\nargs = '--select F,W'\n[validators.hygiene]")
    texts = {
        "from os import path, sep\nassert x\n": "assert x\n",
        "x = 1  \ny = 2 \n": "x = 1\ny = 2\n",
        "def f():\n    import os\n\n    import sys\n": "def f():\n\n    import sys\n",
    }
    with serving(box.write({"a.py": "saved = 1 \n"})) as session:
        for text, fixed in texts.items():
            assert with_every_fix(text, session.validate("a.py", text)) == fixed

        one = session.call("propose_fixes", file_path="a.py", content="import os\nx = 1 \n")
        assert one.structured_content["contents"] == {"a.py": "x = 1\n"}
        assert "-import os" in one.structured_content["patch"]
        files = [
            {"file_path": "d/b.py", "content": "b = 1 \n"},
            {"file_path": "a.py", "content": ""},
        ]
        many = session.call("propose_fixes", files=files).structured_content
        assert (many["contents"], many["files"]) == ({"d/b.py": "b = 1\n"}, ["d/b.py"])
        for wrong in (
            {"file_path": "a.py"},
            {"file_path": "../a.py", "content": ""},
            {"file_path": "a.py", "content": "", "paths": ["."]},
            {"files": [{"file_path": "a.py", "delete": True}]},
            {"files": [files[0], files[0]]},
        ):
            assert session.call("propose_fixes", **wrong).is_error


def test_a_tool_that_crashed_or_is_missing_is_never_ok(box):
    crashing = f"[validators.t]\ncmd = '{box.script('sys.exit(3)')} {{file}}'\nmatch = '*.py'"
    box.config(f"{crashing}\n[validators.u]\ncmd = 'no-such-tool {{file}}'\nmatch = '*.json'")
    with serving(box) as session:
        for path in ("a.py", "a.json"):
            result = session.validate(path, "1")
            assert result["status"] == "warning"
            assert result["next_step"].startswith("This is no pass")
