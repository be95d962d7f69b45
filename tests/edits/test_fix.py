"""`defence fix` on the work tree."""

import json
import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.rules.support import ADOPT
from tests.support import DEFENCE, UNPRIVILEGED, examples, need

RUFF = "[validators.ruff-format]\n[validators.ruff]\nargs = '--select=E401,F401,F841'\n"


def rewriter(box, name, change, keys="match = '*.txt'", table="validators"):
    """A table for a command that puts each file's bytes, `data`, through an expression."""
    body = f"""
        for file in files:
            data = open(file, "rb").read()
            new = {change}
            open(file, "wb").write(new)
    """
    output = "output = 'rewrite'" if table == "validators" else ""
    return (
        f"[{table}.{name}]\ncmd = '{box.script(body, f'{name}.py')} {{files}}'\n{output}\n{keys}\n"
    )


def fix(box, *args):
    done = box.defence("fix", "--format", "json", *args)
    document = json.loads(done.stdout)
    refused = {each["file"]: (each["by"], each["reason"]) for each in document["not_fixed"]}
    return done.returncode, {each["file"]: each["by"] for each in document["fixed"]}, refused


def read(box, name):
    return (box.root / name).read_bytes()


def test_linters_and_then_formatters_take_turns_until_it_is_clean(box):
    need("ruff")
    box.config(RUFF).write({"a.py": "import os,sys\nx = ( 1 )\n", "b.py": "y = 2\n"})
    assert "`defence fix` would mend 4 findings." in box.defence("check").stdout
    assert fix(box) == (0, {"a.py": ["ruff", "ruff-format"]}, {})
    assert read(box, "a.py") == b"x = 1\n"
    assert fix(box) == (0, {}, {})


def test_an_unsafe_fix_waits_to_be_asked_for(box):
    need("ruff")
    source = "def f():\n    unused = g()\n"
    box.config(RUFF).write({"a.py": source})
    assert (fix(box), read(box, "a.py")) == ((1, {}, {}), source.encode())
    assert (fix(box, "--unsafe")[0], read(box, "a.py")) == (0, b"def f():\n    g()\n")


def test_only_files_with_a_finding_go_to_a_fix_command_and_in_one_batch(box):
    mend = box.script("[open(f, 'w').write('good') for f in files]; sys.exit(1)", "mend.py")
    box.tool(settings=f"fix = '{mend} {{files}}'")
    box.write({"a.txt": "bad", "b.txt": "bad", "c.txt": "fine"})
    assert "`defence fix` may mend 2 findings." in box.defence("check").stdout
    box.log.unlink()
    assert fix(box) == (0, {"a.txt": ["t"], "b.txt": ["t"]}, {})
    assert box.runs()[1] == ["a.txt", "b.txt"]
    box.log.unlink()
    fix(box)
    assert box.runs() == [["a.txt", "b.txt", "c.txt"]]  # Just what a check costs.


def test_a_formatter_table_fixes_and_gives_no_item(box):
    box.config(rewriter(box, "loud", "data.upper()", table="formatters")).write({"a.txt": "x"})
    assert box.check().statuses("loud") == {}
    assert fix(box, "--select", "tomllint")[1] == {}
    assert (fix(box), read(box, "a.txt")) == ((0, {"a.txt": ["formatters.loud"]}, {}), b"X")


def test_fixers_that_undo_each_other_are_both_named_and_change_nothing(box):
    tables = rewriter(box, "first", "data.replace(b'1', b'2')")
    tables += rewriter(box, "up", "data.upper()") + rewriter(box, "down", "data.lower()")
    code, fixed, refused = fix(box.config(tables).write({"a.txt": "Aa1", "b.txt": "1"}))
    assert (code, fixed, read(box, "a.txt")) == (1, {"b.txt": ["first"]}, b"Aa1")
    assert (sorted(refused["a.txt"][0]), "undo each other" in refused["a.txt"][1]) == (
        ["down", "up"],
        True,
    )


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ("data + b'('", "it broke the file"),
        ("data + b'#'", "still changing after 10 turns"),
        ("b''", "it emptied the file"),
        ('__import__("atexit").register(os.remove, file) and data', "removes"),
        ("sys.exit(3)", "exited 3"),
        ("data.decode(errors='replace').encode()", "not UTF-8"),
    ],
)
def test_a_harmful_turn_is_dropped_and_named_and_other_files_are_still_fixed(box, change, why):
    change = f"({change}) if b'x' in data else data.upper()"
    box.config(rewriter(box, "f", change, "match = '*.py'", "formatters"))
    source = b"# coding: latin-1\nx = '\xe9'\n"
    _, fixed, refused = fix(box.write({"a.py": source, "b.py": "b = 1\n"}))
    assert why in refused["a.py"][1]
    assert (list(fixed), read(box, "a.py"), read(box, "b.py")) == (["b.py"], source, b"B = 1\n")


def test_the_turns_before_and_after_a_dropped_one_stay(box):
    json_files = "match = '*.json'"
    tables = rewriter(box, "one", "data.replace(b'1', b'2')", json_files)
    tables += rewriter(box, "breaks", "data.rstrip(b']')", json_files)
    tables += rewriter(box, "three", "data.replace(b'3', b'4')", json_files)
    _, fixed, refused = fix(box.config(tables).write({"a.json": "[1, 3]"}), "--skip", "jsonlint")
    assert (read(box, "a.json"), fixed) == (b"[2, 4]", {"a.json": ["one", "three"]})
    assert refused["a.json"][0] == ["breaks"]


def test_a_validator_that_is_left_out_takes_no_turn(box):
    box.config(rewriter(box, "loud", "data.upper()") + rewriter(box, "trim", "data.strip()"))
    assert fix(box.write({"a.txt": "a "}), "--skip", "loud")[1] == {"a.txt": ["trim"]}


@pytest.mark.catalogue
def test_prettier_never_costs_a_latin_1_byte(box):
    need("prettier")
    box.config("[validators.prettier-check]").write({"a.js": b"let a  =  'caf\xe9'\n"})
    fix(box)
    assert b"caf\xe9" in read(box, "a.js")


def test_mode_line_ends_byte_order_mark_and_links_survive(box):
    as_text = "open(file, encoding='utf-8-sig').read().upper().encode()"
    box.config(rewriter(box, "loud", f"{as_text} if b'x' in data else data"))
    box.write({"dos.txt": b"\xef\xbb\xbfx\r\ny\r\n", "run.txt": "x", "real": "x", "hard.txt": "x"})
    (box.root / "run.txt").chmod(0o751)
    (box.root / "link.txt").symlink_to("real")
    os.link(box.root / "hard.txt", box.outside / "twin")
    assert fix(box)[0] == 0
    assert read(box, "dos.txt") == b"\xef\xbb\xbfX\r\nY\r\n"
    assert (box.root / "run.txt").stat().st_mode & 0o777 == 0o751
    assert ((box.root / "link.txt").is_symlink(), read(box, "real")) == (True, b"X")
    assert (box.outside / "twin").read_bytes() == b"X"


def test_line_ends_change_when_that_is_the_fix(box):
    box.config(rewriter(box, "unix", "data.upper().replace(b'\\r', b'')"))
    assert (fix(box.write({"a.txt": b"x\r\n"}))[0], read(box, "a.txt")) == (0, b"X\n")


def test_what_someone_saves_meanwhile_wins(box):
    saves = f"open({str(box.root / 'a.txt')!r}, 'w').write('theirs') and data.upper()"
    box.config(rewriter(box, "loud", saves, table="formatters")).write({"a.txt": "a", "b.txt": "b"})
    done = box.defence("fix")
    assert "NOT FIXED by formatters.loud, 1 file: someone else saved the file" in done.stdout
    assert (read(box, "a.txt"), read(box, "b.txt")) == (b"theirs", b"B")


def test_a_read_only_file_is_left_and_named(box):
    box.config(rewriter(box, "loud", "data.upper()")).write({"a.txt": "a", "b.txt": "b"})
    (box.root / "a.txt").chmod(0o444)
    done = subprocess.run([*UNPRIVILEGED, DEFENCE, "fix"], capture_output=True, text=True)
    assert (done.returncode, "read-only" in done.stdout) == (1, True)
    assert (read(box, "a.txt"), read(box, "b.txt")) == (b"a", b"B")


def test_a_fix_that_would_break_our_own_config_is_not_made(box):
    change = "data.replace(b'\\nmatch', b'\\nmach')"
    before = read(box.config(rewriter(box, "f", change, "match = '*.toml'")), "defence.toml")
    assert "unknown key" in fix(box)[2]["defence.toml"][1]
    assert read(box, "defence.toml") == before


def test_a_fix_that_outruns_the_record_says_how_to_prune_it(box):
    need("ruff")
    box.config(RUFF).write({"a.py": "import os\n"}).defence(*ADOPT)
    assert fix(box) == (0, {}, {})  # What the record accepts calls for no fix.
    done = box.write({"a.py": "import os\nimport re\n"}).defence("fix", "a.py")
    assert (read(box, "a.py"), "defence record prune" in done.stdout) == (b"", True)


def test_each_project_s_files_go_to_its_own_fixers(box):
    box.config("projects = 'sub'\n" + rewriter(box, "f", "data.upper()"))
    own = rewriter(box, "g", "data.replace(b'a', b'b')").replace("validators.g", "validators.f")
    fix(box.write({"sub/defence.toml": own, "a.txt": "a", "sub/a.txt": "a"}))
    assert (read(box, "a.txt"), read(box, "sub/a.txt")) == (b"A", b"b")


@pytest.mark.parametrize("more", [["--defence-only"], ["-n", "2"]])
def test_pytest_fixes_and_then_runs(box, more):
    need("ruff")
    box.config(RUFF).write({"test_a.py": "import os\ndef test_a(): assert 'os' not in globals()\n"})
    assert box.pytest("--defence-fix", "--collect-only").returncode == 0
    assert b"import os" in read(box, "test_a.py")
    done = box.pytest("--defence-fix", *more)
    assert (done.returncode, "fixed by ruff and ruff-format, 1 file" in done.output) == (0, True)
    assert ("test_a" in done.ids) == ("-n" in more)


PARTS = [b"a", b"B", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xe9", b"-- x\n", b"\\ y", b"\x0c"]
CONTENTS = st.lists(st.sampled_from(PARTS), max_size=12).map(b"".join)
NAMES = ["a.txt", "d/b c.txt", 'é"\\.txt', "t\tn\n.txt", "-x.txt", "d/e/f.txt"]


@settings(max_examples=examples(8), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(contents=st.lists(CONTENTS, min_size=len(NAMES), max_size=len(NAMES)))
def test_the_patch_equals_the_fix_and_a_second_fix_changes_nothing(box, contents):
    box.config("[validators.hygiene]\n" + rewriter(box, "loud", "data.upper()")).git("init", "-q")
    files = dict(zip(NAMES, contents, strict=True))

    def held():
        return {name: read(box, name) for name in NAMES}

    box.write(files)
    shown = subprocess.run([DEFENCE, "fix", "--diff"], capture_output=True)
    assert (held(), shown.returncode) == (files, int(bool(shown.stdout)))
    apply = ["git", "apply", "--allow-empty", "--whitespace=nowarn"]
    subprocess.run(apply, input=shown.stdout, check=True)
    patched = held()
    fix(box.write(files))
    assert held() == patched
    assert (fix(box)[1], held()) == ({}, patched)
