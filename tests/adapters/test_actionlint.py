"""actionlint, on the real tool."""

import pytest

from pytest_defence.contracts import AdapterContract, assert_finding, assert_ok
from tests.support import need

pytestmark = pytest.mark.catalogue

NAME = ".github/workflows/a.yml"
HEAD = "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n"


class TestActionLint(AdapterContract):
    adapter, filename = "actionlint", NAME
    good, bad, line = HEAD + "      - run: echo a\n", HEAD + "      - run: echo ${{ no.x }}\n", 6
    code, comment = "expression", "# {}"
    broken_config = {".github/actionlint.yaml": "paths: [\n"}

    def test_columns_count_code_points(self, run_adapter):
        steps = '      - run: echo 😀 ${{ no.x }}\n      - {name: "😀", bogus: 1, run: ls}\n'
        errors = self.check(run_adapter, {NAME: HEAD + steps})[NAME]["errors"]
        assert [(each["line"], each["col"]) for each in errors] == [(6, 25), (7, 21)]

    def test_a_yaml_error_has_no_column(self, run_adapter):
        (error,) = self.check(run_adapter, {NAME: "a: [\n"})[NAME]["errors"]
        assert (error["code"], error["col"]) == ("syntax-check", None)

    def test_its_config_is_read_outside_git(self, run_adapter):
        config = {".github/actionlint.yml": "self-hosted-runner: {labels: [mine]}"}
        files = {NAME: self.good.replace("ubuntu-latest", "mine")}
        assert_finding(self.check(run_adapter, files)[NAME], 4, "runner-label")
        assert_ok(self.check(run_adapter, files, config)[NAME])

    def test_a_missing_shellcheck_is_said(self, run_adapter, fake_tool):
        need("shellcheck")
        files = {NAME: HEAD + "      - run: echo $A\n"}
        assert_finding(self.check(run_adapter, files)[NAME], 6, "shellcheck")
        payload = run_adapter(self.adapter, files, env=fake_tool("shellcheck", "absent"))[NAME]
        assert "shellcheck is not installed" in payload["skipped"]


def test_scripts_that_were_not_checked_are_no_verdict_in_ci(box, monkeypatch, tmp_path):
    need("actionlint")
    monkeypatch.setenv("CI", "true")
    config = f"[validators.actionlint]\nargs = ['-shellcheck={tmp_path.as_posix()}/absent']"
    box.config(config).write({NAME: TestActionLint.good})
    checked = box.check()
    assert checked.statuses("actionlint") == {f"{NAME}::actionlint": "no_verdict"}
    assert "scripts were not checked" in checked.reason(f"{NAME}::actionlint")
    assert box.config("[validators.actionlint]\nargs = ['-shellcheck=']").check().code == 0


def test_an_unchanged_caller_fails_when_its_workflow_changes(box):
    need("actionlint")
    called = TestActionLint.good.replace("on: push", "on:\n  workflow_call:\n    inputs: {}")
    caller = f"on: push\njobs:\n  a:\n    uses: ./{NAME}\n"
    box.config("[validators.actionlint]").write({NAME: called, ".github/workflows/b.yml": caller})
    assert list(box.commit().check().statuses("actionlint").values()) == ["clean", "clean"]
    box.write({NAME: called.replace("{}", "{x: {type: string, required: true}}")})
    statuses = box.check("--since", "HEAD").statuses("actionlint")
    assert list(statuses.values()) == ["clean", "finding"]
