"""A program of more files than a command line holds is still checked as one."""

import pytest

from pytest_defence.catalogue.python import _arguments
from tests.support import need


@pytest.mark.catalogue
@pytest.mark.parametrize("tool", ["mypy", "pyright", "ty", "pyrefly"])
def test_its_files_are_listed_elsewhere(run_adapter, monkeypatch, tool):
    need(tool)
    monkeypatch.setattr(_arguments, "room_for_files", lambda *_, **__: 0)
    files = {"a.py": "def f() -> str:\n    return ''\n", "b é.py": "import a\n\nx: int = a.f()\n"}
    results = run_adapter(tool, files, support={"pyrefly.toml": ""})
    assert {file: each["ok"] for file, each in results.items()} == {"a.py": True, "b é.py": False}
