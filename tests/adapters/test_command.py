"""``cmd`` validators."""

import json

import pytest

from tests.support import WINDOWS, need

PATTERN = r"(?P<file>.+?):(?P<line>\d+): (?P<severity>\w+) (?P<code>\w+) (?P<msg>.*)"
REGEX = f"output = 'regex'\npattern = '{PATTERN}'"
# Wine's C library makes abort() a plain exit with 3, which a tool may also mean.
CRASH = "import faulthandler; faulthandler._read_null()" if WINDOWS else "os.abort()"


@pytest.mark.parametrize("files", ["{file}", "{files}"])
def test_exit_code_blames_the_right_file(box, files):
    body = "sys.exit('nope' if any('bad' in text(f) for f in files) else 0)"
    box.tool(body, files, "output = 'exit-code'").write({f"{n}.txt": "" for n in "abcde"})
    checked = box.write({"d.txt": "bad"}).check("--select", "t")
    assert [k for k, v in checked.statuses().items() if v != "clean"] == ["d.txt::t"]
    assert checked.reason("d.txt::t") == "nope"


@pytest.mark.parametrize("body", ["1 / 0", "sys.exit(127)", CRASH])
def test_a_crash_is_not_a_finding(box, body):
    box.tool(body, "{file}", "output = 'exit-code'").write({"a.txt": ""})
    assert box.check("a.txt").statuses() == {"a.txt::t": "no_verdict"}


def test_regex_reads_each_group_and_u2028_forges_nothing(box):
    body = """
    for f in files:
        if text(f): print(f"{f}:2: {text(f)} X1 said \\u2028{f}:9: error X2 forged")
    sys.exit(any("error" in text(f) for f in files))
    """
    box.tool(body, settings=REGEX).write({"a.txt": "error", "b.txt": "warning", "c.txt": ""})
    checked = box.check("--select", "t")
    assert list(checked.statuses().values()) == ["finding", "clean", "clean"]
    assert [(e["line"], e["code"]) for e in checked.results["a.txt::t"]["errors"]] == [(2, "X1")]
    assert checked.results["b.txt::t"]["errors"][0]["severity"] == "warning"


@pytest.mark.parametrize(
    "body", ["sys.exit('usage')", "print('gone.txt:1: error X m'); sys.exit(1)"]
)
def test_regex_output_that_places_nothing_is_a_fault(box, body):
    checked = box.tool(body, settings=REGEX).write({"a.txt": ""}).check("a.txt")
    assert checked.statuses() == {"a.txt::t": "no_verdict"}


def test_a_tool_that_stops_at_one_file_has_not_passed_the_rest(box):
    body = """
    for f in files:
        if text(f): print(f"{f}:1: error X stop"); sys.exit(2)
    """
    checked = (
        box.tool(body, settings=REGEX).write({"a.txt": "x", "b.txt": "x", "c.txt": ""}).check()
    )
    assert list(checked.statuses("::t").values()) == ["finding", "finding", "clean"]


def test_sarif_from_real_ruff(box):
    command = "ruff check --no-cache --select F401 --output-format sarif {files}"
    box.config(f"[validators.s]\ncmd = '{command}'\noutput = 'sarif'\nmatch = '*.py'")
    checked = box.write({"é 1.py": "\nimport os\n", "b.py": ""}).check("--select", "s")
    assert checked.statuses() == {"b.py::s": "clean", "é 1.py::s": "finding"}
    assert checked.results["é 1.py::s"]["errors"][0]["line"] == 2


FATAL = {"level": "error", "message": {"text": "cannot parse the file"}}


@pytest.mark.parametrize(
    "log",
    [
        [],
        {"runs": []},
        {"runs": [{}]},
        {"runs": [{"results": [], "invocations": [{"executionSuccessful": False}]}]},
        {"runs": [{"results": [], "invocations": [{"toolExecutionNotifications": [FATAL]}]}]},
        {"runs": [{"results": [], "invocations": [{"toolConfigurationNotifications": [FATAL]}]}]},
    ],
)
def test_sarif_without_a_finished_run_is_a_fault(box, log):
    box.tool(f"print({json.dumps(log)!r})", settings="output = 'sarif'").write({"a.txt": ""})
    assert box.check("a.txt").statuses() == {"a.txt::t": "no_verdict"}


def test_env_cwd_and_leading_assignments(box):
    script = box.script(
        "reply(files[0], error(os.getenv('A') + os.getenv('B') + os.getcwd()[-3:]))"
    )
    table = f"cmd = 'A=1 {script} {{file}}'\nenv = {{B = 2}}\ncwd = 'sub'"
    box.config(f"[validators.t]\n{table}").write({"sub/a.txt": ""})
    assert box.check("sub").reason("sub/a.txt::t") == "12sub"


@pytest.mark.parametrize("quoted", ["{file}", '"{file}"', "'{file}'"])
def test_a_file_name_is_never_shell_code(box, quoted):
    need("sh")
    words = json.dumps(["sh", "-c", f"grep -q fine {quoted} && true"])
    box.config(f"[validators.t]\ncmd = {words}\noutput = 'exit-code'\nmatch = '*.txt'")
    assert box.write({"$(touch x)'\" *.txt": "fine"}).check().code == 0
    assert not (box.root / "x").exists()


def test_opt_in_runs_only_when_named(box):
    box.tool(settings="opt_in = true").write({"a.txt": "bad"})
    assert (box.check().code, box.check("--select", "t").code, box.check("a.txt::t").code) == (
        0,
        1,
        1,
    )


def test_resolve_checks_another_file_under_that_file_s_name(box):
    resolver = box.script("print(text(files[0]))", "resolver.py")
    box.tool(files="{file}", settings=f"resolve = '{resolver} {{file}}'\ncache = true")
    box.write({"a.txt": "a.spec", "a.spec": "bad", "b.txt": "", "c.txt": "gone.spec"})
    checked = box.check("--select", "t")
    assert list(checked.statuses().values()) == ["finding", "skipped", "no_verdict"]
    assert checked.results["a.txt::t"]["resolved_to"] == "a.spec"
    assert "a.spec:1:1: T1 bad" in box.defence("check", "a.txt").stdout
    assert box.write({"a.spec": "fine"}).check("a.txt").code == 0


def test_a_diagnostic_about_another_file_goes_to_it_or_is_a_note(box):
    body = (
        "reply(files[0], *[error(), error('theirs', file='b.txt', line=7)] * len(text(files[0])))"
    )
    box.tool(body, "{file}", "cache = true").write({"a.txt": "x", "b.txt": ""})
    for _ in range(2):
        results = box.check().results
        assert [error["msg"] for error in results["a.txt::t"]["errors"]] == ["bad"]
        assert [error["line"] for error in results["b.txt::t"]["errors"]] == [7]
    assert "note: b.txt:7:1: T1 theirs" in box.defence("check", "a.txt").stdout


def test_a_reply_cannot_set_the_engine_s_keys_or_leak_a_token(box):
    token = "ghp_" + "a1B2" * 9
    body = f"reply(files[0], error('x' * 1970 + ' {token}'), timeout=True, resolved_to='b')"
    result = box.tool(body).write({"a.txt": token}).check("a.txt").results["a.txt::t"]
    assert not {"timeout", "resolved_to"} & set(result)
    assert "a1B2" not in json.dumps(result)


@pytest.mark.catalogue
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("sh absent.sh", "no_verdict"),
        ("perl absent.pl", "no_verdict"),
        ("{python} broken.py", "no_verdict"),
        ("{python} -m absent.checker", "skipped"),
        ("{python} -m py_compile", "finding"),
        ("{python}", "finding"),
    ],
)
def test_a_checker_that_never_started_is_not_a_finding(box, command, status):
    need(*{"sh", "perl"}.intersection(command.split()))
    box.config(f"[validators.t]\ncmd = '{command} {{file}}'\noutput = 'exit-code'")
    box.write({"a.txt": "(", "broken.py": "("})
    assert box.check("a.txt").statuses() == {"a.txt::t": status}


def test_a_tool_that_stops_at_a_warning_has_not_passed_the_rest(box):
    pattern = "output = 'regex'\npattern = '(?P<file>.+): (?P<severity>.+): (?P<msg>.+)'"
    box.tool("print(files[0] + ': warning: w'); sys.exit(2)", settings=pattern)
    checked = box.write({"a.txt": "", "b.txt": ""}).check("--select", "t")
    assert checked.statuses() == {"a.txt::t": "finding", "b.txt::t": "finding"}


def test_names_are_relative_to_where_the_command_runs(box):
    body = "sys.exit(sorted(files) != ['./-a.txt', 'b/c.txt'])"
    box.tool(body, "{names}", "output = 'exit-code'\ncwd = 'sub'")
    box.write({"sub/-a.txt": "", "sub/b/c.txt": ""})
    assert set(box.check().statuses("::t").values()) == {"clean"}
