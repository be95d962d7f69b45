"""pyright, on the real tool."""

import pytest

from pytest_defence.contracts import AdapterContract, assert_no_verdict, assert_skipped

pytestmark = pytest.mark.catalogue

GOOD, BAD = "x: int = 1\n", 'x: int = 1\ny: int = ""\n'


class TestPyright(AdapterContract):
    adapter, filename = "pyright", "a.py"
    good, bad, line = GOOD, BAD, 2
    code, comment = "reportAssignmentType", "# {}"
    ignored = {"pyrightconfig.json": '{"ignore": ["a.py"]}'}
    broken_config = {"pyrightconfig.json": '{"typeCheckingMode": "bogus"}'}

    def test_columns_warnings_and_syntax_errors(self, run_adapter):
        files = {"a.py": 'y = "😀"; z: int = ""\n', "b.py": "1 == 2\n", "c.py": "x = (\n"}
        wide, warned, broken = self.check(run_adapter, files).values()
        assert [wide["errors"][0][key] for key in ("col", "end_col")] == [19, 21]
        assert (warned["ok"], warned["errors"][0]["severity"]) == (True, "warning")
        assert not broken["ok"]

    def test_what_it_drops_or_silences_is_skipped(self, run_adapter):
        config = {
            "pyproject.toml": "[tool.pyright]\nextends = 'conf/base.json'\ninclude = ['src']",
            "conf/base.json": '{"ignore": ["../**/old_*"], /* why */ "exclude": ["../src/gen"],}',
        }
        names = ["a.py", "src/.a.py", "src/node_modules/a.py", "src/gen/a.py", "src/x/old_a/a.py"]
        files = dict.fromkeys(names, BAD) | {"src/off.py": "# type: ignore\n" + BAD}
        payloads = self.check(run_adapter, files | {"src/general.py": GOOD}, config)
        assert payloads.pop("src/general.py")["evidence"] == "read"
        for payload in payloads.values():
            assert_skipped(payload)

    def test_a_wildcard_in_a_name_does_not_hide_a_dropped_file(self, run_adapter):
        files = {"q?.py": GOOD, "__pycache__/a.py": BAD}
        payloads = self.check(run_adapter, files, {"qq.py": GOOD})
        assert payloads["q?.py"]["evidence"] == "canary"
        assert_skipped(payloads["__pycache__/a.py"])

    @pytest.mark.parametrize("config", ["pyrightconfig.json", "pyproject.toml"])
    def test_a_garbled_config_gives_no_verdict(self, run_adapter, config):
        assert_no_verdict(self.check(run_adapter, {"a.py": GOOD}, {config: "[[["})["a.py"])
