"""yamllint, on the real tool."""

import os
import sys
from subprocess import check_output

import pytest

from pytest_defence.contracts import (
    assert_finding,
    assert_no_verdict,
    assert_ok,
    assert_skipped,
)
from tests.support import need

pytestmark = pytest.mark.catalogue

FIRST = {"PATH": f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"}
BAD = "---\na:   1\n"


@pytest.fixture(autouse=True)
def _installed():
    need("yamllint")


def test_a_warning_fails_only_when_strict(run_adapter):
    files = {"a.yaml": "a: 1\n"}
    payload = run_adapter("yamllint", files)["a.yaml"]
    assert (payload["ok"], payload["errors"][0]["severity"]) == (True, "warning")
    assert_finding(run_adapter("yamllint", files, args=["--strict"])["a.yaml"], 1)


def test_ignored_and_disabled_files_are_skipped(run_adapter):
    files = {"gen/a.yaml": BAD, "b.yaml": "# yamllint disable-file\n[", "x/gen/c.yaml": BAD}
    payloads = run_adapter(
        "yamllint", files, support={".yamllint": "extends: default\nignore: /gen/"}
    )
    assert_skipped(payloads["gen/a.yaml"])
    assert_skipped(payloads["b.yaml"])
    assert_finding(payloads["x/gen/c.yaml"], 2)


def test_a_crash_after_a_finding_costs_one_file(run_adapter):
    files = {"a.yaml": BAD, "b.yaml": b"---\na: \xe9\n", "c.yaml": BAD, "d.yaml": "---\na: 1\n"}
    first, crashed, later, good = run_adapter("yamllint", files).values()
    assert_finding(first, 2)
    assert_no_verdict(crashed)
    assert_finding(later, 2)
    assert_ok(good)


def test_silence_is_not_taken_for_an_ignored_file(run_adapter, fake_tool):
    env = fake_tool("yamllint", "silent")
    assert_no_verdict(run_adapter("yamllint", {"a.yaml": BAD}, env=env)["a.yaml"])


@pytest.mark.parametrize(
    ("config", "before", "after"),
    [
        ("extends: base", "rules: {}", "extends: default"),
        ("rules:\n  colons:\n    ignore-from-file: [base]", "a.yaml", ""),
        ("rules:\n  colons:\n    ignore-from-file:\n    # Why.\n    - base\n", "a.yaml", ""),
        ("x: &name base\nextends: *name", "rules: {}", "extends: default"),
    ],
    ids=["extends", "ignore-from-file", "list", "alias"],
)
def test_a_file_that_the_config_names_reaches_a_cached_verdict(box, config, before, after):
    if "ignore-from-file" in config and b" 1.33." in check_output(["yamllint", "-v"], env=FIRST):
        pytest.skip("this release takes ignore-from-file only at the top of a config")
    box.config("[validators.yamllint]").write({".yamllint": config, "base": before, "a.yaml": BAD})
    assert box.check().code == 0
    assert box.check().results["a.yaml::yamllint"]["cached"]
    assert box.write({"base": after}).check().statuses("yamllint")["a.yaml::yamllint"] == "finding"


def test_a_config_that_names_a_file_with_a_space_leaves_no_stale_verdict(box):
    box.config("[validators.yamllint]").write({".yamllint": "extends: my base", "a.yaml": BAD})
    assert box.write({"my base": "rules: {}"}).check().code == 0
    assert box.write({"my base": "extends: default"}).check().code == 1


@pytest.mark.parametrize("args", [["-cmy conf/link"], ["-c", "my conf/link"], ["-dextends: base"]])
def test_a_config_in_the_arguments_reaches_a_cached_verdict(box, args):
    box.config(f"[validators.yamllint]\nargs = {args}")
    box.write({"real": "extends: base", "base": "rules: {}", "my conf/a.yaml": BAD})
    (box.root / "my conf/link").symlink_to("../real")
    assert box.check().code == 0
    assert box.check().results["my conf/a.yaml::yamllint"]["cached"]
    assert box.write({"base": "extends: default"}).check().code == 1
