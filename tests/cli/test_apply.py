"""``defence apply``: what lands, what is undone, and what the receipt says."""

import json
import os
import subprocess

import pytest

from pytest_defence import Operation, apply_edits
from tests.support import DEFENCE, need

STRICT = "rollback_on_fail = true\n"


def paste(name, text):
    return apply_edits([Operation("paste", name, text=text)])


def read(box, name):
    return (box.root / name).read_bytes()


def test_an_edit_lands_through_a_link_and_keeps_the_mode(box):
    box.write({"d/a.py": b"x = '--old'\r\n"})
    (box.root / "d/a.py").chmod(0o751)
    (box.root / "link.py").symlink_to("d/a.py")
    done = box.defence("apply", "edit", "../link.py", "--old", "-h", cwd="d")
    assert done.stdout == "edited a.py\n  py-syntax  0 -> 0\nlanded: 1 file changed\n"
    assert (done.returncode, read(box, "link.py")) == (0, b"x = '-h'\r\n")
    assert (box.root / "link.py").is_symlink()
    assert (box.root / "d/a.py").stat().st_mode & 0o777 == 0o751


def test_a_breaking_edit_is_rolled_back(box):
    box.write({"a.py": "x = 1\ny = 2\n"})
    done = box.defence("apply", "replace_lines", "a.py", 2, 2, stdin="y = (")
    assert (done.returncode, read(box, "a.py")) == (1, b"x = 1\ny = 2\n")
    assert "a.py:2:5: defence.syntax" in done.stdout
    assert done.stdout.endswith("did not land: py-syntax regressed on a.py; 1 file rolled back\n")


def test_a_broken_new_file_goes_with_its_directories(box):
    done = box.defence("apply", "paste", "d/e/a.json", "--format", "json", stdin="[")
    (file,) = json.loads(done.stdout)["files"]
    (row,) = file["validators"]
    assert (file["change"], file["state"], os.listdir(box.root)) == ("created", "rolled_back", [])
    assert (row["before"], row["after"], row["new"][0]["code"]) == (None, 1, "defence.syntax")


def test_a_broken_file_is_repaired_in_steps(box):
    box.write({"a.json": '{"a": ?, "a": !}'})
    assert paste("a.json", '{"a": 1, "a": !}').ok
    assert paste("a.json", '{"a": 1, "a": 2}').ok  # The duplicate was there, unseen.
    assert not paste("a.json", '{"a": 1, "a": 2').landed


def test_findings_are_compared_by_identity(box):
    need("ruff")
    box.config(f"[validators.ruff]\n{STRICT}args = '--select F401'").write({"a.py": "import os\n"})
    assert paste("a.py", "x = 1\nimport os\n").ok
    receipt = paste("a.py", "x = 1\nimport sys\n")
    ruff = receipt.files[0].comparisons[1]
    assert (receipt.landed, ruff.counts, len(ruff.new)) == (False, (1, 1), 1)


def test_a_finding_that_does_not_roll_back_is_left_on_disk(box):
    done = box.tool().defence("apply", "paste", "a.txt", stdin="bad")
    assert (done.returncode, read(box, "a.txt")) == (0, b"bad")
    assert "t  ? -> 1" in done.stdout
    assert done.stdout.endswith("1 left on disk\n")


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [("reply(files[0], skipped='no')", 0, "skipped: no"), ("sys.exit(9)", 1, "1 NOT CHECKED\n")],
)
def test_no_answer_never_rolls_back(box, body, code, said):
    box.tool(body, settings=STRICT).write({"a.txt": "old"})
    done = box.defence("apply", "paste", "a.txt", stdin="new")
    assert (done.returncode, read(box, "a.txt"), said in done.stdout) == (code, b"new", True)


def test_a_missing_tool_fails_the_edit_only_if_required(box, monkeypatch):
    box.config("[validators.t]\ncmd = 'no-such-tool {file}'")
    assert paste("a.txt", "1").ok
    monkeypatch.setenv("DEFENCE_REQUIRE", "t")
    assert paste("a.txt", "2").files[0].state == "not_checked"


def test_a_batch_is_validated_as_a_whole_and_the_slow_tier_once(box):
    body = "for f in files: reply(f, *[error()] * (not os.path.exists(text(f))))"
    slow = f"[validators.slow]\ncmd = '{box.script('reply(files[0], error())', 's.py')} {{file}}'\n"
    box.tool(body, top=f"{slow}match = 'c.md'\ntier = 'slow'\n{STRICT}", settings=STRICT)
    box.write({"c.md": "1"})
    batch = [
        {"op": "paste", "path": "a.txt", "text": "b.txt"},
        {"op": "paste", "path": "b.txt", "text": "a.txt"},
        {"op": "edit", "path": "c.md", "old": "1", "new": "2"},
        {"op": "edit", "path": "c.md", "old": "2", "new": "3"},
    ]
    done = box.defence("apply", "batch", stdin=json.dumps(batch))
    assert (done.returncode, read(box, "c.md")) == (0, b"3")
    assert box.runs() == [["a.txt", "b.txt"], ["c.md"]]
    assert "slow  ? -> 1  (not measured before)" in done.stdout


@pytest.mark.parametrize("setting", ["hooks_into = ['edit']", "opt_in = true", "exclude = 'a.*'"])
def test_a_validator_runs_only_where_it_hooks_in(box, setting):
    box.tool(settings=STRICT + setting)
    assert (paste("a.txt", "bad").ok, box.runs()) == (True, [])


GOOD = '{"op": "paste", "path": "new.py", "text": ""}'


@pytest.mark.parametrize(
    ("words", "stdin", "cause"),
    [
        ("paste ../out.py", "", "outside the project"),
        ("paste out.py", "", "outside the project"),
        ("paste a.py/b.py", "", "is not a directory"),
        ("paste pipe", "", "not a regular file"),
        ("edit a.py x y", "", "more than once, on lines 1 and 2"),
        ("edit a.py x", "", "usage: defence apply edit PATH OLD NEW"),
        ("replace none.py x y", "", "none.py: no such file"),
        ("replace_lines a.py 1 3", "", "past the end"),
        ("replace_lines a.py 1 two", "", "END must be a line number"),
        ("batch", "[", "not JSON"),
        ("batch", f'[{GOOD}, {{"op": "paste", "path": "b", "txt": ""}}]', "Did you mean 'text'"),
        ("batch", f'[{GOOD}, {{"op": "paste", "path": "\\u0000", "text": ""}}]', "file name"),
        ("batch", f'[{GOOD}, {{"op": "edit", "path": "a.py", "old": "q", "new": ""}}]', "2: a.py"),
    ],
)
def test_bad_input_is_refused_before_any_write(box, words, stdin, cause):
    box.write({"a.py": "x\nx\n"})
    os.mkfifo("pipe")
    os.symlink(box.outside / "out.py", "out.py")
    done = box.defence("apply", *words.split(), stdin=stdin)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert (sorted(os.listdir()), read(box, "a.py")) == (["a.py", "out.py", "pipe"], b"x\nx\n")


def test_a_formatter_runs_before_the_validators(box):
    mend = box.script("new = text(files[0]) + ']'; open(files[0], 'w').write(new)")
    box.config(f"[formatters.f]\ncmd = '{mend} {{file}}'\nmatch = '*.json'")
    done = box.defence("apply", "paste", "a.json", stdin="[1")
    assert (read(box, "a.json"), "formatted by f" in done.stdout) == (b"[1]", True)
    assert (paste("a.json", "[2]").landed, read(box, "a.json")) == (False, b"[1]")


@pytest.mark.parametrize(
    "body",
    [
        "open(files[0], 'w').write('[half'); sys.exit(1)",
        "open(files[0], 'w').write('[half'); reply(files[0], error())",
        "open(files[0], 'w')",
        "os.remove(files[0])",
    ],
)
def test_a_failing_formatter_loses_nothing(box, body):
    box.config(f"[formatters.f]\ncmd = '{box.script(body)} {{files}}'")
    receipt = paste("a.json", "[1]")
    assert (receipt.ok, read(box, "a.json")) == (True, b"[1]")
    assert receipt.files[0].formatted[0].failure


def test_advice_follows_what_the_edit_added(box):
    resolver = box.script("print('tests/' + os.path.basename(files[0]), file=sys.stderr); exit(3)")
    resolver = resolver.replace(" -S", "")
    box.config(f"""
        [validators.t]
        cmd = 'true {{file}}'
        resolve = '{resolver} {{file}}'
        [advice.test]
        when = "new-file"
        resolveFromValidator = true
        message = "no test"
        [advice.model]
        match = "*.py"
        hooks_into = ["append"]
        contains = 'class \\w+'
        message = "{{op}} on {{path}}: migrate"
    """)

    def advice(text):
        return apply_edits([Operation("append", "a.py", text=text)]).files[0].advice

    assert advice("class A: ...\n") == ("no test — consider tests/a.py", "append on a.py: migrate")
    assert advice("x = 1\n") == advice("class (\n") == advice("class B(\n") == ()


def test_formatters_and_advice_are_read_from_supertool_json(box):
    tidy = box.script("open(files[0], 'ab').write(b'\\n')")
    config = {
        "formatters": {
            "f": {"cmd": f"{tidy} {{file}}", "match": "d/*.py", "hooks_into": ["paste"]}
        },
        "advice": {"a": {"match": "d/*.py", "when": "new-file", "message": "test {path}"}},
    }
    box.write({".supertool.json": json.dumps(config)})
    (file,) = paste("d/e/a.py", "x").files
    assert (file.advice, read(box, "d/e/a.py")) == (("test d/e/a.py",), b"x\n")


def test_the_record_accepts_for_an_edit_what_it_accepts_for_a_sweep(box):
    record = "".join(
        f"""
        [[exception]]
        id = "{identifier}"
        validator = "{validator}"
        paths = ["{path}"]
        hazard = "A real defect in this file could go unnoticed until it is loaded."
        scope = "Only this one generated fixture, which the importer's tests read."
        """
        for identifier, validator, path in [
            ("defence.duplicate-key", "jsonlint", "a.json"),
            ("defence.not-checked", "jsonlint", "b.json"),
            ("defence.not-checked", "t", "c.txt"),
        ]
    )
    box.tool("sys.exit(9)").write({"defence-record.toml": record})
    assert paste("a.json", '{"a": 1, "a": 2}').ok
    assert paste("b.json", "[]").ok
    assert not paste("b.json", "[").landed
    assert paste("c.txt", "text").ok


def test_a_line_that_has_a_finding_can_be_edited(box):
    box.write({"a.json": '{"a": 1, "a": 2}'})
    assert paste("a.json", '{"a": 3, "a": 2}').ok
    assert not paste("a.json", '{"a": 3, "a": 2, "a": 1}').landed


@pytest.mark.catalogue
def test_mending_a_linters_parse_error_may_uncover_its_other_findings(box):
    need("shellcheck")
    box.config(f"[validators.shellcheck]\n{STRICT}").write({"a.sh": "#!/bin/sh\necho $1\nif\n"})
    assert paste("a.sh", "#!/bin/sh\necho $1\n").ok
    assert not paste("a.sh", "#!/bin/sh\necho $1\nif\n").landed


@pytest.mark.parametrize(("words", "status"), [("apply paste a", 2), ("hook", 1)])
def test_closed_input_is_a_plain_error(box, words, status):
    need("sh")
    command = ["sh", "-c", f'"$0" {words} <&-', DEFENCE]
    done = subprocess.run(command, cwd=box.root, capture_output=True, text=True, check=False)
    assert (done.returncode, os.listdir(box.root)) == (status, [])
    assert done.stderr.endswith(": standard input is closed\n")
