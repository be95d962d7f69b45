"""ast-grep, on the real tool."""

import pytest

from pytest_defence.contracts import (
    AdapterContract,
    assert_finding,
    assert_no_verdict,
    assert_skipped,
)

pytestmark = pytest.mark.catalogue

RULE = """\
id: no-print
language: python
severity: error
message: Log it instead.
note: Output is lost in production.
rule: {pattern: print($A)}
fix: log($A)
"""


class TestAstGrep(AdapterContract):
    adapter, filename = "ast-grep", "a.py"
    good, bad, line = "log(1)\n", "log(1)\nprint(1)\n", 2
    code, comment = "no-print", "# {}"
    support = {"sgconfig.yml": "ruleDirs: [rules]\n", "rules/print.yml": RULE}
    ignored = {"rules/print.yml": RULE + "ignores: [a.py]\n"}
    broken_config = {"rules/print.yml": "id: broken\n"}

    def test_columns_fix_and_note(self, run_adapter):
        (error,) = self.check(run_adapter, {"a.py": '"😀"; print(1)\n'})["a.py"]["errors"]
        fix, note = error["suggestions"]
        (edit,) = fix["edits"]
        assert (error["col"], error["end_col"]) == (edit["col"], edit["end_col"]) == (6, 14)
        assert (edit["new_text"], note["description"]) == (
            "log(1)",
            "Output is lost in production.",
        )

    def test_what_no_rule_read_is_never_clean(self, run_adapter):
        files = {"a.js": "print(1)\n", "b.txt": "print(1)\n", "c.py": "", "d.py": b"# \xe9\n"}
        payloads = self.check(run_adapter, files)
        assert_no_verdict(payloads.pop("d.py"))
        for payload in payloads.values():
            assert_skipped(payload)

    def test_a_warning_passes_and_is_shown(self, run_adapter):
        rule = {"rules/print.yml": RULE.replace("error", "warning")}
        payload = self.check(run_adapter, {"a.py": self.bad}, rule)["a.py"]
        assert (payload["ok"], payload["errors"][0]["severity"]) == (True, "warning")

    def test_only_files_under_a_config_are_checked(self, run_adapter):
        nested = {f"web/{name}": text for name, text in self.support.items()}
        files = {"a.py": self.bad, "web/a.py": self.bad}
        payloads = self.check(run_adapter, files, nested | {"sgconfig.yml": None})
        assert "no sgconfig.yml" in payloads["a.py"]["skipped"]
        assert_finding(payloads["web/a.py"], 2)
