"""ruff format, on the real tool."""

import pytest

from pytest_defence.contracts import (
    AdapterContract,
    assert_finding,
    assert_no_verdict,
    assert_ok,
    assert_skipped,
)


class TestRuffFormat(AdapterContract):
    adapter, filename = "ruff-format", "a.py"
    good, bad, line = "x = 1\n", "x = 1\ny=2\n", 2
    code, comment = "defence.unformatted", "# {}"
    fixed, broken = "x = 1\ny = 2\n", "x = = 1\n"
    ignored = {"ruff.toml": "exclude = ['a.py']"}
    broken_config = {"ruff.toml": "bogus = 1"}

    def test_the_fix_formats_the_file(self, run_adapter):
        text = 'x = "😀"+"a"\n'
        (error,) = self.check(run_adapter, {"a.py": text})["a.py"]["errors"]
        (edit,) = error["fix"]["edits"]
        rest = text[edit["end_col"] - 1 :] if edit["end_line"] == 1 else ""
        fixed = text[: edit["col"] - 1] + edit["new_text"] + rest
        assert fixed == 'x = "😀" + "a"\n'

    def test_one_broken_file_spares_the_others(self, run_adapter):
        files = {"a.py": "x = = 1\n", "b.py": b"# \xe9\n", "c.py": self.good}
        broken, unread, good = self.check(run_adapter, files).values()
        assert_finding(broken, 1, "invalid-syntax")
        assert_no_verdict(unread)
        assert_ok(good)

    @pytest.mark.parametrize("key", ["exclude", "format.exclude"])
    @pytest.mark.parametrize("others", [{}, {"b.py": good}], ids=["alone", "mixed"])
    def test_an_excluded_file_is_skipped(self, run_adapter, key, others):
        config = {"ruff.toml": f"{key} = ['a.py']"}
        assert_skipped(self.check(run_adapter, {"a.py": self.bad} | others, config)["a.py"])

    def test_a_broken_config_is_quoted(self, run_adapter):
        payload = self.check(run_adapter, {"a.py": self.good}, self.broken_config)["a.py"]
        assert "bogus" in payload["errors"][0]["msg"]
