"""phpstan, rector, hadolint and gitleaks, on scripts that follow their published formats.

Each script finds fault with a line that holds BAD, and has the traps of the tool that it plays.
"""

import json
import sys
import textwrap

import pytest

from pytest_defence.contracts import (
    AdapterContract,
    assert_finding,
    assert_no_verdict,
    assert_ok,
    assert_skipped,
)
from pytest_defence.system.directories import cache_directory

pytestmark = pytest.mark.catalogue

PRELUDE = f"""#!{sys.executable} -S
import json, os, sys
args = sys.argv[1:]
paths = [each for each in args if each.startswith(("./", "/"))]
def read(path):
    return open(path, encoding="utf-8").read() if os.path.isfile(path) else ""
def lines(path, word="BAD"):
    return [n for n, line in enumerate(read(path).split("\\n"), 1) if word in line]
def left_out(path, config):
    return "skip " + os.path.normpath(path) in read(config)
"""


class Scripted(AdapterContract):
    script = ""
    test_canaries_are_objected_to = None  # They are for the real tools.

    def __init_subclass__(cls):
        # These take the place of a recipe's examples, which are for the real tool.
        cls.good, cls.bad, cls.line = "fine\n", "fine\nBAD\n", 2
        super().__init_subclass__()

    @pytest.fixture(autouse=True)
    def _scripted(self, fake_tool, monkeypatch):
        env = fake_tool.script(self.adapter, PRELUDE + textwrap.dedent(self.script))
        monkeypatch.setenv("PATH", env["PATH"])

    def run(self, run_adapter, support=None, **settings):
        support = self.support if support is None else support
        got = run_adapter(self.adapter, {self.filename: self.good}, support=support, **settings)
        return got[self.filename]


class TestPhpStan(Scripted):
    adapter, filename, code = "phpstan", "a.php", "variable.undefined"
    support, ignored = {"phpstan.neon": ""}, {"phpstan.neon": "skip a.php"}
    broken_config = {"phpstan.neon": "garbled"}
    script = """
        print("Note: Using configuration file phpstan.neon.", file=sys.stderr)
        if "garbled" in read("phpstan.neon") or not all(map(os.path.isfile, paths)):
            sys.exit("Invalid configuration, or a path does not exist")
        paths = [os.path.abspath(p) for p in paths if not left_out(p, "phpstan.neon")]
        if not paths:
            sys.exit(" [ERROR] No files found to analyse.")
        if "--debug" in args:
            print(*paths, sep="\\n")
        def found(word, identifier):
            each = {p: [dict(message="No.", line=n, identifier=identifier) for n in lines(p, word)]
                    for p in paths}
            return {p + " (in context of class A)" * bool(lines(p, "trait")): dict(messages=said)
                    for p, said in each.items() if said}
        files = found("CUT", "phpstan.parse") or found("BAD", "variable.undefined")
        print(json.dumps(dict(totals={}, files=files or [], errors=[])))
        sys.exit(bool(files))
    """

    def test_excluded_files_and_traits_in_a_batch(self, run_adapter):
        files = {"a.php": self.bad, "b.php": self.good, "t.php": "trait\nBAD"}
        got = self.check(run_adapter, files, self.ignored)
        assert_skipped(got["a.php"])
        assert_ok(got["b.php"])
        assert_finding(got["t.php"], 2)
        assert got["t.php"]["errors"][0]["see_also"].endswith(self.code)

    def test_a_syntax_error_leaves_the_others_unchecked(self, run_adapter):
        got = self.check(run_adapter, {"a.php": self.bad, "b.php": "CUT"})
        assert_no_verdict(got["a.php"])
        assert_finding(got["b.php"], 1, "phpstan.parse")

    def test_without_a_config_it_needs_a_level(self, run_adapter):
        assert_skipped(self.run(run_adapter, {}))
        assert_ok(self.run(run_adapter, {}, env={"PHPSTAN_LEVEL": "8"}))

    def test_variables_become_options(self, run_adapter, fake_tool):
        env = fake_tool.script("phpstan", 'echo "$@" >&2; exit 1')
        env |= {"PHPSTAN_LEVEL": "8", "PHPSTAN_CONFIG": "ci/stan.neon"}
        words = self.run(run_adapter, env=env)["errors"][0]["msg"]
        assert "--configuration=ci/stan.neon --level=8" in words

    @pytest.mark.parametrize(
        ("stdout", "stderr", "expect"),
        [
            ("", "Note: a preamble\nNOT ON MY LIST", assert_skipped),
            ("a garbled report", "not on my list", assert_no_verdict),
            ("", "out of memory", assert_no_verdict),
            ('a.php\n{"totals":{},"files":[],"errors":["Internal error"]}', "", assert_no_verdict),
        ],
    )
    def test_only_a_refusal_is_a_skip(self, run_adapter, fake_tool, stdout, stderr, expect):
        env = fake_tool.replying("phpstan", stdout, stderr, 1)
        expect(self.run(run_adapter, env=env | {"PHPSTAN_SKIP_PATTERNS": "x y, Not on my list,"}))


class TestRector(Scripted):
    adapter, filename, code = "rector", "a.php", "ModernRector"
    support, ignored = {"rector.php": "rules"}, {"rector.php": "rules, skip a.php"}
    broken_config, fixed = {"rector.php": "garbled"}, "fine\ngood\n"
    script = """
        if "garbled" in read("rector.php"):
            print(json.dumps(dict(fatal_errors=["syntax error in rector.php"])))
            sys.exit(1)
        if "rules" not in read("rector.php"):
            print("[WARNING] Register rules or sets in your config")
            sys.exit(0)
        paths = [p[2:] for p in paths if os.path.isfile(p) and not left_out(p, "rector.php")]
        diffs = [dict(file=p, applied_rectors=["Rector\\\\Php80\\\\ModernRector"],
                      diff=f"--- Original\\n+++ New\\n@@ -{n - 1},2 @@\\n fine\\n-BAD\\n+good\\n")
                 for p in paths for n in lines(p)[:1]]
        errors = [dict(file=p, line=1, message=read(p)) for p in paths if lines(p, "error")]
        if "--dry-run" not in args:
            for each in diffs:
                text = read(each["file"]).replace("BAD", "good")
                with open(each["file"], "w", encoding="utf-8") as file:
                    file.write(text)
        if "--output-format=json" in args:
            print(json.dumps(dict(totals={}, file_diffs=diffs, errors=errors)))
        elif "--debug" in args and "--clear-cache" in args:
            print(*(f"[file] {os.path.abspath(p)}" for p in paths), sep="\\n")
        sys.exit(1 if errors else 2 if diffs and "--dry-run" in args else 0)
    """

    def test_no_config_and_no_rules(self, run_adapter):
        assert_skipped(self.run(run_adapter, {}))
        assert_no_verdict(self.run(run_adapter, {"rector.php": ""}))

    def test_errors_stay_with_their_files(self, run_adapter):
        files = {"a.php": "Syntax error", "b.php": "System error", "c.php": "", "d.php": self.bad}
        got = self.check(run_adapter, files)
        assert_finding(got["a.php"], 1, "defence.syntax")
        assert_no_verdict(got["b.php"])
        assert_ok(got["c.php"])
        assert "+good" in got["d.php"]["diff"]


class TestHadolint(Scripted):
    adapter, filename, code = "hadolint", "Dockerfile", "DL3006"
    broken_config = {".hadolint.yaml": "garbled"}
    script = """
        if "garbled" in read(".hadolint.yaml"):
            print("Error parsing your config file in '.hadolint.yaml'", file=sys.stderr)
        if not all(map(os.path.isfile, paths)):
            sys.exit("withBinaryFile: does not exist")
        rules = [("BAD", "DL3006", "warning"), ("UGLY", "SC2006", "style"),
                 ("no instruction", "DL1000", "error")]
        said = [dict(file=p, line=n, column=1, code=code, level=level, message="No.")
                for p in paths for word, code, level in rules for n in lines(p, word)]
        if "format" in read(".hadolint.yaml"):
            print(json.dumps(said) if "json" in read(".hadolint.yaml") else "<report/>", end="")
        print(json.dumps(said))
        sys.exit(bool(said))
    """

    @pytest.mark.parametrize("name", ["json", "checkstyle"])
    def test_a_format_in_its_config_is_read_past(self, run_adapter, name):
        files = {"Dockerfile": self.bad, "b/Dockerfile": self.good}
        got = self.check(run_adapter, files, {".hadolint.yaml": f"format: {name}"})
        assert [len(each["errors"]) for each in got.values()] == [1, 0]
        assert got["b/Dockerfile"]["evidence"] == "canary"

    def test_the_user_s_own_config_reaches_a_cached_verdict(self, box, monkeypatch):
        monkeypatch.setenv("XDG_CONFIG_HOME", str(box.outside))
        box.config("[validators.hadolint]").write({"Dockerfile": self.good}).check()
        assert box.check().results["Dockerfile::hadolint"]["cached"]
        (box.outside / "hadolint.yml").write_text("ignored: []")
        assert not box.check().results["Dockerfile::hadolint"].get("cached")

    @pytest.mark.parametrize(
        ("config", "passing"),
        [("", [False, True]), ("error", [True, True]), ("style", [False, False])],
    )
    def test_the_failure_threshold_is_kept(self, run_adapter, config, passing):
        files = {"Dockerfile": self.bad, "b/Dockerfile": "UGLY"}
        got = self.check(run_adapter, files, {".hadolint.yaml": f"failure-threshold: {config}"})
        assert [each["ok"] for each in got.values()] == passing
        assert all(each["errors"][0]["see_also"] for each in got.values())

    def test_an_empty_report_proves_nothing(self, run_adapter, fake_tool):
        assert_no_verdict(self.run(run_adapter, env=fake_tool.replying("hadolint", "[]")))


SECRET = "BAD-correct-horse"  # Of no shape that the engine would redact by itself.


class TestGitleaks(Scripted):
    adapter, filename, code = "gitleaks", "a.txt", "generic-api-key"
    ignored, broken_config = {".gitleaks.toml": "skip a.txt"}, {".gitleaks.toml": "garbled"}
    script = """
        def log(level, event, path):
            plain = path.isascii() and " " not in path
            shown = path if plain else json.dumps(path, ensure_ascii=False)
            print(f"9:00AM {level} {event} path={shown}", file=sys.stderr)
        config = ".gitleaks.toml" if "--config=.gitleaks.toml" in args else ""
        if "garbled" in read(config):
            sys.exit("9:00AM FTL unable to load gitleaks config")
        targets = args[args.index("--") + 1 :]
        target = targets[0] if len(targets) == 1 else "."
        walked = [os.path.normpath(f"{d}/{f}") for d, _, names in os.walk(target) for f in names]
        said = []
        for path in walked or [target]:
            if left_out(os.path.dirname(path) + "/.", config):
                log("DBG", "skipping directory: global allowlist", os.path.dirname(path))
            elif left_out(path, config) or not read(path):
                log("DBG", "skipping file: global allowlist", path)
            else:
                log("TRC", "scanning path", path)
                if lines(path, "binary"):
                    log("DBG", "skipping binary file mime_type=application/pdf", path)
                if lines(path, "locked"):
                    log("WRN", "skipping file: permission denied", path)
                said += [dict(RuleID="generic-api-key", Description="A key.", File=path,
                              StartLine=n, EndLine=n, Secret=read(path), Match=read(path))
                         for n in lines(path)]
        print(json.dumps(said))
        code = [each[12:] for each in args if each.startswith("--exit-code=")]
        sys.exit(int(code[0]) if said else 0)
    """

    def test_many_files_take_one_scan_and_keep_their_own_verdicts(self, run_adapter):
        clean = {f"src/a {n}é.txt": self.good for n in range(8)}
        odd = {"key": self.bad, "pdf": "binary", "shut": "locked", "vendor/key": self.bad}
        support = {".gitleaks.toml": "skip vendor", "unselected": self.bad}
        got = self.check(run_adapter, clean | odd, support)
        assert all(got[name]["ok"] and not got[name]["errors"] for name in clean)
        assert_finding(got["key"], 2)
        assert_skipped(got["pdf"])
        assert_skipped(got["vendor/key"])
        assert_no_verdict(got["shut"])

    def test_the_secret_is_neither_shown_nor_stored(self, box):
        box.config("[validators.gitleaks]\ncache = true\nmatch = '*.txt'")
        box.write({"a.txt": f"key = {SECRET}\nBAD again\n"})
        text, document = box.defence("check"), box.check().document
        assert "generic-api-key" in text.stdout
        assert SECRET not in text.stdout + text.stderr + json.dumps(document)
        stored = [p for p in cache_directory().rglob("*") if p.is_file()]
        assert stored
        assert not any(SECRET.encode() in each.read_bytes() for each in stored)

    def test_nor_does_another_validator_quote_it(self, box):
        box.config("[validators.gitleaks]").write({"a.json": f"[{SECRET}]", "b.json": "[shown]"})
        output = box.defence("check").stdout
        assert "a.json:1:2: defence.syntax" in output
        assert SECRET not in output
        assert "[shown]" in output

    @pytest.mark.parametrize("ending", ["exit 0", "exit 1", "exit 77", "kill -s KILL $$"])
    def test_a_failing_run_does_not_quote_its_output(self, run_adapter, fake_tool, ending):
        env = fake_tool.script("gitleaks", f"echo {SECRET}; echo {SECRET} >&2; {ending}")
        payload = self.run(run_adapter, env=env)
        assert_no_verdict(payload)
        assert SECRET not in json.dumps(payload)

    def test_an_empty_report_proves_nothing(self, run_adapter, fake_tool):
        assert_no_verdict(self.run(run_adapter, env=fake_tool.replying("gitleaks", "[]")))
