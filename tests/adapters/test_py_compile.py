"""py-compile, on the real interpreter."""

import sys

import pytest

from pytest_defence.contracts import AdapterContract


class TestPyCompile(AdapterContract):
    adapter, filename = "py-compile", "a.py"
    good, bad, line = "x = 1\n", "x = 1\ny = = 2\n", 2
    code, comment = "defence.syntax", "# {}"

    @pytest.mark.parametrize(("text", "col"), [('"😀"; y = = 2', 10), ('"😀"; return', 6)])
    def test_columns_count_code_points(self, run_adapter, text, col):
        assert self.check(run_adapter, {"a.py": text})["a.py"]["errors"][0]["col"] == col

    def test_encodings_and_warnings(self, run_adapter):
        good = {"a.py": b"# coding: latin-1\nx = '\xe9'\n", "b.py": b"\xef\xbb\xbf1 is 1\n"}
        bad = {"c.py": b"x = '\xe9'\n", "d.py": b"x\0\n", "e.py": b"# coding: nope\n"}
        payloads = self.check(run_adapter, good | bad)
        codes = [[error["code"] for error in each["errors"]] for each in payloads.values()]
        assert codes == [[], []] + [["defence.syntax"]] * 3

    def test_nothing_is_imported_or_written(self, run_adapter):
        assert self.check(run_adapter, {"json.py": "open('ran', 'w')\n"})["json.py"]["ok"]
        assert [path.name for path in run_adapter.root.iterdir()] == ["json.py"]


def test_the_project_s_environment_is_preferred_and_reaches_the_cache(box):
    box.config("exclude = ['.venv']\n[validators.py-compile]")
    box.write({"run": "#!/usr/bin/env python3\n"})
    assert box.check().statuses("py-compile") == {"run::py-compile": "clean"}
    assert box.check().results["run::py-compile"]["cached"]
    box.write({".venv/bin/python": "#!/bin/sh\necho from the venv >&2; exit 9\n"})
    (box.root / ".venv/bin/python").chmod(0o755)
    assert "from the venv" in box.check().reason("run::py-compile")
    box.config(f"[validators.py-compile]\nenv.DEFENCE_PYTHON = '{sys.executable}'")
    assert box.check("run").statuses("py-compile") == {"run::py-compile": "clean"}
