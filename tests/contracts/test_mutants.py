"""Adapters with one planted bug each, and the clause that must fail for it."""

import contextlib
import inspect
import itertools
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_defence import Adapter, Clean, Diagnostic, Finding, NotInstalled, Skipped, ToolFault
from pytest_defence.contracts import AdapterContract
from pytest_defence.model import POSSIBLE_FIX, SILENT, Fix, Patch
from tests.contracts.programs import SITE, Site

LINT = r"""
[ -e .lintrc ] && read -r mode < .lintrc
[ "$mode" = broken ] && exit 3
for f; do
  [ -r "$f" ] || exit 2
  [ "$mode" = ignore ] && echo "ignored $f" || echo "read $f"
done
[ "$mode" ] || grep -Hn -e bad -e '(\[{' -- "$@"
exit 0
"""


class Sound(Adapter):
    """Objects to the word "bad", and to text that opens three brackets, which "does not parse"."""

    name, match, tool = "lint", "*.txt", "lint"
    cacheable, config_files, version_args = True, (".lintrc",), ()
    writes_files = False

    def output(self, batch):
        return batch.run(*batch.args).stdout

    def lines(self, output):
        return output.split("\n")

    def locate(self, batch, name):
        return batch.locate(name)

    def column(self, source):
        return source.find("bad") + 1

    def said(self, batch, lines):
        for hit in filter(None, (re.match(r"(.+?):(\d+):(.*)", line) for line in lines)):
            file, line, source = self.locate(batch, hit[1]), int(hit[2]), hit[3]
            if "bad" in source:
                yield Diagnostic("bad", line, self.column(source), "B1", file=file, fix=Fix("mend"))
            else:
                yield Diagnostic("it does not parse", line, code="defence.syntax", file=file)

    def check(self, batch):
        lines = self.lines(self.output(batch))
        read = [file for file in batch.files if f"read {batch.arg(file)}" in lines]
        ignored = Skipped("ignored") if any(each.startswith("ignored") for each in lines) else None
        return batch.judge(self.said(batch, lines), examined=read, otherwise=ignored)

    def mend(self, data):
        return data.replace(b"bad", b"fine")

    def fix(self, batch, *, unsafe=False):
        with batch.rewriting() as patches:
            for file in batch.files:
                Path(batch.path(file)).write_bytes(self.mend(batch.read(file)))
        return patches


class Five(AdapterContract):
    filename, good, bad, line = "a.txt", "fine\n", "fine\nso bad\n", 2

    @pytest.fixture(autouse=True)
    def _lint(self, lint):
        pass


OPTIONAL = {
    "col": 4,
    "code": "B1",
    "findings": 1,
    "fixed": "fine\nso fine\n",
    "broken": "([{\n",
    "ignored": {".lintrc": "ignore\n"},
    "broken_config": {".lintrc": "broken\n"},
    "relaxed": {".lintrc": "relax\n"},
    "bare": "lint a.txt x/a.txt",
    "bare_failure": r"^(.+?):\d+:",
    "layouts": [{"a.txt": "fine\n", "x/a.txt": "bad\n", "a.text": "bad\n"}],
}


@pytest.fixture
def lint(fake_tool, monkeypatch):
    for name, script in (("lint", LINT), ("site", SITE)):
        monkeypatch.setenv("PATH", fake_tool.script(name, script)["PATH"])


def mutant(**members):
    return type("Mutant", (Sound,), members)


class TestSound(Five):
    adapter = Sound


TestSoundWithEveryDeclaration = type(
    "TestSoundWithEveryDeclaration", (Five,), {"adapter": mutant(bad=["bad", "([{"]), **OPTIONAL}
)


PROGRAM = {
    "good": "see target\n",
    "support": {"site.cfg": "\n", "target": "anchor\n"},
}
SIBLING = {**PROGRAM, "breaks_good": {"target": ""}}
MARKER = {**PROGRAM, "bad_marker": {"site.cfg": "odd\n"}}
TestSoundProgram = type("TestSoundProgram", (Five,), {"adapter": Site, **SIBLING, **MARKER})


def program(**members):
    return type("Mutant", (Site,), members)


def without_the_marker(self, batch, output):
    return Site.diagnostics(self, batch, re.sub(r"site\.cfg:.*\n", "", output))


def leaving_a_report(self, batch):
    output = Site.output(self, batch)
    (batch.cwd / "report.log").write_text(output)
    return output


def remembering(self, batch):
    return vars(self).setdefault("outputs", {}).setdefault(batch.root, Site.output(self, batch))


def always(verdict):
    return mutant(check=lambda self, batch: dict.fromkeys(batch.files, verdict))


def optimistic(*swallowed):
    """Calls a file clean when the sound adapter has nothing to say, or raises ``swallowed``."""

    def check(self, batch):
        verdicts = {}
        with contextlib.suppress(*swallowed):
            verdicts = Sound.check(self, batch)
        return {f: v if isinstance(v := verdicts.get(f), Finding) else Clean() for f in batch.files}

    return mutant(check=check)


def reading(part, otherwise=SILENT):
    """Runs the tool on only this slice of a batch."""

    def check(self, batch):
        rest = dict.fromkeys(batch.files, otherwise) if otherwise else {}
        return rest | Sound.check(self, batch.only(batch.files[part]))

    return mutant(check=check)


def hearing(change, **members):
    """Passes the list of a run's diagnostics through ``change``."""
    return mutant(said=lambda *args: change(list(Sound.said(*args))), **members)


def saying(**fields):
    return hearing(lambda said: [replace(each, **fields) for each in said])


def patching(change):
    return mutant(fix=lambda self, batch: change(Sound.fix(self, batch)))


def first_of_each_file(said):
    return {each.file: each for each in reversed(said)}.values()


def until_a_parse_error(said):
    return said[: next((n + 1 for n, d in enumerate(said) if d.code == "defence.syntax"), None)]


def without_parse_errors(said):
    return [each for each in said if each.code != "defence.syntax"]


def by_base_name(self, batch, name):
    return {Path(file).name: file for file in batch.files}[Path(name).name]


def to_every_namesake(self, batch, lines):
    for said in Sound.said(self, batch, lines):
        namesakes = (file for file in batch.files if Path(file).name == Path(said.file).name)
        yield from (replace(said, file=file) for file in namesakes)


def blaming_the_whole_batch(self, batch, lines):
    return [replace(d, file=file) for d in Sound.said(self, batch, lines) for file in batch.files]


def only_in_utf8_files(self, batch, lines):
    for found in Sound.said(self, batch, lines):
        if "\ufffd" not in batch.read(found.file).decode(errors="replace"):
            yield found


def through_a_shell(self, batch):
    return batch.run("-c", f"lint {' '.join(batch.args)}", tool="sh").stdout


def with_its_own_config(self, batch):
    return batch.run(
        "-c", 'mkdir x; cp "$@" x; cd x; lint "$@"', "sh", *batch.args, tool="sh"
    ).stdout


def untimed(self, batch):
    with subprocess.Popen(["lint"]) as child:
        batch.cancelled.wait()
        child.kill()
    return ""


def writing(self, batch):
    output = Sound.output(self, batch)
    (batch.root / batch.files[-1]).write_text("fixed")
    return output


def also_running(line, **members):
    """Runs a line of shell before the tool, as if the tool did that."""

    def output(self, batch):
        return batch.run("-c", f'{line}; lint "$@"', "sh", *batch.args, tool="sh").stdout

    return mutant(output=output, **members)


def assuming(*bad, part=slice(None)):
    """Has only the tool's silence for a pass, and runs it on this slice of a batch."""

    def check(self, batch):
        verdicts = Sound.check(self, batch.only(batch.files[part]))
        return {f: v if isinstance(v := verdicts.get(f), Finding) else SILENT for f in batch.files}

    return mutant(check=check, bad=bad)


def in_place(self, batch):
    patches = Sound.fix(self, batch)
    for file, patch in patches.items():
        (batch.root / file).write_bytes(patch.data)
    return patches


def swapping_texts(patches):
    texts = [each.data for each in reversed(patches.values())]
    return {
        file: patches[file]._replace(data=data) for file, data in zip(patches, texts, strict=True)
    }


def case(name, adapter, clause, words, declared=()):
    """Unless more is ``declared``, the contract has only the five required names."""
    declared = declared if isinstance(declared, dict) else {key: OPTIONAL[key] for key in declared}
    return pytest.param(adapter, clause, words, declared, id=name)


NO_CONFIGS = mutant(config_files=())
LAYOUT = ("bare", "bare_failure", "layouts")
CACHE = "cache_notices_a_config_change"
READS, WRITES = "cache_key_holds_all_that_is_read", "tool_writes_nothing_in_the_project"
NESTED, RUNS = "nested_project_gets_its_own_verdicts", "each_run_judges_the_files_as_they_are"
SEEN, KEPT = "change_in_a_sibling_is_seen", "finding_about_the_marker_is_kept"
STRAY, SPELT = "check_leaves_no_file_behind", "no_declaration_is_misspelt"
MUTANTS = [
    case("skips all", always(Skipped("no")), "good_is_clean", "expected a clean verdict"),
    case("line 1", saying(line=1), "bad_is_found_at_its_line", "Lines count from 1"),
    case("constant line", saying(line=2), "line_moves_with_the_fault", "stayed at line 2"),
    case("column off the line", saying(col=80), "column_is_right", "beyond the end"),
    case(
        "column in bytes",
        mutant(column=lambda _, source: source.encode().find(b"bad") + 1),
        "column_is_right",
        "outside ASCII, expected 4, not .7",
    ),
    case(
        "column in UTF-16 units",
        mutant(column=lambda _, source: len(source.split("bad")[0].encode("utf-16")) // 2),
        "column_is_right",
        "outside ASCII, expected 4, not .5",
    ),
    case(
        "column in bytes, after a word that the fault needs",
        mutant(
            lines=lambda _, output: re.sub(r".*:\d+:(?!.*so bad).*", "", output).split("\n"),
            column=lambda _, source: source.encode().find(b"bad") + 1,
        ),
        "column_is_right",
        "outside ASCII, expected 6, not .9",
        {"bad": "fine\nx so bad\n"},
    ),
    case(
        "column converted from bytes, though it was not in bytes",
        mutant(column=lambda _, s: len(s.encode()[: s.find("bad")].decode(errors="ignore")) + 1),
        "column_is_right",
        "outside ASCII, expected 7, not .4",
        {"bad": "fine\nso so bad\n"},
    ),
    case("end past the file", saying(end_line=7, end_col=2), "end_is_in_the_file", r"at \(7, 2"),
    case("length as the end", saying(end_line=2, end_col=3), "end_is_in_the_file", r"at \(2, 3"),
    case(
        "passes over what is not UTF-8",
        mutant(said=only_in_utf8_files),
        "undecodable_byte_hides_no_finding",
        "out of examined",
    ),
    case(
        "column from 0",
        mutant(column=lambda _, source: source.find("bad")),
        "column_is_right",
        "expected 4, but got .3",
        ["col"],
    ),
    case("constant column", saying(col=1), "column_is_right", "expected 4", ["col"]),
    case(
        "first finding of a file",
        hearing(first_of_each_file),
        "every_finding_of_a_file_is_kept",
        "twice as often",
    ),
    case(
        "first finding of a file, in its own words",
        hearing(lambda said: [replace(each, msg="no") for each in first_of_each_file(said)]),
        "every_finding_of_a_file_is_kept",
        "expected 2, but got 1",
        {"bad": "fine\nbad\nbad\n", "findings": 2},
    ),
    case("duplicates", hearing(lambda said: said * 2), "no_finding_is_listed_twice", "2 times"),
    case(
        "duplicates with no column",
        hearing(lambda said: [replace(each, col=None) for each in said * 2]),
        "no_finding_is_listed_twice",
        "2 times",
    ),
    case(
        "duplicates in other words",
        hearing(lambda said: said + [replace(each, msg="again") for each in said]),
        "no_finding_is_listed_twice",
        "expected 1, but got 2",
        ["findings"],
    ),
    case(
        "splitlines",
        mutant(lines=lambda _, output: output.splitlines()),
        "echoed_u2028_makes_no_second_finding",
        "LF, CR",
    ),
    case("trusts a missing file", optimistic(ToolFault), "missing_file_is_never_clean", "opened"),
    case(
        "drops parse errors",
        hearing(without_parse_errors),
        "broken_file_is_never_clean",
        "say so in clean_means",
        ["broken"],
    ),
    case("dead first canary", mutant(bad=["ok", "bad"]), "canaries_are_objected_to", "b'ok'"),
    case("dead later canary", mutant(bad=["bad", "ok"]), "canaries_are_objected_to", "b'ok'"),
    case("first file", reading(slice(1)), "bad_is_found_anywhere_in_a_batch", "batch_size"),
    case("last file", reading(slice(-1, None)), "bad_is_found_anywhere_in_a_batch", "'f0.txt'"),
    case(
        "first file, with a canary that it passes alone",
        assuming("bad", part=slice(1)),
        "bad_is_found_anywhere_in_a_batch",
        "misses a bad example among other files",
    ),
    case(
        "blames the whole batch",
        mutant(said=blaming_the_whole_batch),
        "bad_is_found_anywhere_in_a_batch",
        "the good file",
    ),
    case(
        "first finding of a batch",
        hearing(lambda said: said[:1]),
        "every_bad_file_of_a_batch_is_found",
        "Keep every finding",
    ),
    case(
        "first 20 findings",
        hearing(lambda said: said[:20]),
        "every_bad_file_of_a_batch_is_found",
        "lift any limit",
    ),
    case("first 20 files", reading(slice(20)), "long_batch_is_read_to_its_end", "batch_size"),
    case(
        "first 20 files, and no word on the rest",
        reading(slice(20), None),
        "long_batch_is_read_to_its_end",
        "'no_verdict'",
    ),
    case(
        "base name",
        mutant(locate=by_base_name),
        "files_with_one_base_name_are_told_apart",
        "the bad one of two",
    ),
    case(
        "every namesake",
        mutant(said=to_every_namesake),
        "files_with_one_base_name_are_told_apart",
        "the good one of two",
    ),
    case("shell", mutant(output=through_a_shell), "odd_name_works", "never through a shell"),
    case("halts", hearing(until_a_parse_error), "broken_file_hides_no_other", "halts = true"),
    case("writes", mutant(output=writing), "checked_file_is_not_modified", "turns fixing off"),
    case("trusts absence", optimistic(NotInstalled), "absent_tool_is_never_clean", "install"),
    case("trusts silence", optimistic(), "silent_tool_is_never_clean", "needs proof"),
    case("trusts noise", optimistic(), "noisy_tool_is_never_clean", "cannot be read"),
    case("trusts a crash", optimistic(ToolFault), "crashing_tool_is_never_clean", "exit code"),
    case("trusts a hang", optimistic(ToolFault), "hanging_tool_is_never_clean", "A timeout"),
    case("no timeout", mutant(output=untimed), "hanging_tool_is_never_clean", "still running"),
    case("trusts an ignore", optimistic(), "ignored_file_is_never_clean", "a skip", ["ignored"]),
    case(
        "trusts a broken config",
        optimistic(ToolFault),
        "broken_config_gives_no_verdict",
        "Raise ToolFault",
        ["broken_config"],
    ),
    case(
        "hides the config",
        mutant(output=with_its_own_config),
        "relaxed_config_is_obeyed",
        "its own config",
        ["relaxed"],
    ),
    case("caches past relaxed", NO_CONFIGS, CACHE, "With relaxed.* .lintrc in", ["relaxed"]),
    case("caches past ignored", NO_CONFIGS, CACHE, "With ignored", ["ignored"]),
    case("caches past broken_config", NO_CONFIGS, CACHE, "With broken_config", ["broken_config"]),
    case(
        "caches on a config's presence",
        mutant(config_files=(), landmarks=(".lintrc",)),
        CACHE,
        "With ignored, the cache gave the result for relaxed",
        ["relaxed", "ignored"],
    ),
    case(
        "one canary, for a rule that is off",
        assuming("bad"),
        "canaries_spare_a_relaxed_project",
        "Add a text",
        ["relaxed"],
    ),
    case("undeclared config", NO_CONFIGS, READS, "for .lintrc, and"),
    case("config in the home", also_running("cat ~/.lintrc"), READS, "for ~/.lintrc, and"),
    case("config above", also_running("cd ..; test -e up.cfg; cd $OLDPWD"), READS, "for ../up.cfg"),
    case("reads a neighbour", also_running("cat f1.txt >&2"), READS, "for f1.txt, and"),
    case(
        "nested config, keyed only at the top",
        also_running("test -e twin/x.cfg", inputs=lambda _, batch, __: [batch.cwd / "x.cfg"]),
        READS,
        "for twin/x.cfg, and",
    ),
    case(
        "reads a landmark",
        also_running("cat words >&2", landmarks=["words"]),
        READS,
        "for words, and",
        {"support": {"words": ""}},
    ),
    case(
        "reads from a sandbox",
        also_running("test -d styles", writes_files=True),
        READS,
        "for styles, and",
    ),
    case(
        "excuses something else",
        also_running("test -e a.cfg; test -e b.cfg"),
        READS,
        "for b.cfg, and",
        {"harmless": {"a.cfg": "It sets colours."}},
    ),
    case("excuses with no reason", Sound, READS, "no reason", {"harmless": {"*": ""}}),
    case("writes a cache", also_running("mkdir .cache"), WRITES, "wrote .cache in"),
    case("writes and tidies up", also_running("(: > x; mv x y); rm y"), WRITES, "wrote x, y in"),
    case("removes a cache if there is one", also_running("unlink .old"), WRITES, "wrote .old in"),
    case("changes a mode", also_running("chmod +x f1.txt"), WRITES, "wrote f1.txt in"),
    case("forgets locate", program(locate=lambda _, __, name: name), NESTED, "locate", PROGRAM),
    case(
        "forgets locate, where cwd is set",
        program(markers=(), locate=lambda _, __, name: name),
        NESTED,
        "locate",
        PROGRAM,
    ),
    case(
        "runs at the root",
        program(output=lambda self, batch: Site.output(self, replace(batch, cwd=batch.root))),
        NESTED,
        "batch.cwd",
        PROGRAM,
    ),
    case("keeps state", program(output=remembering)(), RUNS, "has become bad", PROGRAM),
    case(
        "says each finding once",
        program(output=lambda _, batch: batch.run("--since", str(batch.cache_dir)).stdout),
        RUNS,
        "in the last run too",
        PROGRAM,
    ),
    case("caches a program by file", program(scope="file"), SEEN, "Set scope", SIBLING),
    case(
        "caches a program by file, with no sibling declared",
        program(scope="file"),
        READS,
        "for f1.txt, target, and",
        PROGRAM,
    ),
    case(
        "consults only its batch",
        program(consulted=lambda _, batch, __: [batch.root / file for file in batch.files]),
        SEEN,
        "a change to target",
        SIBLING,
    ),
    case(
        "consults only what exists",
        program(consulted=lambda *args: filter(Path.exists, Site.consulted(*args))),
        "sibling_that_appears_is_seen",
        "in vain",
        SIBLING,
    ),
    case(
        "takes any exit code",
        program(output=lambda _, batch: batch.run(ok=None).stdout),
        "tool_that_fails_after_its_report_is_never_clean",
        "exits 101",
        PROGRAM,
    ),
    case(
        "drops the marker", program(diagnostics=without_the_marker), KEPT, "nothing fails", MARKER
    ),
    case(
        "drops the marker, with none declared",
        program(diagnostics=without_the_marker),
        KEPT,
        "nothing fails",
        PROGRAM,
    ),
    case("does not match the marker", program(match="*.txt"), KEPT, "to match", MARKER),
    case("leaves a report", program(output=leaving_a_report), STRAY, "report.log", PROGRAM),
    case(
        "leaves a report in its sandbox",
        program(output=leaving_a_report, writes_files=True),
        STRAY,
        "report.log",
        PROGRAM,
    ),
    case("misspelt attribute", program(config_file=["x"]), SPELT, "mean config_files"),
    case("misspelt method", program(depend_on=lambda *_: ()), SPELT, "mean depends_on"),
    case("misspelt scope", program(scope="programme"), SPELT, "mean 'program'"),
    case(
        "misspelt in a plain class",
        type("Plain", (), {"name": "p", "match": "*", "check": Site.check, "marker": ["x"]}),
        SPELT,
        "mean markers",
    ),
    case("misspelt in the contract", Sound, SPELT, "mean relaxed", {"relaxd": {}}),
    case("no bad", assuming(), "silence_has_a_canary", "Declare bad"),
    case(
        "wrong fix",
        mutant(mend=lambda _, data: data.replace(b"bad", b"")),
        "fix_makes_fixed",
        "Expected fix to make",
        ["fixed"],
    ),
    case("no fix", mutant(fix=Adapter.fix), "fix_makes_fixed", "but got None", ["fixed"]),
    case(
        "wrong base",
        patching(lambda made: {f: Patch.between(p.data, p.data) for f, p in made.items()}),
        "patch_fits_its_own_file",
        "made for other content",
    ),
    case(
        "swaps patches",
        patching(lambda made: dict(zip(made, reversed(made.values()), strict=True))),
        "patch_fits_its_own_file",
        "made for other content",
    ),
    case("swaps texts", patching(swapping_texts), "patch_fits_its_own_file", "in a batch"),
    case(
        "fixes a batch's first file",
        patching(lambda made: dict(itertools.islice(made.items(), 1))),
        "patch_fits_its_own_file",
        "in a batch None",
    ),
    case(
        "changes a good file",
        mutant(mend=lambda self, data: Sound.mend(self, data).upper()),
        "fix_leaves_good_alone",
        "changed the good example",
    ),
    case(
        "not idempotent",
        mutant(mend=lambda self, data: Sound.mend(self, data).replace(b"so", b"so so")),
        "second_fix_changes_nothing",
        "changed its own result",
    ),
    case(
        "misses a file of the tool's",
        mutant(match="/*.txt"),
        "fails_where_the_bare_tool_does",
        "x/a.txt: the bare tool fails it, but here it is not matched",
        LAYOUT,
    ),
    case(
        "takes a file that the tool does not",
        mutant(match="*.{txt,text}"),
        "fails_where_the_bare_tool_does",
        "a.text: the bare tool does not fail it",
        LAYOUT,
    ),
    case("fixes in place", mutant(fix=in_place), "fix_only_returns_patches", "batch.rewriting"),
    case(
        "leaves the finding",
        mutant(mend=lambda _, data: data.replace(b"so ", b"")),
        "fix_mends_the_finding",
        "still there",
    ),
    case("promises a fix", patching(lambda _: {}), "fix_mends_the_finding", "still there"),
    case("mends unannounced", saying(fix=None), "mended_finding_says_so", "Set Diagnostic.fix"),
]
CLAUSES = {name.removeprefix("test_") for name in dir(AdapterContract) if name[:5] == "test_"}


def needs_a_fake(clause):
    return "fake_tool" in inspect.signature(getattr(AdapterContract, f"test_{clause}")).parameters


@pytest.fixture
def run_clause(lint, run_adapter, fake_tool):
    def run(contract, clause):
        if clause in (READS, WRITES) and sys.platform != "linux":
            pytest.skip("only Linux has strace")
        test = getattr(contract, f"test_{clause}")
        fakes = {"fake_tool": fake_tool} if needs_a_fake(clause) else {}
        marks = getattr(test, "pytestmark", [])
        for args in [{m.args[0]: value} for m in marks for value in m.args[1]] or [{}]:
            test(run_adapter, **fakes, **args)

    return run


def contract_for(adapter, declared=()):
    return type("Case", (Five,), {"adapter": adapter, **dict(declared)})()


@pytest.mark.parametrize(("adapter", "clause", "words", "declared"), MUTANTS)
def test_a_mutant_fails_its_clause(run_clause, adapter, clause, words, declared):
    with pytest.raises((AssertionError, pytest.fail.Exception), match=words):
        run_clause(contract_for(adapter, declared), clause)


def test_every_clause_has_a_mutant_and_is_passed_by_the_sound_adapter():
    assert {each.values[1] for each in MUTANTS} == CLAUSES
    here = CLAUSES if sys.platform == "linux" else CLAUSES - {READS, WRITES}
    sound = (TestSound, TestSoundWithEveryDeclaration, TestSoundProgram)
    for clause in here:
        assert any(getattr(contract, f"test_{clause}") for contract in sound), clause


def test_a_fault_in_a_shared_batch_fails_only_its_own_clause(run_clause, run_adapter):
    contract = contract_for(mutant(output=through_a_shell))
    for clause in ("bad_is_found_anywhere_in_a_batch", "long_batch_is_read_to_its_end"):
        run_clause(contract, clause)
    with pytest.raises(AssertionError, match="'a b"):
        contract.test_odd_name_works(run_adapter)


def test_the_batch_clauses_share_two_runs(run_clause):
    runs = []
    contract = contract_for(mutant(output=lambda *args: runs.append(1) or Sound.output(*args)))
    for clause in CLAUSES:
        if re.search("batch|odd_name|not_modified", clause):
            run_clause(contract, clause)
    assert len(runs) == 2


def canned(self, batch):
    script = 'lint "$@" | sed "s/:[0-9]*:so bad/:2:so bad/"'
    return batch.run("-c", script, "sh", *batch.args, tool="sh").stdout


class Parser(Adapter):
    """In process. Its files start with a header, and it stops at the first fault."""

    name, match, in_process = "parser", "*.txt", True

    def check(self, batch):
        return {file: self.verdict(batch.text(file).split("\n")) for file in batch.files}

    def verdict(self, lines):
        if lines[0] != "head" or "head" in lines[1:]:
            return Finding((Diagnostic("wrong", 2),))
        faults = [Diagnostic("wrong", n) for n, line in enumerate(lines, 1) if "bad" in line]
        return Finding((faults[0],)) if faults else Clean()


@pytest.mark.parametrize(
    ("adapter", "declared"),
    [
        pytest.param(
            Parser, {"good": "head\n", "bad": "head\nbad\n"}, id="no derived text is valid"
        ),
        pytest.param(saying(line=1, col=None), {"line": 1}, id="findings about the whole file"),
        pytest.param(
            mutant(output=canned, fix=Adapter.fix), {}, id="a stand-in with a fixed reply"
        ),
        pytest.param(saying(line=None, col=None), {"line": None}, id="no lines"),
        pytest.param(
            mutant(output=lambda self, batch: Sound.output(self, batch.only(batch.files * 2))),
            {},
            id="the tool repeats itself",
        ),
        pytest.param(
            hearing(without_parse_errors, clean_means="it passes over what does not parse"),
            {"broken": "([{"},
            id="passes over broken files, and says so",
        ),
        pytest.param(
            hearing(
                lambda said: [replace(d, fix=POSSIBLE_FIX) for d in said], mend=lambda _, data: data
            ),
            {},
            id="may fix, and does not",
        ),
        pytest.param(Sound, {"support": {"notes": ""}}, id="support that is no config"),
        pytest.param(
            also_running(
                'test -d ~/.config; mkdir -p ~/.cache/lint; ln -sf "$PWD/a.txt" ~/.cache/lint',
                inputs=lambda *_: [Path.home() / ".config/lint.cfg"],
            ),
            {},
            id="keeps a config and a cache in the home",
        ),
    ],
)
def test_an_unusual_but_correct_adapter_passes(run_clause, adapter, declared):
    contract = contract_for(adapter, declared)
    for clause in sorted(CLAUSES):
        if getattr(contract, f"test_{clause}") and not needs_a_fake(clause):
            run_clause(contract, clause)
