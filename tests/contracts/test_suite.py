"""Each clause catches an adapter that breaks it, and says what to do."""

import re
import subprocess

import pytest

from pytest_defence import Adapter, Clean, Diagnostic, Finding, NotInstalled, Skipped, ToolFault
from pytest_defence.contracts import AdapterContract

LINT = r"""
[ -e broken ] && exit 3
for f; do
  [ -e ignore ] && { echo "ignored $f"; continue; }
  [ -r "$f" ] || exit 2
  echo "read $f"
  grep -Hn bad "$f"
done
exit 0
"""


class Sound(Adapter):
    name, match, tool = "lint", "*.txt", "lint"

    def output(self, batch):
        return batch.run(*batch.args).stdout

    def lines(self, output):
        return output.split("\n")

    def check(self, batch):
        lines = self.lines(self.output(batch))
        hits = filter(None, (re.match(r"(.+?):(\d+):(.*)", line) for line in lines))
        said = [Diagnostic(hit[3], int(hit[2]), file=batch.locate(hit[1])) for hit in hits]
        read = [file for file in batch.files if f"read {batch.arg(file)}" in lines]
        ignored = any(line.startswith("ignored") for line in lines)
        return batch.judge(said, examined=read, otherwise=Skipped("ignored") if ignored else None)


class Contract(AdapterContract):
    filename, good, bad, line = "a.txt", "fine\n", "fine\nbad\n", 2
    ignored, broken_config = {"ignore": ""}, {"broken": ""}

    @pytest.fixture(autouse=True)
    def _lint(self, lint):
        pass


@pytest.fixture
def lint(fake_tool, monkeypatch):
    monkeypatch.setenv("PATH", fake_tool.script("lint", LINT)["PATH"])


class TestSound(Contract):
    adapter = Sound


def faulty(**methods):
    return type("Faulty", (Sound,), methods)


def always(verdict):
    return faulty(check=lambda self, batch: dict.fromkeys(batch.files, verdict))


def optimistic(*swallowed):
    """Calls a file clean when the sound adapter has nothing to say, or raises ``swallowed``."""

    def check(self, batch):
        try:
            verdicts = Sound.check(self, batch)
        except swallowed:
            verdicts = {}
        return {f: v if isinstance(v := verdicts.get(f), Finding) else Clean() for f in batch.files}

    return faulty(check=check)


def first_only(self, batch):
    return dict.fromkeys(batch.files, Clean()) | Sound.check(self, batch.only(batch.files[:1]))


def through_a_shell(self, batch):
    return batch.run("-c", f"lint {' '.join(batch.args)}", tool="sh").stdout


def untimed(self, batch):
    with subprocess.Popen(["lint"]) as child:
        batch.cancelled.wait()
        child.kill()
    return ""


def fixing(self, batch):
    output = Sound.output(self, batch)
    (batch.root / batch.files[-1]).write_text("fixed")
    return output


FAULTS = [
    ("good_is_clean", always(Skipped("no")), {}, "expected a clean verdict"),
    ("bad_is_found_at_its_line", always(Finding((Diagnostic("x", 1),))), {}, "Lines count from 1"),
    ("bad_is_found_anywhere_in_a_batch", faulty(check=first_only), {"position": 2}, "batch_size"),
    ("odd_name_works", faulty(output=through_a_shell), {"stem": "a b"}, "never through a shell"),
    ("absent_tool_is_never_clean", optimistic(NotInstalled), {}, "how to install"),
    ("silent_tool_is_never_clean", optimistic(), {}, "needs proof"),
    ("noisy_tool_is_never_clean", optimistic(), {}, "cannot be read is no verdict"),
    ("crashing_tool_is_never_clean", optimistic(ToolFault), {}, "exit code"),
    ("hanging_tool_is_never_clean", optimistic(ToolFault), {}, "A timeout is no verdict"),
    ("hanging_tool_is_never_clean", faulty(output=untimed), {}, "still running after"),
    ("missing_file_is_never_clean", optimistic(ToolFault), {}, "what it opened"),
    ("ignored_file_is_never_clean", optimistic(), {}, "Report a skip"),
    ("broken_config_gives_no_verdict", optimistic(ToolFault), {}, "Raise ToolFault"),
    (
        "echoed_u2028_makes_no_second_finding",
        faulty(lines=lambda _, out: out.splitlines()),
        {},
        "LF, CR",
    ),
    ("checked_file_is_not_modified", faulty(output=fixing), {}, "turns fixing off"),
]


@pytest.mark.parametrize(("clause", "adapter", "args", "mend"), FAULTS, ids=[f[0] for f in FAULTS])
def test_a_faulty_adapter_is_caught(lint, run_adapter, fake_tool, clause, adapter, args, mend):
    contract = type("Case", (Contract,), {"adapter": adapter})()
    fakes = {"fake_tool": fake_tool} if "_tool_" in clause else {}
    with pytest.raises((AssertionError, pytest.fail.Exception), match=mend):
        getattr(contract, f"test_{clause}")(run_adapter, **fakes, **args)


def test_every_clause_has_a_faulty_adapter():
    clauses = {name for name in vars(AdapterContract) if name.startswith("test_")}
    assert clauses >= {f"test_{fault[0]}" for fault in FAULTS}


DECLARED = """
from pytest_defence.contracts import AdapterContract

class TestMine(AdapterContract):
    adapter = {adapter!r}
    filename, good, bad, line = "a.txt", "", "bad", 1
"""


def test_a_command_s_own_replies_are_held_to_the_schema(box):
    command = box.script("reply(files[0], duration_ms=1, count=True)") + " {file}"
    run = box.write({"test_mine.py": DECLARED.format(adapter=command)}).pytest()
    assert run.ids["test_good_is_clean"] == "failed"
    assert "count: must be an integer from 0, not True" in run.stdout
    assert not [name for name in run.ids if "ignored" in name]


def test_a_missing_tool_skips_unless_tools_are_required(box, monkeypatch):
    box.write({"test_mine.py": DECLARED.format(adapter="no-such-tool {file}")})
    monkeypatch.setenv("DEFENCE_REQUIRE_TOOLS", "")
    assert set(box.pytest().ids.values()) == {"skipped"}
    monkeypatch.setenv("DEFENCE_REQUIRE_TOOLS", "1")
    assert set(box.pytest().ids.values()) == {"failed"}
