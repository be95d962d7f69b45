"""php -l, phpcs, phpmd and phpunit, on the real tools."""

import pytest

from pytest_defence.contracts import (
    AdapterContract,
    assert_finding,
    assert_no_verdict,
    assert_ok,
    assert_skipped,
)
from pytest_defence.contracts.runner import validator_for
from tests.support import need

pytestmark = pytest.mark.catalogue


class TestPhpLint(AdapterContract):
    adapter, filename = "phplint", "a.php"
    good, bad, line = "<?php\n$a = 1;\n", "<?php\n$a = ;\n", 2
    code, comment = "defence.syntax", "// {}"

    def test_verdicts_do_not_depend_on_the_ini(self, run_adapter):
        files = {
            "short.php": "<p>\n<? $a = ; ?>",
            "feed.php": '<?xml version="1.0"?>\n<?php echo 1;',
            "fatal.php": "<?php\nfunction f() {}\nfunction f() {}\n",
            "old.php": "<?php\nfunction f($a = 1, $b) {}\n",
        }
        got = self.check(run_adapter, files)
        assert_finding(got["short.php"], 2)
        assert_ok(got["feed.php"])
        assert_finding(got["fatal.php"], 3)
        assert_ok(got["old.php"])
        assert [(e["line"], e["severity"]) for e in got["old.php"]["errors"]] == [(2, "warning")]

    def test_php_that_reads_every_file_runs_once(self, run_adapter, fake_tool, tmp_path):
        reply = (
            "Warning: PHP Startup: no module in Unknown on line 0\n"
            "No syntax errors detected in ./a.php\n\n"
            "Parse error: oops in ./b.php on line 4\nErrors parsing ./b.php\n"
        )
        env = fake_tool.script("php", f"echo >> {tmp_path}/runs; printf '{reply}'; exit 255")
        got = run_adapter("phplint", {"a.php": "", "b.php": ""}, env=env)
        assert got["a.php"]["errors"] == []
        assert_finding(got["b.php"], 4)
        assert (tmp_path / "runs").read_text() == "\n"

    def test_a_pass_for_standard_input_is_none_for_the_file(self, run_adapter, fake_tool):
        env = fake_tool.replying("php", "No syntax errors detected in Standard input code\n")
        assert_no_verdict(run_adapter("phplint", {"a.php": ""}, env=env)["a.php"])


def phpcs_xml(body):
    return {"phpcs.xml": f'<ruleset name="r">{body}</ruleset>'}


LOWER, UPPER = "<?php\n\n$a = true;\n", "<?php\n\n$a = TRUE;\n"


def test_psr_skips_files_that_phpcs_drops(run_adapter):
    need("phpcs")
    dropped = dict.fromkeys((".a.php", "script", "a.txt"), UPPER)
    dropped["off.php"] = "<?php\n// phpcs:ignoreFile\n$a = TRUE;\n"
    got = run_adapter("psr", {**dropped, "a.php": "<?php\n\n$a = ['😀', TRUE];\n"})
    assert [(e["line"], e["col"]) for e in got.pop("a.php")["errors"]] == [(3, 12)]
    for payload in got.values():
        assert_skipped(payload)


def test_psr_prefers_the_nearest_ruleset_to_psr12(run_adapter):
    need("phpcs")
    ruleset = phpcs_xml('<rule ref="Generic.PHP.UpperCaseConstant"/>')["phpcs.xml"]
    files = {"a.php": LOWER, "old/a.php": LOWER}
    got = run_adapter("psr", files, support={"old/phpcs.xml": ruleset})
    assert_ok(got["a.php"])
    assert_finding(got["old/a.php"], 3, "Generic.PHP.UpperCaseConstant.Found")


def test_psr_explains_a_sniff(tmp_path):
    need("phpcs")
    batch = validator_for("psr", tmp_path, {}).batch()
    assert "lowercase" in batch.adapter.explain("Generic.PHP.LowerCaseConstant.Found", batch)
    assert batch.adapter.explain("F401", batch) is None


def ruleset(more=""):
    rule = '<rule ref="rulesets/unusedcode.xml/UnusedLocalVariable"/>'
    return f'<ruleset name="r" xmlns="http://pmd.sf.net/ruleset/1.0.0">{rule}{more}</ruleset>'


class TestPhpMd(AdapterContract):
    adapter, filename = "phpmd", "a.php"
    good = "<?php\nfunction f__N__() {\n  return 1;\n}\n"
    bad, line = "<?php\nfunction f__N__() {\n  $unused = 1;\n}\n", 3
    code, comment = "UnusedLocalVariable", "// {}"
    support = {"phpmd.xml": ruleset()}
    ignored = {"phpmd.xml": ruleset("<exclude-pattern>*/a.php</exclude-pattern>")}
    broken_config = {"phpmd.xml": "<ruleset"}

    def test_paths_that_phpmd_misreads_or_drops(self, run_adapter):
        misread, dropped = ("a,b.php", "[d]/a.php", "[m].php"), ("script", ".github/a.php")
        files = dict.fromkeys(misread + dropped, self.bad)
        got = self.check(run_adapter, {**files, "m.php": self.good, "cut.php": "<?php\n\nclass {"})
        for name in misread:
            assert_finding(got[name], 3, self.code)
        for name in dropped:
            assert_skipped(got[name])
        assert_ok(got["m.php"])
        assert_finding(got["cut.php"], 3, "defence.syntax")
        assert str(run_adapter.root) not in got["cut.php"]["errors"][0]["msg"]

    def test_where_rulesets_come_from(self, run_adapter):
        need("phpmd")

        def run(**settings):
            support = {"gitlab-ci/md/ci.xml": ruleset()}
            return run_adapter("phpmd", {"a.php": self.bad}, support=support, **settings)["a.php"]

        assert run()["metrics"] == {"ruleset_source": "gitlab-ci/md"}
        assert_skipped(run(env={"PHPMD_NO_AUTODETECT": "1"}))
        assert_ok(run(args=["design"]))
        assert_skipped(run(args=["unusedcode", "--exclude", "a.php"]))

    def test_a_ruleset_may_exclude_the_temporary_directory(self, box, monkeypatch):
        need("phpmd")
        (box.outside / "transient").mkdir()
        monkeypatch.setenv("TMPDIR", str(box.outside / "transient"))
        box.config("[validators.phpmd]").write({"a.php": "<?php\n", "transient/a.php": "<?php\n"})
        box.write({"phpmd.xml": ruleset("<exclude-pattern>*/transient/*</exclude-pattern>")})
        results = box.check().results
        assert results["a.php::phpmd"]["evidence"] == "canary"
        assert results["a.php::phpmd"]["metrics"] == {"ruleset_source": "phpmd.xml"}
        assert "contains '*/transient/*'" in results["transient/a.php::phpmd"]["skipped"]

    def test_an_empty_report_proves_nothing(self, run_adapter, fake_tool):
        env = fake_tool.replying("phpmd", '{"files": []}')
        got = run_adapter("phpmd", {"a.php": self.good}, support=self.support, env=env)
        assert_no_verdict(got["a.php"])


def php_test(body, name="ATest"):
    method = body and f"function testIt() {{\n{body}\n}}"
    return f"<?php\nclass {name} extends PHPUnit\\Framework\\TestCase {{\n{method}}}\n"


class TestPhpUnit(AdapterContract):
    adapter, filename = "phpunit", "ATest.php"
    good, bad = php_test("$this->assertSame(1, 1);"), php_test("$this->assertSame(1, 2);")
    line, code, comment = 4, "ExpectationFailedException", "// {}"
    broken_config = {"phpunit.xml": "<phpunit"}

    def name_for(self, stem):
        return f"{stem}/ATest.php"  # The file must be named after its class.

    @pytest.mark.parametrize(
        ("body", "expect"),
        [
            ("", assert_skipped),
            ("$this->markTestSkipped();", assert_skipped),
            ("exit(0);", assert_no_verdict),
            ("$a = ;", lambda payload: assert_finding(payload, 4, "defence.syntax")),
        ],
        ids=["no-tests", "all-skipped", "exits", "syntax"],
    )
    def test_a_file_whose_tests_did_not_run(self, run_adapter, body, expect):
        expect(self.check(run_adapter, {self.filename: php_test(body)})[self.filename])

    def test_the_config_decides_about_risky_tests_and_writes_nothing(self, run_adapter):
        files = {self.filename: php_test("$a = 1;")}
        assert_ok(self.check(run_adapter, files)[self.filename])
        log = '<logging><text outputFile="log.txt"/></logging>'
        config = {"phpunit.xml": f'<phpunit failOnRisky="true">{log}</phpunit>'}
        assert_finding(self.check(run_adapter, files, config)[self.filename])
        assert {each.name for each in run_adapter.root.iterdir()} == {*files, *config}


@pytest.mark.parametrize("name", ["psr", "phpmd", "phpstan", "phpunit", "rector"])
def test_a_variable_names_the_program(run_adapter, name):
    got = run_adapter(name, {"a.php": ""}, env={f"{name.upper()}_BIN": "bin/other"})
    assert got["a.php"]["skipped"].startswith("bin/other is not installed. Install it: composer")
