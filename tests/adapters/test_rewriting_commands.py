"""Commands that change their files, whether or not the config says so."""

import pytest

from tests.support import need

SHOUT = """
changed = [file for file in files if text(file) != text(file).upper() and "stuck" not in text(file)]
for file in changed:
    loud = text(file).upper()
    open(file, "w").write(loud)
sys.exit(bool(changed) or any("stuck" in text(file) for file in files))
"""
PNG = b"\x89PNG\r\n\x1a\n\0\0 \n"


@pytest.mark.parametrize("files", ["{files}", "{file}"])
def test_a_rewriting_command_runs_on_copies_and_its_change_is_the_finding(box, files):
    contents = {"a.txt": "ONE\ntwo\n", "b.txt": "LOUD\n", "c.txt": "stuck\n"}
    box.tool(SHOUT, files, "output = 'rewrite'\nbad = 'quiet'").write(contents)
    checked = box.check()
    first = checked.results["a.txt::t"]
    assert (first["errors"][0]["line"], first["diff"].split("\n")[-2:]) == (2, ["-two", "+TWO"])
    assert checked.results["b.txt::t"]["evidence"] == "canary"
    assert checked.results["c.txt::t"]["status"] == "finding"  # It failed, and changed nothing.
    assert {name: (box.root / name).read_text() for name in contents} == contents


def test_a_rewriting_command_reaches_neither_its_neighbours_nor_the_index(box):
    body = "open('other', 'w').write('x'); open(files[0], 'w').write('x'); os.system('git add -A')"
    box.tool(body, settings="output = 'rewrite'").write({"a.txt": "", "other": ""}).commit()
    assert box.check().statuses("::t") == {"a.txt::t": "finding"}
    assert box.git("status", "--porcelain") == b""


def test_a_command_that_rewrites_unasked_is_stopped_and_undone(box):
    strip = "data = open(files[0], 'rb').read(); open(files[0], 'wb').write(data.rstrip())"
    names = [f"{n}.txt" for n in range(40)]
    box.tool(strip, "{file}", "output = 'exit-code'").write(dict.fromkeys(names, PNG))
    checked = box.check()
    assert set(checked.statuses("::t").values()) == {"no_verdict"}
    assert 'output = "rewrite"' in checked.reason("9.txt::t")
    assert "types" in checked.reason("9.txt::t")
    assert len(box.runs()) < len(names)
    assert {(box.root / name).read_bytes() for name in names} == {PNG}


def test_a_file_that_someone_saves_meanwhile_does_not_stop_the_command(box):
    saved = f"open({str(box.root / 'a.txt')!r}, 'w').write('theirs')"
    box.tool(saved, settings="output = 'exit-code'").write({"a.txt": "", "b.txt": ""})
    assert box.check().statuses("::t")["b.txt::t"] == "clean"
    assert (box.root / "a.txt").read_text() == "theirs"


def test_a_command_that_prints_no_payloads_is_told_of_output(box):
    need("codespell")
    box.config("[validators.t]\ncmd = 'codespell {files}'").write({"a.txt": "fine"})
    assert "`output`" in box.check().reason("a.txt::t")


def test_a_payload_can_say_that_its_tool_is_not_installed(box):
    body = "print(json.dumps({'skipped': 'get it', 'not_installed': True}))"
    box.tool(body).write({"a.txt": ""})
    assert box.check().statuses("::t") == {"a.txt::t": "skipped"}
    assert box.check("--require", "t").statuses("::t") == {"a.txt::t": "no_verdict"}
