"""What a change breaks elsewhere, with the real tools, through the server and the command."""

from typing import NamedTuple

import pytest

from pytest_defence.edits import impact
from pytest_defence.tree.overlay import Overlay
from pytest_defence.workspace import Workspace
from tests.agents.client import serving
from tests.support import need


class Program(NamedTuple):
    """``library`` loses or gains a parameter, which breaks line ``line`` of ``caller`` alone."""

    tool: str
    library: str
    before: str
    after: str
    caller: str
    line: int
    files: dict


PYTHON = Program(
    "",
    "lib.py",
    "def f(a: int) -> None: ...\n",
    "def f(a: str) -> None: ...\n",
    "app.py",
    3,
    {"app.py": "from lib import f\nold: int = ''\nf(1)\n", "pyproject.toml": "[tool.mypy]\n"},
)
PROGRAMS = {
    "mypy": PYTHON._replace(tool="mypy"),
    "pyright": PYTHON._replace(tool="pyright"),
    "tsc-check": Program(
        "tsc",
        "src/lib.ts",
        "export function f(a: number) {}\n",
        "export function f(a: string) {}\n",
        "src/app.ts",
        3,
        {
            "src/app.ts": "import { f } from './lib';\nconst old: number = '';\nf(1);\n",
            "tsconfig.json": '{"compilerOptions": {"lib": ["es5"], "types": []}}',
        },
    ),
    "go-vet": Program(
        "go",
        "lib/lib.go",
        "package lib\n\nfunc F(a int) {}\n",
        "package lib\n\nfunc F(a string) {}\n",
        "app/app.go",
        6,
        {
            "app/app.go": 'package app\n\nimport "m/lib"\n\nfunc G(a int) { a = a }\n'
            "func H()      { lib.F(1) }\n",
            "go.mod": "module m\n\ngo 1.18\n",
        },
    ),
    "cargo-check": Program(
        "cargo",
        "src/lib.rs",
        "pub fn f(_: u8) {}\n",
        "pub fn f(_: &str) {}\n",
        "src/main.rs",
        3,
        {
            "src/main.rs": 'fn main() {\n    let _: u8 = "old";\n    p::f(1);\n}\n',
            "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n',
        },
    ),
}
# Each file must hold the word that lib.txt does.
AGREES = """
word = text("lib.txt")
for file in files:
    if word == "crash" or text(file) == "silent":
        continue
    reply(file, *[error(f"lacks {word}")] * (word not in text(file)))
"""


@pytest.mark.catalogue
@pytest.mark.parametrize("validator", PROGRAMS)
def test_a_new_signature_is_reported_in_its_caller_and_an_older_error_is_not(box, validator):
    program = PROGRAMS[validator]
    need(program.tool)
    box.config(f"[validators.{validator}]\ntimeout = 200")
    box.write({program.library: program.before, **program.files})
    with serving(box, "--deadline", "280") as session:
        result = session.validate(program.library, program.after)
    assert (result["errors"], result["must_fix_before_write"]) == ([], False)
    assert result.get("not_checked") is None
    assert result["impact"]["status"] == "computed"
    (broken,) = result["impact"]["breaks"]
    assert broken["file"] == program.caller
    assert [each["line"] for each in broken["diagnostics"]] == [program.line]


def test_each_status_through_the_server(box):
    box.tool(AGREES, settings="scope = 'program'").write({"lib.txt": "a"})
    with serving(box) as session:
        assert session.validate("lib.txt", "b")["impact"] == {"status": "not_applicable"}
        box.write({"app.txt": "a"})
        unchanged = session.validate("lib.txt", "a")
        assert unchanged["impact"] == {"status": "computed"}
        assert "does not show that none is affected" in unchanged["next_step"]
        assert session.validate("lib.txt", "crash")["impact"]["status"] == "unavailable"

        box.write({"third.txt": "a", "quiet.txt": "silent"})
        files = session.batch({"lib.txt": "b", "app.txt": "b"})["files"]
        first, second = (each["result"] for each in files)
        assert [broken["file"] for broken in first["impact"]["breaks"]] == ["third.txt"]
        assert (second["impact"]["stated_under"], "breaks" in second["impact"]) == (0, False)
        for result in (first, second):
            assert result["status"] == "ok"
            assert "adds findings to 1 other file" in result["next_step"]
            assert result["impact"]["unchecked_dependants"] == {"returned": 1, "total": 2}


def test_the_bound_keeps_the_nearest_files_and_says_so(box, monkeypatch):
    monkeypatch.setattr(impact, "MAX_DEPENDANTS", 1)
    box.tool(AGREES, settings="scope = 'program'")
    box.write({"lib.txt": "a", "a/far.txt": "a", "z/near.txt": "a"})
    workspace, texts = Workspace.load(box.root), {"lib.txt": b"b", "z/new.txt": b"b"}
    edit = workspace.plan_edit(Overlay.of_texts(workspace.tree, texts.items()), texts)
    found = impact.impact_of(workspace, edit)
    assert [each.pair.path for each in found["lib.txt"].breaks] == ["z/near.txt"]
    assert (found["lib.txt"].compared, found["lib.txt"].total) == (1, 2)


def test_the_command_shows_it_and_still_exits_zero(box):
    box.tool(AGREES, settings="scope = 'program'").write({"lib.txt": "a", "app.txt": "a"})
    options = ("--stdin-path", "lib.txt", "--impact")
    done = box.defence("check", *options, stdin="b")
    assert done.returncode == 0
    assert "adds findings to 1 other file.\napp.txt:1:1: T1 lacks b" in done.stdout
    (broken,) = box.check(*options, stdin="b").document["impact"]["breaks"]
    assert (broken["file"], broken["diagnostics"][0]["msg"]) == ("app.txt", "lacks b")
    assert "needs --stdin-path" in box.defence("check", "--impact").stderr
