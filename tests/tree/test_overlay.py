"""Unsaved text is checked under its real name, and the project is left as it was."""

import os
import tempfile

import pytest

from pytest_defence.errors import UsageError
from tests.support import need, sandboxes
from tests.trees import check_unsaved, contents


@pytest.fixture(autouse=True)
def _nothing_left_behind(box, monkeypatch):
    scratch = box.outside / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield
    assert os.listdir(scratch) == []


def check(box, buffers, **options):
    before = contents(box.root)
    encoded = {name: text.encode() for name, text in buffers.items()}
    results = check_unsaved(box.root, encoded, **options)
    assert contents(box.root) == before
    assert "scratch" not in repr(results)
    return {"::".join(result.pair): result.verdict for result in results}


def statuses(verdicts):
    return {pair: verdict.status for pair, verdict in verdicts.items()}


def test_parsers_judge_the_buffer_and_need_nothing_else(box):
    box.write({"a.json": "{"}).config("exclude = ['vendor/']")
    verdicts = check(box, {"a.json": "{}", "new/b.py": "x = (\n", "vendor/c.json": "{", "d": ""})
    assert statuses(verdicts) == {"a.json::jsonlint": "clean", "new/b.py::py-syntax": "finding"}
    assert "1 | x = (" in verdicts["new/b.py::py-syntax"].diagnostics[0].source_context
    assert sandboxes() == []


@pytest.mark.parametrize("base", ["configs/base.toml", "../common/base.toml"])
def test_ruff_sees_the_real_name_and_an_extended_config(box, base):
    need("ruff")
    ignores = "[lint.per-file-ignores]\n'src/loose.py' = ['T201']"
    box.config("[validators.ruff]").write(
        {"ruff.toml": f"extend = '{base}'\n{ignores}", base: "lint.select = ['F', 'T201']"}
    )
    buffers = {"src/loose.py": "print(1)\n", "src/strict.py": "print(1)\n"}
    assert statuses(check(box, buffers, select=("ruff",))) == {
        "src/loose.py::ruff": "clean",
        "src/strict.py::ruff": "finding",
    }


def test_a_tool_sees_the_rest_of_the_repository_around_the_project(box):
    need("ruff")
    box.write({".git/HEAD": "", "lint/base.toml": "lint.select = ['T201']"})
    inner = {"defence.toml": "[validators.ruff]", "ruff.toml": "extend = '../../lint/base.toml'"}
    box.write({f"apps/one/{name}": text for name, text in inner.items()})
    checked = box.check("--stdin-path", "a.py", cwd="apps/one", stdin="print(1)\n")
    assert checked.results["a.py::ruff"]["errors"][0]["code"] == "T201"


def test_a_relative_script_runs_and_its_writes_stay_in_the_sandbox(box):
    script = (
        "import os, sys, words\n"
        "for name in 'data/log a.txt alias out/x .tool_cache/x node_modules/.cache/x'.split():\n"
        "    os.makedirs(os.path.dirname(name) or '.', exist_ok=True)\n"
        "    open(name, 'a').write('!')\n"
        "print(words.WORD, open('node_modules/dep/x').read(), os.path.dirname(os.getcwd()))\n"
        "sys.exit(1)\n"
    )
    box.config(
        "[validators.t]\ncmd = '{python} tools/t.py {file}'\nmatch = '*.txt'\noutput = 'exit-code'"
    )
    box.write({"tools/t.py": script, "tools/words.py": "WORD = 'no'", "data/log": "", "a.txt": ""})
    box.write({".gitignore": ".tool_cache\nout", ".tool_cache/x": "", "node_modules/dep/x": "dep"})
    box.write({"node_modules/.cache/x": "", "out/x": ""})
    (box.root / "alias").symlink_to(box.root / "data/log")
    failure, *writes = check(box, {"b.txt": ""})["b.txt::t"].diagnostics
    assert failure.msg == f"no dep {box.root.parent}"
    changed = [write.msg.partition(",")[0] for write in writes]
    assert changed == ["t would change a.txt", "t would change data/log"]


def test_a_program_sees_the_buffers_through_links(box):
    body = "reply(files[0], error(text('node_modules/@x/lib/b.txt') + text('alias')))"
    box.tool(body, "{file}", "scope = 'program'").write({"lib/b.txt": "old"})
    (box.root / "alias").symlink_to("lib/b.txt")
    (box.root / "node_modules/@x").mkdir(parents=True)
    (box.root / "node_modules/@x/lib").symlink_to("../../lib")
    assert check(box, {"lib/b.txt": "new"})["lib/b.txt::t"].diagnostics[0].msg == "newnew"


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["../a.json"], "outside the project"),
        (["out/a.json"], "outside the project"),
        (["dir"], "not a regular file"),
        (["new/"], "names a directory"),
        (["a.json/b.json"], "is not a directory"),
        (["a\0.json"], "null"),
        (["a.json", "dir/../a.json"], "named twice"),
        (["a.json", "alias.json"], "named twice"),
        (["x.json", "x.json/y.json"], "both a file and a directory"),
    ],
)
def test_a_bad_name_is_refused(box, names, cause):
    box.write({"a.json": "{}", "dir/b": ""})
    (box.root / "out").symlink_to(box.outside)
    (box.root / "alias.json").symlink_to("a.json")
    with pytest.raises(UsageError, match=cause):
        check(box, dict.fromkeys(names, "{}"))


def test_the_command_checks_standard_input(box):
    box.config("").write({"src/a.json": "{}"})
    done = box.defence("check", "--stdin-path", "a.json", cwd="src", stdin='{"a": }')
    assert (done.returncode, done.stdout.partition(" defence.syntax")[0]) == (1, "a.json:1:7:")
    fine = box.check("--stdin-path", "new.json", "--select", "@syntax", stdin="[]")
    assert (fine.code, fine.statuses()) == (0, {"new.json::jsonlint": "clean"})
    assert box.defence("check", "--stdin-path", "a.json", "src").returncode == 2


def test_a_required_tool_that_is_absent_gives_no_verdict(box):
    box.config("[validators.t]\ncmd = 'no-such-tool {file}'\nmatch = '*.txt'")
    assert box.check("--stdin-path", "a.txt").statuses() == {"a.txt::t": "skipped"}
    assert box.check("--stdin-path", "a.txt", "--require", "t").code == 1


@pytest.mark.catalogue
def test_a_break_is_not_also_a_note(box):
    need("tsc")
    box.config("[validators.tsc-check]").write({"tsconfig.json": "{}"})
    box.write({"a.ts": "export const a = 1;", "b.ts": 'import {a} from "./a"; a.toFixed();'})
    done = box.defence("check", "--stdin-path", "a.ts", "--impact", stdin="export const a = true;")
    assert done.stdout.count("b.ts:1:") == 1
    assert "note:" not in done.stdout
