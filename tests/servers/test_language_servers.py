"""``lsp-diag`` answers about the current text, or not at all."""

import subprocess

import pytest

from pytest_defence.contracts import AdapterContract
from tests.support import need
from tests.trees import check_unsaved

PYRIGHT, PYLSP = "pyright-langserver --stdio", "pylsp"
TYPESCRIPT, YAML = "typescript-language-server --stdio", "yaml-language-server --stdio"
pytestmark = pytest.mark.catalogue

TSCONFIG = '{"compilerOptions": {"lib": ["es5"], "module": "node16", "resolveJsonModule": true}}'
LIB, USE = "def f(x: int): ...\n", "from lib import f\nf(1)\n"


def statuses(verdicts):
    return {file: verdict.status for file, verdict in verdicts.items()}


def status(servers, file):
    return servers.verdicts("lsp-diag", file)[file].status


def warm(box, server, settings=""):
    need(server.split()[0])
    table = f"[validators.lsp-diag]\nserver = '{server}'\nautospawn = true\ntimeout = 120"
    box.config(f"{table}\n{settings}")


def server_of(servers):
    """The daemon's children, which are its server and the shell that would reap it."""
    (daemon,) = servers.daemons()
    return subprocess.run(["pgrep", "-P", str(daemon)], capture_output=True, check=True).stdout


class TestLspDiag(AdapterContract):
    adapter, filename, tool = "lsp-diag", "a.py", "pylsp"
    good, bad, line, comment = "x = 1\n", "x = 1\nprint(y)\n", 2, "# {}"
    settings = {"server": PYLSP}


@pytest.mark.parametrize("server", [PYRIGHT, PYLSP])
def test_a_hundred_edits_on_one_server(box, servers, server):
    warm(box, server)
    box.write({"a.py": "print('é😀', y)\n"})
    (said,) = servers.verdicts("lsp-diag", "a.py")["a.py"].diagnostics
    assert (said.line, said.col) == (1, 13)
    before = server_of(servers)
    for edit in range(100):
        box.write({"a.py": f"x = {edit:3}\nprint({'xy'[edit % 2]})\n"})
        assert status(servers, "a.py") == ("clean", "finding")[edit % 2], edit
    assert server_of(servers) == before


@pytest.mark.parametrize(
    ("server", "file", "good", "bad"),
    [
        (TYPESCRIPT, "a.ts", "export let a: number = 1;\n", "\nexport let a: string = 1;\n"),
        (YAML, "a.yaml", "a: 1\nb: 2\n", "a: 1\na: 2\n"),
    ],
    ids=["typescript", "yaml"],
)
def test_a_server_that_gives_no_version_is_never_stale(box, servers, server, file, good, bad):
    warm(box, server, f"match = '{file}'")
    box.write({"tsconfig.json": TSCONFIG, file: good})
    assert servers.unsaved("lsp-diag", file, bad) == "finding"
    before = server_of(servers)
    for edit in range(10):
        box.write({file: (good, bad)[edit % 2] + "\n" * edit})
        assert status(servers, file) == ("clean", "finding")[edit % 2], edit
    assert servers.unsaved("lsp-diag", file, good) == "clean"
    (error,) = box.check(file).results[f"{file}::lsp-diag"]["errors"]
    assert error["line"] == 2
    assert server_of(servers) == before


def test_typescript_sees_imported_files(box, servers):
    warm(box, TYPESCRIPT, "match = '*.ts'")
    use = 'import { a } from "./lib";\nimport { b } from "./data.json";\nexport const c = a * b;\n'
    box.write({"tsconfig.json": TSCONFIG, "use.ts": use, "data.json": '{"b": 1}'})
    for value, expected in [("111", "clean"), ("'a'", "finding")] * 3 + [("111", "clean")]:
        box.write({"lib.ts": f"export const a = {value};\n"})
        assert status(servers, "use.ts") == expected
    (result,) = check_unsaved(box.root, {"lib.ts": b"export {};"}, ["use.ts"], select=("lsp-diag",))
    assert (result.verdict.status, status(servers, "use.ts")) == ("finding", "clean")
    box.write({"data.json": '{"b": "a"}'})
    assert status(servers, "use.ts") == "finding"


def test_pyright_sees_imported_files_and_its_config(box, servers):
    warm(box, PYRIGHT)
    config = '{"include": ["src"], "extraPaths": ["libs"], "ignore": [%s]}'
    box.write({"pyrightconfig.json": config % "", "libs/lib.py": LIB, "src/use.py": USE})
    box.write({"src/near.py": LIB, "src/other.py": USE.replace("lib", "near")})
    for library, user in (("src/near.py", "src/other.py"), ("libs/lib.py", "src/use.py")):
        for kind, expected in [("int", "clean"), ("str", "finding")] * 3 + [("int", "clean")]:
            box.write({library: LIB.replace("int", kind)})
            assert status(servers, user) == expected, library
    (box.root / "libs/lib.py").unlink()
    assert status(servers, "src/use.py") == "finding"
    box.write({"libs/lib.py": LIB})
    assert status(servers, "src/use.py") == "clean"
    box.write({"pyrightconfig.json": config % '"src/use.py"', "src/use.py": "f(\n"})
    assert status(servers, "src/use.py") == "skipped"
    box.write({"pyrightconfig.json": "{]"})
    assert "could not be parsed" in servers.verdicts("lsp-diag", "libs")["libs/lib.py"].reason


def test_unsaved_text_is_seen_and_never_lingers(box, servers):
    warm(box, PYRIGHT)
    box.write({"lib.py": LIB, "use.py": USE})

    def use_with(buffers):
        (result,) = check_unsaved(box.root, buffers, ["use.py"], select=("lsp-diag",))
        return result.verdict.status

    assert status(servers, "use.py") == "clean"
    before = server_of(servers)
    for _ in range(3):
        assert use_with({"lib.py": LIB.replace("int", "str").encode()}) == "finding"
        assert status(servers, "use.py") == "clean"
    assert servers.unsaved("lsp-diag", "lib.py", "f = 1\n") == "clean"
    assert servers.unsaved("lsp-diag", "new.py", "print(y)\n") == "finding"
    assert status(servers, "use.py") == "clean"
    assert use_with({"new.py": b"", "use.py": b"import new\n"}) == "clean"
    assert server_of(servers) == before


@pytest.mark.parametrize(
    "habits",
    [
        *("", "pull", "pull busy", "hasty", "behind", "staged", "noisy"),
        *("unversioned", "unversioned hasty", "unversioned staged", "unversioned tardy"),
    ],
)
def test_only_a_final_answer_about_this_text_counts(box, servers, habits):
    servers.lsp(habits)
    box.write({"bad.txt": "bad", "good.txt": "fine", "ignored.txt": "bad"})
    assert status(servers, "bad.txt") == "finding"
    assert statuses(servers.verdicts("lsp-diag")) == {
        "bad.txt": "finding",
        "good.txt": "clean",
        "ignored.txt": "skipped",
    }
    assert servers.events("shutdown") == [[0], [0]]


@pytest.mark.parametrize(
    ("habits", "words"),
    [("unversioned blind", "timed out"), ("pull blind", "proves nothing"), ("blind", "timed out")],
)
def test_silence_without_proof_is_no_verdict(box, servers, habits, words):
    servers.lsp(habits, "" if "pull" in habits else "timeout = 2")
    box.write({"a.txt": "fine"})
    assert words in servers.verdicts("lsp-diag")["a.txt"].reason


def test_a_server_may_be_given_its_own_canary(box, servers):
    servers.lsp("pull lax", "env.DEFENCE_LSP_CANARY = 'bad'")
    box.write({"a.txt": "fine"})
    assert status(servers, "a.txt") == "clean"


@pytest.mark.parametrize("encoding", ["", "utf-8", "utf-16", "utf-32"])
def test_columns_count_code_points(box, servers, encoding):
    servers.lsp(encoding)
    box.write({"a.txt": "\u2028\né😀 bad"})
    (said,) = servers.verdicts("lsp-diag")["a.txt"].diagnostics
    assert (said.line, said.col, said.code) == (2, 4, "7")


def test_a_text_larger_than_a_pipe(box, servers):
    servers.lsp()
    box.write({f"{n}.txt": "x" * 300_000 + "bad" for n in range(3)})
    assert set(statuses(servers.verdicts("lsp-diag")).values()) == {"finding"}


def test_a_missing_server(box):
    box.write({"a.py": ""}).config("[validators.lsp-diag]\nserver = 'no-such-server --stdio'")
    assert box.check().reason("a.py::lsp-diag") == "no-such-server is not installed"
    assert box.check("--require", "lsp-diag").statuses("lsp-diag") == {
        "a.py::lsp-diag": "no_verdict"
    }
    box.config("[validators.lsp-diag]")
    assert "needs `server`" in box.check().reason("a.py::lsp-diag")


def test_warm_unsafe_declines_before_the_server_is_asked(box, servers):
    servers.lsp(settings="warm_unsafe = ['b.d']")
    box.write({"a.txt": "bad"})
    assert "warm_unsafe" in box.check().reason("a.txt::lsp-diag")
    assert servers.started() == []


@pytest.mark.parametrize("habits", ["warns", "warns unversioned"])
def test_an_error_that_comes_after_a_warning_is_seen(box, servers, habits):
    servers.lsp(habits)
    box.write({"a.txt": "bad", "b.txt": "fine"})
    assert list(box.check().statuses("lsp-diag").values()) == ["finding", "clean"]
