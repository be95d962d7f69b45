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


def test_a_command_that_rewrites_unasked_changes_only_copies_and_is_told_what_to_set(box):
    strip = "data = open(files[0], 'rb').read(); open(files[0], 'wb').write(data.rstrip())"
    names = [f"{n}.txt" for n in range(4)]
    box.tool(strip, "{file}", "output = 'exit-code'").write(dict.fromkeys(names, PNG))
    checked = box.check()
    assert set(checked.statuses("::t").values()) == {"finding"}
    assert 'output = "rewrite"' in checked.reason("3.txt::t")
    assert box.defence("fix").returncode == 1
    assert {(box.root / name).read_bytes() for name in names} == {PNG}


def test_a_file_that_someone_saves_meanwhile_does_not_stop_the_command(box):
    saved = f"open({str(box.root / 'a.txt')!r}, 'w').write('theirs')"
    box.tool(saved, settings="output = 'exit-code'").write({"a.txt": "", "b.txt": ""})
    assert box.check().statuses("::t")["b.txt::t"] == "clean"
    assert (box.root / "a.txt").read_text() == "theirs"


@pytest.mark.catalogue
def test_a_command_that_prints_no_payloads_is_told_of_output(box):
    need("codespell")
    box.config("[validators.t]\ncmd = 'codespell {files}'").write({"a.txt": "fine"})
    assert "`output`" in box.check().reason("a.txt::t")


def test_a_payload_can_say_that_its_tool_is_not_installed(box):
    body = "print(json.dumps({'skipped': 'get it', 'not_installed': True}))"
    box.tool(body).write({"a.txt": ""})
    assert box.check().statuses("::t") == {"a.txt::t": "skipped"}
    assert box.check("--require", "t").statuses("::t") == {"a.txt::t": "no_verdict"}


GENERATE = """
wanted = "".join(text(name) for name in sorted(os.listdir()) if name.endswith(".txt"))
stale = text("all.md") != wanted
open("all.md", "w").write(wanted)
open("ignored.log", "w").write("x")
sys.exit(stale)
"""


@pytest.mark.parametrize(
    ("files", "scope"), [("", "program"), ("{files}", "file"), ("{file}", "file")]
)
def test_a_generated_file_that_is_out_of_date_is_a_finding_and_is_fixed(box, files, scope):
    box.tool(GENERATE, files, f"output = 'rewrite'\nscope = '{scope}'")
    box.write({"a.txt": "a\n", "b.txt": "b\n", "all.md": "a\nc\n", ".gitignore": "*.log"}).commit()
    found = box.check().results["a.txt::t"]
    assert found["errors"][0]["msg"] == "t would change all.md"
    assert found["diff"].split("\n")[-2:] == ["-c", "+b"]
    assert box.git("status", "--porcelain") == b""
    assert box.defence("fix").returncode == 0
    assert box.git("status", "--porcelain") == b" M all.md\n"
    assert (box.root / "all.md").read_text() == "a\nb\n"


def test_a_commit_takes_in_what_is_generated_from_its_fixed_files(box):
    generate = f"cmd = '{box.script(GENERATE)}'\noutput = 'rewrite'\nscope = 'program'"
    box.config(f"[validators.hygiene]\n[validators.t]\nmatch = '*.txt'\n{generate}\n")
    box.write({"a.txt": "a\n", "all.md": "a\n", ".gitignore": "*.log\n"}).commit()
    box.write({"a.txt": "new  \n"})
    box.git("add", "a.txt")
    assert box.defence("fix", "--staged").returncode == 0
    assert box.git("show", ":all.md", ":a.txt") == b"new\nnew\n"
    assert box.git("diff") == b""


def test_a_command_that_removes_another_file_is_a_finding_with_an_unsafe_fix(box):
    box.tool("os.remove('other')", settings="output = 'rewrite'").write({"a.txt": "", "other": ""})
    assert box.check().reason("a.txt::t") == "t would remove other"
    assert box.defence("fix").returncode == 1
    assert (box.root / "other").exists()
    box.defence("fix", "--unsafe")
    assert not (box.root / "other").exists()


def test_a_whole_program_that_fails_is_placed_by_the_lines_that_it_prints(box):
    body = "print('Checking a.txt'); print('b.txt:2:3: too loud'); sys.exit(1)"
    box.tool(body, "", "output = 'rewrite'\nscope = 'program'")
    checked = box.write({"a.txt": "", "b.txt": "one\ntwo!\n"}).check()
    assert checked.statuses("::t") == {"a.txt::t": "clean", "b.txt::t": "finding"}
    said = checked.results["b.txt::t"]["errors"][0]
    assert (said["line"], said["col"], said["msg"]) == (2, 3, "too loud")


def test_a_fix_command_that_fails_and_changes_nothing_is_named(box):
    broken = box.script("print('no such flag'); sys.exit(2)", "fix.py")
    box.tool(settings=f"fix = '{broken} {{files}}'").write({"a.txt": "bad"})
    assert "it exited 2: no such flag" in box.defence("fix").stdout
