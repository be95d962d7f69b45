"""Much is imported on first use. It stays one copy, though users' tests restore ``sys.modules``."""

import subprocess
import sys

import pytest

EDIT = """
from pytest_defence import Operation, apply_edits
def edit():
    assert apply_edits([Operation("paste", "a.json", text="{}")]).landed
    assert not apply_edits([Operation("paste", "a.json", text="{")]).landed
"""
GUARDED = "[validators.jsonlint]\nrollback_on_fail = true\n"


def test_a_broken_edit_is_refused_after_mock_has_restored_the_modules(box):
    twice = """
import sys, unittest.mock
for _ in range(2):
    with unittest.mock.patch.dict(sys.modules):
        edit()
"""
    box.config(GUARDED)
    subprocess.run([sys.executable, "-c", EDIT + twice], check=True)
    assert (box.root / "a.json").read_text() == "{}"


@pytest.mark.parametrize(
    "body",
    [
        "edit()",
        "pytester.runpytest('--defence-only').assert_outcomes(passed=2, failed=2)",
        # As pytest does to every module of a plugin that is installed from a wheel.
        "pytester.makeconftest(REWRITE); pytester.runpytest().assert_outcomes(passed=1)",
    ],
)
def test_each_test_that_uses_pytester_gets_the_same_verdicts(box, body):
    suite = f"""
import pytest
pytest_plugins = ["pytester"]
REWRITE = "import pytest; pytest.register_assert_rewrite('pytest_defence')"
@pytest.mark.parametrize("n", range(2))
def test_it(pytester, n):
    pytester.makefile(".toml", defence={GUARDED!r})
    pytester.makefile(".json", b="{{")
    pytester.makefile(".yaml", c="a: [")
    pytester.makepyfile(test_inner={EDIT + "def test_edit(): edit()"!r})
    {body}
"""
    run = box.write({"test_a.py": EDIT + suite}).pytest()
    assert run.ids == {"test_it[0]": "passed", "test_it[1]": "passed"}, run.output


def test_a_run_that_does_not_ask_for_us_gets_no_import_hook(box):
    test = "import sys\ndef test_it(): assert 'pytest_defence' not in repr(sys.meta_path)\n"
    assert box.write({"test_a.py": test}).pytest(launch=True).ids == {"test_it": "passed"}
