"""A project that has turned off the rules that a bundled tool's canaries break."""

import pytest

from tests.engine.test_canaries import doctor, evidence
from tests.support import need, posix_only

pytestmark = pytest.mark.catalogue


@pytest.mark.parametrize(
    ("args", "config"),
    [("'--select', 'TYP',", ""), ("", "select = E501")],
    ids=["args", "config"],
)
def test_flake8_is_green_and_still_skips_what_it_ignores(box, args, config):
    need("flake8")
    box.config(f"[validators.flake8]\nargs = [{args} '--exclude=old.py']")
    box.write({".flake8": f"[flake8]\n{config}\n", "a.py": "import os\n", "old.py": ""})
    checked = box.check()
    assert (checked.code, evidence(checked, "flake8")) == (
        0,
        {"a.py": "assumed", "old.py": "skipped"},
    )
    assert evidence(box.check("old.py", "--no-cache"), "flake8") == {"old.py": "skipped"}


def test_codespell_is_green_and_still_skips_what_it_ignores(box):
    need("codespell")
    box.config("[validators.codespell]\nmatch = '*.txt'")
    box.write({".codespellrc": "[codespell]\nbuiltin = names\n", "a.txt": "teh\n", ".b.txt": ""})
    checked = box.check()
    assert (checked.code, evidence(checked, "codespell")) == (
        0,
        {"a.txt": "assumed", ".b.txt": "skipped"},
    )
    code, rows = doctor(box)
    assert (code, rows["codespell"]["status"]) == (0, "untested")


@pytest.mark.parametrize(
    ("args", "files"),
    [("'--select=E731'", {}), ("", {"setup.cfg": "[pycodestyle]\nselect = E731\n"})],
    ids=["args", "config"],
)
def test_a_tool_that_objects_by_default_is_green(box, args, files):
    need("autopep8")
    box.config(f"[validators.autopep8]\nargs = [{args}]").write({"a.py": "x=1\n", **files})
    checked = box.check()
    assert (checked.code, evidence(checked, "autopep8")) == (0, {"a.py": "assumed"})


@posix_only
@pytest.mark.parametrize("tool", ["flake8", "autopep8"])
def test_a_tool_that_is_always_silent_gives_no_verdict(box, tool):
    (box.outside / tool).write_text("#!/bin/sh\n")
    (box.outside / tool).chmod(0o755)
    box.config(f"[validators.{tool}]\nenv.PATH = '{box.outside}'").write({"a.py": ""})
    assert evidence(box.check(), tool) == {"a.py": "no_verdict"}
    assert doctor(box)[0] == 1
